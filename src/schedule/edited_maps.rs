//! What it means for a loop that the program has changed one of its maps.

use crate::base::{MapId, Rank, Result, bail};
use crate::pattern::Reach;
use crate::store::{Place, Store, edits};
use crate::task::Loop;

/// Takes account of changes to a loop's maps. Returns whether its halos must arrive before any element runs.
#[inline]
pub fn follow_map_edits(store: &mut Store, call: &Loop<'_>, place: Place) -> Result<bool> {
    let epoch = store.epoch();
    let are_untouched = store.edits.maps.get(epoch).is_none_or(|maps| maps.edited.is_empty());
    let must_wait = !are_untouched && settle_maps(store, call, place)?;
    if edits::plans_jointly(&store.context) {
        store.edits.maps.get_mut(epoch).in_joint_plans.extend(call.maps());
    }
    Ok(must_wait)
}

fn settle_maps(store: &mut Store, call: &Loop<'_>, place: Place) -> Result<bool> {
    // Elements that run in turn on one rank read the table itself, and so do threads that cannot collide.
    let is_written = |dat| call.dats().any(|arg| arg.access.writes() && store.mesh.holder(arg.dat) == dat);
    let may_collide = || call.dats().any(|arg| arg.via.is_some() && is_written(store.mesh.holder(arg.dat)));
    let is_planned = (store.context.is_threaded() || store.context.options.reproducible) && may_collide();
    let needs_more = is_planned || place == Place::Device || store.comm().size() > 1;
    let mut must_wait = false;
    for map in call.maps() {
        if store.edits.of_map(store.epoch(), map).is_some_and(|edited| needs_more || edited.is_replaced) {
            edits::settle_map(store, map)?;
            must_wait |= store.comm().size() > 1 && check_on_ranks(store, call, map)?;
        }
    }
    Ok(must_wait)
}

/// Checks that the halos still serve a loop through `map`, and returns whether its core must wait for them.
fn check_on_ranks(store: &mut Store, call: &Loop<'_>, map: MapId) -> Result<bool> {
    let epoch = store.epoch();
    let Some(&edited) = store.edits.of_map(epoch, map).filter(|edited| edited.changes > 0) else { return Ok(false) };
    let is_written = call.dats().any(|arg| arg.access.writes() && arg.via.is_some_and(|via| via.map == map));
    if let Some((row, Rank(owner))) = edited.unshared.filter(|_| is_written) {
        bail!(
            "the program has changed map {:?}: row {row} now reaches an element of rank {owner}, which does not run \
             that row, so what the loop writes there would be lost; change the map before op_partition",
            store.mesh[map].name
        );
    }
    if call.reach() == Reach::Exec {
        store.edits.maps.get_mut(epoch).uncompared.insert(map);
    }
    Ok(edited.core_reaches_halo)
}
