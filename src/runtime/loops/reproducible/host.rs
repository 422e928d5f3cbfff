//! Runs a reproducible loop on the CPU.

use std::rc::Rc;
use std::sync::Mutex;
use std::time::Instant;

use rustc_hash::FxHashMap;

use super::super::super::Runtime;
use super::super::{Analysis, Kernel, Loop, Reducer, Stopwatch};
use super::declared::Declared;
use super::streams::Flow;
use super::tally::{Rules, Tally};
use super::tree::Nodes;
use super::worker::{Arguments, Job, Layout, Worker, tray_map};
use super::{Grain, Outcome, Place};
use crate::base::{Local, Result, SetId};
use crate::mesh::{Mesh, layout};
use crate::plan::{
    Column, Conflicts, Deferral, LevelPlan, Pieces, Queues, Reach, Section, Stage, ThreadPlan, WORTH_SHARING,
};
use crate::sys::{HostBuffer, Pool};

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
    /// By stream.
    parks: Vec<HostBuffer>,
    tray_maps: Vec<Vec<Local>>,
}

/// Sees that there are buffers of at least these sizes.
fn reserve(buffers: &mut Vec<HostBuffer>, sizes: impl Iterator<Item = usize>) -> Result<()> {
    for (at, bytes) in sizes.enumerate() {
        match buffers.get_mut(at) {
            Some(buffer) if buffer.bytes() < bytes => *buffer = HostBuffer::zeroed(bytes)?,
            Some(_) => {}
            None => buffers.push(HostBuffer::zeroed(bytes)?),
        }
    }
    Ok(())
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
        for stream in &analysis.streams {
            let key = (stream.columns.clone(), in_place);
            if !deferrals.contains_key(&key) {
                let queues = Queues::new(mesh, &stream.columns, &run.declared.order())?;
                deferrals.insert(key.clone(), Rc::new(Deferral::new(pieces, &queues, stream.columns.len(), in_place)));
            }
            plans.push(Rc::clone(&deferrals[&key]));
        }
        let parks = analysis.streams.iter().zip(&plans).map(|(stream, plan)| stream.bytes(plan.park_rows));
        reserve(&mut self.parks, parks)?;
        for dim in analysis.contested_columns.iter().filter_map(|column| Some(mesh[column.via?.0].dim)) {
            self.tray_maps.resize(self.tray_maps.len().max(dim + 1), Vec::new());
            if self.tray_maps[dim].is_empty() {
                self.tray_maps[dim] = tray_map(dim);
            }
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
        let layout = Layout::new(mesh, call, pattern, rules, streams);
        reserve(&mut self.rooms, std::iter::repeat_n(layout.bytes, threads))?;
        let flow = |((stream, plan), park)| {
            let (stream, plan): (&super::Stream, &Rc<Deferral>) = (stream, plan);
            Flow { stream, plan, rows: mesh.buffer(stream.dat), park }
        };
        let job = Job {
            mesh,
            rules,
            declared,
            layout: &layout,
            flows: streams.iter().zip(plans).zip(&self.parks).map(flow).collect(),
            body: kernel.body,
            grain: kernel.grain,
            tray_maps: &self.tray_maps,
            arguments: Arguments::new(mesh, call, pattern),
        };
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
