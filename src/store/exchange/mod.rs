//! Halo exchanges: all of a loop's stale dats, in one message to each neighbour, while the core elements run.

pub(super) mod pack_kernel;
mod routes;

use std::collections::VecDeque;
use std::time::Instant;

use super::packer::Parcel;
use super::{Fresh, Place, Store};
use crate::base::{DatId, MapId, Result};
use crate::comm::{MessageBuffer, Transfer};
use crate::events::Event;
use crate::forest::{Batch, Forest, Links, Segment};
use crate::halo::Halo;
use crate::sys::heap;
pub use pack_kernel::PackSegment;
pub use routes::Route;
use routes::Routes;

/// A halo that is about to be read.
#[derive(Clone, Copy, Debug)]
pub struct HaloRead {
    /// Whose halo.
    pub dat: DatId,
    /// The map that it is read through; `None` if that is not known, or it is read directly.
    pub map: Option<MapId>,
}

enum Stage {
    /// The device is packing. The host goes on to queue the core elements before it waits for that.
    Packing(MessageBuffer, MessageBuffer),
    Travelling(Box<dyn Transfer>),
}

struct Exchange {
    tables: Vec<(DatId, Route)>,
    batch: Batch,
    place: Place,
    stage: Stage,
}

/// The exchanges under way, oldest first.
#[derive(Default)]
pub struct Exchanges {
    pending: VecDeque<Exchange>,
    /// The last exchange's bags, whose memory the next one uses.
    spare: (MessageBuffer, MessageBuffer),
    routes: Routes,
}

impl Exchanges {
    /// Whether any is under way.
    pub fn are_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Lets the messages that have been sent advance.
    pub fn poll(&mut self) {
        for exchange in &mut self.pending {
            if let Stage::Travelling(transfer) = &mut exchange.stage {
                transfer.poll();
            }
        }
    }
}

/// Says which rows each segment of a bag holds. `side` picks a forest's roots or its leaves.
fn parcels<'a>(
    (routes, halos): (&'a Routes, &'a [Halo]),
    tables: &[(DatId, Route)],
    segments: &[Segment],
    side: fn(&Forest) -> &Links,
) -> Vec<Parcel<'a>> {
    let parcel = |&Segment { table, link, ref bytes }: &Segment| {
        let (dat, route) = tables[table];
        Parcel { dat, route, link, rows: &side(routes.forest(route, halos))[link].1, bytes: bytes.clone() }
    };
    segments.iter().map(parcel).collect()
}

impl Store {
    /// Starts refreshing, in `place`, those of `reads` that are stale. Every rank must name the same ones.
    pub fn begin_exchange(&mut self, reads: &[HaloRead], place: Place) -> Result<()> {
        let tables = self.take_stale(reads, place)?;
        if tables.is_empty() {
            return Ok(());
        }
        self.send_packed()?;
        tables.iter().for_each(|&(dat, _)| self.set_fresh(dat, Fresh::Only(place)));

        let mesh = &self.mesh;
        let halos = self.distribution.halos().unwrap_or_default();
        let Exchanges { pending, spare, routes } = &mut self.exchanges;
        let sized = |&(dat, route): &(DatId, Route)| (routes.forest(route, halos), mesh[dat].shape.row_bytes());
        let (mut outgoing, mut incoming) = std::mem::take(spare);
        let arrange = || Batch::arrange(&tables.iter().map(sized).collect::<Vec<_>>(), &mut outgoing, &mut incoming);
        let widest = tables.iter().map(|&(dat, _)| &mesh[dat]).max_by_key(|dat| dat.shape.row_bytes());
        let batch = heap::for_object("dat", widest.map_or("", |dat| &dat.name), arrange);
        if let Some(pace) = &self.pace {
            let dat_and_start = |segment: &Segment| (tables[segment.table].0, segment.bytes.start);
            let [sent, expected] = [&batch.outgoing, &batch.incoming].map(|it| it.iter().map(dat_and_start));
            pace.note_halos(
                mesh,
                tables.iter().map(|&(dat, _)| dat),
                [(&mut outgoing, sent), (&mut incoming, expected)],
            );
        }
        let parcels = parcels((routes, halos), &tables, &batch.outgoing, |forest| &forest.roots);
        for parcel in &parcels {
            self.context.events.emit(Event::HaloSent { dat: &mesh[parcel.dat].name, bytes: parcel.bytes.len() });
        }
        let stage = match self.packer.as_mut().zip(self.mirrors.as_ref()).filter(|_| place == Place::Device) {
            Some((packer, mirrors)) => {
                packer.pack(mesh, mirrors, &parcels, &mut outgoing, &mut incoming)?;
                Stage::Packing(outgoing, incoming)
            }
            None => {
                for Parcel { dat, rows, bytes, .. } in parcels {
                    mesh.rows(dat).gather(rows, &mut outgoing.bytes[bytes]);
                }
                (outgoing.on_device, incoming.on_device) = (None, None);
                Stage::Travelling(self.context.comm.start(outgoing, incoming))
            }
        };
        pending.push_back(Exchange { tables, batch, place, stage });
        Ok(())
    }

