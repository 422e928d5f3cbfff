//! Renumbering a rank's rows for locality, and undoing that.
//!
//! Rows are renumbered only while halos exist, and the host's tables are current.

use std::time::Instant;

use super::moving;
use crate::base::{Global, Result, SetId};
use crate::context::Context;
use crate::events::ActivityKind;
use crate::forest::Blocks;
use crate::mesh::{HiddenOrder, Origin};
use crate::renumber::{self, Hardware, Orders};
use crate::store::Store;
use crate::store::numbering::declared_blocks;

/// Records that a new map is the first to connect a set, which is then ordered too, unless `op_renumber` decides when.
pub fn note_unordered_set(store: &mut Store) {
    let request = &mut store.distribution.renumbering;
    request.is_up_to_date &= request.is_requested;
    store.order_policy.note_unordered_set(&store.mesh);
}

#[inline]
pub(super) fn is_wanted(store: &Store) -> bool {
    store.context.options.renumber == Some(true) || store.distribution.renumbering.is_requested
}

#[inline]
pub(super) fn is_due(store: &Store) -> bool {
    is_wanted(store) && !store.distribution.renumbering.is_up_to_date
}

/// Takes up the request, and returns whether there are rows that may move.
pub(super) fn take_request(store: &mut Store) -> bool {
    store.distribution.renumbering.is_up_to_date = true;
    // Several ranks move rows anyway, but on one the program may go on reading its arrays.
    if store.flags.no_realloc && store.comm().size() == 1 {
        let notice = "the mesh is not renumbered, since OP_NO_REALLOC keeps dats in the program's arrays";
        store.context.notices.notice(notice.into());
        return false;
    }
    !store.mesh.maps.is_empty()
}

/// Collective. Renumbers as the program has asked, for it to see.
pub(super) fn as_requested(store: &mut Store) -> Result<()> {
    let start = Instant::now();
    let blocks = blocks_of_connected_sets(store);
    let moved = undo_hidden(store).and_then(|()| apply(store, orders_for_locality(store), &blocks, start));
    conclude(store, moved)
}

/// Collective. Ends a move of rows. Programs that exchange halos by hand read the import lists, so those follow.
pub(super) fn conclude(store: &mut Store, moved: Result<()>) -> Result<()> {
    store.comm().agree(moved)?;
    if store.distribution.has_renumbered {
        for halo in store.distribution.halos.iter_mut().flatten() {
            halo.update_imports(&*store.context.comm);
        }
    }
    Ok(())
}

/// Collective. The declared numbering of each set that a map starts or ends at.
pub(super) fn blocks_of_connected_sets(store: &Store) -> Vec<Option<Blocks>> {
    let is_connected = |set: SetId| !store.mesh[set].maps_from.is_empty() || !store.mesh[set].maps_to.is_empty();
    store.mesh.set_ids().map(|set| is_connected(set).then(|| declared_blocks(store, set))).collect()
}

pub(super) fn orders_for_locality(store: &Store) -> Orders {
    let base = store.distribution.renumbering.base;
    renumber::for_locality(&store.mesh, base, hardware(&store.context), store.context.loop_pool())
}

pub(super) fn hardware(context: &Context) -> Hardware {
    match context.open_device {
        Some(_) => Hardware::Gpu,
        None => Hardware::Cpu(context.loop_pool().map_or(1, |pool| pool.threads())),
    }
}

/// Moves rows into `orders`. A profile counts the time since `start`.
pub(super) fn apply(store: &mut Store, orders: Orders, blocks: &[Option<Blocks>], start: Instant) -> Result<()> {
    store.distribution.has_renumbered = true;
    let moved = reorder(store, &orders);
    for ((set, order), blocks) in store.mesh.sets.iter_mut().zip(orders).zip(blocks) {
        if let (Some(order), Some(blocks)) = (order, blocks) {
            set.origin.get_or_insert_with(|| Origin::of_order(order, Global(blocks.mine().start)));
        }
    }
    store.context.events.activity(ActivityKind::Renumber, "", start);
    moved
}

/// Undoes the renumbering of two sets whose rows an overlay is about to tie together. Collective if there is any.
pub fn line_up(store: &mut Store, sets: [SetId; 2]) -> Result<()> {
    let may_differ = sets[0] != sets[1] && store.distribution.has_renumbered && store.distribution.has_halos();
    if !may_differ || renumber::tied_sets(&store.mesh).is_superset(&sets.into()) {
        return Ok(());
    }
    moving::prepare(store)?;
    let moved = undo(store, &sets);
    conclude(store, moved)?;
    store.start_epoch()
}

/// Puts the rows of all sets with a hidden order back.
pub(super) fn undo_hidden(store: &mut Store) -> Result<()> {
    let hidden: Vec<SetId> = store.mesh.set_ids().filter(|&set| store.mesh[set].hidden.is_some()).collect();
    if hidden.is_empty() {
        return Ok(());
    }
    store.distribution.has_renumbered = false;
    undo(store, &hidden)
}

/// Gives `sets` back the order that they had before any renumbering.
fn undo(store: &mut Store, sets: &[SetId]) -> Result<()> {
    let mut orders = vec![None; store.mesh.sets.len()];
    for &set in sets.iter().filter(|&&set| store.mesh[set].origin.is_some()) {
        orders[set.0] = Some(store.mesh[set].rows_as_declared());
    }
    reorder(store, &orders)?;
    for &set in sets {
        if store.mesh[set].hidden.take().is_some() && store.comm().size() == 1 {
            store.mesh[set].origin = None;
        }
    }
    Ok(())
}

fn reorder(store: &mut Store, orders: &Orders) -> Result<()> {
    for hidden in store.mesh.sets.iter_mut().filter_map(|set| set.hidden.as_mut()) {
        *hidden = HiddenOrder::default();
    }
    let halos = store.distribution.halos.as_deref_mut().unwrap_or_default();
    renumber::apply(&mut store.mesh, halos, orders, store.context.loop_pool())
}
