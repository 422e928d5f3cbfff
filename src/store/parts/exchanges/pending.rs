//! The life of an exchange: pack, send, poll, wait and unpack.
//!
//! Its rows may be sent before the loop that reads them starts, and in one aggregate with those of other exchanges.
//! They are always received and unpacked for that loop, so a rank need not know what its peers have sent early.

use std::collections::VecDeque;
use std::mem::take;
use std::rc::Rc;

use super::exchange::{Exchange, mirror};
use super::imports::Imports;
use super::packer::{Direction, PackSegment, Packer};
use super::plan::Segment;
use super::rows::RowLists;
use crate::base::{DatId, Result};
use crate::comm::aggregates::{Backlog, aggregate};
use crate::comm::{Comm, MessageBuffer, Transfer};
use crate::context::Context;
use crate::events::Event;
use crate::mesh::Mesh;
use crate::store::parts::Place;
use crate::store::parts::mirrors::Mirrors;
use crate::store::parts::step_log::StepLog;

/// An exchange whose rows are final before its loop starts, with the stamp that its messages will need.
pub struct EarlySend {
    pub exchange: Exchange,
    pub stamp: u64,
}

/// An outgoing and an incoming one.
type Buffers = (MessageBuffer, MessageBuffer);

enum Stage {
    /// The device is packing. The host goes on to queue the core elements before it waits for that.
    Packing(Box<Buffers>),
    Travelling(Box<dyn Transfer>),
}

impl Stage {
    fn send(comm: &dyn Comm, (mut outgoing, incoming): Buffers) -> Self {
        aggregate(&mut outgoing);
        Self::Travelling(comm.start(outgoing, incoming))
    }

    fn finish(self, comm: &dyn Comm) -> Result<Buffers> {
        let Self::Travelling(mut transfer) = self else { unreachable!("everything packed has been sent") };
        // A peer whose chain has ended sooner sends nothing more until it has its results.
        if comm.has_reductions() && !transfer.ends_unaided() {
            comm.complete_reductions();
        }
        transfer.finish()
    }
}

pub struct Exchanges {
    /// For each of the loops that come next, what to send before it starts.
    pub agenda: VecDeque<Vec<EarlySend>>,
    /// What has been sent for loops that have not started, in their order.
    sent: VecDeque<EarlySend>,
    /// The messages that have been sent early.
    early: Vec<(Place, Stage)>,
    /// The exchanges that have started, oldest first.
    pending: VecDeque<(Exchange, Stage)>,
    backlog: Backlog,
    /// By place.
    spare: [Vec<Buffers>; 2],
    packer: Packer,
    context: Rc<Context>,
}

impl Exchanges {
    pub fn new(context: &Rc<Context>) -> Self {
        Self {
            agenda: VecDeque::new(),
            sent: VecDeque::new(),
            early: Vec::new(),
            pending: VecDeque::new(),
            backlog: Backlog::default(),
            spare: Default::default(),
            packer: Packer::new(context),
            context: Rc::clone(context),
        }
    }

    pub fn are_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Starts an exchange. Its rows are packed and sent, unless they have gone early.
    pub(in crate::store) fn start(
        &mut self,
        exchange: Exchange,
        mesh: &Mesh,
        mirrors: Option<&Mirrors>,
        log: Option<&StepLog>,
    ) -> Result<()> {
        let log = log.expect("there are other ranks");
        let Exchange { dats, plan, .. } = &exchange;
        let (mut outgoing, mut incoming) = self.empty_buffers(exchange.place());
        for (messages, buffer) in [(&plan.outgoing, &mut outgoing), (&plan.incoming, &mut incoming)] {
            exchange.lay_out(messages, buffer, mesh, log);
            buffer.stamp = log.steps.stamp();
        }
        log.note_halos(mesh, dats, [&outgoing, &incoming]);
        for Segment { table, bytes } in &plan.outgoing.segments {
            self.context.events.emit(Event::HaloSent { dat: &mesh[dats[*table]].name, bytes: bytes.len() });
        }
        self.backlog.deliver(&mut incoming);
        let mut unsent = Some((&exchange, 0));
        if let Some(EarlySend { exchange: sent, stamp }) = self.sent.pop_front() {
            let is_this = sent.dats == *dats && Rc::ptr_eq(&sent.plan, plan) && stamp == outgoing.stamp;
            assert!(is_this, "another exchange has been sent early");
            outgoing.clear();
            unsent = None;
        }
        let stage = self.pack(exchange.place(), unsent.as_slice(), (outgoing, incoming), mesh, mirrors)?;
        self.pending.push_back((exchange, stage));
        Ok(())
    }

