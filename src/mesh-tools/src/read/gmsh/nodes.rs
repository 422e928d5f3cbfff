//! The nodes of a file, in its order, and the numbers by which its elements know them.

use lop2::base::Result;
use lop2::sys::huge;
use rustc_hash::FxHashMap;

use super::lazy_vec::LazyVec;
use crate::read::Cursor;
use crate::threads;

/// Numbers up to this many times the count of nodes are looked up in a table, and larger ones by hashing.
const SPARSEST_TABLE: usize = 4;
/// How far from a plane, as a part of the mesh's width, rounding may have left the nodes.
const FLATNESS: f64 = 1e-12;

#[derive(Default)]
pub struct Nodes {
    xy: LazyVec<[f64; 2]>,
    /// Takes no memory while all are 0.
    z: LazyVec<f64>,
    has_height: bool,
    /// How many have a number.
    numbered: usize,
    expected: usize,
    /// The first `consecutive` nodes, which are usually all, have the numbers from `first` on.
    first: u64,
    consecutive: u64,
    /// For the others, the row plus 1.
    table: Vec<u32>,
    hashed: FxHashMap<u64, u32>,
}

impl Nodes {
    pub(super) fn expect(&mut self, more: usize, cursor: &Cursor<'_>) -> Result<()> {
        self.expected = self.numbered + more;
        if self.expected > i32::MAX as usize {
            return Err(cursor.error(format_args!("{} nodes are too many for 32-bit indices", self.expected)));
        }
        self.xy.expect(more);
        self.z.expect(more);
        Ok(())
    }

    /// Gives the next node its number, and returns false if that is taken.
    #[inline]
    #[must_use]
    pub(super) fn add_number(&mut self, number: u64) -> bool {
        if self.numbered == 0 {
            self.first = number;
        }
        if self.numbered as u64 == self.consecutive && number.wrapping_sub(self.first) == self.consecutive {
            self.consecutive += 1;
        } else if self.row(number).is_some() {
            return false;
        } else {
            self.remember(number);
        }
        self.numbered += 1;
        true
    }

    /// Numbers the next nodes with little-endian words, if those only carry on the consecutive ones.
    pub(super) fn add_consecutive(&mut self, words: &[[u8; 8]]) -> bool {
        let first = words.first().filter(|_| self.numbered == 0).map_or(self.first, |&word| u64::from_le_bytes(word));
        let misfit = |(&word, row)| u64::from_le_bytes(word) ^ first.wrapping_add(row);
        let misfits = words.iter().zip(self.consecutive..).map(misfit).fold(0, |all, bits| all | bits);
        let fits = misfits == 0 && self.numbered as u64 == self.consecutive;
        if fits {
            self.first = first;
            self.numbered += words.len();
            self.consecutive = self.numbered as u64;
        }
        fits
    }

    /// Fills rows from little-endian records of a number and `N` nodes, if all of those are among the consecutive ones.
    pub(super) fn consecutive_rows<const N: usize>(&self, records: &[[u8; 8]], rows: &mut [u32]) -> bool {
        let first = self.first;
        let count = self.consecutive;
        let mut fits = true;
        for (record, rows) in records.chunks_exact(1 + N).zip(rows.as_chunks_mut::<N>().0) {
            for (&word, row) in record[1..].iter().zip(rows) {
                let offset = u64::from_le_bytes(word).wrapping_sub(first);
                *row = offset as u32;
                fits &= offset < count;
            }
        }
        fits
    }

    fn remember(&mut self, number: u64) {
        if self.table.is_empty() {
            self.table = huge::zeros(SPARSEST_TABLE * self.expected);
        }
        match self.table.get_mut(number as usize) {
            Some(slot) => *slot = self.numbered as u32 + 1,
            None => _ = self.hashed.insert(number, self.numbered as u32),
        }
    }

    #[inline(always)]
    pub(super) fn row(&self, number: u64) -> Option<u32> {
        let offset = number.wrapping_sub(self.first);
        if offset < self.consecutive {
            return Some(offset as u32);
        }
        self.table.get(number as usize).map_or_else(|| self.hashed.get(&number).copied(), |slot| slot.checked_sub(1))
    }

    #[inline]
    pub(super) fn add_point(&mut self, [x, y, z]: [f64; 3]) {
        self.xy.add(1)[0] = [x, y];
        let height = &mut self.z.add(1)[0];
        if z != 0.0 {
            *height = z;
            self.has_height = true;
        }
    }

    /// Adds points of three little-endian doubles, and returns whether all are finite.
    #[must_use]
    pub(super) fn add_points(&mut self, points: &[[[u8; 8]; 3]]) -> bool {
        let share = threads::share(points.len());
        let targets = self.xy.add(points.len()).chunks_mut(share).zip(self.z.add(points.len()).chunks_mut(share));
        let findings = threads::map(points.chunks(share).zip(targets), |(points, (planar, heights))| {
            let mut are_finite = true;
            let mut has_height = false;
            for ((point, xy), height) in points.iter().zip(planar).zip(heights) {
                let x = f64::from_le_bytes(point[0]);
                let y = f64::from_le_bytes(point[1]);
                let z = f64::from_le_bytes(point[2]);
                *xy = [x, y];
                if z != 0.0 {
                    *height = z;
                    has_height = true;
                }
                are_finite &= x.is_finite() & y.is_finite() & z.is_finite();
            }
            (are_finite, has_height)
        });
        self.has_height |= findings.iter().any(|&(_, has_height)| has_height);
        findings.iter().all(|&(are_finite, _)| are_finite)
    }

    pub fn count(&self) -> usize {
        self.xy.len()
    }

    /// Whether the nodes at `rows` all have one z.
    pub fn are_level(&self, rows: &[u32]) -> bool {
        if !self.has_height {
            return true;
        }
        let spread = |coordinate: &dyn Fn(usize) -> f64| {
            let from_first = |&row: &u32| (coordinate(row as usize) - coordinate(rows[0] as usize)).abs();
            rows.iter().map(from_first).fold(0.0, f64::max)
        };
        spread(&|row| self.z[row]) <= FLATNESS * spread(&|row| self.xy[row][0]).max(spread(&|row| self.xy[row][1]))
    }

    /// Two or three coordinates for each node.
    pub fn into_coordinates(self, space: usize) -> Vec<f64> {
        if space == 2 {
            return self.xy.into_vec().into_flattened();
        }
        let mut points = huge::zeros::<[f64; 3]>(self.count());
        let share = threads::share(self.count());
        let shares = points.chunks_mut(share).zip(self.xy.chunks(share).zip(self.z.chunks(share)));
        threads::map(shares, |(points, (xy, z))| {
            for (point, (&[x, y], &z)) in points.iter_mut().zip(xy.iter().zip(z)) {
                *point = [x, y, z];
            }
        });
        points.into_flattened()
    }
}
