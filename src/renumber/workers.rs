//! The threads that work an order out.

use std::ops::Range;

use bytemuck::Pod;

use crate::base::Local;
use crate::mesh::layout;
use crate::sys::{Pool, huge};

/// Fewer rows are not worth waking the threads for.
const WORTH_SHARING: usize = 1 << 13;
const SMALLEST_PAGE: usize = 4096;

/// A pool's threads, or the caller alone.
#[derive(Clone, Copy)]
pub struct Workers<'a>(Option<&'a Pool>);

impl<'a> Workers<'a> {
    /// Those for a job on `rows` rows.
    pub fn new(pool: Option<&'a Pool>, rows: usize) -> Self {
        Self(pool.filter(|pool| pool.threads() > 1 && rows >= WORTH_SHARING))
    }

    /// The same, or the caller alone, for a step of the job on `rows` rows.
    pub fn for_rows(self, rows: usize) -> Self {
        Self::new(self.0, rows)
    }

    pub fn count(self) -> usize {
        self.0.map_or(1, Pool::threads)
    }

    /// Each worker's share of `rows` rows.
    pub fn shares(self, rows: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.count();
        (0..count).map(move |worker| layout::share(&(0..rows), worker, count))
    }

    /// Zeros whose pages are there already. Workers that all wrote all over a new array would each fault on every page.
    pub fn zeros<T: Pod + Send>(self, len: usize) -> Vec<T> {
        let mut values = huge::zeros(len);
        self.map(pieces(&mut values, self.shares(len).map(|share| share.len())), |share| {
            for value in share.iter_mut().step_by(SMALLEST_PAGE / size_of::<T>()) {
                *value = std::hint::black_box(T::zeroed());
            }
        });
        values
    }

    /// The place of each row in `order`. Each worker reads it all, which costs less than sharing cache lines would.
    pub fn inverse(self, order: &[Local]) -> Vec<Local> {
        let mut places = huge::zeros(order.len());
        let parts = pieces(&mut places, self.shares(order.len()).map(|share| share.len()));
        self.map(self.shares(order.len()).zip(parts), |(share, places)| {
            let mut elsewhere = Local(0);
            // A store that cannot be dropped spares a branch that cannot be predicted.
            let elsewhere = std::hint::black_box(&mut elsewhere);
            for (place, row) in order.iter().enumerate() {
                *places.get_mut(row.index().wrapping_sub(share.start)).unwrap_or(elsewhere) = Local::new(place);
            }
        });
        places
    }

    /// Deals `items` out in runs, one to each worker, and returns their results in order.
    pub fn map<T: Send, R: Send>(self, items: impl IntoIterator<Item = T>, task: impl Fn(T) -> R + Sync) -> Vec<R> {
        let Some(pool) = self.0 else { return items.into_iter().map(task).collect() };
        let mut slots: Vec<(Option<T>, Option<R>)> = items.into_iter().map(|item| (Some(item), None)).collect();
        let run = slots.len().div_ceil(pool.threads()).max(1);
        pool.distribute(slots.chunks_mut(run), |slots| {
            for (item, result) in slots {
                *result = item.take().map(&task);
            }
        });
        slots.into_iter().filter_map(|(_, result)| result).collect()
    }
}

/// Cuts consecutive pieces of the given lengths from `values`.
pub fn pieces<T>(mut values: &mut [T], lens: impl IntoIterator<Item = usize>) -> impl Iterator<Item = &mut [T]> {
    lens.into_iter().map(move |len| values.split_off_mut(..len).expect("the pieces fit"))
}

/// A set of rows, small enough for each worker to keep one in its cache.
pub struct Marks(Vec<u64>);

impl Marks {
    /// An empty one, for rows below `len`.
    pub fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] & (1 << (row % 64)) != 0
    }

    /// Returns whether the row is new.
    pub fn insert(&mut self, row: usize) -> bool {
        let is_new = !self.contains(row);
        self.0[row / 64] |= 1 << (row % 64);
        is_new
    }

    pub fn remove(&mut self, row: usize) {
        self.0[row / 64] &= !(1 << (row % 64));
    }

    pub fn add_all(&mut self, other: &Self) {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word |= other;
        }
    }
}
