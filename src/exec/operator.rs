//! Applies an operator: starts the exchange, runs the rows that need no message, waits, and runs the others.

use std::time::Instant;

use super::device::{DeviceExecutor, DeviceOperator};
use super::host::operators::{self as host, HostTables};
use super::messages::{Messages, Operands};
use crate::base::{DatId, Result};
use crate::comm::MessageBuffer;
use crate::events::Event;
use crate::forest::Batch;
use crate::mesh::layout;
use crate::operator::{Operator, Plan};
use crate::profile::format::ActivityKind;
use crate::schedule::OperatorStep;
use crate::store::{Place, Store};

/// The memory that a plan works with, for one type in one place.
struct Workspace {
    tables: Tables,
    messages: Messages,
}

enum Tables {
    Host(HostTables),
    Device(DeviceOperator),
}

/// Collective. Runs a step whose dats have been acquired.
pub fn apply(step: &OperatorStep<'_>, device: Option<&mut DeviceExecutor>, store: &mut Store) -> Result<()> {
    let application = step.application;
    let definition = application.operator.definition();
    let call = Operands { plan: &step.plan.plan, dats: &application.dats, value_bytes: application.value_bytes };
    let mut device = device.filter(|_| step.place == Place::Device);

    let mut workspaces = step.plan.workspaces.borrow_mut();
    let slot = &mut workspaces[usize::from(call.value_bytes == size_of::<f64>())][step.place as usize];
    let is_new = slot.is_none();
    let workspace = match slot {
        Some(workspace) => workspace,
        None => slot.insert(Box::new(Workspace::new(store, &definition.name, &call, device.as_deref_mut())?)),
    };
    let Workspace { tables, messages } = workspace.downcast_mut().expect("only this file makes workspaces");
    if !step.has_values.replace(true) {
        deliver_values(store, definition, &call, tables, application.time, is_new)?;
    }
    match tables {
        Tables::Host(tables) => host::apply(store, &call, tables, messages)?,
        Tables::Device(tables) => {
            device.expect("the tables are there").apply(store, &call, tables, messages, step.id)?
        }
    }
    for segment in &messages.batch.outgoing {
        let dat = &store.mesh[call.dats[segment.table]].name;
        store.context.events.emit(Event::HaloSent { dat, bytes: segment.bytes.len() });
    }
    Ok(())
}

/// Collective. Runs a plan that serves only this once, on dats that are on the host.
pub fn apply_once(store: &Store, definition: &Operator, plan: &Plan, dats: &[DatId]) -> Result<()> {
    let call = Operands { plan, dats, value_bytes: store.mesh[dats[0]].shape.value_bytes };
    let Workspace { mut tables, mut messages } = Workspace::new(store, &definition.name, &call, None)?;
    deliver_values(store, definition, &call, &mut tables, 0.0, true)?;
    let Tables::Host(tables) = &mut tables else { unreachable!("they were made for the host") };
    host::apply(store, &call, tables, &mut messages)
}

impl Workspace {
    fn new(store: &Store, name: &str, call: &Operands<'_>, device: Option<&mut DeviceExecutor>) -> Result<Self> {
        let start = Instant::now();
        let forests = call.plan.imports.iter().map(|import| &import.forest);
        let sized: Vec<_> = forests.zip(call.dats.iter().map(|&dat| store.mesh[dat].shape.row_bytes())).collect();
        let mut bags = (MessageBuffer::default(), MessageBuffer::default());
        let batch = Batch::arrange(&sized, &mut bags.0, &mut bags.1);
        let (tables, kind) = match device {
            Some(device) => {
                (Tables::Device(device.prepare_operator(call.plan, call.value_bytes)?), ActivityKind::Compile)
            }
            None => (Tables::Host(HostTables::new(call)?), ActivityKind::Plan),
        };
        store.context.events.activity(kind, name, start);
        Ok(Self { tables, messages: Messages { batch, bags } })
    }
}

/// Collective. Brings the functions' values to their table: all if that `is_new`, and otherwise those that change.
fn deliver_values(
    store: &Store,
    definition: &Operator,
    call: &Operands<'_>,
    tables: &mut Tables,
    time: f64,
    is_new: bool,
) -> Result<()> {
    for delivery in call.plan.deliveries.iter().filter(|delivery| is_new || delivery.changes()) {
        let values = delivery.values(store.comm(), definition, time);
        let floats: Vec<f32> = values.iter().filter(|_| call.value_bytes == 4).map(|&value| value as f32).collect();
        let bytes =
            if call.value_bytes == 4 { bytemuck::cast_slice(&floats) } else { bytemuck::cast_slice(&values[..]) };
        let offset = layout::extent(delivery.rows.start, store.mesh[call.dats[0]].shape.row_bytes());
        match tables {
            Tables::Host(tables) => tables.write_values(offset, bytes),
            Tables::Device(tables) => tables.write_values(offset, bytes)?,
        }
    }
    Ok(())
}
