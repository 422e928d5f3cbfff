//! Runs an ordered loop on the CPU.

use std::sync::{Mutex, MutexGuard};

use rustc_hash::FxHashMap;

use super::run::{OrderedRun, Terms};
use super::scratch::Arguments;
use super::streams::{Flow, blank_buffer};
use super::tally::Tally;
use super::tree::Nodes;
use super::worker::{Job, Worker};
use crate::base::Result;
use crate::exec::Reducer;
use crate::mesh::Mesh;
use crate::mesh::layout::{self, WORTH_SHARING};
use crate::pattern::Section;
use crate::schedule::{Deferral, LevelPlan, PiecePlan, Sequence, Stage};
use crate::store::{Store, exchange};
use crate::sys::{HostBuffer, Pool, Shared};
use crate::task::{Analysis, Stream};

#[derive(Default)]
pub struct HostBuffers {
    /// By thread.
    scratch: Vec<HostBuffer>,
    /// For increments that are deferred. They are blank between calls.
    deferred: FxHashMap<BufferKey, HostBuffer>,
}

/// A stream's number in its loop, and what a blank value is for it: its size, and whether it is floating point.
type BufferKey = (usize, usize, bool);

fn buffer_key(number: usize, stream: &Stream) -> BufferKey {
    (number, stream.value_bytes, stream.floating)
}

impl HostBuffers {
    /// Collective, if it runs in levels. Adds the elements' terms to `terms`.
    pub fn run(&mut self, run: OrderedRun<'_>, terms: &mut Terms, store: &mut Store) -> Result<()> {
        match &run.plan.sequence {
            Sequence::Pieces(plan) => self.run_in_pieces(run, plan, terms, store),
            Sequence::Levels(_, plan) => self.run_in_levels(run, plan, terms, store),
            Sequence::Staged => unreachable!("only a device stages increments"),
        }
    }

    fn run_in_pieces(
        &mut self,
        run: OrderedRun<'_>,
        PiecePlan { pieces, deferrals }: &PiecePlan,
        terms: &mut Terms,
        store: &mut Store,
    ) -> Result<()> {
        self.reserve_deferred(&store.mesh, &run.step.analysis.streams, deferrals)?;
        let (core, later) = pieces.rounds.split_at(pieces.rounds.partition_point(|it| it.section == Section::Core));
        for (rounds, needs_halos) in [(core, false), (later, true)] {
            if needs_halos {
                exchange::wait(store)?;
            }
            if rounds.is_empty() {
                continue;
            }
            self.with_workers(&store.mesh, run, deferrals, terms, |workers| {
                for round in rounds {
                    let threads = round.shares.iter().rposition(|share| !share.is_empty()).map_or(0, |last| last + 1);
                    workers.run(&store.context.pool, threads, |thread, worker| {
                        worker.run_pieces(pieces, round.shares[thread].clone(), round.section != Section::Exec);
                    });
                }
            })?;
        }
        Ok(())
    }

    fn run_in_levels(
        &mut self,
        run: OrderedRun<'_>,
        plan: &LevelPlan,
        terms: &mut Terms,
        store: &mut Store,
    ) -> Result<()> {
        exchange::wait(store)?;
        for stages in plan.stages.split_inclusive(|stage| stage.refreshes) {
            self.with_workers(&store.mesh, run, &[], terms, |workers| {
                for Stage { wave, section, .. } in stages {
                    let threads =
                        if wave.serial || wave.positions.len() < WORTH_SHARING { 1 } else { run.plan.threads };
                    workers.run(&store.context.pool, threads, |thread, worker| {
                        let share = layout::share(&wave.positions, thread, threads);
                        worker.run_listed(&plan.order[share], *section != Section::Exec);
                    });
                }
            })?;
            if stages.last().is_some_and(|stage| stage.refreshes) {
                run.refresh_contested(store)?;
            }
        }
        Ok(())
    }

    fn reserve_deferred(&mut self, mesh: &Mesh, streams: &[Stream], plans: &[Deferral]) -> Result<()> {
        for (number, (stream, plan)) in streams.iter().zip(plans).enumerate() {
            let key = buffer_key(number, stream);
            if self.deferred.get(&key).is_none_or(|buffer| buffer.bytes() < stream.bytes(plan.buffer_rows)) {
                let buffer = blank_buffer(stream, plan.buffer_rows);
                let buffer =
                    buffer.map_err(|error| mesh[stream.dat].blame(error.within("deferring its increments")))?;
                self.deferred.insert(key, buffer);
            }
        }
        Ok(())
    }

    /// Has `work` done by a worker for each thread, and adds their terms to `terms`.
    pub(super) fn with_workers(
        &mut self,
        mesh: &Mesh,
        OrderedRun { step, plan, rules }: OrderedRun<'_>,
        deferrals: &[Deferral],
        terms: &mut Terms,
        work: impl FnOnce(&Workers<'_>),
    ) -> Result<()> {
        let Analysis { streams, record, .. } = step.analysis;
        // SAFETY: workers touch only their own elements' rows, which the plans keep apart as they do the kernels'.
        let share = |buffer| unsafe { Shared::new(buffer) };
        let flow = |(number, plan)| {
            let stream: &Stream = &streams[number];
            Flow {
                stream,
                plan,
                rows: share(mesh.buffer(stream.dat)),
                buffer: share(&self.deferred[&buffer_key(number, stream)]),
            }
        };
        let arguments = Arguments::new(mesh, &step.call, step.analysis, share);
        let flows = deferrals.iter().enumerate().map(flow).collect();
        if self.scratch.len() < plan.threads || self.scratch[0].bytes() < arguments.bytes {
            let allocate = |_| HostBuffer::far_from_null(arguments.bytes.next_power_of_two());
            self.scratch = (0..plan.threads.max(self.scratch.len())).map(allocate).collect::<Result<_>>()?;
        }
        let job =
            Job { rules, declared: &plan.numbers, arguments, flows, body: &step.kernel.host, grain: step.kernel.grain };
        let empty = Tally::new(&Reducer { record, args: step.call.args }, rules.start);
        let worker = |scratch| Mutex::new(Worker::new(&job, scratch, empty.clone()));
        let workers = Workers(self.scratch[..plan.threads].iter_mut().map(worker).collect());
        work(&workers);
        for mut worker in workers.0.into_iter().map(|worker| worker.into_inner().expect("a panic ends the loop")) {
            terms.tally.merge(rules, &worker.tally);
            terms.own_sums.resize(worker.own_terms.len(), Nodes::default());
            for (all, some) in terms.own_sums.iter_mut().zip(&mut worker.own_terms) {
                all.append(some);
            }
        }
        Ok(())
    }
}

/// A worker for each thread.
pub(super) struct Workers<'a>(Vec<Mutex<Worker<'a>>>);

impl<'a> Workers<'a> {
    pub fn of(&self, thread: usize) -> MutexGuard<'_, Worker<'a>> {
        self.0[thread].lock().expect("a panic ends the loop")
    }

    /// Runs `work` on the first `threads` threads.
    fn run(&self, pool: &Pool, threads: usize, work: impl Fn(usize, &mut Worker<'a>) + Sync) {
        let task = |thread: usize| {
            if thread < threads {
                work(thread, &mut self.of(thread));
            }
        };
        if threads > 1 { pool.run(&task) } else { task(0) }
    }
}
