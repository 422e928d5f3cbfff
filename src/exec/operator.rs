//! Applies an operator: starts the exchange, runs the rows that need no message, waits, and runs the others.

use std::rc::Rc;
use std::time::Instant;

use bytemuck::cast_slice;

use super::device::operators::{self as device, OperatorKernels};
use super::host::operators as host;
use crate::base::{DatId, Result};
use crate::device::{Method, PlacedBuffer};
use crate::events::ActivityKind;
use crate::mesh::layout;
use crate::operator::{Operator, Phase, Plan, TableId};
use crate::schedule::OperatorStep;
use crate::store::{Imports, Place, Store, exchange};
use crate::task::Workspace;

/// An operator, the plan that it runs by, and its dats: y, and then the further inputs.
struct Operands<'a> {
    definition: &'a Operator,
    plan: &'a Plan,
    dats: &'a [DatId],
}

/// Collective. Runs a step whose dats have been acquired.
pub fn apply(step: &OperatorStep<'_>, kernels: &mut OperatorKernels, store: &mut Store) -> Result<()> {
    let application = step.application;
    let call =
        Operands { definition: application.operator.definition(), plan: &step.plan.plan, dats: &application.dats };
    let is_on_device = step.place == Place::Device;

    let mut workspaces = step.plan.workspaces.borrow_mut();
    let slot = &mut workspaces[usize::from(application.value_bytes == size_of::<f64>())][step.place as usize];
    let is_new = slot.is_none();
    let workspace = match slot {
        Some(workspace) => workspace,
        None => slot.insert(call.new_workspace(store, is_on_device.then_some(kernels))?),
    };
    if !step.has_values.replace(true) {
        call.deliver_values(store, &mut workspace.values, application.time, is_new)?;
    }
    if !is_on_device {
        return call.run(store, workspace);
    }
    store.context.gpu().sampler.start(&store.context.events, Some(step.id), Method::Events)?;
    call.run(store, workspace)?;
    store.context.gpu().sampler.stop(&store.context.events)
}

/// Collective. Runs a plan that serves only this once, on dats that are on the host.
pub fn apply_once(store: &mut Store, definition: &Operator, plan: &Plan, dats: &[DatId]) -> Result<()> {
    let call = Operands { definition, plan, dats };
    let mut workspace = call.new_workspace(store, None)?;
    call.deliver_values(store, &mut workspace.values, 0.0, true)?;
    call.run(store, &workspace)
}

impl Operands<'_> {
    fn value_bytes(&self, store: &Store) -> usize {
        store.mesh[self.dats[0]].shape.value_bytes
    }

    /// A workspace for the device that has `kernels`, or without them for the host.
    fn new_workspace(&self, store: &Store, kernels: Option<&mut OperatorKernels>) -> Result<Workspace> {
        let start = Instant::now();
        let context = &store.context;
        let value_bytes = self.value_bytes(store);
        let device = kernels.is_some().then(|| &*context.gpu().driver);
        let (rows, dim) = self.plan.tables[TableId::VALUES.index()];
        let workspace = Workspace {
            on_device: kernels.map(|kernels| kernels.upload(context.gpu(), self.plan, value_bytes)).transpose()?,
            imports: Rc::new(Imports::new(device, self.plan, value_bytes)?),
            values: PlacedBuffer::new(device, layout::extent(layout::extent(rows, dim), value_bytes))?,
        };
        let kind = if device.is_some() { ActivityKind::Compile } else { ActivityKind::Plan };
        context.events.activity(kind, &self.definition.name, start);
        Ok(workspace)
    }

    /// Collective. Brings the functions' values to their table: all if that `is_new`, and otherwise those that change.
    fn deliver_values(&self, store: &Store, table: &mut PlacedBuffer, time: f64, is_new: bool) -> Result<()> {
        for delivery in self.plan.deliveries.iter().filter(|delivery| is_new || delivery.changes()) {
            let values = delivery.values(store.comm(), self.definition, time);
            let offset = layout::extent(delivery.rows.start, store.mesh[self.dats[0]].shape.row_bytes());
            if self.value_bytes(store) == size_of::<f32>() {
                let floats: Vec<f32> = values.iter().map(|&value| value as f32).collect();
                table.write(offset, cast_slice(&floats))?;
            } else {
                table.write(offset, cast_slice(&values))?;
            }
        }
        Ok(())
    }

    fn run(&self, store: &mut Store, workspace: &Workspace) -> Result<()> {
        exchange::begin_imports(store, &workspace.imports, self.dats)?;
        self.run_phase(store, workspace, Phase::Ready)?;
        exchange::wait(store)?;
        self.run_phase(store, workspace, Phase::Shared)?;
        self.run_phase(store, workspace, Phase::Waiting)
    }

    fn run_phase(&self, store: &mut Store, workspace: &Workspace, phase: Phase) -> Result<()> {
        if workspace.on_device.is_some() {
            device::run_phase(store, self.plan, self.dats, workspace, phase)?;
        } else if self.value_bytes(store) == size_of::<f32>() {
            host::run_phase::<f32>(store, self.plan, self.dats, workspace, phase);
        } else {
            host::run_phase::<f64>(store, self.plan, self.dats, workspace, phase);
        }
        Ok(())
    }
}
