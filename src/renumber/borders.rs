//! Gathers the elements that reach into another thread's share.
//!
//! One such element keeps a whole block out of its thread's run, and a front meets its region's border at every turn.

use std::ops::Range;

use super::follow::for_each_batch;
use super::workers::{Marks, Workers, pieces};
use crate::base::Local;
use crate::mesh::layout::{self, Rows};

/// A border is at most one part in this many. A map that has more elements cross is not local, and must not split a
/// share that the others suit.
const THICKEST_BORDER: usize = 3;

/// A map from the set, and the places of its target set's owned rows.
pub type Reach<'a> = (Rows<'a, Local>, &'a [Local]);

/// Moves those of the first `core` elements of `order` to the middle of their share. No element changes its thread.
///
/// Regions and shares do not end at quite the same rows in every set, so the ends of a share are no safe place.
pub fn gather(workers: Workers<'_>, order: &mut [Local], core: usize, maps: &[Reach<'_>], threads: usize) {
    let all = 0..order.len();
    let shares = (0..threads).map(|thread| layout::share(&all, thread, threads));
    let lens = shares.map(|share| share.end.min(core).saturating_sub(share.start));
    workers.map(pieces(order, lens).enumerate(), |(thread, elements)| {
        let mut on_border = Marks::new(elements.len());
        for &(rows, places) in maps {
            let own = layout::share(&(0..places.len()), thread, threads);
            if let Some(crossing) = crossing(elements, (rows, places), own) {
                on_border.add_all(&crossing);
            }
        }
        move_to_middle(elements, &on_border);
    });
}

/// The positions in `elements` of those that reach beyond the places `own`, unless they are too many for a border.
fn crossing(elements: &[Local], (rows, places): Reach<'_>, own: Range<usize>) -> Option<Marks> {
    let is_foreign = |entry: &Local| {
        places.get(entry.index()).is_some_and(|place| place.index().wrapping_sub(own.start) >= own.len())
    };
    let mut marks = Marks::new(elements.len());
    let mut count = 0;
    for_each_batch(rows, elements, |before, batch| {
        for (at, entries) in batch.iter().enumerate() {
            if entries.iter().fold(false, |any, entry| any | is_foreign(entry)) {
                marks.insert(before + at);
                count += 1;
            }
        }
    });
    (count <= elements.len() / THICKEST_BORDER).then_some(marks)
}

fn move_to_middle(elements: &mut [Local], moving: &Marks) {
    let mut border = Vec::new();
    let mut inner = 0;
    for at in 0..elements.len() {
        if moving.contains(at) {
            border.push(elements[at]);
        } else {
            elements[inner] = elements[at];
            inner += 1;
        }
    }
    elements.copy_within(inner / 2..inner, inner / 2 + border.len());
    elements[inner / 2..][..border.len()].copy_from_slice(&border);
}
