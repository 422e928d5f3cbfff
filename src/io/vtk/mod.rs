//! Meshes and dats as VTK files, by one path for any number of ranks. `docs/meshes.md` describes them.

mod grid;
mod index;
mod legacy;
mod picture;
mod series;
mod xml;

pub use grid::{Array, Cells, Grid};
pub use legacy::write as write_legacy;
pub(crate) use picture::{Histories, Picture};
pub use xml::write;
