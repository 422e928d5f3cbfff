//! Runs a reproducible loop on the CPU.

use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::super::super::Runtime;
use super::super::{Analysis, Kernel, Loop, Reducer, Stopwatch};
use super::declared::Declared;
use super::room::Arguments;
use super::streams::{Flow, Stream};
use super::tally::{Rules, Tally};
use super::tree::Nodes;
use super::worker::{Job, Worker};
use super::{Grain, Outcome, Place};
use crate::base::{Error, Result, SetId};
use crate::mesh::{Mesh, layout};
use crate::plan::{
    Column, Conflicts, Deferral, LevelPlan, Pieces, Queues, Reach, Section, Stage, ThreadPlan, WORTH_SHARING,
};
use crate::sys::{HostBuffer, Pool, Shared};

/// A set, how much of it runs, its contested columns, and the number of threads.
type PiecesKey = (SetId, Reach, Vec<Column>, usize);

/// One schedule, and the plans for streams that follow it: by their columns, and whether they may add in place.
type Schedule = (Rc<Pieces>, FxHashMap<(Vec<Column>, bool), Rc<Deferral>>);

/// What reproducible host loops keep from call to call.
#[derive(Default)]
pub struct HostState {
    schedules: FxHashMap<PiecesKey, Schedule>,
    /// By thread.
    rooms: Vec<HostBuffer>,
    /// They are blank between calls.
    parks: FxHashMap<ParkKey, HostBuffer>,
}

/// A stream's number in its loop, and what a blank value is for it: its size, and whether it is floating point.
type ParkKey = (usize, usize, bool);

fn park_key(number: usize, stream: &Stream) -> ParkKey {
    (number, stream.value_bytes, stream.floating)
}

/// One call, as its threads run it.
pub struct HostRun<'a> {
    pub call: &'a Loop<'a>,
    pub analysis: &'a Analysis,
    pub kernel: &'a Kernel<'a>,
    pub rules: &'a Rules<'a>,
    pub declared: &'a Declared,
    pub threads: usize,
}

impl HostState {
    fn schedule(&mut self, mesh: &Mesh, run: &HostRun<'_>) -> Result<(Rc<Pieces>, Vec<Rc<Deferral>>)> {
        let HostRun { call, analysis, threads, .. } = *run;
        let key = (call.set, analysis.reach, analysis.contested_columns.clone(), threads);
        let (pieces, deferrals) = self.schedules.entry(key).or_insert_with_key(|(set, reach, columns, _)| {
            let conflicts = Conflicts::new(mesh, columns);
            let plan =
                |section: Section| ThreadPlan::new(section.elements(mesh[*set].sizes, *reach), &conflicts, threads);
            (Rc::new(Pieces::new(&Section::ALL.map(plan))), FxHashMap::default())
        });
        // A scalar kernel would add to a row step by step, or fuse a product with the addition.
        let in_place = run.kernel.grain == Grain::Lanes;
        let mut plans = Vec::new();
        for (number, stream) in analysis.streams.iter().enumerate() {
            let blame = |error: Error| mesh[stream.dat].blame(error.within("ordering its increments"));
            let plan = match deferrals.entry((stream.columns.clone(), in_place)) {
                Entry::Occupied(plan) => plan.into_mut(),
                Entry::Vacant(slot) => {
                    let queues = Queues::new(mesh, &stream.columns, &run.declared.order())?;
                    slot.insert(Rc::new(Deferral::new(pieces, &queues, in_place).map_err(blame)?))
                }
            };
            let key = park_key(number, stream);
            if self.parks.get(&key).is_none_or(|park| park.bytes() < stream.bytes(plan.park_rows)) {
                self.parks.insert(key, stream.blank_park(plan.park_rows).map_err(blame)?);
            }
            plans.push(Rc::clone(plan));
        }
        Ok((Rc::clone(pieces), plans))
    }

