//! Halo exchanges: all of a loop's stale dats, in one message to each neighbour, while the core elements run.

use std::collections::VecDeque;

use super::{Fresh, Place, Runtime};
use crate::base::{DatId, Result};
use crate::comm::{Mailbag, Transfer};
use crate::forest::{Batch, Forest};
use crate::profile::LoopId;

enum Stage {
    /// The device is packing. The host goes on to queue the core elements before it waits for that.
    Packing(Mailbag, Mailbag),
    Travelling(Box<dyn Transfer>),
}

struct Exchange {
    dats: Vec<DatId>,
    batch: Batch,
    place: Place,
    stage: Stage,
}

/// The exchanges under way, oldest first.
#[derive(Default)]
pub struct Exchanges {
    pending: VecDeque<Exchange>,
    /// The last exchange's bags, whose memory the next one uses.
    spare: (Mailbag, Mailbag),
}

impl Runtime {
    /// Starts refreshing, in `place`, the halos of those of `dats` that are stale, and returns whether there were any.
    /// Every rank must name the same dats. The traffic counts for the loop `account`.
    pub(super) fn begin_exchange(&mut self, dats: &[DatId], place: Place, account: Option<LoopId>) -> Result<bool> {
        let mut stale = Vec::new();
        for &dat in dats {
            if std::mem::take(&mut self.mesh[dat].stale_halo) && self.comm.size() > 1 {
                self.make_current(dat, place)?;
                stale.push(dat);
            }
        }
        if stale.is_empty() {
            return Ok(false);
        }
        self.send_packed()?;
        stale.iter().for_each(|&dat| self.set_fresh(dat, Fresh::Only(place)));

        let (mesh, halos) = (&self.mesh, self.distribution.halos().unwrap_or_default());
        let tables: Vec<(&Forest, usize)> =
            stale.iter().map(|&dat| (&halos[mesh[dat].set.0].forest, mesh[dat].shape.row_bytes())).collect();
        let (mut outgoing, mut incoming) = std::mem::take(&mut self.exchanges.spare);
        let batch = Batch::arrange(&tables, &mut outgoing, &mut incoming);
        if let Some(row) = account.map(|id| self.times.row(id)) {
            batch
                .outgoing
                .iter()
                .for_each(|segment| row.add_halo(&mesh[stale[segment.table]].name, 1, segment.bytes.len() as u64));
        }
        let stage = match self.accelerator.as_mut().filter(|_| place == Place::Device) {
            Some(accelerator) => {
                accelerator.pack(mesh, halos, &stale, &batch.outgoing, outgoing.bytes.len())?;
                Stage::Packing(outgoing, incoming)
            }
            None => {
                for segment in &batch.outgoing {
                    let rows = &tables[segment.table].0.roots[segment.link].1;
                    mesh.rows(stale[segment.table]).gather(rows, &mut outgoing.bytes[segment.bytes.clone()]);
                }
                Stage::Travelling(self.comm.start(outgoing, incoming))
            }
        };
        self.exchanges.pending.push_back(Exchange { dats: stale, batch, place, stage });
        Ok(true)
    }

    /// Sends what the device has been packing, which can only be the newest exchange.
    fn send_packed(&mut self) -> Result<()> {
        let newest = self.exchanges.pending.back_mut().map(|exchange| &mut exchange.stage);
        if let (Some(stage), Some(accelerator)) = (newest, &self.accelerator)
            && let Stage::Packing(outgoing, incoming) = stage
        {
            accelerator.collect_packed(&mut outgoing.bytes)?;
            *stage = Stage::Travelling(self.comm.start(std::mem::take(outgoing), std::mem::take(incoming)));
        }
        Ok(())
    }

    /// Whether any exchange is under way.
    pub fn is_exchanging(&self) -> bool {
        !self.exchanges.pending.is_empty()
    }

    /// Lets the messages advance.
    pub fn poll_exchanges(&mut self) -> Result<()> {
        self.send_packed()?;
        for exchange in &mut self.exchanges.pending {
            if let Stage::Travelling(transfer) = &mut exchange.stage {
                transfer.poll();
            }
        }
        Ok(())
    }

    /// Waits for every exchange under way, and fills the halos.
    pub fn finish_exchanges(&mut self) -> Result<()> {
        self.send_packed()?;
        while let Some(Exchange { dats, batch, place, stage }) = self.exchanges.pending.pop_front() {
            let Stage::Travelling(transfer) = stage else { unreachable!("everything packed has been sent") };
            let (outgoing, incoming) = transfer.finish();
            let halos = self.distribution.halos().unwrap_or_default();
            match self.accelerator.as_mut().filter(|_| place == Place::Device) {
                Some(accelerator) => accelerator.unpack(&self.mesh, halos, &dats, &batch.incoming, &incoming.bytes)?,
                None => {
                    for segment in &batch.incoming {
                        let dat = dats[segment.table];
                        let rows = &halos[self.mesh[dat].set.0].forest.leaves[segment.link].1;
                        self.mesh.rows_mut(dat).scatter(rows, &incoming.bytes[segment.bytes.clone()]);
                    }
                }
            }
            self.exchanges.spare = (outgoing, incoming);
        }
        Ok(())
    }
}
