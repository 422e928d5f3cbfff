//! Guards, which notice by a fault when the program reads `dat->data` or `map->map`, and the signal handling that they need.

mod guard;
mod handlers;
mod masks;
mod segv;
mod system;

pub use guard::{Guard, Guardable};
pub use handlers::{Undisturbed, hold};
pub use segv::{await_look, catch, on_awaited_look, with_ample_stack};
pub use system::is_stood_in_for;
