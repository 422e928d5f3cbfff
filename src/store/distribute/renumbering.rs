//! Renumbering rows, and the program's requests for it. It takes local maps, so a request waits for halos, and holds for
//! any later ones.

use std::time::Instant;

use super::super::Store;
use crate::base::{Global, MapId, Result, SetId};
use crate::forest::Blocks;
use crate::mesh::{HiddenOrder, Origin};
use crate::profile::format::ActivityKind;
use crate::renumber::{self, Hardware, Orders};

#[derive(Default)]
pub(super) struct Renumbering {
    /// Whether the program has called `op_renumber`.
    requested: bool,
    /// The map that the program has named, there or as the one to partition by.
    base: Option<MapId>,
    /// Whether any has been done, and not undone, on any rank.
    pub happened: bool,
    /// Whether none is needed for the maps that there are now.
    up_to_date: bool,
}

impl Renumbering {
    pub fn suggest(&mut self, base: Option<MapId>) {
        self.base = self.base.or(base);
    }
}

impl Store {
    /// Records that a new map is the first to connect a set, which is then ordered too, unless `op_renumber` decides when.
    pub(crate) fn note_unordered_set(&mut self) {
        let state = &mut self.distribution.renumbering;
        state.up_to_date &= state.requested;
        self.await_more_maps();
    }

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
        self.context.options.renumber == Some(true) || self.distribution.renumbering.requested
    }

    pub(super) fn renumbering_is_due(&self) -> bool {
        self.wants_renumbering() && !self.distribution.renumbering.up_to_date
    }

    /// Takes up the request, and returns whether there are rows that may move.
    pub(super) fn may_renumber(&mut self) -> bool {
        self.distribution.renumbering.up_to_date = true;
        // Several ranks move rows anyway, but on one the program may go on reading its arrays.
        let arrays_are_shared = self.flags.no_realloc && self.context.comm.size() == 1;
        if arrays_are_shared {
            self.context
                .notices
                .notice("the mesh is not renumbered, since OP_NO_REALLOC keeps dats in the program's arrays".into());
        }
        !arrays_are_shared && !self.mesh.maps.is_empty()
    }

    /// Collective. Renumbers as the program has asked, for it to see. Halos must exist, and the host's tables must be
    /// current.
    pub(super) fn renumber_rows(&mut self) -> Result<()> {
        let start = Instant::now();
        let blocks = self.blocks_of_connected_sets();
        let moved =
            self.undo_hidden_order().and_then(|()| self.renumber_by(self.orders_for_locality(), &blocks, start));
        self.context.comm.agree(moved)
    }

    /// Collective. The declared numbering of each set that a map starts or ends at.
    pub(super) fn blocks_of_connected_sets(&self) -> Vec<Option<Blocks>> {
        let is_connected = |set: SetId| !self.mesh[set].maps_from.is_empty() || !self.mesh[set].maps_to.is_empty();
        self.mesh.set_ids().map(|set| is_connected(set).then(|| self.declared_blocks(set))).collect()
    }

    pub(super) fn orders_for_locality(&self) -> Orders {
        let base = self.distribution.renumbering.base;
        renumber::for_locality(
            &self.mesh,
            base,
            self.hardware(),
            self.context.is_threaded().then_some(&self.context.pool),
        )
    }

    /// What runs the loops.
    pub(super) fn hardware(&self) -> Hardware {
        match self.mirrors {
            Some(_) => Hardware::Gpu,
            None => Hardware::Cpu(if self.context.is_threaded() { self.context.pool.threads() } else { 1 }),
        }
    }

    /// Moves rows into `orders`. A profile counts the time since `start`.
    pub(super) fn renumber_by(&mut self, orders: Orders, blocks: &[Option<Blocks>], start: Instant) -> Result<()> {
        self.distribution.renumbering.happened = true;
        let moved = self.reorder(&orders);
        for ((set, order), blocks) in self.mesh.sets.iter_mut().zip(orders).zip(blocks) {
            if let (Some(order), Some(blocks)) = (order, blocks) {
                set.origin.get_or_insert_with(|| Origin::of_order(order, Global(blocks.mine().start)));
            }
        }
        self.context.events.activity(ActivityKind::Renumber, "", start);
        moved
    }

    /// Undoes the renumbering of two sets whose rows an overlay is about to tie together.
    pub(crate) fn line_up(&mut self, sets: [SetId; 2]) -> Result<()> {
        let may_differ = sets[0] != sets[1] && self.distribution.renumbering.happened && self.has_halos();
        if !may_differ || renumber::tied_sets(&self.mesh).is_superset(&sets.into()) {
            return Ok(());
        }
        self.bring_all_to_host()?;
        self.undo_renumbering(&sets)?;
        self.rows_have_moved()
    }

    /// Gives `sets` back the order that they had before any renumbering. The host's tables must be current.
    pub(super) fn undo_renumbering(&mut self, sets: &[SetId]) -> Result<()> {
        let mut orders = vec![None; self.mesh.sets.len()];
        for &set in sets.iter().filter(|&&set| self.mesh[set].origin.is_some()) {
            orders[set.0] = Some(self.mesh[set].rows_as_declared());
        }
        self.reorder(&orders)?;
        for &set in sets {
            if self.mesh[set].hidden.take().is_some() && self.context.comm.size() == 1 {
                self.mesh[set].origin = None;
            }
        }
        Ok(())
    }

    fn reorder(&mut self, orders: &Orders) -> Result<()> {
        for hidden in self.mesh.sets.iter_mut().filter_map(|set| set.hidden.as_mut()) {
            *hidden = HiddenOrder::default();
        }
        let halos = self.distribution.halos.as_deref_mut().unwrap_or_default();
        renumber::apply(&mut self.mesh, halos, orders, self.context.is_threaded().then_some(&self.context.pool))
    }
}
