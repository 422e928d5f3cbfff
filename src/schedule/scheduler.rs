//! Picks the plan for a task, and keeps those that it has made.

use std::cell::Cell;
use std::rc::Rc;

use super::edited_maps::follow_map_edits;
use super::exchanges::stale_halos;
use super::fronts::FrontPlanner;
use super::fusion::FusionPlanner;
use super::ordered::OrderedPlans;
use super::threads::{ThreadPlans, timed};
use super::{ByTarget, ChainPlan, HostPlan, LoopPlan, LoopStep, OperatorStep, Step, operator};
use crate::base::{Local, Result, SetId};
use crate::pattern::{Column, Reach};
use crate::store::{Cache, Place, Store, hidden_order};
use crate::task::{Analysis, Loop, LoopTask, Order, Task, Work};

#[derive(Default)]
pub struct Scheduler {
    threads: ThreadPlans,
    fronts: FrontPlanner,
    fusions: FusionPlanner,
    by_target: Cache<(SetId, Column, usize), Rc<ByTarget>>,
    ordered: OrderedPlans,
}

impl Scheduler {
    /// The step that runs a task. Collective if that takes a plan which the ranks make together.
    #[inline]
    pub fn schedule<'a>(&mut self, task: &'a Task, store: &mut Store) -> Result<Step<'a>> {
        let &Task { id, place, .. } = task;
        Ok(match &task.work {
            Work::Loop(work) => Step::Loop(self.schedule_loop(task, work, store)?),
            Work::Operator(application) => {
                store.finish_exchanges()?;
                let is_y = operator::which_are_y(&store.mesh, &application.dats);
                let plan = operator::plan_of(store, &application.operator, is_y)?;
                Step::Operator(OperatorStep { application, id, place, plan, has_values: Cell::new(false) })
            }
        })
    }

    /// A plan that runs the first two or more of `tasks` together, if one would gain. Those are all loops.
    pub fn plan_chain(&mut self, tasks: &[Task], store: &mut Store) -> Result<Option<ChainPlan>> {
        let on_device = FusionPlanner::candidates(tasks);
        let candidates = if on_device > 0 { on_device } else { FrontPlanner::candidates(tasks, store) };
        let exchanged = stale_halos(store, &tasks[..candidates]);
        let loops = exchanged.len();
        if loops < 2 {
            return Ok(None);
        }
        let plan = if on_device > 0 {
            self.fusions.plan(&tasks[..loops], &exchanged, store)?.map(ChainPlan::Fused)
        } else {
            self.fronts.plan(&tasks[..loops], &exchanged, &mut self.threads, store)?.map(ChainPlan::Fronts)
        };
        Ok(Some(plan.unwrap_or_else(|why| ChainPlan::LoopByLoop { loops, why })))
    }

    /// The step for one of the loops that such a plan is for.
    pub fn schedule_in_chain<'a>(&mut self, task: &'a Task, store: &mut Store) -> Result<LoopStep<'a>> {
        self.schedule_loop(task, task.as_loop().expect("a plan for a chain has only loops"), store)
    }

    #[inline]
    fn schedule_loop<'a>(&mut self, task: &'a Task, work: &'a LoopTask, store: &mut Store) -> Result<LoopStep<'a>> {
        let LoopTask { checked, args, kernel, across_ranks, .. } = work;
        let call = Loop { name: &task.name, set: checked.set, args };
        let analysis = &checked.analysis;
        let core_reads_halos = follow_map_edits(store, &call, task.place)?;

        let order = work.order().at_present(store);
        let is_alone = store.comm().size() == 1;
        let is_as_declared = is_alone && (store.mesh[call.set].origin.is_none() || order == Order::Former);
        let threads = if kernel.threaded { store.context.pool.threads() } else { 1 };
        let plan = match order {
            _ if order == Order::Declared || kernel.in_declared_order && !is_as_declared => {
                LoopPlan::Ordered(self.ordered.by_declared_numbers(store, &call, analysis, kernel, threads)?)
            }
            _ if task.place == Place::Device => LoopPlan::Device,
            Order::Tallied => {
                LoopPlan::Tallied(self.ordered.by_former_numbers(store, &call, analysis, kernel, threads)?)
            }
            _ => LoopPlan::Host(self.host_plan(store, &call, analysis, order, threads)?),
        };
        store.order_policy.count_loop(&store.mesh[call.set], analysis.reach != Reach::Direct && order != Order::Former);
        let across_ranks = *across_ranks && !is_alone;
        Ok(LoopStep {
            call,
            id: task.id,
            checked,
            analysis,
            kernel,
            place: task.place,
            plan,
            core_reads_halos,
            across_ranks,
            waits: task.waits,
        })
    }

    #[inline]
    fn host_plan(
        &mut self,
        store: &mut Store,
        call: &Loop<'_>,
        analysis: &Analysis,
        order: Order,
        mut threads: usize,
    ) -> Result<HostPlan> {
        let mut list = None;
        match order {
            Order::ByTarget(column) => return self.by_target(store, call, column, threads).map(HostPlan::ByTarget),
            Order::Former => {
                // A plan keeps rows of storage apart, not positions in a list.
                if !analysis.contested_columns.is_empty() {
                    threads = 1;
                }
                hidden_order::count_loop_in_former_order(store, call.name, call.set, threads);
                list = store.mesh[call.set].former_rows().cloned();
            }
            _ => {}
        }
        if threads == 1 {
            return Ok(HostPlan::Serial { list });
        }
        Ok(HostPlan::Threads { list, sections: self.threads.of(store, call, analysis)? })
    }

    fn by_target(&mut self, store: &Store, call: &Loop<'_>, column: Column, threads: usize) -> Result<Rc<ByTarget>> {
        self.by_target.get_or_make(store.version(&[column]), (call.set, column, threads), |_| {
            let mesh = &store.mesh;
            let target =
                |element: Local| column.via.map_or(element, |(map, slot)| mesh[map].local().row(element.index())[slot]);
            let elements = mesh[call.set].former_rows().expect("its order is hidden");
            timed(store, call, || Ok(ByTarget::new(elements, target, threads)))
        })
    }
}
