//! The life of an exchange: pack, send, poll, wait and unpack, on the host or on the device.

use std::collections::VecDeque;
use std::mem::take;
use std::rc::Rc;

use super::imports::Imports;
use super::packer::{Direction, PackSegment, Packer};
use super::plan::{ExchangePlan, Messages, Segment};
use super::rows::{DeviceRows, RowLists};
use crate::base::{DatId, Result};
use crate::comm::{MessageBuffer, Transfer};
use crate::context::Context;
use crate::events::Event;
use crate::mesh::Mesh;
use crate::mesh::layout::RowsMut;
use crate::store::parts::mirrors::{DeviceTable, Mirrors};
use crate::store::parts::step_log::StepLog;
use crate::sys::heap;

/// Where the rows that arrive go.
pub enum Receiver {
    Halos,
    Copies(Rc<Imports>),
}

/// One exchange. It happens in the place that its plan is for.
pub struct Exchange {
    /// One for each of the plan's tables.
    pub dats: Vec<DatId>,
    pub plan: Rc<ExchangePlan>,
    pub receiver: Receiver,
}

impl Exchange {
    fn is_on_device(&self) -> bool {
        matches!(self.plan.outgoing.rows, RowLists::Device { .. })
    }

    /// What the device is to copy between the buffer at `address` and each `table`, which is given by its position.
    fn device_segments(
        &self,
        mesh: &Mesh,
        messages: &Messages,
        lists: &[DeviceRows],
        address: u64,
        table: impl Fn(usize) -> DeviceTable,
    ) -> Vec<PackSegment> {
        let segment = |(segment, &rows): (&Segment, &DeviceRows)| {
            let shape = &mesh[self.dats[segment.table]].shape;
            PackSegment::new(table(segment.table), shape, rows, address + segment.bytes.start as u64)
        };
        messages.segments.iter().zip(lists).map(segment).collect()
    }
}

enum Stage {
    /// The device is packing. The host goes on to queue the core elements before it waits for that.
    Packing(MessageBuffer, MessageBuffer),
    Travelling(Box<dyn Transfer>),
}

pub struct Exchanges {
    /// Oldest first.
    pending: VecDeque<(Exchange, Stage)>,
    /// The last outgoing and incoming buffer of the host, and of the device. The next exchange there uses them again.
    spare: [(MessageBuffer, MessageBuffer); 2],
    packer: Packer,
    context: Rc<Context>,
}

impl Exchanges {
    pub fn new(context: &Rc<Context>) -> Self {
        let packer = Packer::new(context);
        Self { pending: VecDeque::new(), spare: Default::default(), packer, context: Rc::clone(context) }
    }