    /// The dats that must travel, each with its route. A dat stays stale if only part of its halo does.
    fn take_stale(&mut self, reads: &[HaloRead], place: Place) -> Result<Vec<(DatId, Route)>> {
        let mut tables: Vec<(DatId, Route)> = Vec::new();
        for &HaloRead { dat, map } in reads {
            if self.context.comm.size() == 1 {
                self.mesh[dat].stale_halo = false;
            }
            let is_needed = self.mesh[dat].stale_halo && map.is_none_or(|map| self.mesh.reaches_halo(map));
            if !is_needed || tables.iter().any(|&(other, _)| other == dat) {
                continue;
            }
            let is_only_way = |map: &MapId| reads.iter().all(|read| read.dat != dat || read.map == Some(*map));
            let route = match map.filter(|map| self.flags.partial_exchange && is_only_way(map)) {
                Some(map) => self.route_through(map),
                None => Route::Whole(self.mesh[dat].set),
            };
            self.mesh[dat].stale_halo = matches!(route, Route::Part(_));
            self.make_current(dat, place)?;
            tables.push((dat, route));
        }
        Ok(tables)
    }

    /// Sends what the device has been packing, which can only be the newest exchange.
    pub(super) fn send_packed(&mut self) -> Result<()> {
        let newest = self.exchanges.pending.back_mut().map(|exchange| &mut exchange.stage);
        if let (Some(stage), Some(packer)) = (newest, &self.packer)
            && let Stage::Packing(outgoing, incoming) = stage
        {
            packer.collect_packed(outgoing)?;
            *stage = Stage::Travelling(self.context.comm.start(std::mem::take(outgoing), std::mem::take(incoming)));
        }
        Ok(())
    }

    /// [`Self::finish_exchanges`], for a task whose elements wait for the halos.
    #[inline]
    pub fn await_halos(&mut self) -> Result<()> {
        if self.exchanges.are_pending() {
            // Waiting for the device to pack is no waiting for other ranks.
            self.send_packed()?;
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
        self.begin_exchange(&[HaloRead { dat, map: None }], place).map(|()| stale)
    }

    /// Lets the messages advance.
    pub fn poll_exchanges(&mut self) -> Result<()> {
        self.send_packed().map(|()| self.exchanges.poll())
    }

    /// Waits for every exchange under way, and fills the halos.
    pub fn finish_exchanges(&mut self) -> Result<()> {
        self.send_packed()?;
        while let Some(Exchange { tables, batch, place, stage }) = self.exchanges.pending.pop_front() {
            let Stage::Travelling(transfer) = stage else { unreachable!("everything packed has been sent") };
            let (outgoing, incoming) = transfer.finish()?;
            let routes = (&self.exchanges.routes, self.distribution.halos().unwrap_or_default());
            let parcels = parcels(routes, &tables, &batch.incoming, |forest| &forest.leaves);
            match self.packer.as_mut().zip(self.mirrors.as_ref()).filter(|_| place == Place::Device) {
                Some((packer, mirrors)) => packer.unpack(&self.mesh, mirrors, &parcels, &incoming)?,
                None => {
                    for Parcel { dat, rows, bytes, .. } in parcels {
                        self.mesh.rows_mut(dat).scatter(rows, &incoming.bytes[bytes]);
                    }
                }
            }
            self.exchanges.spare = (outgoing, incoming);
        }
        Ok(())
    }
}
