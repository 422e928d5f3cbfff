//! Decides which rows are written: all that pieces cover, but for ghosts that nothing reads.

use super::resolve::Resolved;
use super::rows::{Source, Terms};
use crate::base::{Local, Result, bail};
use crate::comm::{Comm, by_rank};
use crate::grid::{Region, show};

/// What becomes of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Untouched,
    Written,
    Pruned,
}

/// The fate of each row of y that this rank owns.
pub struct Fates(Vec<Fate>);

impl Fates {
    /// Collective. `is_y` says which inputs are y itself.
    pub fn decide(comm: &dyn Comm, rows: &Resolved<'_>, is_y: &[bool]) -> Result<Self> {
        let mut fates = Self(vec![Fate::Untouched; rows.owned.rows()]);
        rows.targets().for_each(|(row, _)| fates.0[row.index()] = Fate::Written);
        let served = &rows.operator.served;
        let Some(ghosts) = served.first().map(|stencil| stencil.ghosts.clone()) else { return Ok(fates) };
        fates.check_ghosts(comm, rows)?;

        let unread = served.iter().fold(ghosts, |ghosts, stencil| ghosts.difference(&stencil.reads));
        let mut hint = 0;
        for point in unread.intersection(&rows.operator.y().space.mine).points() {
            let fate = &mut fates.0[rows.place_of(&point, &mut hint).0.index()];
            if *fate == Fate::Written {
                *fate = Fate::Pruned;
            }
        }
        if comm.sum(fates.0.contains(&Fate::Pruned).into()) > 0 {
            fates.keep_what_rows_read(comm, rows, &unread, is_y)?;
        }
        Ok(fates)
    }

    /// Whether the operator changes a row.
    #[inline]
    pub fn is_written(&self, row: Local) -> bool {
        self.0.get(row.index()) == Some(&Fate::Written)
    }

    /// The numbers of the elements that pieces cover in vain.
    pub fn pruned(&self, rows: &Resolved<'_>) -> Vec<u64> {
        if !self.0.contains(&Fate::Pruned) {
            return Vec::new();
        }
        let pruned = rows.targets().filter(|&(row, _)| self.0[row.index()] == Fate::Pruned);
        let mut numbers: Vec<u64> = pruned.map(|(_, number)| number).collect();
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// Collective. Fails at the first ghost that a stencil reads and no piece covers.
    fn check_ghosts(&self, comm: &dyn Comm, rows: &Resolved<'_>) -> Result<()> {
        let (space, mut hint) = (&rows.operator.y().space, 0);
        for stencil in &rows.operator.served {
            let mine = stencil.reads.intersection(&space.mine);
            let places = mine.points().map(|point| rows.place_of(&point, &mut hint));
            let missing = places.filter(|&(row, _)| !self.is_written(row)).map(|(_, number)| [number, 1]);
            let join = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1] + b[1]];
            let [first, count] = comm.reduce(missing.fold([u64::MAX, 0], join), join);
            if count > 0 {
                let (name, ghost) = (&stencil.name, show(&space.points.at(first), space.axes()));
                let others = if count > 1 { format!(", nor {} more that it reads", count - 1) } else { String::new() };
                bail!(
                    "stencil {name:?} reads the ghost {ghost} of block {:?}, but no piece defines it{others}",
                    space.name
                );
            }
        }
        Ok(())
    }

    /// Collective. Keeps the ghosts that kept rows read, as the next application will need them.
    fn keep_what_rows_read(
        &mut self,
        comm: &dyn Comm,
        rows: &Resolved<'_>,
        unread: &Region,
        is_y: &[bool],
    ) -> Result<()> {
        let (space, mut terms, mut hint) = (&rows.operator.y().space, Terms::default(), 0);
        let mut newly_kept: Vec<(Local, u64)> = rows.targets().filter(|&(row, _)| self.is_written(row)).collect();
        while comm.sum(newly_kept.len()) > 0 {
            let mut needed = Vec::new();
            comm.agree(newly_kept.drain(..).try_for_each(|target| {
                rows.row(target, &mut terms)?;
                let of_y =
                    terms.sums().filter(|sum| matches!(sum.source, Source::Input(input) if is_y[usize::from(input)]));
                let columns = of_y.flat_map(|sum| sum.terms).map(|term| term.column);
                needed.extend(columns.filter(|&column| unread.contains(&space.points.at(column))));
                Ok(())
            }))?;
            let owners = rows.owned.locate(comm, needed.iter().copied()).into_iter().map(|(rank, _)| rank);
            for number in comm.deliver(by_rank(owners.zip(needed))).into_iter().flat_map(|(_, numbers)| numbers) {
                let row = rows.owned.find(number, &mut hint).expect("it was sent to its owner");
                if self.0[row.index()] == Fate::Pruned {
                    self.0[row.index()] = Fate::Written;
                    newly_kept.push((row, number));
                }
            }
        }
        Ok(())
    }
}
