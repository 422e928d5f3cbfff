//! The life of a loop: bring its data, start its halo exchange, run it section by section, reduce, and mark what changed.
//!
//! Programs that run their own loops, as upstream's generated code does, call the same steps one by one.

mod analysis;
mod args;
mod check;
mod hand_over;
mod host;
mod order;
mod precautions;
mod reduce;
mod reproducible;
#[cfg(test)]
mod tests;
mod usage;

use std::time::{Duration, Instant};

pub use analysis::Analysis;
pub use args::{Arg, DatArg, GlobalArg, Loop, Via};
pub use check::Checks;
pub use hand_over::HandOver;
pub use host::{Body, HostState};
pub use lop2_loop_abi::{Binding, Reading};
pub use order::{Conduct, Order};
pub use precautions::Precaution;
pub use reduce::Reducer;
pub use reproducible::{Declared, Grain, LevelsKey, State as ReproducibleState, Stream};
pub use usage::{Change, Usage};

use super::{DeviceCode, HaloRead, Place, Runtime};
use crate::base::{DatId, Result};
use crate::device::source::LoopProgram;
use crate::pattern::{Pattern, Record};
use crate::plan::{Reach, Section};
use crate::profile::format::{ActivityKind, Code};
use crate::profile::{Journal, LoopId};

/// The ways that a loop's kernel can run.
pub struct Kernel<'a> {
    /// Runs it on the CPU.
    pub body: Body<'a>,
    /// Whether several threads may run `body` at once.
    pub threaded: bool,
    /// How a reproducible loop must call `body`.
    pub grain: Grain,
    /// Its form for the device, if it should run there.
    pub device: Option<DeviceCode<'a>>,
    /// Whose code it is, for a profile.
    pub code: Code,
    /// What notices and a profile say of it.
    pub label: Label<'a>,
    /// Whether there is a sign that it changes more than its arguments, so that a profile must not replay it.
    pub has_side_effects: bool,
    /// Whether its elements must run one after another, in the order that they were declared in.
    pub in_declared_order: bool,
    /// How to run the elements that `body` or the device may leave untouched.
    pub hand_over: Option<HandOver<'a>>,
}

/// What is said of a loop that runs on the CPU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Label<'a> {
    /// What a notice starts with: the call's file and line, if those are known.
    pub site: &'a str,
    /// The name of its body, as [`crate::profile::format::Path`] has it.
    pub body: &'static str,
    /// Why no faster one runs, and what to change.
    pub why_not_faster: Option<&'a str>,
}

/// The parts of a call's time that are not its elements'.
#[derive(Default)]
pub struct Stopwatch {
    pub planning: Duration,
    pub waiting: Duration,
    /// The part of `waiting` that came after the elements.
    pub reducing: Duration,
    /// For the profile: the name of the body that ran, if it was picked as the loop ran.
    pub picked_body: Option<&'static str>,
    /// What `planning` is made of.
    chores: Vec<(ActivityKind, [Instant; 2])>,
}

impl Stopwatch {
    /// Counts a plan or a compilation that has just ended.
    pub fn add_chore(&mut self, kind: ActivityKind, start: Instant) {
        let end = Instant::now();
        self.planning += end - start;
        self.chores.push((kind, [start, end]));
    }

    /// Counts a reduction over the ranks that has just ended.
    fn add_reduction(&mut self, start: Instant) {
        self.reducing = start.elapsed();
        self.waiting += self.reducing;
    }

    /// Records the chores as those of the loop `name`.
    pub fn hand_over_chores(&mut self, journal: &Journal, name: &str) {
        self.chores.drain(..).for_each(|(kind, span)| journal.note(kind, name, span, 0));
    }
}

