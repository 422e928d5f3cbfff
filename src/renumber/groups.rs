//! A parallel, stable counting sort.
//!
//! Pairs are first dealt to buckets of consecutive keys, and then each bucket is sorted within the cache. So no two
//! workers write to the same part of an array, and the result does not depend on their number.

use std::ops::Range;

use super::workers::{Workers, pieces};
use crate::base::Local;
use crate::mesh::layout;
use crate::sys::huge;

/// The most keys in a bucket, as a power of two.
const BUCKET_BITS: u32 = 14;
/// Sources yield their pairs this many at a time, so that their cache misses overlap.
const BATCH: usize = 256;

pub type Pair = [Local; 2];
/// Appends the pairs that some sources yield. It is asked twice for each source.
pub type Source<'a> = &'a (dyn Fn(Range<usize>, &mut Vec<Pair>) + Sync);

/// Values, grouped by their keys. There are fewer than 2³² of them.
pub struct Groups {
    /// Where each key's values start, and where the last end.
    starts: Vec<u32>,
    values: Vec<Local>,
}

impl Groups {
    /// Groups the pairs of `sources` sources, whose keys are below `keys`.
    pub fn new(workers: Workers<'_>, sources: usize, keys: usize, source: Source<'_>) -> Self {
        let bits = (keys / (4 * workers.count())).max(1).ilog2().min(BUCKET_BITS);
        let buckets = keys.div_ceil(1 << bits);
        let counts = workers.map(workers.shares(sources), |share| {
            let mut counts = vec![0; buckets];
            for_each_pair(share, source, |[key, _]| counts[key.index() >> bits] += 1);
            counts
        });
        let sizes: Vec<usize> = (0..buckets).map(|bucket| counts.iter().map(|counts| counts[bucket]).sum()).collect();
        let total = sizes.iter().sum();

        let mut values = workers.zeros::<Local>(total);
        let mut low_keys = workers.zeros::<u16>(total);
        let lens = || (0..buckets).flat_map(|bucket| counts.iter().map(move |counts| counts[bucket]));
        let mut slots: Vec<Vec<_>> = counts.iter().map(|_| Vec::with_capacity(buckets)).collect();
        for (index, (keys, values)) in pieces(&mut low_keys, lens()).zip(pieces(&mut values, lens())).enumerate() {
            slots[index % workers.count()].push(keys.iter_mut().zip(values));
        }
        workers.map(workers.shares(sources).zip(slots), |(share, mut slots)| {
            for_each_pair(share, source, |[key, value]| {
                let (low_key, slot) = slots[key.index() >> bits].next().expect("the pair was counted");
                *low_key = (key.0 & ((1 << bits) - 1)) as u16;
                *slot = value;
            });
        });

        let mut starts = huge::zeros::<u32>(keys + 1);
        starts[keys] = u32::try_from(total).expect("the caller has counted them");
        let offsets = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let tables = starts[..keys].chunks_mut(1 << bits).zip(pieces(&mut values, sizes.iter().copied()));
        workers.map(offsets.zip(tables), |(offset, (starts, values))| {
            sort_bucket(&low_keys[offset..][..values.len()], values, starts, offset as u32);
        });
        Self { starts, values }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of values.
    pub fn total(&self) -> usize {
        self.values.len()
    }

    /// One key's values.
    pub fn of(&self, key: Local) -> &[Local] {
        &self.values[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }

    /// Loads these keys' values into the cache, with the misses overlapping.
    pub fn prefetch(&self, keys: &[Local]) {
        let ends = keys.iter().flat_map(|&key| [self.of(key).first(), self.of(key).last()]);
        std::hint::black_box(ends.fold(0, |all, value| all | value.map_or(0, |value| value.0)));
    }

    /// All values, in the order of their keys.
    pub fn into_values(self) -> Vec<Local> {
        self.values
    }
}

fn for_each_pair(sources: Range<usize>, source: Source<'_>, mut visit: impl FnMut(Pair)) {
    let mut pairs = Vec::new();
    for batch in layout::blocks(sources, BATCH) {
        pairs.clear();
        source(batch, &mut pairs);
        for &pair in &pairs {
            visit(pair);
        }
    }
}

/// Sorts `values` by `keys`, and fills in `starts`, which are zeros, counting from `offset`.
fn sort_bucket(keys: &[u16], values: &mut [Local], starts: &mut [u32], offset: u32) {
    for &key in keys {
        starts[usize::from(key)] += 1;
    }
    let mut end = offset;
    for start in starts.iter_mut() {
        end += *start;
        *start = end;
    }
    // Each group is filled from its end, which leaves `starts` at its beginning.
    let unsorted = values.to_vec();
    for (&key, value) in keys.iter().zip(unsorted).rev() {
        let start = &mut starts[usize::from(key)];
        *start -= 1;
        values[(*start - offset) as usize] = value;
    }
}
