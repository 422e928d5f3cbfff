//! An operator's rows on the device.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::source::{OperatorProgram, plan_image};
use crate::base::{DatId, Result};
use crate::device::{BLOCK_THREADS, Grid, Memory, Module, OpenDevice};
use crate::operator::{Phase, Plan};
use crate::store::{DeviceTable, Store};
use crate::task::{DeviceImage, Workspace};

/// The kernels that have been loaded. All operators with the same kind of y share one.
#[derive(Default)]
pub struct OperatorKernels(FxHashMap<OperatorProgram, Rc<dyn Module>>);

impl OperatorKernels {
    /// Copies a plan to the device, and finds its kernel for floats or doubles of this size.
    pub fn upload(&mut self, device: &OpenDevice, plan: &Plan, value_bytes: usize) -> Result<DeviceImage> {
        let program = OperatorProgram::new(plan, value_bytes);
        let kernel = match self.0.entry(program) {
            Entry::Occupied(kernel) => kernel.into_mut(),
            Entry::Vacant(slot) => slot.insert(device.load(&program.source())?.into()),
        };
        let memory = device.driver.allocate(plan_image(plan, 0).0.len(), Memory::Device)?;
        let (image, phases) = plan_image(plan, memory.address());
        memory.write(0, &image)?;
        Ok(DeviceImage { kernel: Rc::clone(kernel), phases, _memory: memory })
    }
}

pub fn run_phase(store: &Store, plan: &Plan, dats: &[DatId], workspace: &Workspace, phase: Phase) -> Result<()> {
    let image = workspace.on_device.as_ref().expect("the workspace is for a device");
    let (header, blocks) = image.phases[phase as usize];
    if blocks == 0 {
        return Ok(());
    }
    let copies = workspace.imports.copies.borrow();
    let inputs = dats.iter().zip(copies.iter()).flat_map(|(&dat, copies)| {
        let mirror = store.on_device().table(store.mesh.holder(dat)).expect("dats are mirrored");
        [mirror, DeviceTable::aos(copies.on_device())]
    });
    let tables = [DeviceTable::aos(workspace.values.on_device())].into_iter().chain(inputs);
    let program = OperatorProgram::new(plan, store.mesh[dats[0]].shape.value_bytes);
    let parameter = program.parameter(plan, &header, tables, phase.target());
    image.kernel.launch_early(Grid { blocks, block_threads: BLOCK_THREADS }, &parameter)
}
