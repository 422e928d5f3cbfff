//! How CPU threads keep to [`Queues`] while they run elements in storage order.
//!
//! A piece whose increments all come in turn adds them in place: on an ordered mesh, nearly every piece does. Any other
//! gets a map that sends each increment to a blank row of the buffer. It stays there until those before it have arrived.
//! Whichever thread brings the last of them has the dat's row to itself then, adds them all, and blanks their rows of
//! the buffer. So no element runs twice, and the buffer holds only the front of the work.

use std::ops::Range;

use super::pieces::{LANES, Pieces};
use super::queues::{Increment, Queues};
use crate::base::{Local, Result};
use crate::sys::HostBuffer;

/// A thread takes this many new rows of the buffer at once, so that threads share few cache lines.
const NEW_ROWS: u32 = 64;

/// A row of the buffer that is added to one of the dat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addition {
    pub from: Local,
    pub to: Local,
}

/// What becomes of one piece's increments.
#[derive(Clone, Debug, Default)]
pub struct Handling {
    entries: Range<usize>,
    /// Where the entries of the lanes that pad a short piece start.
    padding: usize,
    additions: Range<usize>,
}

impl Handling {
    /// Whether the piece only has to run, as in an ordinary loop.
    pub fn is_plain(&self) -> bool {
        self.entries.is_empty() && self.additions.is_empty()
    }
}

/// The plan for the increments of one dat.
pub struct Deferral {
    /// For each piece.
    pub handlings: Vec<Handling>,
    pub buffer_rows: usize,
    entries: HostBuffer,
    additions: Vec<Addition>,
}

impl Deferral {
    /// Plays the loop through. With `may_add_in_place`, the body adds just what it would have left in a blank row.
    pub fn new(pieces: &Pieces, queues: &Queues<'_>, may_add_in_place: bool) -> Result<Self> {
        let mut simulation = Simulation::new(queues, may_add_in_place);
        let mut handlings = vec![Handling::default(); pieces.elements.len()];
        // A row of the buffer is reused by the thread that has blanked it, so no two threads meet on one within a round.
        let mut vacant = vec![Vec::new(); pieces.rounds.iter().map(|round| round.shares.len()).max().unwrap_or(0)];
        for round in &pieces.rounds {
            for (share, vacant) in round.shares.iter().zip(&mut vacant) {
                for piece in share.clone() {
                    handlings[piece] = simulation.run(pieces.elements[piece].clone(), vacant);
                }
            }
        }
        let mut entries = HostBuffer::far_from_null(size_of_val(&simulation.entries[..]))?;
        entries.values_mut().copy_from_slice(&simulation.entries);
        Ok(Self { handlings, buffer_rows: simulation.buffer_rows as usize, entries, additions: simulation.additions })
    }

    /// A piece's map into the buffer, with an entry for each column and at least [`LANES`] rows; empty if it adds in place.
    pub fn map(&self, handling: &Handling) -> &[Local] {
        &self.entries.values()[handling.entries.clone()]
    }

    /// What to add to the dat after a piece, in order.
    pub fn additions(&self, handling: &Handling) -> &[Addition] {
        &self.additions[handling.additions.clone()]
    }

    /// The rows of the buffer that only need blanking after a piece.
    pub fn padding(&self, handling: &Handling) -> &[Local] {
        &self.entries.values()[handling.padding..handling.entries.end]
    }
}

const NOT_YET: Local = Local(u32::MAX);

pub struct Simulation<'a> {
    queues: &'a Queues<'a>,
    may_add_in_place: bool,
    /// For each row, the place whose turn it is.
    heads: Vec<u32>,
    /// For each place, the row of the buffer where its increment waits.
    deferred: Vec<Local>,
    buffer_rows: u32,
    entries: Vec<Local>,
    additions: Vec<Addition>,
    /// The present piece's.
    increments: Vec<Increment>,
}

impl<'a> Simulation<'a> {
    pub fn new(queues: &'a Queues<'a>, may_add_in_place: bool) -> Self {
        let heads = queues.starts[..queues.rows()].to_vec();
        let deferred = vec![NOT_YET; queues.total()];
        let (buffer_rows, entries, additions, increments) = Default::default();
        Self { queues, may_add_in_place, heads, deferred, buffer_rows, entries, additions, increments }
    }

    /// Runs the next elements, only to learn whether they are [plain](Handling::is_plain). That does not depend on how
    /// the earlier ones were grouped.
    pub fn is_plain(&mut self, elements: Range<usize>) -> bool {
        self.buffer_rows = 0;
        self.entries.clear();
        self.additions.clear();
        self.run(elements, &mut Vec::new()).is_plain()
    }

