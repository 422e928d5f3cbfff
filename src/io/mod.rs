//! Dats in files, in declared order, by one path for any number of ranks.

pub mod checkpoint;
mod dump;
pub mod hdf5;
mod root;
mod transfer;
pub mod vtk;

pub use dump::{DumpFormat, dump};
pub use hdf5::version as hdf5_version;
