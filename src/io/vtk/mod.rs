//! Meshes and dats as VTK files, by one path for any number of ranks. `docs/meshes.md` describes them.

mod cells;
mod grid;
mod index;
mod legacy;
mod series;
mod xml;

pub use cells::Cells;
pub use grid::{Array, Grid};
pub use legacy::write as write_legacy;
pub use series::{History, Series};
pub use xml::write;
