//! Rows, written out term by term in declared numbers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use crate::base::Rank;
use crate::comm::{Comm, Sorter, by_rank};

/// What a term reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// One of the operator's dats.
    Input(u8),
    /// What one of its functions gives.
    Values(u16),
    /// One of its shared sums. The column is the sum's key.
    Shared,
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
        for term in sum.terms {
            self.push(sum.source, mix, term.column, term.weight * factor);
        }
    }

    pub fn sums(&self) -> impl Iterator<Item = Sum<'_>> + Clone {
        self.sums_in(0..self.len())
    }

    /// The columns of the terms that read one source.
    pub fn columns(&self, source: Source) -> impl Iterator<Item = u64> {
        self.terms.iter().filter(move |term| term.source == source).map(|term| term.column)
    }

    fn sums_in(&self, terms: Range<usize>) -> impl Iterator<Item = Sum<'_>> + Clone {
        self.terms[terms].chunk_by(|a, b| (a.source, a.mix) == (b.source, b.mix)).map(|terms| {
            let Term { source, mix, .. } = terms[0];
            Sum { source, mix: mix.checked_sub(1).map(|at| &self.matrices[at as usize]), terms }
        })
    }
}

impl<'a> FromIterator<Sum<'a>> for Terms {
    fn from_iter<I: IntoIterator<Item = Sum<'a>>>(sums: I) -> Self {
        let mut terms = Self::default();
        for sum in sums {
            terms.add(&sum, 1.0, None);
        }
        terms
    }
}

/// Rows that can be looked up and replaced, by their elements or other keys.
pub type RowMap = BTreeMap<u64, Terms>;

/// Collective. Asks each of some ranks for its row with a key, and returns those that there are.
pub fn fetch(comm: &dyn Comm, rows: &RowMap, wanted: impl Iterator<Item = (Rank, u64)>) -> RowMap {
    let mut answers = Sorter::default();
    for (rank, keys) in comm.deliver(by_rank(wanted)) {
        for (&key, row) in keys.iter().filter_map(|key| rows.get_key_value(key)) {
            encode(key, row.sums(), |word| answers.push(rank, word));
        }
    }
    let fetched = RowTable::deliver(comm, answers);
    fetched.targets().enumerate().map(|(row, key)| (key, fetched.row(row).collect())).collect()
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
        for sum in sums {
            self.terms.add(&sum, 1.0, None);
        }
        self.end_row(target);
    }

    pub fn target(&self, row: usize) -> u64 {
        self.rows[row].0
    }

    pub fn targets(&self) -> impl ExactSizeIterator<Item = u64> {
        self.rows.iter().map(|&(target, _)| target)
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Sum<'_>> + Clone {
        self.terms.sums_in(row.checked_sub(1).map_or(0, |before| self.rows[before].1)..self.rows[row].1)
    }

    /// Collective. Sends rows that have been encoded, and returns those that arrive, by sender.
    pub fn deliver(comm: &dyn Comm, outgoing: Sorter<u64>) -> Self {
        let mut arrived = Self::default();
        for (_, words) in comm.deliver(outgoing.finish()) {
            arrived.decode(&words);
        }
        arrived
    }

    fn decode(&mut self, mut words: &[u64]) {
        let mut read = |count: u64| words.split_off(..count as usize);
        while let Some(&[target, sums]) = read(2) {
            for _ in 0..sums {
                let Some(&[source, values, terms]) = read(3) else { unreachable!("rows arrive whole") };
                let source = match source & 3 {
                    0 => Source::Input((source >> 2) as u8),
                    1 => Source::Values((source >> 2) as u16),
                    _ => Source::Shared,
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

/// Writes a row as words for [`RowTable::deliver`].
pub fn encode<'a>(target: u64, sums: impl Iterator<Item = Sum<'a>> + Clone, mut write: impl FnMut(u64)) {
    write(target);
    write(sums.clone().count() as u64);
    for Sum { source, mix, terms } in sums {
        let source = match source {
            Source::Input(input) => u64::from(input) << 2,
            Source::Values(values) => u64::from(values) << 2 | 1,
            Source::Shared => 2,
        };
        let matrix = mix.map_or(&[][..], |matrix| matrix);
        write(source);
        write(matrix.len() as u64);
        write(terms.len() as u64);
        for value in matrix {
            write(value.to_bits());
        }
        for term in terms {
            write(term.column);
            write(term.weight.to_bits());
        }
    }
}
