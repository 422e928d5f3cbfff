//! Runs several loops together on the CPU, block by block.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::loops::run_polling;
use super::shares::Shares;
use super::walk::Walk;
use crate::base::{DatId, Result};
use crate::events::{Event, NameId};
use crate::exec::Reducer;
use crate::exec::bind::Bindings;
use crate::exec::ordered::{HostBuffers, Runner, Tallied};
use crate::mesh::Mesh;
use crate::schedule::{Fronts, Instruction, LoopPlan, LoopStep, Records, Round};
use crate::store::{Exchanges, Store};
use crate::sys::{Partner, Pool};

/// The back end for chains in fronts.
#[derive(Default)]
pub struct FrontExecutor {
    /// It serves chain after chain, by each loop's position.
    memory: Vec<(Bindings, HostBuffers)>,
    /// By the names of a chain's loops.
    shares: FxHashMap<Vec<NameId>, Shares>,
}

/// One of the loops, until its results are complete.
enum Member<'a> {
    Plain {
        step: &'a LoopStep<'a>,
        bindings: &'a Bindings,
        /// What its records began as, and how many of those count.
        start: Vec<u8>,
        counted: usize,
        /// The new temporary dats that it is the first to use.
        uncleared: Vec<DatId>,
    },
    Tallied(Tallied<'a>),
}

/// What a thread calls for one of the loops.
enum Body<'a> {
    Plain(Walk<'a>, &'a Bindings),
    Tallied(Runner<'a>),
}

impl FrontExecutor {
    /// Runs this rank's elements, and folds their terms into the program's variables. `exchange` completes the exchange
    /// before the loop at some position. All earlier loops then have their results.
    pub fn run(
        &mut self,
        loops: &[LoopStep<'_>],
        plan: &Fronts,
        store: &mut Store,
        mut exchange: impl FnMut(usize, &mut Store) -> Result<()>,
    ) -> Result<()> {
        if self.memory.len() < loops.len() {
            self.memory.resize_with(loops.len(), Default::default);
        }
        let mut members = Vec::with_capacity(loops.len());
        for ((step, &records), memory) in loops.iter().zip(&plan.records).zip(&mut self.memory) {
            members.push(Member::new(step, records, memory, store)?);
        }
        let names = loops.iter().map(|step| step.id).collect();
        let shares = self.shares.entry(names).or_insert_with(|| Shares::new(loops.len()));
        let mut first = 0;
        for round in &plan.rounds {
            let Store { mesh, exchanges, flags, context, .. } = store;
            let team =
                Team { mesh, pool: &context.pool, exchanges, period: flags.test_frequency, round, first, shares };
            team.gather_and_run(&mut members, Vec::with_capacity(loops.len()))?;
            let complete = round.exchange.unwrap_or(loops.len());
            for member in members.drain(..complete - first) {
                member.commit();
            }
            first = complete;
            if let Some(position) = round.exchange {
                exchange(position, store)?;
            }
        }
        store.context.events.emit(Event::Divided(&shares.end_run()));
        Ok(())
    }
}

impl<'a> Member<'a> {
    fn new(
        step: &'a LoopStep<'a>,
        records: Records,
        (bindings, buffers): &'a mut (Bindings, HostBuffers),
        store: &mut Store,
    ) -> Result<Self> {
        if let LoopPlan::Tallied(plan) = &step.plan {
            return Ok(Self::Tallied(Tallied::new(step, plan, buffers)));
        }
        let start = Reducer::of(step).start();
        bindings.bind(&store.mesh, &step.call);
        if records.all > 0 {
            bindings.privatise(&step.analysis.record, &start, records.all)?;
        }
        let is_used = |dat: &mut DatId| step.call.dats().any(|arg| arg.dat == *dat);
        let uncleared = store.temporaries.for_the_loop.extract_if(.., is_used).collect();
        Ok(Self::Plain { step, bindings, start, counted: records.counted, uncleared })
    }

    fn commit(self) {
        match self {
            Self::Plain { step, bindings, start, counted, .. } => {
                for record in &bindings.records[..counted] {
                    Reducer::of(step).commit(record.values(), &start);
                }
            }
            Self::Tallied(tallied) => tallied.commit(),
        }
    }
}

/// The threads, in one round.
struct Team<'a> {
    mesh: &'a Mesh,
    pool: &'a Pool,
    exchanges: &'a mut Exchanges,
    /// The elements between two polls of those.
    period: u32,
    round: &'a Round,
    /// The position of the first loop that is not complete.
    first: usize,
    shares: &'a Shares,
}

impl Team<'_> {
    /// Adds the bodies of some `members`, and runs the round. A tally lends its body only to a closure, so this recurs.
    fn gather_and_run<'a>(self, mut members: &'a mut [Member<'_>], mut bodies: Vec<Body<'a>>) -> Result<()> {
        while let Some(member) = members.split_off_first_mut() {
            match member {
                Member::Plain { step, bindings, uncleared, .. } => {
                    bodies.push(Body::Plain(Walk::stored(&step.kernel.host, uncleared), bindings));
                }
                Member::Tallied(tallied) => {
                    let mut result = Ok(());
                    tallied.with_runner(self.mesh, |runner| {
                        let mut bodies: Vec<Body<'_>> = bodies;
                        bodies.push(Body::Tallied(runner));
                        result = self.gather_and_run(members, bodies);
                    })?;
                    return result;
                }
            }
        }
        self.run(&bodies);
        Ok(())
    }

    fn run(self, bodies: &[Body<'_>]) {
        let Self { mesh, pool, exchanges, period, round, first, shares } = self;
        let run = |thread: usize, member: usize, record: Option<u32>, elements| {
            shares.measure(member, || match &bodies[member - first] {
                Body::Plain(walk, Bindings { shared, private, .. }) => {
                    walk.run(mesh, record.map_or(shared, |record| &private[record as usize]), elements);
                }
                Body::Tallied(runner) => runner(thread, elements),
            });
        };
        // Only the calling thread may use MPI.
        let mut own_share = |partner: Option<&Partner<'_>>| {
            follow(&round.instructions[0], partner, |member, record, elements| {
                run_polling(exchanges, period, elements, |elements| run(0, member, record, elements));
            });
        };
        if round.instructions[1..].iter().all(Vec::is_empty) {
            return own_share(None);
        }
        let share = |partner: &Partner<'_>| {
            let run = |member, record, elements| run(partner.thread, member, record, elements);
            follow(&round.instructions[partner.thread], Some(partner), run);
        };
        pool.run_together(&share, |partner| own_share(Some(partner)));
    }
}

/// Follows one thread's instructions. One that is alone has no `partner`.
#[inline]
fn follow(
    instructions: &[Instruction],
    partner: Option<&Partner<'_>>,
    mut run: impl FnMut(usize, Option<u32>, Range<usize>),
) {
    let partner = || partner.expect("a thread that is alone waits for none");
    for instruction in instructions {
        match *instruction {
            Instruction::Run { member, record, elements: Range { start, end } } => {
                run(member.into(), record, start as usize..end as usize);
            }
            Instruction::Announce { progress } => partner().announce(progress),
            Instruction::Await { thread, progress } => partner().wait_for(thread as usize, progress),
        }
    }
}
