//! Noticing a program that swaps the handles of its time levels, so that their names no longer say which is which.
//!
//! A checkpoint of all dats has no list to show that. But such a program calls one loop with the same dats each time,
//! and each time in places that have moved on by one and the same permutation.

use rustc_hash::FxHashMap;

use crate::base::DatId;
use crate::events::NameId;

/// What the calls of one loop have shown so far.
#[derive(Default)]
enum Calls {
    #[default]
    None,
    One(Vec<DatId>),
    /// Each call's argument `i` has been the last call's argument `sources[i]`.
    Rotating {
        first: Vec<DatId>,
        expected: Vec<DatId>,
        sources: Vec<usize>,
    },
    Other,
}

#[derive(Default)]
pub struct Rotations(FxHashMap<NameId, Calls>);

impl Rotations {
    /// Records a call. Most loops cost only the look-up after their second.
    #[inline]
    pub fn note(&mut self, id: NameId, dats: impl Iterator<Item = DatId>) {
        self.0.entry(id).or_default().add(dats);
    }

    /// The dats that the next call of some loop would take in the place of others than its first call did.
    pub(super) fn displaced(&self) -> impl Iterator<Item = DatId> {
        let rotating = self.0.values().filter_map(|calls| match calls {
            Calls::Rotating { first, expected, .. } => Some(first.iter().zip(expected)),
            _ => None,
        });
        rotating.flatten().filter(|(first, expected)| first != expected).map(|(first, _)| *first)
    }
}

impl Calls {
    fn add(&mut self, dats: impl Iterator<Item = DatId>) {
        match self {
            Self::None => *self = Self::One(dats.collect()),
            Self::One(first) => *self = Self::after_two(std::mem::take(first), dats.collect()).unwrap_or(Self::Other),
            Self::Rotating { expected, sources, .. } => {
                if dats.eq(expected.iter().copied()) {
                    // In place, as this runs at every call: the new arguments go behind the old ones.
                    for &source in &*sources {
                        expected.push(expected[source]);
                    }
                    expected.drain(..sources.len());
                } else {
                    *self = Self::Other;
                }
            }
            Self::Other => {}
        }
    }

    fn after_two(first: Vec<DatId>, second: Vec<DatId>) -> Option<Self> {
        let source_of = |dat| first.iter().position(|earlier| earlier == dat);
        let sources: Vec<usize> = second.iter().map(source_of).collect::<Option<_>>()?;
        let is_permuted =
            first.len() == second.len() && first != second && first.iter().all(|dat| second.contains(dat));
        is_permuted.then(|| Self::Rotating { expected: sources.iter().map(|&at| second[at]).collect(), first, sources })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn displaced_after(calls: &[&[usize]]) -> Vec<usize> {
        let mut rotations = Rotations::default();
        let id = crate::events::Names::default().intern("advance");
        for call in calls {
            rotations.note(id, call.iter().copied().map(DatId));
        }
        rotations.displaced().map(|dat| dat.0).collect()
    }

    #[test]
    fn only_an_unfinished_rotation_displaces_dats() {
        assert_eq!(displaced_after(&[&[7, 0, 0, 1], &[7, 1, 1, 0], &[7, 0, 0, 1]]), [0, 0, 1]);
        assert_eq!(displaced_after(&[&[0, 1], &[1, 0]]), [0; 0]);
        assert_eq!(displaced_after(&[&[0, 1, 2], &[1, 2, 0]]), [0, 1, 2]);
        assert_eq!(displaced_after(&[&[0, 1, 2], &[1, 2, 0], &[2, 0, 1]]), [0; 0]);
        assert_eq!(displaced_after(&[&[0], &[1], &[0]]), [0; 0]);
        assert_eq!(displaced_after(&[&[0, 1], &[1, 0], &[0, 1], &[0, 1], &[1, 0]]), [0; 0]);
    }
}
