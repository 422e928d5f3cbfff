//! What `lop2 mesh` does. `docs/meshes.md` describes it for users.
//!
//! Each source of meshes gives a [`Mesh`]: sets, maps and dats under the names that its HDF5 file has.

mod airfoil;
mod build;
mod export;
mod files;
mod hdf5;
mod inspect;
mod mesh;
mod naca;
mod progress;
mod read;
mod renumber;
mod shape;
#[cfg(test)]
mod tests;
mod threads;

pub use export::{View, export};
pub use files::{Destination, Hints, keep_apart, open, parse};
pub use hdf5::Placement;
pub use inspect::{describe, faults, summary};
pub use mesh::Mesh;
pub use naca::naca;
pub use progress::Progress;
pub use renumber::{renumber, shuffle};
