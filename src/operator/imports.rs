//! What rows cannot read where it lies: other ranks' elements, those that the operator overwrites, and functions' values.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::definition::Operator;
use super::locator::Locator;
use crate::base::{Local, Rank, sorted_distinct};
use crate::comm::Comm;
use crate::forest::{Forest, renumber_links};
use crate::mesh::layout::{self, RowsMut};

/// The elements of one source that are to be copied. It is filled first, and given rows afterwards.
#[derive(Default)]
pub struct Wanted {
    rows: FxHashMap<u64, Local>,
    /// The copies from this row on come in messages.
    first_sent: usize,
}

impl Wanted {
    /// The row of an element's copy, and whether that comes in a message.
    #[inline]
    pub fn row(&mut self, number: u64) -> (Local, bool) {
        let row = *self.rows.entry(number).or_default();
        (row, row.index() >= self.first_sent)
    }

    /// Collective. Gives the copies rows from `first` on, and returns the rank and row that each is of. They follow
    /// their owners' storage, this rank's first, so that both ends of a message move whole runs.
    fn settle(&mut self, comm: &dyn Comm, owners: &Locator, first: usize) -> Vec<(Rank, Local)> {
        let places = owners.locate(comm, self.rows.keys().copied());
        let mut copies: Vec<_> = places.into_iter().zip(self.rows.values_mut()).collect();
        copies.sort_unstable_by_key(|&(place, _)| (place.0 != comm.rank(), place));
        for ((_, copy), row) in copies.iter_mut().zip(first..) {
            **copy = Local::new(row);
        }
        self.first_sent = first + copies.partition_point(|((rank, _), _)| *rank == comm.rank());
        copies.into_iter().map(|(place, _)| place).collect()
    }
}

/// How one input's table of copies is filled.
#[derive(Debug)]
pub struct Import {
    /// The rows of that table. That of y ends with the shared sums.
    pub rows: usize,
    /// This rank's rows that it starts with.
    pub saved: Vec<Local>,
    /// Brings the others. Each neighbour's leaves are consecutive.
    pub forest: Forest,
}

impl Import {
    /// Collective.
    pub(super) fn new(comm: &dyn Comm, wanted: &mut Wanted, owners: &Locator) -> Self {
        let places = wanted.settle(comm, owners, 0);
        let (own, sent) = places.split_at(wanted.first_sent);
        let forest = Forest::new(comm, (own.len()..).map(Local::new).zip(sent.iter().copied()));
        let saved: Vec<Local> = own.iter().map(|&(_, row)| row).collect();
        Self { rows: places.len(), saved, forest }
    }
}

/// How one function's rows of the table of values are filled. It is called by the ranks that named its elements, which
/// may be the only ones that know anything about them.
#[derive(Debug)]
pub struct Delivery {
    function: usize,
    /// Its rows of the table.
    pub rows: Range<usize>,
    /// Which of this rank's elements of the function some rank reads.
    needed: Vec<Local>,
    /// From those to the rows.
    forest: Forest,
    /// Values that do not change travel once, so a rank can later fill a table without the others.
    fixed: Option<Vec<f64>>,
}

impl Delivery {
    /// Collective. One for each of the operator's functions, with rows that follow one another.
    pub(super) fn of_each(comm: &dyn Comm, operator: &Operator, wanted: &mut [Wanted]) -> Vec<Self> {
        let mut deliveries: Vec<Self> = Vec::new();
        for (function, wanted) in wanted.iter_mut().enumerate() {
            let first = deliveries.last().map_or(0, |last| last.rows.end);
            deliveries.push(Self::new(comm, operator, function, wanted, first));
        }
        deliveries
    }

    fn new(comm: &dyn Comm, operator: &Operator, function: usize, wanted: &mut Wanted, first: usize) -> Self {
        let holders = Locator::new(operator.values[function].numbers.iter().copied(), &operator.y().space.declared);
        let places = wanted.settle(comm, &holders, first);
        let mut forest = Forest::new(comm, (0..).map(Local).zip(places.iter().copied()));
        let needed = sorted_distinct(forest.roots.iter().flat_map(|(_, rows)| rows).copied());
        renumber_links(&mut forest.roots, |root| Local::new(needed.partition_point(|&other| other < root)));
        let mut delivery = Self { function, rows: first..first + places.len(), needed, forest, fixed: None };
        if !operator.values[function].changes() {
            delivery.fixed = Some(delivery.fetch(comm, operator, 0.0));
        }
        delivery
    }

    /// Whether the values may differ from one application to the next.
    pub fn changes(&self) -> bool {
        self.fixed.is_none()
    }

    /// The values of its rows. Collective if they change.
    pub fn values(&self, comm: &dyn Comm, operator: &Operator, time: f64) -> Cow<'_, [f64]> {
        self.fixed.as_ref().map_or_else(|| self.fetch(comm, operator, time).into(), Cow::from)
    }

    fn fetch(&self, comm: &dyn Comm, operator: &Operator, time: f64) -> Vec<f64> {
        let function = &operator.values[self.function];
        let y = operator.y();
        let mut given = vec![0.0; layout::extent(self.needed.len(), y.dim)];
        let mut rows = RowsMut::new(&mut given, y.dim);
        for (row, index) in self.needed.iter().enumerate() {
            function.write(y, index.index(), time, rows.row(row));
        }
        self.forest.pulled(comm, rows.as_rows())
    }
}
