//! One exchange, and how its rows get from their tables to messages and back, on the host or on the device.

use std::rc::Rc;

use super::imports::Imports;
use super::packer::{Direction, PackSegment, Packer};
use super::plan::{ExchangePlan, Messages, Segment};
use super::rows::{DeviceRows, RowLists};
use crate::base::{DatId, Result};
use crate::comm::MessageBuffer;
use crate::mesh::Mesh;
use crate::mesh::layout::RowsMut;
use crate::store::parts::Place;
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
    pub(super) fn place(&self) -> Place {
        if matches!(self.plan.outgoing.rows, RowLists::Device { .. }) { Place::Device } else { Place::Host }
    }

    /// The bytes of the longest message that this rank sends.
    pub fn longest_message(&self) -> usize {
        self.plan.outgoing.parts().map(|part| part.len()).max().unwrap_or(0)
    }

    /// Adds the `messages` of one of its sides to a buffer, with their labels, and returns where they start.
    pub(super) fn lay_out(&self, messages: &Messages, buffer: &mut MessageBuffer, mesh: &Mesh, log: &StepLog) -> usize {
        let widest = self.dats.iter().map(|&dat| &mesh[dat]).max_by_key(|dat| dat.shape.row_bytes());
        let start = heap::for_object("dat", widest.map_or("", |dat| &dat.name), || messages.append_to(buffer));
        log.label(buffer, messages.segments.iter().map(|it| (self.dats[it.table], start + it.bytes.start)));
        start
    }

    /// Copies the outgoing rows to `packed`, if they are on the host.
    pub(super) fn pack(&self, mesh: &Mesh, packed: &mut [u8]) {
        let RowLists::Host(lists) = &self.plan.outgoing.rows else { return };
        for (Segment { table, bytes }, rows) in self.plan.outgoing.segments.iter().zip(lists) {
            rows.gather(mesh.rows(self.dats[*table]), &mut packed[bytes.clone()]);
        }
    }

    /// What the device is to copy to `address`, if the outgoing rows are there.
    pub(super) fn to_pack(&self, mesh: &Mesh, mirrors: Option<&Mirrors>, address: u64) -> Vec<PackSegment> {
        let RowLists::Device { lists, .. } = &self.plan.outgoing.rows else { return Vec::new() };
        self.device_segments(mesh, &self.plan.outgoing, lists, address, |table| mirror(mesh, mirrors, self.dats[table]))
    }

    pub(super) fn unpack(
        &self,
        incoming: &MessageBuffer,
        packer: &mut Packer,
        mesh: &mut Mesh,
        mirrors: Option<&Mirrors>,
    ) -> Result<()> {
        let Self { dats, plan, receiver } = self;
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
                let address = packer.incoming_address(incoming, plan.incoming.parts())?;
                let table = |table: usize| match &copies {
                    Some(copies) => DeviceTable::aos(copies[table].on_device()),
                    None => mirror(mesh, mirrors, dats[table]),
                };
                let segments = self.device_segments(mesh, &plan.incoming, lists, address, table);
                packer.copy_messages(&segments, Direction::In)
            }
        }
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

pub(super) fn mirror(mesh: &Mesh, mirrors: Option<&Mirrors>, dat: DatId) -> DeviceTable {
    mirrors.and_then(|mirrors| mirrors.table(mesh.holder(dat))).expect("dats are mirrored")
}
