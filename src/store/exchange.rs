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
    let mut dats = Vec::new();
    let mut tables = Vec::new();
    for &HaloRead { dat, map } in reads {
        if store.comm().size() == 1 {
            store.mesh[dat].stale_halo = false;
        }
        let is_needed = store.mesh[dat].stale_halo && map.is_none_or(|map| store.mesh.reaches_halo(map));
        if !is_needed || dats.contains(&dat) {
            continue;
        }
        let route = route_of(store, HaloRead { dat, map }, reads);
        // It stays stale if only part of its halo travels.
        store.mesh[dat].stale_halo = matches!(route, Route::Part(_));
        store.make_current(dat, place)?;
        dats.push(dat);
        tables.push((route, store.mesh[dat].shape.row_bytes()));
    }
    if dats.is_empty() {
        return Ok(());
    }
    for &dat in &dats {
        store.set_fresh(dat, Fresh::Only(place));
    }
    let halos = store.distribution.halos();
    let device = (place == Place::Device).then(|| &*store.context.gpu().driver);
    let plan = store.routes.get_mut(store.epoch()).plan(tables, device, halos)?;
    let exchange = Exchange { dats, plan, receiver: Receiver::Halos };
    store.exchanges.start(exchange, &store.mesh, store.mirrors.as_ref(), store.step_log.as_ref())
}

/// The rows that must travel for one of a loop's `reads`.
fn route_of(store: &mut Store, HaloRead { dat, map }: HaloRead, reads: &[HaloRead]) -> Route {
    let is_only_map = |map: &MapId| reads.iter().all(|read| read.dat != dat || read.map == Some(*map));
    let Some(map) = map.filter(|map| store.flags.partial_exchange && is_only_map(map)) else {
        return Route::Whole(store.mesh[dat].set);
    };
    let halos = store.distribution.halos();
    store.routes.get_mut(store.epoch()).through(map, &*store.context.comm, &store.mesh, halos)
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
