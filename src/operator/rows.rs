//! Rows, written out term by term in declared numbers.

use std::ops::Range;
use std::rc::Rc;

use crate::base::Rank;
use crate::comm::{Comm, Sorter};

/// What a term reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// One of the operator's dats.
    Input(u8),
    /// What one of its functions gives.
    Values(u16),
}

/// It has a row for each component of y, and in that a value for each component of what is read.
pub type Matrix = Rc<[f64]>;

/// A weight times one element's values.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub column: u64,
    pub weight: f64,
    pub source: Source,
    /// The place among `Terms::matrices`, from 1, of what multiplies it. Neighbours with the same are summed first.
    mix: u32,
}

/// The terms of one row, or of several.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    terms: Vec<Term>,
    matrices: Vec<Matrix>,
}

/// Consecutive terms with one source and one matrix, or none.
pub struct Sum<'a> {
    pub source: Source,
    pub mix: Option<&'a Matrix>,
    pub terms: &'a [Term],
}

/// Stands for a matrix of some [`Terms`], or for none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mix(u32);

impl Terms {
    pub fn clear(&mut self) {
        self.terms.clear();
        self.matrices.clear();
    }

    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Starts a sum that `matrix` multiplies.
    #[inline]
    pub fn mix(&mut self, matrix: Option<&Matrix>) -> Mix {
        matrix.map_or(Mix(0), |matrix| {
            self.matrices.push(Rc::clone(matrix));
            Mix(self.matrices.len() as u32)
        })
    }

    #[inline]
    pub fn push(&mut self, source: Source, Mix(mix): Mix, column: u64, weight: f64) {
        self.terms.push(Term { column, weight, source, mix });
    }

    /// Adds a multiple of a sum, with `otherwise` for its matrix if it has none.
    pub fn add(&mut self, sum: &Sum<'_>, factor: f64, otherwise: Option<&Matrix>) {
        let mix = self.mix(sum.mix.or(otherwise));
        sum.terms.iter().for_each(|term| self.push(sum.source, mix, term.column, term.weight * factor));
    }

    pub fn sums(&self) -> impl Iterator<Item = Sum<'_>> {
        self.sums_in(0..self.len())
    }

    fn sums_in(&self, terms: Range<usize>) -> impl Iterator<Item = Sum<'_>> {
        self.terms[terms].chunk_by(|a, b| (a.source, a.mix) == (b.source, b.mix)).map(|terms| {
            let Term { source, mix, .. } = terms[0];
            Sum { source, mix: mix.checked_sub(1).map(|at| &self.matrices[at as usize]), terms }
        })
    }
}

/// Rows for some elements.
#[derive(Clone, Debug, Default)]
pub struct RowTable {
    /// Each row's element, and where its terms end.
    rows: Vec<(u64, usize)>,
    /// Terms that are pushed here belong to the row that [`Self::end_row`] ends next.
    pub terms: Terms,
}

impl RowTable {
    pub fn end_row(&mut self, target: u64) {
        self.rows.push((target, self.terms.len()));
    }

    pub fn push<'a>(&mut self, target: u64, sums: impl Iterator<Item = Sum<'a>>) {
        sums.for_each(|sum| self.terms.add(&sum, 1.0, None));
        self.end_row(target);
    }

    pub fn target(&self, row: usize) -> u64 {
        self.rows[row].0
    }

    pub fn targets(&self) -> impl ExactSizeIterator<Item = u64> {
        self.rows.iter().map(|&(target, _)| target)
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Sum<'_>> {
        self.terms.sums_in(row.checked_sub(1).map_or(0, |before| self.rows[before].1)..self.rows[row].1)
    }

    /// Collective. Sends each of the listed rows to a rank, and returns those that arrive, by sender.
    pub fn send(&self, comm: &dyn Comm, rows: impl Iterator<Item = (usize, Rank)>) -> Self {
        let mut post = Sorter::default();
        rows.for_each(|(row, rank)| self.encode(row, |word| post.push(rank, word)));
        let mut arrived = Self::default();
        comm.deliver(post.finish()).into_iter().for_each(|(_, words)| arrived.decode(&words));
        arrived
    }

    fn encode(&self, row: usize, mut write: impl FnMut(u64)) {
        [self.target(row), self.row(row).count() as u64].into_iter().for_each(&mut write);
        for Sum { source, mix, terms } in self.row(row) {
            let source = match source {
                Source::Input(input) => u64::from(input) << 1,
                Source::Values(values) => u64::from(values) << 1 | 1,
            };
            let matrix = mix.map_or(&[][..], |matrix| matrix);
            [source, matrix.len() as u64, terms.len() as u64].into_iter().for_each(&mut write);
            matrix.iter().for_each(|value| write(value.to_bits()));
            terms.iter().flat_map(|term| [term.column, term.weight.to_bits()]).for_each(&mut write);
        }
    }

    fn decode(&mut self, mut words: &[u64]) {
        let mut read = |count: u64| words.split_off(..count as usize);
        while let Some(&[target, sums]) = read(2) {
            for _ in 0..sums {
                let Some(&[source, values, terms]) = read(3) else { unreachable!("rows arrive whole") };
                let source = match source & 1 {
                    0 => Source::Input((source >> 1) as u8),
                    _ => Source::Values((source >> 1) as u16),
                };
                let matrix =
                    read(values).filter(|bits| !bits.is_empty()).map(|bits| Matrix::from(bytemuck::cast_slice(bits)));
                let mix = self.terms.mix(matrix.as_ref());
                for term in read(2 * terms).unwrap_or_default().chunks_exact(2) {
                    self.terms.push(source, mix, term[0], f64::from_bits(term[1]));
                }
            }
            self.end_row(target);
        }
    }
}
