//! Decides which rows are written: all that pieces cover, but for ghosts that nothing reads.

use bytemuck::Zeroable;
use rustc_hash::FxHashSet;

use super::resolve::Resolved;
use super::rows::{Source, Terms};
use super::shared;
use crate::base::{Local, Result, bail, sorted_distinct};
use crate::comm::{Comm, by_rank};
use crate::grid::{Region, show};

/// Which of the rows that pieces cover a plan has.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// All but the ghosts that nothing is known to read.
    Pruned,
    Whole,
    /// Those with these numbers, which this rank owns.
    Only(&'a [u64]),
}

/// The rows that a plan leaves out, and what it would take to compute them after the others.
#[derive(Debug)]
pub struct Pruned {
    /// This rank's, by ascending number.
    pub ghosts: Vec<u64>,
    /// This rank's elements of y that any of them reads, likewise.
    pub sources: Vec<u64>,
    /// For each input, whether any of them reads it.
    pub reads: Vec<bool>,
    /// Whether they can be computed later: they read no value in time, and no row that the operator covers.
    pub can_wait: bool,
}

struct Reads {
    /// Elements of y, on the ranks that own them. Some may come twice.
    of_y: Vec<(Local, u64)>,
    /// The sources of this rank's rows, and of the shared sums that it keeps.
    sources: FxHashSet<Source>,
}

/// Finds what rows read, on whichever rank that is.
struct Tracer<'a> {
    comm: &'a dyn Comm,
    rows: &'a Resolved<'a>,
    is_y: &'a [bool],
    followed: FxHashSet<u64>,
}

impl Tracer<'_> {
    /// Collective. What these rows read. Of y it reports only the elements that pass a test.
    fn trace(&mut self, targets: &[(Local, u64)], is_wanted: impl Fn(u64) -> bool) -> Result<Reads> {
        let Self { comm, rows, is_y, .. } = *self;
        let mut sources = FxHashSet::default();
        let mut numbers = Vec::new();
        let mut note = |row: &Terms| {
            for sum in row.sums() {
                sources.insert(sum.source);
                if matches!(sum.source, Source::Input(input) if is_y[usize::from(input)]) {
                    numbers.extend(sum.terms.iter().map(|term| term.column).filter(|&column| is_wanted(column)));
                }
            }
        };
        let mut terms = Terms::default();
        let mut keys = FxHashSet::default();
        comm.agree(targets.iter().try_for_each(|&target| {
            rows.row(target, &mut terms)?;
            note(&terms);
            keys.extend(terms.columns(Source::Shared));
            Ok(())
        }))?;
        let keeper = |key| (shared::keeper(&rows.operator.y().space.declared, key), key);
        for key in comm.deliver(by_rank(keys.into_iter().map(keeper))).into_iter().flat_map(|(_, keys)| keys) {
            if self.followed.insert(key) {
                note(&rows.shared[&key]);
            }
        }
        let places = rows.owned.locate(comm, numbers.iter().copied()).into_iter().zip(numbers);
        let arrived = comm.deliver(by_rank(places.map(|((rank, row), number)| (rank, [row.0.into(), number]))));
        let of_y = arrived.into_iter().flat_map(|(_, read)| read).map(|[row, number]| (Local(row as u32), number));
        Ok(Reads { of_y: of_y.collect(), sources })
    }
}

/// What becomes of a row.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Zeroable)]
enum Fate {
    Untouched = 0,
    Written,
    Pruned,
}

/// The fate of each row of y that this rank owns.
pub struct Fates(Vec<Fate>);

impl Fates {
    /// Collective. `is_y` says which inputs are y itself.
    pub fn decide(
        comm: &dyn Comm,
        rows: &Resolved<'_>,
        is_y: &[bool],
        scope: Scope<'_>,
    ) -> Result<(Self, Option<Pruned>)> {
        // Zeros cost nothing until they are written, so a small operator on a large set is cheap.
        let mut fates = Self(bytemuck::zeroed_vec(rows.owned.rows()));
        if let Scope::Only(numbers) = scope {
            for (_, row) in rows.owned.locate(comm, numbers.iter().copied()) {
                fates.0[row.index()] = Fate::Written;
            }
            return Ok((fates, None));
        }
        rows.targets().for_each(|(row, _)| fates.0[row.index()] = Fate::Written);
        fates.check_ghosts(comm, rows)?;
        let pruned = if matches!(scope, Scope::Pruned) { fates.prune(comm, rows, is_y)? } else { None };
        Ok((fates, pruned))
    }