impl Runtime {
    /// Collective. Runs a loop, whose set and arguments have this `analysis`.
    pub fn run_loop(&mut self, call: &Loop<'_>, analysis: &Analysis, kernel: &Kernel<'_>) -> Result<()> {
        let Analysis { pattern, reach, halo_reads, traffic, .. } = analysis;
        if (kernel.in_declared_order || pattern.is_sequential())
            && let Some(kernel) = kernel.without_hand_overs()
        {
            return self.run_loop(call, analysis, &kernel);
        }
        self.note_loop(call, analysis)?;
        let start = Instant::now();
        let id = self.times.id(call.name);
        let mut watch = Stopwatch::default();
        let device = kernel.device.as_ref().filter(|_| self.why_on_host(call, pattern).is_none());
        let device = device.filter(|_| self.choose_place() == Place::Device);
        let place = if device.is_some() { Place::Device } else { Place::Host };
        let variant = if *reach == Reach::Direct { "Direct" } else { "Indirect" };
        self.enter_kernel_section(call.name, if device.is_some() { "gpu" } else { "cpu" }, variant)?;
        let opening = self.open_launch();
        // A profile may run the loop several times.
        if opening.is_none() {
            self.leave_clearing_to(call, analysis, kernel);
        }
        self.begin(call, halo_reads, place, Some(id))?;

        let is_as_declared = self.mesh[call.set].origin.is_none() || self.order_of(analysis) == Order::Former;
        let must_be_sorted = kernel.in_declared_order && (self.comm.size() > 1 || !is_as_declared);
        let run =
            if self.options.reproducible || must_be_sorted { Self::run_reproducibly } else { Self::run_in_any_order };
        let mut pass = |runtime: &mut Self, watch: &mut Stopwatch| {
            run(runtime, call, analysis, kernel, device.map(|code| (code, id)), watch)
        };
        match opening {
            Some(opening) => {
                self.run_recorded(&self.work_of(call, analysis, kernel, place), opening, &mut pass, &mut watch)
            }
            None => pass(self, &mut watch),
        }?;
        self.end_loop(call.dats(), place);
        self.count_loop(call.set, *reach != Reach::Direct && self.order_of(analysis) != Order::Former);

        let bytes = *traffic as f64;
        let row = self.times.row(id);
        row.count += 1;
        // The host does not wait for a device, whose own clock times those loops.
        row.seconds[0] += if place == Place::Host { start.elapsed() } else { watch.planning }.as_secs_f64();
        row.plan_seconds += watch.planning.as_secs_f64();
        row.mpi_seconds += watch.waiting.as_secs_f64();
        (row.bytes, row.line_bytes) = (row.bytes + bytes, row.line_bytes + bytes);
        self.leave_section()
    }

