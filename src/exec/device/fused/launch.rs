//! Binds a fused kernel to a call of its chain, and launches it.

use std::rc::Rc;

use super::route::{FusedKernel, Output};
use crate::base::Result;
use crate::exec::device::DeviceExecutor;
use crate::exec::device::launch::Launcher;
use crate::exec::device::totals::AwaitedTotal;
use crate::schedule::{Destination, LoopStep};
use crate::store::{DeviceTable, Store, exchange};

impl FusedKernel {
    /// Queues it for the chain's `loops`. Each stage's records begin as its part of `starts`.
    pub fn run(
        &self,
        device: &mut DeviceExecutor,
        loops: &[LoopStep<'_>],
        starts: &[Vec<u8>],
        store: &mut Store,
    ) -> Result<Option<AwaitedTotal>> {
        let mut launcher = self.prepare(device, loops, starts, store)?;
        if self.plan.gathers() {
            // A core row's visits may be to elements that read halos.
            exchange::wait(store)?;
        }
        launcher.launch_sections(store, &mut device.sweep)?;
        for output in &self.outputs {
            output.take_effect(store)?;
        }
        device.finish(store, &mut launcher)
    }

    fn prepare(
        &self,
        device: &mut DeviceExecutor,
        loops: &[LoopStep<'_>],
        starts: &[Vec<u8>],
        store: &Store,
    ) -> Result<Launcher> {
        let driver = &*store.context.gpu().driver;
        let loaded = &self.ready.loaded;
        let sizes = store.mesh[self.plan.set].sizes;
        let mut launcher = Launcher::new(Rc::clone(loaded), None, sizes, self.plan.reach);
        launcher.launch.merges = self.merges.into();
        for (stage, step) in self.steps(loops).enumerate() {
            let code = step.device_code();
            loaded.update(stage, &device.tables.send(driver, code)?, code)?;
            if launcher.launch.declared == 0 && step.call.set == self.plan.set {
                launcher.launch.declared = device.numbers.tie_breakers(store, step)?;
            }
        }
        device.buffers.reserve(driver, loaded, sizes, &mut launcher.launch)?;
        launcher.parameter = self.parameter(device, loops, starts, store)?;
        launcher.start_timing(&store.context, loops[self.plan.stages[0]].id)?;
        Ok(launcher)
    }

    fn steps<'a, 'b>(&self, loops: &'a [LoopStep<'b>]) -> impl Iterator<Item = &'a LoopStep<'b>> {
        self.plan.stages.iter().map(|&at| &loops[at])
    }

    fn parameter(
        &self,
        device: &mut DeviceExecutor,
        loops: &[LoopStep<'_>],
        starts: &[Vec<u8>],
        store: &Store,
    ) -> Result<Vec<u8>> {
        let program = &self.ready.loaded.program;
        let mirrors = store.on_device();
        let column = |&(map, slot): &_| mirrors.column(map, slot).expect("maps are mirrored");
        let mut addresses: Vec<u64> = self.plan.columns.iter().map(column).collect();
        for step in self.steps(loops) {
            addresses.extend(device.numbers.former_indices(store, &step.call)?);
        }
        addresses.extend(self.ready.lists.iter().flat_map(|list| list.addresses()));
        let dats = self.plan.dats.iter().map(|&dat| mirrors.table(dat).expect("dats are mirrored"));
        let tables = dats.chain(self.outputs.iter().map(|output| output.table(store)));
        let values = program.values(&program.join_records(starts), |position, value| {
            let stages = &self.plan.fusion.stages;
            let stage = stages.partition_point(|stage| stage.args.end <= position);
            let arg = &loops[self.plan.stages[stage]].call.args[position - stages[stage].args.start];
            if let Some(global) = arg.global() {
                global.load(value);
            }
        });
        let values = device.pass_values(store, program, values)?;
        Ok(program.parameter(addresses.into_iter(), tables, &values))
    }
}

impl Output {
    fn table(&self, store: &Store) -> DeviceTable {
        let table = store.on_device().table(self.dat).expect("dats are mirrored");
        match &self.second_copy {
            Some(copy) => DeviceTable { address: copy.address(), ..table },
            None if self.destination == Destination::Nowhere => DeviceTable { address: 0, ..table },
            None => table,
        }
    }

    /// Has later work find the rows that the kernel has stored.
    fn take_effect(&self, store: &mut Store) -> Result<()> {
        let (Some(copy), Some(mirrors)) = (&self.second_copy, &mut store.mirrors) else { return Ok(()) };
        if self.destination == Destination::OtherCopyAndBack {
            return copy.with(|buffer| mirrors.overwrite(self.dat, buffer));
        }
        mirrors.swap_buffer(self.dat, copy);
        Ok(())
    }
}
