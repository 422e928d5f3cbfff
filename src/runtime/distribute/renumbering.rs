//! When rows are renumbered. It takes local maps, so a request waits for halos, and holds for any later ones.

use std::time::Instant;

use super::super::Runtime;
use super::Distribution;
use crate::base::{Global, MapId, Result, SetId};
use crate::profile::format::ActivityKind;
use crate::renumber::{self, Orders};

#[derive(Default)]
pub(super) struct Renumbering {
    /// Whether the program has called `op_renumber`.
    requested: bool,
    /// The map that the program has named, there or as the one to partition by.
    base: Option<MapId>,
    /// Whether any has been done.
    happened: bool,
    /// Whether none is needed for the maps that there are now.
    up_to_date: bool,
}

impl Renumbering {
    pub fn suggest(&mut self, base: Option<MapId>) {
        self.base = self.base.or(base);
    }
}

impl Distribution {
    /// Records that a new map is the first to connect a set. `LOP2_RENUMBER` then orders that too.
    pub fn note_unordered_set(&mut self) {
        self.renumbering.up_to_date &= self.renumbering.requested;
    }
}

impl Runtime {
    /// Collective. Orders the elements for locality: now if halos exist, and otherwise as soon as they do.
    pub fn renumber(&mut self, base: Option<MapId>) -> Result<()> {
        let state = &mut self.distribution.renumbering;
        *state = Renumbering { requested: true, base: base.or(state.base), up_to_date: false, ..*state };
        if self.has_halos() { self.ensure_halos() } else { Ok(()) }
    }

    /// Whether any rows have been renumbered.
    pub fn has_renumbered(&self) -> bool {
        self.distribution.renumbering.happened
    }

    pub(super) fn wants_renumbering(&self) -> bool {
        self.options.renumber || self.distribution.renumbering.requested
    }

    pub(super) fn renumbering_is_due(&self) -> bool {
        self.wants_renumbering() && !self.distribution.renumbering.up_to_date
    }

    /// Takes up the request, and returns whether there are rows that may move.
    pub(super) fn may_renumber(&mut self) -> bool {
        self.distribution.renumbering.up_to_date = true;
        // Several ranks move rows anyway, but on one the program may go on reading its arrays.
        let arrays_are_shared = self.options.no_realloc && self.comm.size() == 1;
        if arrays_are_shared {
            self.notice("the mesh is not renumbered, since OP_NO_REALLOC keeps dats in the program's arrays".into());
        }
        !arrays_are_shared && !self.mesh.maps.is_empty()
    }

    /// Collective. Halos must exist, and the host's tables must be current.
    pub(super) fn renumber_rows(&mut self) -> Result<()> {
        self.distribution.renumbering.happened = true;
        let start = Instant::now();
        let orders = renumber::for_locality(&self.mesh, self.distribution.renumbering.base);
        for (set, order) in self.mesh.set_ids().zip(&orders) {
            let declared = self.declared_blocks(set).mine();
            if order.is_some() {
                self.mesh[set].origin.get_or_insert_with(|| declared.map(Global).collect());
            }
        }
        let moved = self.reorder(orders);
        self.note_activity(ActivityKind::Renumber, "", start);
        self.comm.agree(moved)
    }

    /// Undoes the renumbering of two sets whose rows an overlay is about to tie together.
    pub(in crate::runtime) fn line_up(&mut self, sets: [SetId; 2]) -> Result<()> {
        let may_differ = sets[0] != sets[1] && self.distribution.renumbering.happened && self.has_halos();
        if !may_differ || renumber::tied_sets(&self.mesh).is_superset(&sets.into()) {
            return Ok(());
        }
        self.bring_all_to_host()?;
        self.reorder(renumber::undoing(&self.mesh, &sets))?;
        self.rows_have_moved()
    }

    fn reorder(&mut self, orders: Orders) -> Result<()> {
        let halos = self.distribution.halos.as_deref_mut().unwrap_or_default();
        renumber::apply(&mut self.mesh, halos, orders, self.threaded.then_some(&self.pool))
    }
}