    /// Collective. Drops the ghosts that no stencil reads, if the operator has been told of any.
    fn prune(&mut self, comm: &dyn Comm, rows: &Resolved<'_>, is_y: &[bool]) -> Result<Option<Pruned>> {
        let served = &rows.operator.served;
        let Some(first) = served.first() else { return Ok(None) };
        let unread = served.iter().fold(first.ghosts.clone(), |ghosts, stencil| ghosts.difference(&stencil.reads));
        let mine = unread.intersection(&rows.operator.y().space.mine);
        let mut hint = 0;
        let places = mine.points().map(|point| rows.place_of(&point, &mut hint));
        let mut pruned: Vec<(Local, u64)> = places.filter(|&(row, _)| self.is_written(row)).collect();
        if comm.sum(pruned.len()) == 0 {
            return Ok(None);
        }
        for (row, _) in &pruned {
            self.0[row.index()] = Fate::Pruned;
        }
        let tracer = || Tracer { comm, rows, is_y, followed: FxHashSet::default() };
        self.keep_what_rows_read(tracer(), &unread)?;
        pruned.retain(|&(row, _)| !self.is_written(row));
        if comm.sum(pruned.len()) == 0 {
            return Ok(None);
        }
        self.describe(tracer(), &pruned).map(Some)
    }

    /// Whether the operator changes a row.
    #[inline]
    pub fn is_written(&self, row: Local) -> bool {
        self.0.get(row.index()) == Some(&Fate::Written)
    }

    /// Collective. Finds what the pruned rows would have read.
    fn describe(&self, mut tracer: Tracer<'_>, pruned: &[(Local, u64)]) -> Result<Pruned> {
        let Tracer { comm, rows, .. } = tracer;
        let Reads { of_y, sources } = tracer.trace(pruned, |_| true)?;
        let changes =
            |source: &Source| matches!(*source, Source::Values(at) if rows.operator.values[usize::from(at)].changes());
        let is_covered = |&(row, _): &(Local, u64)| self.0[row.index()] != Fate::Untouched;
        let must_not_wait = sources.iter().any(changes) || of_y.iter().any(is_covered);
        let inputs = 0..rows.operator.inputs().len() as u8;
        let mut reads: Vec<u8> = inputs.map(|input| sources.contains(&Source::Input(input)).into()).collect();
        comm.reduce_each(&mut reads, u8::max);

        Ok(Pruned {
            ghosts: pruned.iter().map(|&(_, number)| number).collect(),
            sources: sorted_distinct(of_y.into_iter().map(|(_, number)| number)),
            reads: reads.into_iter().map(|is_read| is_read != 0).collect(),
            can_wait: comm.sum(must_not_wait.into()) == 0,
        })
    }

    /// Collective. Fails at the first ghost that a stencil reads and no piece covers.
    fn check_ghosts(&self, comm: &dyn Comm, rows: &Resolved<'_>) -> Result<()> {
        let space = &rows.operator.y().space;
        let mut hint = 0;
        for stencil in &rows.operator.served {
            let mine = stencil.reads.intersection(&space.mine);
            let places = mine.points().map(|point| rows.place_of(&point, &mut hint));
            let missing = places.filter(|&(row, _)| !self.is_written(row)).map(|(_, number)| [number, 1]);
            let join = |a: [u64; 2], b: [u64; 2]| [a[0].min(b[0]), a[1] + b[1]];
            let [first, count] = comm.reduce(missing.fold([u64::MAX, 0], join), join);
            if count > 0 {
                let name = &stencil.name;
                let ghost = show(&space.points.at(first), space.axes());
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
    fn keep_what_rows_read(&mut self, mut tracer: Tracer<'_>, unread: &Region) -> Result<()> {
        let Tracer { comm, rows, .. } = tracer;
        let is_unread = |number: u64| unread.contains(&rows.operator.y().space.points.at(number));
        let mut newly_kept: Vec<(Local, u64)> = rows.targets().filter(|&(row, _)| self.is_written(row)).collect();
        while comm.sum(newly_kept.len()) > 0 {
            let needed = tracer.trace(&newly_kept, is_unread)?.of_y;
            newly_kept.clear();
            for (row, number) in needed {
                if self.0[row.index()] == Fate::Pruned {
                    self.0[row.index()] = Fate::Written;
                    newly_kept.push((row, number));
                }
            }
        }
        Ok(())
    }
}
