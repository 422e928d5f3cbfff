//! How CPU threads keep to [`Queues`] while they run elements in storage order.
//!
//! A piece whose increments all come in turn adds them in place: on an ordered mesh, nearly every piece does. Any other
//! leaves them in its thread's tray. From there, those whose turn has come are added, and the rest are parked until the
//! increments before them have arrived. Whichever thread brings the last of those has the row to itself then, and adds
//! the parked ones too. So no element runs twice, and the only long-lived copies are those along the front of the work.

use std::ops::Range;

use super::pieces::{LANES, PIECE, Pieces};
use super::queues::{Increment, Queues};

/// A row that is added or copied to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// A row of the tray, or counting on from its end, of the park.
    pub from: u32,
    /// For an addition a row of the dat, and otherwise one of the park.
    pub to: u32,
}

/// What becomes of one piece's increments.
#[derive(Clone, Debug, Default)]
pub struct Handling {
    /// Whether the kernel adds them to the dat itself.
    pub in_place: bool,
    additions: Range<usize>,
    parkings: Range<usize>,
}

impl Handling {
    /// Whether the piece only has to run, as in an ordinary loop.
    pub fn is_plain(&self) -> bool {
        self.in_place && self.additions.is_empty()
    }
}

/// The plan for the increments of one dat.
#[derive(Debug, Default)]
pub struct Deferral {
    /// For each piece.
    pub handlings: Vec<Handling>,
    /// The rows of a tray: [`PIECE`] for each column in turn.
    pub tray_rows: usize,
    /// The rows of the park, which all threads share.
    pub park_rows: usize,
    moves: Vec<Move>,
}

impl Deferral {
    /// Plays the loop through. With `may_add_in_place`, the body adds just what it would have left in a tray.
    pub fn new(pieces: &Pieces, queues: &Queues<'_>, columns: usize, may_add_in_place: bool) -> Self {
        let handlings = vec![Handling::default(); pieces.elements.len()];
        let mut rehearsal = Rehearsal {
            plan: Self { handlings, tray_rows: columns * PIECE, ..Self::default() },
            queues,
            heads: queues.starts[..queues.rows()].to_vec(),
            arrived: vec![NOT_YET; queues.total()],
            increments: Vec::new(),
        };
        let threads = pieces.rounds.iter().map(|round| round.shares.len()).max().unwrap_or(0);
        // A park row is reused by the thread that has emptied it, so no two threads meet on one within a round.
        let mut vacant = vec![Vec::new(); threads];
        for round in &pieces.rounds {
            for (share, vacant) in round.shares.iter().zip(&mut vacant) {
                for piece in share.clone() {
                    let elements = pieces.elements[piece].clone();
                    let may_add_in_place = may_add_in_place && elements.len() >= LANES;
                    rehearsal.plan.handlings[piece] = rehearsal.run(elements, may_add_in_place, vacant);
                }
            }
        }
        rehearsal.plan
    }

    /// What to add to the dat after a piece, in order.
    pub fn additions(&self, handling: &Handling) -> &[Move] {
        &self.moves[handling.additions.clone()]
    }

    /// What to copy to the park after that.
    pub fn parkings(&self, handling: &Handling) -> &[Move] {
        &self.moves[handling.parkings.clone()]
    }
}

const NOT_YET: u32 = u32::MAX;

struct Rehearsal<'a> {
    plan: Deferral,
    queues: &'a Queues<'a>,
    /// For each row, the place whose turn it is.
    heads: Vec<u32>,
    /// For each place, where its increment waits.
    arrived: Vec<u32>,
    /// The present piece's.
    increments: Vec<Increment>,
}

impl Rehearsal<'_> {
    fn run(&mut self, elements: Range<usize>, may_add_in_place: bool, vacant: &mut Vec<u32>) -> Handling {
        let mut increments = std::mem::take(&mut self.increments);
        increments.clear();
        self.queues.increments(elements.clone()).for_each(|increment| increments.push(increment));
        let in_tray = |increment: &Increment| (increment.column * PIECE + increment.element - elements.start) as u32;
        let in_place = may_add_in_place && self.take_in_turn(&increments);
        if !in_place {
            increments.iter().for_each(|increment| self.arrived[increment.place as usize] = in_tray(increment));
        }
        let first = self.plan.moves.len();
        increments.iter().for_each(|increment| self.add_arrived(increment.row, vacant));
        let additions = first..self.plan.moves.len();
        for increment in increments.iter().filter(|increment| increment.place >= self.heads[increment.row]) {
            let to = vacant.pop().unwrap_or_else(|| {
                self.plan.park_rows += 1;
                self.plan.park_rows as u32 - 1
            });
            self.plan.moves.push(Move { from: in_tray(increment), to });
            self.arrived[increment.place as usize] = self.plan.tray_rows as u32 + to;
        }
        self.increments = increments;
        Handling { in_place, parkings: additions.end..self.plan.moves.len(), additions }
    }

    /// Moves the queues on past `increments`, if each comes at its turn.
    fn take_in_turn(&mut self, increments: &[Increment]) -> bool {
        for (taken, increment) in increments.iter().enumerate() {
            if self.heads[increment.row] != increment.place {
                increments[..taken].iter().for_each(|increment| self.heads[increment.row] -= 1);
                return false;
            }
            self.heads[increment.row] += 1;
        }
        true
    }

    fn add_arrived(&mut self, row: usize, vacant: &mut Vec<u32>) {
        let queue = &self.arrived[self.heads[row] as usize..self.queues.starts[row + 1] as usize];
        for &from in queue.iter().take_while(|&&from| from != NOT_YET) {
            self.plan.moves.push(Move { from, to: row as u32 });
            vacant.extend(from.checked_sub(self.plan.tray_rows as u32));
            self.heads[row] += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Conflicts, ThreadPlan};
    use super::*;
    use crate::base::Local;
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
        Deferral::new(&Pieces::new(&[core, ThreadPlan::default(), ThreadPlan::default()]), &queues, 2, true)
    }

    #[test]
    fn an_ordered_mesh_runs_in_place_but_for_the_threads_borders() {
        assert!(plan_of_grid(1, false).handlings.iter().all(Handling::is_plain));
        let shared = plan_of_grid(2, false);
        assert!((1..20).contains(&shared.handlings.iter().filter(|handling| !handling.is_plain()).count()));
    }

    #[test]
    fn only_the_front_of_the_work_is_parked() {
        assert!((1..1000).contains(&plan_of_grid(1, true).park_rows));
    }
}
