//! The structures that C reads and writes, as views of the mesh.
//!
//! Programs write to them too. So a call *absorbs* what the program has done to the views that it touches, and
//! *publishes* them again when it ends. A *look* is the program's use of `dat->data` or `map->map`.

mod all;
mod arrays;
mod dat_list;
mod dat_view;
mod dats;
mod detached;
pub mod first_look;
mod halo_lists;
mod handle;
mod known_calls;
mod life_cycle;
mod maps;
mod sets;
mod tables;
mod visit;
mod watch;

pub use all::Views;
pub use handle::{Pinned, unknown_handle};
pub use known_calls::KnownCall;
pub use life_cycle::{free_dat, release_arrays, show_dat, show_map};
pub use watch::{KeptPointers, RawAccess};
