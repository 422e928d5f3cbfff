//! Starts and ends exchanges: of a loop's stale halos, and of an operator's imports.

use std::rc::Rc;
use std::time::Instant;

use super::parts::exchanges::{Exchange, Imports, Receiver, Route};
use super::{Fresh, Place, Store, distribute};
use crate::base::{DatId, MapId, Result};
use crate::events::Event;

/// A halo that is about to be read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HaloRead {
    pub dat: DatId,
    /// The map that it is read through; `None` if that is not known, or it is read directly.
    pub map: Option<MapId>,
}

/// Starts refreshing, in `place`, those of `reads` that are stale. Every rank must name the same ones.
pub(crate) fn begin(store: &mut Store, reads: &[HaloRead], place: Place) -> Result<()> {
    if store.comm().size() == 1 {
        for read in reads {
            store.mesh[read.dat].stale_halo = false;
        }
        return Ok(());
    }
    let mut halos = Vec::new();
    for HaloRead { dat, map } in needed(store, reads, |dat| store.mesh[dat].stale_halo) {
        let routes = store.routes.get_mut(store.epoch());
        let route = match map {
            Some(map) => routes.through(map, &*store.context.comm, &store.mesh, store.distribution.halos()),
            None => Route::Whole(store.mesh[dat].set),
        };
        store.mesh[dat].stale_halo = route.leaves_stale();
        store.make_current(dat, place)?;
        halos.push((dat, route));
    }
    if halos.is_empty() {
        return Ok(());
    }
    for &(dat, _) in &halos {
        store.set_fresh(dat, Fresh::Only(place));
    }
    let exchange = of_halos(store, &halos, place)?;
    store.exchanges.start(exchange, &store.mesh, store.mirrors.as_ref(), store.step_log.as_ref())
}

/// What [`begin`] will send for a later loop's `reads`, if `is_stale` holds then. `None` if the ranks must first find out.
pub(crate) fn foresee(
    store: &Store,
    reads: &[HaloRead],
    is_stale: impl Fn(DatId) -> bool,
) -> Option<Vec<(DatId, Route)>> {
    let with_route = |HaloRead { dat, map }| match map {
        Some(map) => Some((dat, store.routes.get(store.epoch())?.known(map, &store.mesh)?)),
        None => Some((dat, Route::Whole(store.mesh[dat].set))),
    };
    needed(store, reads, is_stale).into_iter().map(with_route).collect()
}

/// The halos that must travel for `reads`, each once. One keeps its map if the rows that this reaches may be enough.
fn needed(store: &Store, reads: &[HaloRead], is_stale: impl Fn(DatId) -> bool) -> Vec<HaloRead> {
    let mut needed: Vec<HaloRead> = Vec::new();
    for &HaloRead { dat, map } in reads {
        let is_needed = is_stale(dat) && map.is_none_or(|map| store.mesh.reaches_halo(map));
        if is_needed && needed.iter().all(|read| read.dat != dat) {
            let is_only_map = |_: &MapId| reads.iter().all(|read| read.dat != dat || read.map == map);
            needed.push(HaloRead { dat, map: map.filter(|map| store.flags.partial_exchange && is_only_map(map)) });
        }
    }
    needed
}

/// The exchange of some dats' halos in `place`.
pub(crate) fn of_halos(store: &mut Store, halos: &[(DatId, Route)], place: Place) -> Result<Exchange> {
    let tables = halos.iter().map(|&(dat, route)| (route, store.mesh[dat].shape.row_bytes())).collect();
    let device = (place == Place::Device).then(|| &*store.context.gpu().driver);
    let plan = store.routes.get_mut(store.epoch()).plan(tables, device, store.distribution.halos())?;
    Ok(Exchange { dats: halos.iter().map(|&(dat, _)| dat).collect(), plan, receiver: Receiver::Halos })
}

/// Sends what the agenda has for the loop that is next, and that runs in `place`. All earlier ones must be complete.
#[inline]
pub(crate) fn send_early(store: &mut Store, place: Place) -> Result<()> {
    let Some(sends) = store.exchanges.agenda.pop_front().filter(|sends| !sends.is_empty()) else { return Ok(()) };
    for &dat in sends.iter().flat_map(|send| &send.exchange.dats) {
        store.make_current(dat, place)?;
    }
    let log = store.step_log.as_ref().expect("there are other ranks");
    store.exchanges.send_early(sends, &store.mesh, store.mirrors.as_ref(), log)
}

/// Collective. Starts filling an operator's copies from `dats`, which must be current where those are.
pub(crate) fn begin_imports(store: &mut Store, imports: &Rc<Imports>, dats: &[DatId]) -> Result<()> {
    if !imports.exchange.is_empty() {
        let receiver = Receiver::Copies(Rc::clone(imports));
        let exchange = Exchange { dats: dats.to_vec(), plan: Rc::clone(&imports.exchange), receiver };
        store.exchanges.start(exchange, &store.mesh, store.mirrors.as_ref(), store.step_log.as_ref())?;
    }
    store.exchanges.copy_own_rows(imports, dats, &store.mesh, store.mirrors.as_ref())
}

/// [`Store::finish_exchanges`], for a task whose elements wait for the halos.
#[inline]
pub(crate) fn wait(store: &mut Store) -> Result<()> {
    if store.exchanges.are_pending() {
        // Waiting for the device to pack is no waiting for other ranks.
        store.exchanges.send_packed()?;
        let since = Instant::now();
        let _uncounted = store.context.pool.pause();
        store.finish_exchanges()?;
        store.context.events.emit(Event::Waited { since });
    }
    Ok(())
}

/// Collective. Starts refreshing one dat's halo if that is stale, and returns whether it was.
pub fn refresh(store: &mut Store, dat: DatId, place: Place) -> Result<bool> {
    distribute::ensure_halos(store)?;
    let stale = store.mesh[dat].stale_halo;
    store.make_current(dat, place)?;
    begin(store, &[HaloRead { dat, map: None }], place)?;
    Ok(stale)
}
