//! The files of other programs. Each mistake in one is an error that gives its line or offset.

pub mod airfoil;
mod cursor;
pub mod gmsh;

pub use cursor::{Cursor, shown};
