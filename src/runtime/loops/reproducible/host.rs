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
use crate::base::{Result, SetId};
use crate::mesh::{Mesh, layout};
use crate::plan::{
    Column, Conflicts, Deferral, LevelPlan, Pieces, Queues, Reach, Rehearsal, Section, Stage, ThreadPlan, WORTH_SHARING,
};
use crate::profile::format::ActivityKind;
use crate::sys::{HostBuffer, Pool, Shared};

/// All that tells one loop's schedule from another's.
#[derive(PartialEq, Eq, Hash)]
struct ScheduleKey {
    set: SetId,
    reach: Reach,
    /// Each stream's.
    columns: Vec<Vec<Column>>,
    threads: usize,
    /// A scalar kernel may not: it would add to a row step by step, or fuse a product with the addition.
    may_add_in_place: bool,
}

/// A loop's pieces, and a plan for each of its streams.
struct Schedule {
    pieces: Pieces,
    deferrals: Vec<Deferral>,
}

impl Schedule {
    fn new(mesh: &Mesh, run: &HostRun<'_>, key: &ScheduleKey) -> Result<Self> {
        let conflicts = Conflicts::new(mesh, &run.analysis.contested_columns);
        let plan = |section: Section| {
            ThreadPlan::new(section.elements(mesh[key.set].sizes, key.reach), &conflicts, key.threads)
        };
        let order = if key.columns.is_empty() { Vec::new() } else { run.declared.order() };
        let queues: Vec<_> =
            key.columns.iter().map(|columns| Queues::new(mesh, columns, &order)).collect::<Result<_>>()?;
        let mut rehearsals: Vec<_> = queues.iter().map(|queues| Rehearsal::new(queues, key.may_add_in_place)).collect();
        let pieces = Pieces::new(&Section::ALL.map(plan), |batch| {
            rehearsals.iter_mut().fold(true, |plain, rehearsal| rehearsal.is_plain(batch.clone()) & plain)
        });
        drop(rehearsals);
        let deferrals = queues.iter().map(|queues| Deferral::new(&pieces, queues, key.may_add_in_place));
        Ok(Self { deferrals: deferrals.collect::<Result<_>>()?, pieces })
    }
}

/// What reproducible host loops keep from call to call.
#[derive(Default)]
pub struct HostState {
    schedules: FxHashMap<ScheduleKey, Rc<Schedule>>,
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
    fn schedule(&mut self, mesh: &Mesh, run: &HostRun<'_>, watch: &mut Stopwatch) -> Result<Rc<Schedule>> {
        let HostRun { call, analysis: Analysis { reach, streams, .. }, kernel, threads, .. } = *run;
        let columns = streams.iter().map(|stream| stream.columns.clone()).collect();
        let key = ScheduleKey {
            set: call.set,
            reach: *reach,
            columns,
            threads,
            may_add_in_place: kernel.grain == Grain::Lanes,
        };
        let schedule = match self.schedules.entry(key) {
            Entry::Occupied(schedule) => schedule.into_mut(),
            Entry::Vacant(slot) => {
                let start = Instant::now();
                let schedule = Schedule::new(mesh, run, slot.key())?;
                watch.add_chore(ActivityKind::Plan, start);
                slot.insert(Rc::new(schedule))
            }
        };
        for (number, (stream, plan)) in streams.iter().zip(&schedule.deferrals).enumerate() {
            let key = park_key(number, stream);
            if self.parks.get(&key).is_none_or(|park| park.bytes() < stream.bytes(plan.park_rows)) {
                let park = stream.blank_park(plan.park_rows);
                self.parks
                    .insert(key, park.map_err(|error| mesh[stream.dat].blame(error.within("parking its increments")))?);
            }
        }
        Ok(Rc::clone(schedule))
    }

    /// Has `work` done by a worker for each thread, and adds their terms to `outcome`.
    fn with_workers(
        &mut self,
        mesh: &Mesh,
        run: &HostRun<'_>,
        plans: &[Deferral],
        outcome: &mut Outcome,
        work: impl FnOnce(&Team<'_>),
    ) -> Result<()> {
        let HostRun { call, analysis: Analysis { pattern, streams, record, .. }, kernel, rules, declared, threads } =
            *run;
        // SAFETY: workers touch only their own elements' rows, which the plans keep apart as they do the kernels'.
        let share = |buffer| unsafe { Shared::new(buffer) };
        let flow = |number: usize| {
            let stream = &streams[number];
            let plan = &plans[number];
            Flow {
                stream,
                plan,
                rows: share(mesh.buffer(stream.dat)),
                park: share(&self.parks[&park_key(number, stream)]),
            }
        };
        let arguments = Arguments::new(mesh, call, (pattern, record), share);
        let flows = (0..plans.len()).map(flow).collect();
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
        let planning = self.pool.pause();
        let Schedule { pieces, deferrals } = &*self.reproducible.host.schedule(&self.mesh, run, watch)?;
        drop(planning);
        let (core, later) = pieces.rounds.split_at(pieces.rounds.partition_point(|it| it.section == Section::Core));
        for (rounds, needs_halos) in [(core, false), (later, true)] {
            if needs_halos {
                self.await_halos(watch)?;
            }
            if rounds.is_empty() {
                continue;
            }
            self.reproducible.host.with_workers(&self.mesh, run, deferrals, outcome, |team| {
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
