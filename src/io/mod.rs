//! The store's data in files, in declared order, by one path for any number of ranks.

pub(crate) mod checkpoint;
mod dump;
mod files;
pub mod hdf5;
mod names;
mod root;
mod transfer;
pub mod vtk;

pub(crate) use dump::{DumpFormat, dump};
pub(crate) use files::Files;
