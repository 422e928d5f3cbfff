//! Saving dats and the program's scalars, and bringing them back on any number of ranks.

mod file;
mod index;
mod load;
mod matching;
mod mesh;
mod rotation;
mod save;
mod state;

pub use file::exists;
pub use load::load;
pub use save::{Hints, save};
pub use state::{Chosen, State, Variable};
