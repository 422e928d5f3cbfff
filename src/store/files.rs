//! What a rank remembers for its file calls.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::checkpoint::Rotations;
use crate::base::DatId;
use crate::io::vtk::History;
use crate::sys::files::IdleReaders;

#[derive(Default)]
pub struct Files {
    /// The HDF5 files that a viewer keeps open.
    pub idle_readers: IdleReaders,
    /// Each VTK series, by its index.
    pub series: FxHashMap<PathBuf, History>,
    /// The dats that the program has passed as coordinates.
    pub coordinates: FxHashSet<DatId>,
    /// How loops have exchanged their dats.
    pub rotations: Rotations,
    /// By id, whether a dat has been written since it was declared, and so is no fixed part of the mesh.
    written: Vec<bool>,
}

impl Files {
    #[inline]
    pub fn note_write(&mut self, dat: DatId) {
        if self.written.len() <= dat.0 {
            self.written.resize(dat.0 + 1, false);
        }
        self.written[dat.0] = true;
    }

    pub fn is_written(&self, dat: DatId) -> bool {
        self.written.get(dat.0) == Some(&true)
    }
}