    fn run(&mut self, elements: Range<usize>, vacant: &mut Vec<Local>) -> Handling {
        let mut increments = std::mem::take(&mut self.increments);
        increments.clear();
        self.queues.increments(elements).for_each(|increment| increments.push(increment));
        let handling = self.take(&increments, vacant);
        self.increments = increments;
        handling
    }

    fn take(&mut self, increments: &[Increment], vacant: &mut Vec<Local>) -> Handling {
        let first_entry = self.entries.len();
        let first_addition = self.additions.len();
        let least = LANES * self.queues.columns();
        if !(self.may_add_in_place && increments.len() >= least && self.take_in_turn(increments)) {
            for _ in 0..increments.len().max(least) {
                self.take_vacant(vacant);
            }
        }
        for (increment, &from) in increments.iter().zip(&self.entries[first_entry..]) {
            match increment.place {
                Some(place) => self.deferred[place as usize] = from,
                None => self.additions.push(Addition { from, to: Local::new(increment.row) }),
            }
        }
        self.add_those_due(increments.iter().filter(|it| it.place.is_some()).map(|increment| increment.row).collect());
        let handling = Handling {
            entries: first_entry..self.entries.len(),
            padding: self.entries.len().min(first_entry + increments.len()),
            additions: first_addition..self.additions.len(),
        };
        vacant.extend(self.additions[first_addition..].iter().map(|addition| addition.from));
        vacant.extend(&self.entries[handling.padding..]);
        handling
    }

    fn take_vacant(&mut self, vacant: &mut Vec<Local>) {
        if vacant.is_empty() {
            vacant.extend((self.buffer_rows..self.buffer_rows + NEW_ROWS).rev().map(Local));
            self.buffer_rows += NEW_ROWS;
        }
        self.entries.extend(vacant.pop());
    }

    /// Moves the queues on past `increments`, if each comes at its turn.
    fn take_in_turn(&mut self, increments: &[Increment]) -> bool {
        let queued = || increments.iter().filter_map(|increment| Some((increment.row, increment.place?)));
        for (taken, (row, place)) in queued().enumerate() {
            if self.heads[row] != place {
                queued().take(taken).for_each(|(row, _)| self.heads[row] -= 1);
                return false;
            }
            self.heads[row] += 1;
        }
        true
    }

    /// The rows take turns, since an addition that follows one to the same row has to wait for it.
    fn add_those_due(&mut self, mut rows: Vec<usize>) {
        let due = |heads: &[u32], row: usize| {
            let queue = &self.deferred[heads[row] as usize..self.queues.starts[row + 1] as usize];
            queue.first().copied().filter(|&from| from != NOT_YET)
        };
        rows.retain(|&row| due(&self.heads, row).is_some());
        rows.sort_unstable();
        rows.dedup();
        while !rows.is_empty() {
            rows.retain(|&row| {
                let Some(from) = due(&self.heads, row) else { return false };
                self.additions.push(Addition { from, to: Local::new(row) });
                self.heads[row] += 1;
                true
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::ThreadPlan;
    use super::*;
    use crate::pattern::Conflicts;
    use crate::testing::edges_mesh;

    /// The edges of a grid of 200 by 200, declared row by row, and stored row by row or column by column.
    fn plan_of_grid(threads: usize, transposed: bool) -> Deferral {
        let node = |x: u32, y: u32| if transposed { x * 201 + y } else { y * 201 + x };
        let declared: Vec<[u32; 2]> = (0..200 * 200)
            .map(|at| (at % 200, at / 200))
            .flat_map(|(x, y)| [[node(x, y), node(x + 1, y)], [node(x, y), node(x, y + 1)]])
            .collect();
        let mut stored: Vec<Local> = (0..declared.len()).map(Local::new).collect();
        stored.sort_by_key(|edge| declared[edge.index()][0]);
        let (mesh, columns) = edges_mesh(201 * 201, &stored.iter().map(|it| declared[it.index()]).collect::<Vec<_>>());
        let core = ThreadPlan::new(0..stored.len(), &Conflicts::new(&mesh, &columns), threads);
        let queues = Queues::new(&mesh, &columns, &crate::mesh::layout::inverse(&stored)).unwrap();
        let mut simulation = Simulation::new(&queues, true);
        let pieces =
            Pieces::new(&[core, ThreadPlan::default(), ThreadPlan::default()], |batch| simulation.is_plain(batch));
        Deferral::new(&pieces, &queues, true).unwrap()
    }

    #[test]
    fn an_ordered_mesh_runs_in_place_but_for_the_threads_borders() {
        assert!(plan_of_grid(1, false).handlings.iter().all(Handling::is_plain));
        let shared = plan_of_grid(2, false);
        assert!((1..30).contains(&shared.handlings.iter().filter(|handling| !handling.is_plain()).count()));
    }

    #[test]
    fn only_the_front_of_the_work_is_deferred() {
        assert!((1..1000).contains(&plan_of_grid(1, true).buffer_rows));
    }
}
