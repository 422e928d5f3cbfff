//! The store's data in files, in declared order, by one path for any number of ranks.

pub(crate) mod checkpoint;
mod dump;
pub mod hdf5;
mod names;
mod root;
mod transfer;
pub mod vtk;

use crate::sys::files::IdleReaders;
use checkpoint::Hints;
pub(crate) use dump::{DumpFormat, dump};
use vtk::Histories;

/// What a rank remembers from one file call to the next.
#[derive(Default)]
pub(crate) struct Files {
    /// The HDF5 files that a viewer keeps open.
    pub(crate) idle_readers: IdleReaders,
    pub(crate) series: Histories,
    pub(crate) hints: Hints,
}
