//! Orders a set after another, along a map between them.

use std::ops::Range;

use super::groups::{Groups, Pair};
use super::workers::{Marks, Workers, pieces};
use crate::base::Local;
use crate::mesh::layout::Rows;
use crate::sys::huge;

/// Rows are gathered this many at a time, so that their cache misses overlap.
const BATCH: usize = 512;

/// Orders rows by the first of their targets to come. `places` has the owned targets' places.
pub fn by_first_target(workers: Workers<'_>, rows: Rows<'_, Local>, places: &[Local]) -> Vec<Local> {
    let beyond = Local::new(places.len());
    let place = |entry: &Local| places.get(entry.index()).copied().unwrap_or(beyond);
    let pairs = |some: Range<usize>, pairs: &mut Vec<Pair>| {
        let firsts = rows.slice(some.clone()).iter().map(|entries| entries.iter().map(place).fold(beyond, Ord::min));
        pairs.extend(firsts.zip(some).map(|(first, row)| [first, Local::new(row)]));
    };
    Groups::new(workers, rows.count(), places.len() + 1, &pairs).into_values()
}

/// Orders the `len` owned targets as the owned rows, taken in `order`, first reach them. The others come last.
pub fn by_first_touch(workers: Workers<'_>, rows: Rows<'_, Local>, order: &[Local], len: usize) -> Vec<Local> {
    let capacity = 2 * len / workers.count();
    let touches = workers.map(workers.shares(order.len()), |share| {
        let mut marks = Marks::new(len);
        let mut touched = Vec::with_capacity(capacity);
        for_each_batch(rows, &order[share], |_, batch| {
            let mut end = touched.len();
            touched.resize(end + batch.values().len(), Local(0));
            for &entry in batch.values().iter().filter(|entry| entry.index() < len) {
                touched[end] = entry;
                end += usize::from(marks.insert(entry.index()));
            }
            touched.truncate(end);
        });
        (touched, marks)
    });

    // A target goes with the first worker that has touched it.
    let (mut lists, mut marks): (Vec<_>, Vec<_>) = touches.into_iter().unzip();
    for worker in 1..marks.len() {
        let (earlier, later) = marks.split_at_mut(worker);
        later[0].add_all(&earlier[worker - 1]);
    }
    let earlier = std::iter::once(None).chain(marks.iter().map(Some));
    workers.map(lists.iter_mut().zip(earlier), |(touched, earlier)| {
        if let Some(earlier) = earlier {
            touched.retain(|target| !earlier.contains(target.index()));
        }
    });
    if let Some(all) = marks.last().filter(|_| lists.iter().map(Vec::len).sum::<usize>() < len) {
        lists.push((0..len).filter(|&target| !all.contains(target)).map(Local::new).collect());
    }

    let mut targets = huge::zeros(len);
    let parts = pieces(&mut targets, lists.iter().map(Vec::len));
    workers.map(parts.zip(&lists), |(part, list)| part.copy_from_slice(list));
    targets
}

/// Shows `visit` the rows that `order` names, a batch at a time, with the number of those before it.
pub fn for_each_batch(rows: Rows<'_, Local>, order: &[Local], mut visit: impl FnMut(usize, Rows<'_, Local>)) {
    let mut batch = vec![Local(0); rows.slice(0..order.len().min(BATCH)).values().len()];
    for (index, some) in order.chunks(BATCH).enumerate() {
        rows.gather(some, &mut batch);
        visit(index * BATCH, Rows::new(&batch, rows.width()).slice(0..some.len()));
    }
}