    /// Has `work` done by a worker for each thread, and adds their terms to `outcome`.
    fn with_workers(
        &mut self,
        mesh: &Mesh,
        run: &HostRun<'_>,
        plans: &[Rc<Deferral>],
        outcome: &mut Outcome,
        work: impl FnOnce(&Team<'_>),
    ) -> Result<()> {
        let HostRun { call, analysis: Analysis { pattern, streams, record, .. }, kernel, rules, declared, threads } =
            *run;
        // SAFETY: workers touch only their own elements' rows, which the plans keep apart as they do the kernels'.
        let share = |buffer| unsafe { Shared::new(buffer) };
        let flow = |number: usize| {
            let (stream, plan) = (&streams[number], &*plans[number]);
            Flow {
                stream,
                plan,
                rows: share(mesh.buffer(stream.dat)),
                park: share(&self.parks[&park_key(number, stream)]),
            }
        };
        let (arguments, flows) =
            (Arguments::new(mesh, call, (pattern, record), share), (0..plans.len()).map(flow).collect());
        if self.rooms.len() < threads || self.rooms[0].bytes() < arguments.bytes {
            let rooms = (0..threads.max(self.rooms.len()))
                .map(|_| HostBuffer::far_from_null(arguments.bytes.next_power_of_two()));
            self.rooms = rooms.collect::<Result<_>>()?;
        }
        let job = Job { rules, declared, arguments, flows, body: kernel.body, grain: kernel.grain };
        let empty = Tally::new(&Reducer { record, args: call.args }, rules.start);
        let worker = |room| Mutex::new(Worker::new(&job, room, empty.clone()));
        let team = Team(self.rooms[..threads].iter_mut().map(worker).collect());
        work(&team);
        for mut worker in team.0.into_iter().map(|worker| worker.into_inner().expect("a panic ends the loop")) {
            outcome.tally.merge(rules, &worker.tally);
            outcome.own_terms.resize(worker.own_terms.len(), Nodes::default());
            outcome.own_terms.iter_mut().zip(&mut worker.own_terms).for_each(|(all, some)| all.append(some));
        }
        Ok(())
    }
}

/// A worker for each thread.
struct Team<'a>(Vec<Mutex<Worker<'a>>>);

impl<'a> Team<'a> {
    /// Runs `work` on the first `threads` threads.
    fn run(&self, pool: &Pool, threads: usize, work: impl Fn(usize, &mut Worker<'a>) + Sync) {
        let task = |thread: usize| {
            if thread < threads {
                work(thread, &mut self.0[thread].lock().expect("a panic ends the loop"));
            }
        };
        if threads > 1 { pool.run(&task) } else { task(0) }
    }
}

impl Runtime {
    /// Runs a loop that writes through maps at most to add numbers, on its usual schedule.
    pub(super) fn run_in_pieces(
        &mut self,
        run: &HostRun<'_>,
        outcome: &mut Outcome,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        let start = Instant::now();
        let (pieces, plans) = self.reproducible.host.schedule(&self.mesh, run)?;
        watch.planning += start.elapsed();
        let (core, later) = pieces.rounds.split_at(pieces.rounds.partition_point(|it| it.section == Section::Core));
        for (rounds, needs_halos) in [(core, false), (later, true)] {
            if needs_halos {
                self.await_halos(watch)?;
            }
            if rounds.is_empty() {
                continue;
            }
            let pieces = &*pieces;
            self.reproducible.host.with_workers(&self.mesh, run, &plans, outcome, |team| {
                for round in rounds {
                    let threads = round.shares.iter().rposition(|share| !share.is_empty()).map_or(0, |last| last + 1);
                    team.run(&self.pool, threads, |thread, worker| {
                        worker.run_pieces(pieces, round.shares[thread].clone(), round.section != Section::Exec);
                    });
                }
            })?;
        }
        Ok(())
    }

    /// Collective. Runs any other loop, level by level.
    pub(super) fn run_in_levels(
        &mut self,
        run: &HostRun<'_>,
        plan: &LevelPlan,
        outcome: &mut Outcome,
        watch: &mut Stopwatch,
    ) -> Result<()> {
        self.await_halos(watch)?;
        for stages in plan.stages.split_inclusive(|stage| stage.refreshes) {
            self.reproducible.host.with_workers(&self.mesh, run, &[], outcome, |team| {
                for Stage { wave, section, .. } in stages {
                    let threads = if wave.serial || wave.positions.len() < WORTH_SHARING { 1 } else { run.threads };
                    team.run(&self.pool, threads, |thread, worker| {
                        let share = layout::share(&wave.positions, thread, threads);
                        worker.run_listed(&plan.order[share], *section != Section::Exec);
                    });
                }
            })?;
            if stages.last().is_some_and(|stage| stage.refreshes) {
                self.refresh_contested(run.call, run.analysis, Place::Host, watch)?;
            }
        }
        Ok(())
    }
}