    /// Why a loop cannot run on a device, whatever its kernel.
    pub fn why_on_host(&self, call: &Loop<'_>, pattern: &Pattern) -> Option<&'static str> {
        let has_own_sum = self.options.reproducible && call.sums_an_own_type();
        LoopProgram::obstacle(pattern).or(has_own_sum
            .then_some("LOP2_REPRODUCIBLE is set, and it has a sum of the program's own type; sum numbers instead"))
    }

    /// Collective. Runs a loop whose data is in place and whose halo exchange has begun, and folds its globals.
    fn run_in_any_order(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        kernel: &Kernel<'_>,
        device: Option<(&DeviceCode<'_>, LoopId)>,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let reducer = Reducer { record: &analysis.record, args: call.args };
        let before = (self.comm.size() > 1).then(|| reducer.start_if_written()).flatten();
        match device {
            Some((code, id)) => self.run_on_device(call, analysis, &reducer, code, id, watch),
            None => self.run_on_host(call, analysis, &reducer, kernel, watch),
        }?;
        self.run_handed_over(call, &reducer, kernel, if device.is_some() { Place::Device } else { Place::Host })?;
        if self.comm.size() > 1 && analysis.record.folded_bytes() > 0 && !self.options.skip_rank_reductions {
            let start = Instant::now();
            let _uncounted = self.pool.pause();
            reducer.across_ranks(self.comm(), before.as_deref());
            watch.add_reduction(start);
        }
        Ok(())
    }

    fn run_on_device(
        &mut self,
        call: &Loop<'_>,
        analysis: &Analysis,
        reducer: &Reducer<'_>,
        code: &DeviceCode<'_>,
        id: LoopId,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let start = reducer.start();
        let mut run =
            accelerator(&mut self.accelerator).start_loop(&self.mesh, call, analysis, code, &start, id, watch)?;
        for section in Section::ALL {
            if section == Section::Boundary {
                self.await_halos(watch)?;
            }
            accelerator(&mut self.accelerator).launch(&mut run, section)?;
        }
        let total = accelerator(&mut self.accelerator).finish_loop(&run)?;
        total.inspect(|total| reducer.commit(total, &start));
        Ok(())
    }

    pub(super) fn await_halos(&mut self, watch: &mut Stopwatch) -> Result<()> {
        if self.exchanges.are_pending() {
            // Waiting for the device to pack is no waiting for other ranks.
            self.send_packed()?;
            let start = Instant::now();
            let _uncounted = self.pool.pause();
            self.finish_exchanges()?;
            watch.waiting += start.elapsed();
        }
        Ok(())
    }

    /// Enters a kernel's section. If that is timed, it leaves out what was queued on the device before.
    pub fn enter_kernel_section(&mut self, name: &str, target: &str, variant: &str) -> Result<()> {
        if self.sections.times_kernels() {
            self.synchronize()?;
        }
        self.sections.enter_kernel(name, target, variant);
        Ok(())
    }

    /// Leaves the innermost section. If that is timed, it includes what it has queued on the device.
    pub fn leave_section(&mut self) -> Result<()> {
        if self.sections.is_timing() {
            self.synchronize()?;
        }
        self.sections.exit();
        Ok(())
    }

    /// Collective. Brings a loop's data to `place` and starts its halo exchange, for a program that runs the elements
    /// itself. Returns how many those are.
    pub fn begin_loop(&mut self, call: &Loop<'_>, place: Place) -> Result<usize> {
        self.notice_modes_that_miss_it();
        self.note_own_loop(call)?;
        let account = (!call.name.is_empty()).then(|| self.times.id(call.name));
        let opening = self.open_launch();
        self.begin(call, &call.halo_reads(), place, account)?;
        opening.map_or(Ok(()), |opening| self.begin_own_launch(call, place, opening))?;
        Ok(Section::Exec.elements(self.mesh[call.set].sizes, call.reach()).end)
    }

    /// Says once that the modes in force do not reach loops that the program runs itself.
    fn notice_modes_that_miss_it(&mut self) {
        let modes = match (self.options.check, self.options.reproducible) {
            (false, false) => return,
            (true, false) => "LOP2_CHECK does",
            (false, true) => "LOP2_REPRODUCIBLE does",
            (true, true) => "LOP2_CHECK and LOP2_REPRODUCIBLE do",
        };
        self.notice(format!(
            "{modes} not cover loops that the program runs itself, as the code from upstream's translators does; \
             build it untranslated or with `lop2 translate`"
        ));
    }

    fn begin(&mut self, call: &Loop<'_>, reads: &[HaloRead], place: Place, account: Option<LoopId>) -> Result<()> {
        if let Some(id) = account {
            self.files.rotations.note(id, call.dats().map(|arg| arg.dat));
        }
        self.check_ghosts_are_filled(call)?;
        call.dats().try_for_each(|arg| self.make_current(arg.dat, place))?;
        let core_reads_halos = self.follow_map_edits(call, place)?;
        self.begin_exchange(reads, place, account)?;
        if core_reads_halos { self.finish_exchanges() } else { Ok(()) }
    }

    /// Collective. Starts refreshing one dat's halo if that is stale, and returns whether it was.
    pub fn refresh_halo(&mut self, dat: DatId, place: Place) -> Result<bool> {
        self.ensure_halos()?;
        let stale = self.mesh[dat].stale_halo;
        self.make_current(dat, place)?;
        self.begin_exchange(&[HaloRead { dat, map: None }], place, None).map(|()| stale)
    }

    /// Collective. Folds the globals among `args` over the ranks.
    pub fn reduce_across_ranks(&mut self, args: &[Arg<'_>]) -> Result<()> {
        args.iter().try_for_each(args::check_reduction)?;
        if self.comm.size() > 1 && !self.options.skip_rank_reductions {
            self.note_own_reduction(args)?;
            Reducer { record: &Record::of(&self.pattern(args)), args }.across_ranks(self.comm(), None);
        }
        Ok(())
    }

    /// Records what a loop in `place` has written.
    pub fn end_loop(&mut self, dats: impl Iterator<Item = DatArg>, place: Place) {
        dats.filter(|arg| arg.access.writes()).for_each(|arg| self.mark_written(arg.dat, place));
    }
}

fn accelerator(slot: &mut Option<super::Accelerator>) -> &mut super::Accelerator {
    slot.as_mut().expect("only a rank with a device runs loops there")
}
