//! Starts and ends exchanges: of a loop's stale halos, and of an operator's imports.

use std::rc::Rc;
use std::time::Instant;

use super::parts::exchanges::{Exchange, Imports, Receiver, Route};
use super::{Fresh, Place, Store};
use crate::base::{DatId, MapId, Result};
use crate::events::Event;

/// A halo that is about to be read.
#[derive(Clone, Copy, Debug)]
pub struct HaloRead {
    /// Whose halo.
    pub dat: DatId,
    /// The map that it is read through; `None` if that is not known, or it is read directly.
    pub map: Option<MapId>,
}

impl Store {
    /// Starts refreshing, in `place`, those of `reads` that are stale. Every rank must name the same ones.
    pub fn begin_exchange(&mut self, reads: &[HaloRead], place: Place) -> Result<()> {
        let mut dats = Vec::new();
        let mut tables = Vec::new();
        for &HaloRead { dat, map } in reads {
            if self.context.comm.size() == 1 {
                self.mesh[dat].stale_halo = false;
            }
            let is_needed = self.mesh[dat].stale_halo && map.is_none_or(|map| self.mesh.reaches_halo(map));
            if !is_needed || dats.contains(&dat) {
                continue;
            }
            let route = self.route_of(HaloRead { dat, map }, reads);
            // It stays stale if only part of its halo travels.
            self.mesh[dat].stale_halo = matches!(route, Route::Part(_));
            self.make_current(dat, place)?;
            dats.push(dat);
            tables.push((route, self.mesh[dat].shape.row_bytes()));
        }
        if dats.is_empty() {
            return Ok(());
        }
        for &dat in &dats {
            self.set_fresh(dat, Fresh::Only(place));
        }
        let epoch = self.epoch();
        let halos = self.distribution.halos().unwrap_or_default();
        let device = (place == Place::Device).then(|| &*self.context.gpu().driver);
        let plan = self.routes.of_epoch(epoch).plan(tables, device, halos)?;
        let exchange = Exchange { dats, plan, receiver: Receiver::Halos };
        self.exchanges.start(exchange, &self.mesh, self.mirrors.as_ref(), self.pace.as_ref())
    }

    /// The rows that must travel for one of a loop's `reads`.
    fn route_of(&mut self, HaloRead { dat, map }: HaloRead, reads: &[HaloRead]) -> Route {
        let is_only_map = |map: &MapId| reads.iter().all(|read| read.dat != dat || read.map == Some(*map));
        let Some(map) = map.filter(|map| self.flags.partial_exchange && is_only_map(map)) else {
            return Route::Whole(self.mesh[dat].set);
        };
        let epoch = self.epoch();
        let halos = self.distribution.halos().unwrap_or_default();
        self.routes.of_epoch(epoch).through(map, &*self.context.comm, &self.mesh, halos)
    }

    /// Collective. Starts filling an operator's copies from `dats`, which must be current where those are.
    pub fn begin_imports(&mut self, imports: &Rc<Imports>, dats: &[DatId]) -> Result<()> {
        if !imports.exchange.is_empty() {
            let receiver = Receiver::Copies(Rc::clone(imports));
            let exchange = Exchange { dats: dats.to_vec(), plan: Rc::clone(&imports.exchange), receiver };
            self.exchanges.start(exchange, &self.mesh, self.mirrors.as_ref(), self.pace.as_ref())?;
        }
        self.exchanges.copy_own_rows(imports, dats, &self.mesh, self.mirrors.as_ref())
    }

    /// [`Self::finish_exchanges`], for a task whose elements wait for the halos.
    #[inline]
    pub fn await_halos(&mut self) -> Result<()> {
        if self.exchanges.are_pending() {
            // Waiting for the device to pack is no waiting for other ranks.
            self.exchanges.send_packed()?;
            let since = Instant::now();
            let _uncounted = self.context.pool.pause();
            self.finish_exchanges()?;
            self.context.events.emit(Event::HalosAwaited { since });
        }
        Ok(())
    }

    /// Collective. Starts refreshing one dat's halo if that is stale, and returns whether it was.
    pub fn refresh_halo(&mut self, dat: DatId, place: Place) -> Result<bool> {
        self.ensure_halos()?;
        let stale = self.mesh[dat].stale_halo;
        self.make_current(dat, place)?;
        self.begin_exchange(&[HaloRead { dat, map: None }], place)?;
        Ok(stale)
    }

    /// Lets the messages advance.
    pub fn poll_exchanges(&mut self) -> Result<()> {
        self.exchanges.send_packed()?;
        self.exchanges.poll();
        Ok(())
    }

    /// Waits for every exchange under way, and unpacks it.
    pub fn finish_exchanges(&mut self) -> Result<()> {
        self.exchanges.finish(&mut self.mesh, self.mirrors.as_ref())
    }
}
