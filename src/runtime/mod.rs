//! The driver. A call has one life, be it a loop or an operator: it is recorded, scheduled and executed.

mod modes;
mod queue;
#[cfg(test)]
pub(crate) mod tests;

use std::rc::Rc;

use queue::Queue;

use crate::base::{DatId, Error, Options, Result, Target, caught, ensure};
use crate::comm::Comm;
use crate::context::Context;
use crate::events::{Event, Member, Span};
use crate::exec::{self, Executor};
use crate::io::Files;
use crate::operator::Costs;
use crate::pattern::Reach;
use crate::profile::{Profiler, SharedProfiler};
use crate::schedule::{self, ChainPlan, ChainStep, Scheduler, Step};
use crate::store::{Place, Store, distribute};
use crate::sys::fork::Process;
use crate::sys::thrown::Thrown;
use crate::task::{CompileStage, HeldOperator, LoopCall, Recorder, Registry, Task, Wait, Work, in_step};

/// One rank's parts, from `op_init` to `op_exit`.
pub struct Runtime {
    pub(crate) recorder: Recorder,
    pub(crate) queue: Queue,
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
            queue: Queue::default(),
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

    /// Collective. Records a loop that the queue admits, and runs it unless it waits. Returns its kernel's exception.
    #[inline]
    pub(crate) fn run_loop(&mut self, call: LoopCall<'_>) -> Result<Option<Thrown>> {
        let task = self.recorder.record_loop(&mut self.store, call)?;
        self.submit(task)
    }

    /// Collective. Applies an operator to `dats`, of which the first is y and the others are its further inputs.
    pub fn apply(&mut self, operator: &HeldOperator, dats: &[DatId], time: f64, wait: Wait) -> Result<()> {
        let mut record_and_submit = || {
            // Rows must not move under a task.
            if self.queue.is_empty() {
                distribute::ensure_halos(&mut self.store)?;
            }
            self.submit(self.recorder.record_application(&self.store, operator, dats.to_vec(), time, wait)?)
        };
        record_and_submit().map(drop).map_err(|error| operator.definition().blame(error))
    }

    #[inline]
    fn submit(&mut self, task: Task) -> Result<Option<Thrown>> {
        let starts_now = self.queue.is_empty() && exec::device::should_start_now(&self.context, &task);
        if self.queue.push(task) && !starts_now { Ok(None) } else { self.flush() }
    }

    /// Collective. Runs the tasks that wait. Only one that has run alone can have an exception to return.
    #[inline]
    pub(crate) fn flush(&mut self) -> Result<Option<Thrown>> {
        let mut queue = std::mem::take(&mut self.queue);
        match queue.tasks() {
            [] => {}
            tasks @ [_] => _ = self.execute_all(tasks)?,
            tasks => {
                self.context.events.emit(Event::ChainBegan);
                let as_graph = self.execute_all(tasks)?;
                self.context.events.emit(Event::ChainEnded { as_graph });
            }
        }
        if let Some(last) = queue.tasks().last().filter(|_| self.store.comm().has_reductions()) {
            blaming(last, || {
                exec::finish_reductions(&self.store);
                Ok(())
            })?;
        }
        let mut thrown = None;
        for work in queue.tasks().iter().filter_map(Task::as_loop) {
            thrown = work.kernel.host.finish(&self.store.mesh[work.checked.set]);
        }
        queue.clear();
        self.queue = queue;
        Ok(thrown)
    }

    /// Returns whether a device has got any of them as a graph.
    #[inline]
    fn execute_all(&mut self, tasks: &[Task]) -> Result<bool> {
        let gains_by_graphs = exec::device::gains_by_graphs(&self.context, tasks);
        if gains_by_graphs {
            self.context.gpu().hold_launches(&self.context.events)?;
        }
        let mut rest = tasks;
        while !rest.is_empty() {
            rest = &rest[self.execute_some(rest)?..];
        }
        if gains_by_graphs { self.context.gpu().release_launches(&self.context.events) } else { Ok(false) }
    }

    /// Runs as many of the first `tasks` as make one step, and returns their number.
    #[inline]
    fn execute_some(&mut self, tasks: &[Task]) -> Result<usize> {
        let first = &tasks[0];
        match tasks {
            [_] if first.waits => return blaming(first, || self.execute(first)).map(|()| 1),
            [_] => return self.execute(first).map(|()| 1),
            _ => {}
        }
        self.context.events.emit(Event::Began(Span::Planning(first.id)));
        blaming(first, || schedule::plan_sends(&mut self.store, tasks))?;
        let Some(plan) = blaming(first, || self.scheduler.plan_chain(tasks, &mut self.store))? else {
            return blaming(first, || self.execute(first)).map(|()| 1);
        };
        let tasks = &tasks[..plan.loops()];
        if let ChainPlan::LoopByLoop { why, .. } = plan {
            self.context.events.emit(Event::LoopByLoop(why));
            tasks.iter().try_for_each(|task| blaming(task, || self.execute(task)))?;
            return Ok(tasks.len());
        }
        self.execute_together(tasks, plan).map(|()| tasks.len())
    }

    fn execute_together(&mut self, tasks: &[Task], plan: ChainPlan) -> Result<()> {
        self.context.settle_for(Event::GroupBegan(&[]))?;
        self.context.events.begin_group(tasks.iter().map(|task| {
            let bytes = task.as_loop().map_or(0, |work| work.checked.analysis.traffic);
            Member::new(task.id, task.place == Place::Device, class(task), bytes)
        }));
        let mut loops = Vec::with_capacity(tasks.len());
        for task in tasks {
            self.note_rotation(task);
            loops.push(blaming(task, || self.scheduler.schedule_in_chain(task, &mut self.store))?);
        }
        blaming(&tasks[0], || self.executor.run(&Step::Chain(ChainStep { loops, plan }), &mut self.store))?;
        self.context.settle_for(Event::GroupEnded(&[]))?;
        self.context.events.end_group();
        Ok(())
    }

    #[inline]
    fn execute(&mut self, task: &Task) -> Result<()> {
        in_step::note_task(&mut self.store, task)?;
        self.note_rotation(task);
        let Self { scheduler, executor, store, context, .. } = self;
        let on_device = task.place == Place::Device;
        context.emit_in_sync(Event::Began(Span::Task { id: task.id, on_device, class: class(task) }))?;
        let step = scheduler.schedule(task, store)?;
        executor.run(&step, store)?;
        context.emit_in_sync(Event::Ended { bytes: step.traffic() })
    }

    #[inline]
    fn note_rotation(&mut self, task: &Task) {
        if let Some(work) = task.as_loop() {
            self.files.hints.rotations.note(task.id, work.args.iter().filter_map(|arg| Some(arg.dat()?.dat)));
        }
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

/// What timing tables class a task as.
#[inline]
fn class(task: &Task) -> &'static str {
    match &task.work {
        Work::Loop(work) if work.checked.analysis.reach == Reach::Direct => "Direct",
        Work::Loop(_) => "Indirect",
        Work::Operator(_) => "Operator",
    }
}

/// Runs some `work` for a task whose call may have returned, and names that call in any error.
fn blaming<T>(task: &Task, work: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(work).map_err(|error: Error| match &task.work {
        Work::Loop(work) => work.checked.blame(&task.name, error),
        Work::Operator(application) => application.operator.definition().blame(error).of_call("lop2_apply"),
    })
}
