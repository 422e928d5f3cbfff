//! The back end for loops on a device. The host waits only when a loop has a result for it.

use std::rc::Rc;

use super::buffers::LoopBuffers;
use super::colours::Colourings;
use super::conflicts::{self, Verdict};
use super::kernels::Kernels;
use super::launch::Launcher;
use super::numbers::Numbers;
use super::programs;
use super::source::{LoopProgram, Schedule};
use super::staging::Staging;
use super::tables::Tables;
use super::totals::{AwaitedTotal, Total};
use crate::base::Result;
use crate::events::Event;
use crate::exec::Reducer;
use crate::mesh::layout::Sweep;
use crate::schedule::LoopStep;
use crate::store::Store;
use crate::task::DeviceCode;

/// What loops on a device keep from call to call.
#[derive(Default)]
pub struct DeviceExecutor {
    kernels: Kernels,
    pub(super) tables: Tables,
    colourings: Colourings,
    pub(super) buffers: LoopBuffers,
    pub numbers: Numbers,
    pub staging: Staging,
    /// The end of storage that the next launch starts from.
    pub sweep: Sweep,
}

impl DeviceExecutor {
    /// Queues this rank's elements, and folds their terms into the program's variables.
    pub fn run(&mut self, step: &LoopStep<'_>, reducer: &Reducer<'_>, store: &mut Store) -> Result<()> {
        let start = reducer.start();
        if let Some(awaited) = self.queue(step, &start, store)? {
            reducer.commit(&self.collect(store, awaited)?.of_stage(0).values, &start);
        }
        Ok(())
    }

    /// The same without waiting for their total, if they have one.
    pub fn queue(&mut self, step: &LoopStep<'_>, start: &[u8], store: &mut Store) -> Result<Option<AwaitedTotal>> {
        let mut launcher = self.prepare(store, step, start)?;
        launcher.launch_sections(store, &mut self.sweep)?;
        self.finish(store, &mut launcher)
    }

    /// Makes a call ready to launch. Its threads' records begin as `start`.
    pub fn prepare(&mut self, store: &Store, step: &LoopStep<'_>, start: &[u8]) -> Result<Launcher> {
        let context = &store.context;
        let device = &*context.gpu().driver;
        let code = step.device_code();

        let allows_teams = self.allows_teams(store, step, code)?;
        let choice = self.kernels.choose(context, step, code, allows_teams)?;
        let program = &choice.kernel.program;
        choice.kernel.update(0, &self.tables.send(device, code)?, code)?;
        let sizes = store.mesh[step.call.set].sizes;
        let mut launcher = Launcher::new(Rc::clone(&choice.kernel), choice.trial, sizes, step.analysis.reach);

        let mut needs_colours = program.shape.schedule != Schedule::Free && !program.is_in_order;
        if let Some(team) = &program.team {
            if team.may_drop_colours {
                match conflicts::verdict(&choice.verdicts, store, step, code, team)? {
                    Verdict::Known { has_conflicts } => needs_colours = has_conflicts,
                    Verdict::Pending(check) => launcher.check_conflicts(check),
                }
            }
            context.events.emit(Event::BodyPicked(team.name(team.may_drop_colours && !needs_colours)));
        }
        if needs_colours {
            launcher.colours = Some(self.colourings.get(store, step, program.shape.schedule)?);
        }

        launcher.launch.merges = choice.merges.into();
        launcher.launch.declared = self.numbers.tie_breakers(store, step)?;
        self.buffers.reserve(device, &choice.kernel, sizes, &mut launcher.launch)?;
        launcher.parameter = self.parameter(store, step, program, start)?;
        launcher.start_timing(context, step.id)?;
        Ok(launcher)
    }

    /// A team's code takes different arguments for different memory, so no element may get a contested row twice.
    fn allows_teams(&mut self, store: &Store, step: &LoopStep<'_>, code: &DeviceCode) -> Result<bool> {
        let pattern = &step.analysis.pattern;
        if !programs::allows_teams(&store.context, code) {
            return Ok(false);
        }
        let may_repeat = pattern.needs_colours() && pattern.dats().any(|(position, _)| pattern.is_aliased(position));
        Ok(!(may_repeat && self.colourings.has_repeats(store, step)?))
    }

    /// The kernel's parameter: where its maps, indices and dats are, and its globals' values.
    fn parameter(
        &mut self,
        store: &Store,
        step: &LoopStep<'_>,
        program: &LoopProgram,
        start: &[u8],
    ) -> Result<Vec<u8>> {
        let call = &step.call;
        let pattern = &step.analysis.pattern;
        let mirrors = store.on_device();
        let staged = if program.is_in_order { self.staging.reserve(store, step)? } else { Vec::new() };
        let indices = self.numbers.former_indices(store, call)?;
        let firsts =
            call.args.iter().enumerate().filter(|&(position, _)| pattern.0[position].same_entry_as == position);
        let slots =
            firsts.filter_map(|(_, arg)| arg.via()).flat_map(|via| via.slots().map(move |slot| (via.map, slot)));
        let columns = slots.map(|(map, slot)| mirrors.column(map, slot).expect("maps are mirrored"));
        let tables = pattern.dats().zip(call.dats()).map(|((position, _), arg)| {
            let staged = staged.iter().find(|(at, _)| *at == position).map(|&(_, table)| table);
            staged.or_else(|| mirrors.table(store.mesh.holder(arg.dat))).expect("dats are mirrored")
        });
        let values = program.values(start, |position, value| {
            if let Some(global) = call.args[position].global() {
                global.load(value);
            }
        });
        Ok(program.parameter(columns.chain(indices), tables, &self.pass_values(store, program, values)?))
    }

    /// The end of a parameter: the globals' `values`, or the address that they are sent to.
    pub(super) fn pass_values(&mut self, store: &Store, program: &LoopProgram, values: Vec<u8>) -> Result<Vec<u8>> {
        if program.has_inline_values() {
            return Ok(values);
        }
        Ok(self.buffers.send_values(&*store.context.gpu().driver, &values)?.to_ne_bytes().to_vec())
    }

    /// Ends a call. If it has reduced anything, its total must be collected.
    pub fn finish(&mut self, store: &Store, launcher: &mut Launcher) -> Result<Option<AwaitedTotal>> {
        store.context.gpu().sampler.stop(&store.context.events)?;
        if let Some(check) = launcher.check.take() {
            check.conclude()?;
        }
        let ticket = launcher.launch.ticket;
        Ok((ticket != 0).then(|| self.buffers.totals.expect(&launcher.kernel, ticket)))
    }

    pub fn collect(&mut self, store: &Store, awaited: AwaitedTotal) -> Result<Total> {
        self.buffers.totals.collect(&*store.context.gpu().driver, awaited)
    }
}
