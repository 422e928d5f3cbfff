//! The driver. A call has one life, be it a loop or an operator: it is recorded, scheduled and executed.

mod modes;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::VecDeque;
use std::rc::Rc;

use crate::base::{DatId, Options, Result, Target, ensure};
use crate::comm::Comm;
use crate::context::Context;
use crate::events::{Event, Span};
use crate::exec::{self, Executor};
use crate::io::Files;
use crate::operator::Costs;
use crate::pattern::Reach;
use crate::profile::{Profiler, SharedProfiler};
use crate::schedule::{self, Scheduler};
use crate::store::{Place, Store, distribute};
use crate::sys::fork::Process;
use crate::sys::thrown::Thrown;
use crate::task::{CompileStage, HeldOperator, Loop, LoopCall, Recorder, Registry, Task, Work, in_step};

/// One rank's parts, from `op_init` to `op_exit`.
pub struct Runtime {
    pub(crate) recorder: Recorder,
    /// The tasks that have not run.
    queue: VecDeque<Task>,
    scheduler: Scheduler,
    executor: Box<dyn Executor>,
    pub(crate) profiler: SharedProfiler,
    /// The last stage whose device kernels have been ordered.
    precompiled: Option<CompileStage>,
    process: Process,
    pub(crate) files: Files,
    /// The data.
    pub store: Store,
    /// What they all share.
    pub context: Rc<Context>,
}

impl Runtime {
    /// Collective. Starts a rank of a program whose most demanding loops are for `target`.
    pub fn new(comm: Box<dyn Comm>, options: Options, target: Target) -> Result<Self> {
        let options = modes::agree_on(&*comm, options)?;
        let context = Rc::new(Context::new(comm, options, target)?);
        if context.options.profile.is_none() && !context.options.profile_metrics.is_empty() {
            context.notices.notice("LOP2_PROFILE_METRICS has no effect without LOP2_PROFILE=FILE".to_owned());
        }
        let profiler = Rc::new(Profiler::start(&context).into());
        Ok(Self {
            recorder: Recorder::default(),
            queue: VecDeque::new(),
            scheduler: Scheduler::default(),
            executor: modes::executor(&context, &profiler),
            profiler,
            precompiled: None,
            process: Process::current(),
            files: Files::default(),
            store: Store::new(&context),
            context,
        })
    }

    /// Collective. Runs a loop, and returns the exception that its kernel has thrown.
    #[inline]
    pub(crate) fn run_loop(&mut self, call: LoopCall<'_>) -> Result<Option<Thrown>> {
        self.queue.push_back(self.recorder.record_loop(&mut self.store, call)?);
        self.flush()
    }

    /// Collective. Applies an operator to `dats`, of which the first is y and the others are its further inputs.
    pub fn apply(&mut self, operator: &HeldOperator, dats: &[DatId], time: f64) -> Result<()> {
        let mut record_and_flush = || {
            distribute::ensure_halos(&mut self.store)?;
            self.queue.push_back(self.recorder.record_application(&self.store, operator, dats.to_vec(), time)?);
            self.flush()
        };
        record_and_flush().map(drop).map_err(|error| operator.definition().blame(error))
    }

    /// Collective. Runs the tasks that wait, up to one whose kernel throws.
    #[inline]
    fn flush(&mut self) -> Result<Option<Thrown>> {
        while let Some(task) = self.queue.pop_front() {
            self.execute(&task)?;
            if let Work::Loop(work) = &task.work
                && let Some(thrown) = work.kernel.host.finish(&self.store.mesh[work.checked.set])
            {
                return Ok(Some(thrown));
            }
        }
        Ok(None)
    }

    #[inline]
    fn execute(&mut self, task: &Task) -> Result<()> {
        let Self { scheduler, executor, files, store, context, .. } = self;
        let class = match &task.work {
            Work::Loop(work) => {
                let checked = &work.checked;
                let call = Loop { name: &task.name, set: checked.set, args: &work.args };
                in_step::note_loop(store, &call, checked.identity, checked.analysis.reduces() && work.across_ranks)?;
                files.hints.rotations.note(task.id, call.dats().map(|arg| arg.dat));
                if checked.analysis.reach == Reach::Direct { "Direct" } else { "Indirect" }
            }
            Work::Operator(application) => {
                in_step::note_operator(store, &task.name, &application.dats)?;
                "Operator"
            }
        };
        let on_device = task.place == Place::Device;
        context.emit_in_sync(Event::Began(Span::Task { id: task.id, on_device, class }))?;
        let step = scheduler.schedule(task, store)?;
        executor.run(&step, store)?;
        context.emit_in_sync(Event::Ended { bytes: step.traffic() })
    }

    /// Collective. Plans an operator now, as its first application would.
    pub(crate) fn build_operator(&mut self, operator: &HeldOperator) -> Result<Costs> {
        let definition = operator.definition();
        distribute::ensure_halos(&mut self.store)?;
        let id = self.context.events.intern(&definition.name);
        self.context.events.emit(Event::Began(Span::Planning(id)));
        let is_y = (0..definition.inputs().len()).map(|input| input == 0).collect();
        let plan =
            schedule::operator::plan_of(&mut self.store, operator, is_y).map_err(|error| definition.blame(error))?;
        self.context.events.emit(Event::Ended { bytes: 0 });
        Ok(plan.plan.costs)
    }

    /// Whether [`Self::precompile`] has yet to be called for a stage.
    pub(crate) fn awaits(&self, stage: CompileStage) -> bool {
        self.precompiled < Some(stage)
    }

    /// Starts compiling the device kernels whose sources can be told at a stage.
    pub(crate) fn precompile(&mut self, registry: &Registry, stage: CompileStage) -> Result<()> {
        self.precompiled = Some(stage);
        exec::device::precompile(
            &self.context,
            &registry.predicted_kernels(stage, &self.context.options, self.store.flags.auto_soa),
        )
    }

    /// Whether the caller has been forked from the process that made this.
    pub(crate) fn is_forked(&self) -> bool {
        !self.process.is_current()
    }

    /// Fails in a forked process that cannot go on without its parent's peers or device.
    #[inline]
    pub(crate) fn check_process(&self) -> Result<()> {
        if self.is_forked() { self.go_on_after_fork() } else { Ok(()) }
    }

    #[cold]
    fn go_on_after_fork(&self) -> Result<()> {
        ensure!(
            self.context.comm.size() == 1,
            "a process forked from a rank is not part of the job; it may only call op_exit"
        );
        ensure!(
            self.context.device().is_none_or(|device| device.survives_a_fork()),
            "a forked process cannot use its parent's GPU; it may only call op_exit, unless the fork comes before op_init"
        );
        // The profile and its counters are the parent's.
        std::mem::forget(self.profiler.take());
        self.context.events.set_tracer(None);
        Ok(())
    }
}
