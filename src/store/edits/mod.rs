//! What a program does to maps and sets behind the library's back, through the C structures: it writes to tables, hangs
//! other tables on the handles, and shortens sets.
//!
//! The C layer says which tables the program has had in hand. Whether it has changed one shows in its fingerprint.

mod maps;
mod sets;

pub use maps::{
    compare_shared_rows, derives_from_maps, note_map_access, plans_jointly, replace_entries, settle_map,
    take_maps_to_compare,
};
pub use sets::set_size;