    pub fn are_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Packs an exchange's rows, and sends them unless the device is still packing.
    pub(in crate::store) fn start(
        &mut self,
        exchange: Exchange,
        mesh: &Mesh,
        mirrors: Option<&Mirrors>,
        log: Option<&StepLog>,
    ) -> Result<()> {
        self.send_packed()?;
        let Exchange { dats, plan, .. } = &exchange;
        let (mut outgoing, mut incoming) = take(&mut self.spare[usize::from(exchange.is_on_device())]);
        let widest = dats.iter().map(|&dat| &mesh[dat]).max_by_key(|dat| dat.shape.row_bytes());
        heap::for_object("dat", widest.map_or("", |dat| &dat.name), || {
            plan.outgoing.lay_out(&mut outgoing);
            plan.incoming.lay_out(&mut incoming);
        });
        if let Some(log) = log {
            let dat_and_start = |segment: &Segment| (dats[segment.table], segment.bytes.start);
            let sent = plan.outgoing.segments.iter().map(dat_and_start);
            let expected = plan.incoming.segments.iter().map(dat_and_start);
            log.note_halos(mesh, dats.iter().copied(), [(&mut outgoing, sent), (&mut incoming, expected)]);
        }
        for Segment { table, bytes } in &plan.outgoing.segments {
            self.context.events.emit(Event::HaloSent { dat: &mesh[dats[*table]].name, bytes: bytes.len() });
        }
        let stage = match &plan.outgoing.rows {
            RowLists::Host(lists) => {
                for (Segment { table, bytes }, rows) in plan.outgoing.segments.iter().zip(lists) {
                    rows.gather(mesh.rows(dats[*table]), &mut outgoing.bytes[bytes.clone()]);
                }
                Stage::Travelling(self.context.comm.start(outgoing, incoming))
            }
            RowLists::Device { lists, .. } => {
                let address = self.packer.outgoing_address(&mut outgoing, &mut incoming)?;
                let table = |table: usize| mirror(mesh, mirrors, dats[table]);
                let segments = exchange.device_segments(mesh, &plan.outgoing, lists, address, table);
                self.packer.copy_messages(&segments, Direction::Out)?;
                Stage::Packing(outgoing, incoming)
            }
        };
        self.pending.push_back((exchange, stage));
        Ok(())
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

    /// Sends what the device has been packing, which can only be the newest exchange.
    pub fn send_packed(&mut self) -> Result<()> {
        if let Some((_, stage)) = self.pending.back_mut()
            && let Stage::Packing(outgoing, incoming) = stage
        {
            self.packer.collect_packed(outgoing)?;
            *stage = Stage::Travelling(self.context.comm.start(take(outgoing), take(incoming)));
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
        for (_, stage) in &mut self.pending {
            if let Stage::Travelling(transfer) = stage {
                transfer.poll();
            }
        }
    }

    /// Waits for every exchange under way, and unpacks it.
    pub(in crate::store) fn finish(&mut self, mesh: &mut Mesh, mirrors: Option<&Mirrors>) -> Result<()> {
        self.send_packed()?;
        while let Some((exchange, stage)) = self.pending.pop_front() {
            let Stage::Travelling(transfer) = stage else { unreachable!("everything packed has been sent") };
            let (outgoing, incoming) = transfer.finish()?;
            self.unpack(&exchange, &incoming, mesh, mirrors)?;
            self.spare[usize::from(exchange.is_on_device())] = (outgoing, incoming);
        }
        Ok(())
    }

    fn unpack(
        &mut self,
        exchange: &Exchange,
        incoming: &MessageBuffer,
        mesh: &mut Mesh,
        mirrors: Option<&Mirrors>,
    ) -> Result<()> {
        let Exchange { dats, plan, receiver } = exchange;
        let mut copies = match receiver {
            Receiver::Halos => None,
            Receiver::Copies(imports) => Some(imports.copies.borrow_mut()),
        };
        match &plan.incoming.rows {
            RowLists::Host(lists) => {
                for (&Segment { table, ref bytes }, rows) in plan.incoming.segments.iter().zip(lists) {
                    let target = match &mut copies {
                        Some(copies) => RowsMut::new(copies[table].on_host_mut(), mesh[dats[table]].shape.row_bytes()),
                        None => mesh.rows_mut(dats[table]),
                    };
                    rows.scatter(target, &incoming.bytes[bytes.clone()]);
                }
                Ok(())
            }
            RowLists::Device { lists, .. } => {
                let address = self.packer.incoming_address(incoming)?;
                let table = |table: usize| match &copies {
                    Some(copies) => DeviceTable::aos(copies[table].on_device()),
                    None => mirror(mesh, mirrors, dats[table]),
                };
                let segments = exchange.device_segments(mesh, &plan.incoming, lists, address, table);
                self.packer.copy_messages(&segments, Direction::In)
            }
        }
    }
}

fn mirror(mesh: &Mesh, mirrors: Option<&Mirrors>, dat: DatId) -> DeviceTable {
    mirrors.and_then(|mirrors| mirrors.table(mesh.holder(dat))).expect("dats are mirrored")
}
