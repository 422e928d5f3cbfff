//! Orders a set after another, along a map between them.

use crate::base::Local;
use crate::mesh::layout::Rows;
use crate::sys::huge;

/// Rows are gathered this many at a time, so that their cache misses overlap.
const BATCH: usize = 512;

/// Orders rows by the first of their targets to come, and then by the last. `places` has the owned targets' places.
pub fn by_first_target(rows: Rows<'_, Local>, places: &[Local]) -> Vec<Local> {
    let beyond = Local::new(places.len());
    let places_of = |row| rows.row(row).iter().map(|entry| places.get(entry.index()).copied().unwrap_or(beyond));
    let first = |row| places_of(row).min().unwrap_or(beyond).index();

    // A counting sort. Each bucket is filled from its end, which leaves `starts` at its beginning.
    let mut starts = huge::zeros::<u32>(places.len() + 2);
    (0..rows.count()).for_each(|row| starts[first(row)] += 1);
    (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
    let mut sorted = huge::zeros::<[Local; 2]>(rows.count());
    for row in 0..rows.count() {
        let start = &mut starts[first(row)];
        *start -= 1;
        sorted[*start as usize] = [places_of(row).max().unwrap_or(beyond), Local::new(row)];
    }
    for bucket in starts.windows(2) {
        sorted[bucket[0] as usize..bucket[1] as usize].sort_unstable();
    }
    huge::collect(sorted.iter().map(|&[_, row]| row))
}

/// Orders the `len` owned targets as the owned rows, taken in `order`, first reach them, and then the exec halo's.
pub fn by_first_touch(rows: Rows<'_, Local>, order: &[Local], len: usize) -> Vec<Local> {
    let mut waiting = vec![true; len];
    let mut touched = Vec::with_capacity(len);
    let mut touch = |entry: Local| {
        if waiting.get_mut(entry.index()).is_some_and(std::mem::take) {
            touched.push(entry);
        }
    };
    let mut batch = vec![Local(0); rows.slice(0..order.len().min(BATCH)).values().len()];
    for some in order.chunks(BATCH) {
        rows.gather(some, &mut batch);
        Rows::new(&batch, rows.width()).slice(0..some.len()).values().iter().copied().for_each(&mut touch);
    }
    rows.slice(order.len()..rows.count()).values().iter().copied().for_each(&mut touch);
    (0..len).map(Local::new).for_each(touch);
    touched
}
