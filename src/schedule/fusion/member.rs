//! A loop of a chain, as the planner sees it.

use crate::base::{DatId, MapId};
use crate::mesh::Mesh;
use crate::pattern::fusion::MapColumn;
use crate::pattern::{Pattern, Record};
use crate::task::{DatArg, Loop, ParameterFacts};

/// One slot of one map.
pub type MapSlot = (MapId, usize);

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub call: Loop<'a>,
    pub pattern: &'a Pattern,
    /// One for each argument, or none.
    pub parameters: &'a [ParameterFacts],
    /// Whether nothing will read its reductions.
    pub discards: bool,
    /// Whether halos travel just before it, so that all earlier loops must have left their rows in memory.
    pub follows_exchange: bool,
}

impl Member<'_> {
    /// Whether it has reductions that something will read.
    pub fn has_results(&self) -> bool {
        !self.discards && Record::of(self.pattern).folded_bytes() > 0
    }

    pub fn touches(&self, dat: DatId, mesh: &Mesh) -> bool {
        self.call.dats().any(|arg| mesh.holder(arg.dat) == dat)
    }

    /// Whether the rows of the set that an argument reaches are all of its dat's storage. An overlay's are not.
    pub fn has_whole_dat(&self, arg: DatArg, mesh: &Mesh) -> bool {
        mesh.holder(arg.dat) == arg.dat && mesh[arg.dat].set == self.call.set_reached(mesh, arg.via)
    }

    pub fn slot_of(&self, (position, slot): MapColumn) -> MapSlot {
        let via = self.call.args[position].via().expect("a column has a map");
        (via.map, via.slot + slot)
    }

    /// The columns of the argument at `position`.
    pub fn columns_of(&self, position: usize) -> impl Iterator<Item = MapColumn> + use<> {
        let arg = self.pattern.0[position];
        (0..if arg.indirect { arg.rows() } else { 0 }).map(move |slot| (arg.same_entry_as, slot))
    }
}