    /// Sends the rows of the exchanges that follow those sent so far, in one message to each neighbour.
    pub(in crate::store) fn send_early(
        &mut self,
        sends: Vec<EarlySend>,
        mesh: &Mesh,
        mirrors: Option<&Mirrors>,
        log: &StepLog,
    ) -> Result<()> {
        let place = sends[0].exchange.place();
        let (mut outgoing, incoming) = self.empty_buffers(place);
        let mut unsent = Vec::new();
        for EarlySend { exchange, stamp } in &sends {
            let earlier = outgoing.labels.len();
            unsent.push((exchange, exchange.lay_out(&exchange.plan.outgoing, &mut outgoing, mesh, log)));
            outgoing.stamp_from(earlier, *stamp);
        }
        let stage = self.pack(place, &unsent, (outgoing, incoming), mesh, mirrors)?;
        self.early.push((place, stage));
        self.sent.extend(sends);
        Ok(())
    }

    fn empty_buffers(&mut self, place: Place) -> Buffers {
        let (mut outgoing, mut incoming) = self.spare[place as usize].pop().unwrap_or_default();
        outgoing.clear();
        incoming.clear();
        (outgoing, incoming)
    }

    /// Packs some exchanges' rows, each from a byte of the buffer, and sends them unless the device is still packing.
    fn pack(
        &mut self,
        place: Place,
        exchanges: &[(&Exchange, usize)],
        (mut outgoing, mut incoming): Buffers,
        mesh: &Mesh,
        mirrors: Option<&Mirrors>,
    ) -> Result<Stage> {
        self.send_packed()?;
        if place == Place::Host {
            for &(exchange, start) in exchanges {
                exchange.pack(mesh, &mut outgoing.bytes[start..]);
            }
            return Ok(Stage::send(&*self.context.comm, (outgoing, incoming)));
        }
        let address = self.packer.outgoing_address(&mut outgoing, &mut incoming)?;
        let segments =
            |&(exchange, start): &(&Exchange, usize)| exchange.to_pack(mesh, mirrors, address + start as u64);
        self.packer.copy_messages(&exchanges.iter().flat_map(segments).collect::<Vec<_>>(), Direction::Out)?;
        Ok(Stage::Packing(Box::new((outgoing, incoming))))
    }

    /// Copies this rank's own rows of an operator's inputs, which need no message.
    pub(in crate::store) fn copy_own_rows(
        &mut self,
        imports: &Imports,
        dats: &[DatId],
        mesh: &Mesh,
        mirrors: Option<&Mirrors>,
    ) -> Result<()> {
        let mut copies = imports.copies.borrow_mut();
        let inputs = dats.iter().zip(copies.iter_mut());
        match &imports.own_rows {
            RowLists::Host(lists) => {
                for ((&dat, copies), rows) in inputs.zip(lists) {
                    rows.gather(mesh.rows(dat), copies.on_host_mut());
                }
                Ok(())
            }
            RowLists::Device { lists, .. } => {
                let segments = inputs.zip(lists).filter(|(_, rows)| rows.count > 0).map(|((&dat, copies), &rows)| {
                    PackSegment::new(mirror(mesh, mirrors, dat), &mesh[dat].shape, rows, copies.on_device())
                });
                self.packer.copy(&segments.collect::<Vec<_>>(), Direction::Out)
            }
        }
    }

    /// Sends what the device has been packing, which can only be the newest messages.
    pub fn send_packed(&mut self) -> Result<()> {
        let early = self.early.last_mut().map(|(_, stage)| stage);
        let pending = self.pending.back_mut().map(|(_, stage)| stage);
        for stage in early.into_iter().chain(pending) {
            if let Stage::Packing(buffers) = stage {
                self.packer.collect_packed(&mut buffers.0)?;
                *stage = Stage::send(&*self.context.comm, take(&mut **buffers));
            }
        }
        Ok(())
    }

    /// Sends what is packed, and lets all messages advance.
    pub fn advance(&mut self) -> Result<()> {
        self.send_packed()?;
        self.poll();
        Ok(())
    }

    /// Lets the messages that have been sent advance.
    pub fn poll(&mut self) {
        let early = self.early.iter_mut().map(|(_, stage)| stage);
        for stage in early.chain(self.pending.iter_mut().map(|(_, stage)| stage)) {
            if let Stage::Travelling(transfer) = stage {
                transfer.poll();
            }
        }
    }

    /// Waits for every exchange that has started, and unpacks it.
    pub(in crate::store) fn finish(&mut self, mesh: &mut Mesh, mirrors: Option<&Mirrors>) -> Result<()> {
        self.send_packed()?;
        let comm = &*self.context.comm;
        while let Some((exchange, stage)) = self.pending.pop_front() {
            let (outgoing, incoming) = stage.finish(comm)?;
            self.backlog.keep(&incoming);
            exchange.unpack(&incoming, &mut self.packer, mesh, mirrors)?;
            self.spare[exchange.place() as usize].push((outgoing, incoming));
        }
        // A peer takes a message only when it gets to a loop that needs it.
        if self.sent.is_empty() {
            for (place, stage) in self.early.drain(..) {
                self.spare[place as usize].push(stage.finish(comm)?);
            }
        }
        Ok(())
    }
}
