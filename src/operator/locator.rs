//! Finds the rank and the row of an element, given its declared number.

use bytemuck::{Pod, Zeroable};

use crate::base::{Global, Local, Rank, sorted_distinct};
use crate::comm::{Comm, Sorter, by_rank};
use crate::forest::Blocks;

/// Consecutive numbers in consecutive rows.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
struct Run {
    number: u64,
    row: u32,
    count: u32,
}

/// Which elements of a set this rank has, and in which rows. A block's take a run for each line.
#[derive(Debug)]
pub struct Locator {
    /// By number.
    runs: Vec<Run>,
    rows: usize,
    homes: Blocks,
}

impl Locator {
    /// `numbers` has each row's. `homes` says which rank is asked about each.
    pub fn new(numbers: impl Iterator<Item = u64>, homes: &Blocks) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        let mut rows: u32 = 0;
        for number in numbers {
            match runs.last_mut() {
                Some(run) if run.number + u64::from(run.count) == number => run.count += 1,
                _ => runs.push(Run { number, row: rows, count: 1 }),
            }
            rows += 1;
        }
        runs.sort_unstable_by_key(|run| run.number);
        Self { runs, rows: rows as usize, homes: homes.clone() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// This rank's row for a number. `hint` speeds up a search near the last one that was made with it.
    #[inline]
    pub fn find(&self, number: u64, hint: &mut usize) -> Option<Local> {
        let in_run = |at: usize| {
            let run = self.runs.get(at)?;
            let past = number.wrapping_sub(run.number);
            (past < run.count.into()).then(|| Local(run.row + past as u32))
        };
        in_run(*hint).or_else(|| {
            *hint = self.runs.partition_point(|run| run.number <= number).saturating_sub(1);
            in_run(*hint)
        })
    }

    /// This rank's row for a number, and how many steps of this length keep numbers and rows abreast.
    pub fn find_with_steps(&self, number: u64, step: i64) -> Option<(Local, usize)> {
        let mut at = 0;
        let row = self.find(number, &mut at)?;
        let before = number - self.runs[at].number;
        let count = u64::from(self.runs[at].count);
        let ahead = if step < 0 { before } else { count - 1 - before };
        Some((row, ahead.checked_div(step.unsigned_abs()).map_or(usize::MAX, |steps| steps as usize)))
    }

    /// Collective. Where each of `numbers` is: here if it can be, and otherwise on the lowest rank that has it.
    pub fn locate(&self, comm: &dyn Comm, numbers: impl Iterator<Item = u64>) -> Vec<(Rank, Local)> {
        let mut hint = 0;
        let mut elsewhere = Vec::new();
        let me = comm.rank();
        let look = |(at, number)| {
            let row = self.find(number, &mut hint);
            elsewhere.extend(row.is_none().then_some((at, number)));
            (me, row.unwrap_or_default())
        };
        let mut places: Vec<(Rank, Local)> = numbers.enumerate().map(look).collect();
        if comm.sum(elsewhere.len()) > 0 {
            let questions =
                by_rank(elsewhere.iter().map(|&(at, number)| (self.homes.locate(Global(number)).0, (at, number))));
            let numbers = |asked: &[(usize, u64)]| asked.iter().map(|&(_, number)| number).collect();
            let asked = comm.deliver(questions.iter().map(|(home, asked)| (*home, numbers(asked))).collect());
            let answers = comm.deliver(self.answer(comm, asked)).into_iter().flat_map(|(_, answers)| answers);
            for (&(at, _), [rank, row]) in questions.iter().flat_map(|(_, asked)| asked).zip(answers) {
                places[at] = (Rank(rank), Local(row));
            }
        }
        places
    }

    /// Collective. The rank and the row of each number that this rank has been asked about, as their home. The cost is
    /// that of the runs and the questions, however large the set is.
    fn answer(&self, comm: &dyn Comm, asked: Vec<(Rank, Vec<u64>)>) -> Vec<(Rank, Vec<[u32; 2]>)> {
        let numbers = sorted_distinct(asked.iter().flat_map(|(_, numbers)| numbers).copied());
        let position = |number: u64| numbers.partition_point(|&other| other < number);
        let mut places = vec![[0; 2]; numbers.len()];
        for (Rank(rank), runs) in self.send_runs_home(comm).into_iter().rev() {
            for run in runs {
                for at in position(run.number)..position(run.number + u64::from(run.count)) {
                    places[at] = [rank, run.row + (numbers[at] - run.number) as u32];
                }
            }
        }
        let answers = |numbers: Vec<u64>| numbers.into_iter().map(|number| places[position(number)]).collect();
        asked.into_iter().map(|(rank, numbers)| (rank, answers(numbers))).collect()
    }

    /// Collective. Each rank's runs of the numbers that this one is home to.
    fn send_runs_home(&self, comm: &dyn Comm) -> Vec<(Rank, Vec<Run>)> {
        let mut outgoing = Sorter::default();
        for &(mut run) in &self.runs {
            while run.count > 0 {
                let (home, _) = self.homes.locate(Global(run.number));
                let count = (self.homes.of(home).end - run.number).min(run.count.into()) as u32;
                outgoing.push(home, Run { count, ..run });
                run = Run { number: run.number + u64::from(count), row: run.row + count, count: run.count - count };
            }
        }
        comm.deliver(outgoing.finish())
    }
}
