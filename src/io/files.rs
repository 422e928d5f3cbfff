//! What a rank remembers from one file call to the next.

use super::checkpoint::Hints;
use super::vtk::Histories;
use crate::sys::files::IdleReaders;

#[derive(Default)]
pub struct Files {
    /// The HDF5 files that a viewer keeps open.
    pub(crate) idle_readers: IdleReaders,
    pub(crate) series: Histories,
    pub(crate) hints: Hints,
}
