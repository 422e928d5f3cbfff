//! How well a map's order uses caches.

use crate::base::Local;
use crate::mesh::layout::Rows;
use crate::renumber::Locality;

/// The share of entries that are near one of the elements just before; 1 if there are none to judge.
pub fn locality(map: Rows<'_, Local>) -> f64 {
    Locality::of(map, Local::LIMIT, 1).near
}
