//! What a program's other calls tell about its dats, which a checkpoint call does not say.

use rustc_hash::FxHashSet;

use super::rotation::Rotations;
use crate::base::DatId;

#[derive(Default)]
pub struct Hints {
    /// The dats that the program has passed as coordinates, to a partitioner or for a picture.
    pub coordinates: FxHashSet<DatId>,
    pub rotations: Rotations,
}
