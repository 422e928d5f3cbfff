//! Recursive inertial bisection: each group of points is cut across its longest axis, until every rank has a group.
//!
//! No point moves meanwhile. All groups of a level are cut together, by a few reductions.

use std::array::from_fn;
use std::ops::Range;

use super::points::Points;
use crate::base::Rank;
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::sys::huge;

/// The search for a cut learns this many of its bits from each reduction.
const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;
/// A cut may miss its place by one point in this many.
const PRECISION: u64 = 8192;

/// Cuts lean this far off their axes. One that meets a whole layer of a regular grid then crosses it in a single step.
const TILT: Vector = [1.0e-4, 0.618e-4, 0.382e-4];

type Vector = [f64; 3];

/// Collective. The part of each owned point. Part `p` gets a number in proportion to `shares[p]`.
pub fn partition(comm: &dyn Comm, points: &Points<'_>, blocks: &Blocks, shares: &[f64]) -> Vec<Rank> {
    // Each group's ranks. Group `g` of one level becomes `2g` and `2g + 1` of the next.
    let mut groups: Vec<Range<usize>> = std::iter::once(0..shares.len()).collect();
    let mut group_of = vec![0u32; points.count()];
    while groups.iter().any(|ranks| ranks.len() > 1) {
        let (counts, centres) = centres(comm, points, &group_of, groups.len());
        let axes = axes(comm, points, &group_of, &centres);
        let key = |(row, &group): (usize, &u32)| {
            let along = dot(minus(points.get(row), centres[group as usize]), axes[group as usize]);
            sort_key(along, blocks.global(row).0, blocks.total())
        };
        let keys: Vec<u64> = huge::collect(group_of.iter().enumerate().map(key));

        let halves = |ranks: &Range<usize>| {
            [ranks.start..ranks.start.midpoint(ranks.end), ranks.start.midpoint(ranks.end)..ranks.end]
        };
        let search = |(ranks, &count): (&Range<usize>, &u64)| {
            let [lower, upper] = halves(ranks).map(|ranks| shares[ranks].iter().sum::<f64>());
            Search::new(count, lower / (lower + upper))
        };
        let cuts = find_cuts(comm, &keys, &group_of, groups.iter().zip(&counts).map(search).collect());
        for (group, key) in group_of.iter_mut().zip(keys) {
            *group = 2 * *group + u32::from(key >= cuts[*group as usize]);
        }
        groups = groups.iter().flat_map(halves).collect();
    }
    group_of.into_iter().map(|group| Rank(groups[group as usize].start as u32)).collect()
}

fn minus(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[axis] - b[axis])
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Collective. For each group, the sums of what `terms` makes of its points.
fn sums<const N: usize>(
    comm: &dyn Comm,
    group_of: &[u32],
    groups: usize,
    terms: impl Fn(usize, usize) -> [f64; N],
) -> Vec<[f64; N]> {
    let mut sums = vec![[0.0; N]; groups];
    for (row, &group) in group_of.iter().enumerate() {
        for (sum, term) in sums[group as usize].iter_mut().zip(terms(row, group as usize)) {
            *sum += term;
        }
    }
    comm.reduce_each(sums.as_flattened_mut(), |a, b| a + b);
    sums
}

/// Collective. Each group's size and centre.
fn centres(comm: &dyn Comm, points: &Points<'_>, group_of: &[u32], groups: usize) -> (Vec<u64>, Vec<Vector>) {
    let sums = sums(comm, group_of, groups, |row, _| {
        let [x, y, z] = points.get(row);
        [1.0, x, y, z]
    });
    sums.into_iter().map(|[count, x, y, z]| (count as u64, [x, y, z].map(|sum| sum / count.max(1.0)))).unzip()
}

/// Collective. Each group's longest axis, scaled to the group's size so that positions along it fit a float.
fn axes(comm: &dyn Comm, points: &Points<'_>, group_of: &[u32], centres: &[Vector]) -> Vec<Vector> {
    let moments = sums(comm, group_of, centres.len(), |row, group| {
        let [x, y, z] = minus(points.get(row), centres[group]);
        [x * x, y * y, z * z, x * y, x * z, y * z]
    });
    let axis = |[xx, yy, zz, xy, xz, yz]: [f64; 6]| {
        let size = (xx + yy + zz).sqrt().max(f64::MIN_POSITIVE);
        let longest = longest_axis([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]);
        from_fn(|axis| (longest[axis] + TILT[axis]) / size)
    };
    moments.into_iter().map(axis).collect()
}

/// Raises the matrix to the power 256, which leaves its main eigenvector in its rows. Where two axes are about as long,
/// as in a square, a coordinate axis wins over the noise.
fn longest_axis(mut matrix: [Vector; 3]) -> Vector {
    for _ in 0..8 {
        let trace = (matrix[0][0] + matrix[1][1] + matrix[2][2]).max(f64::MIN_POSITIVE);
        let scaled = matrix.map(|row| row.map(|value| value / trace));
        matrix = scaled.map(|row| scaled.map(|column| dot(row, column)));
    }
    matrix[(0..3).max_by(|&a, &b| matrix[a][a].total_cmp(&matrix[b][b])).unwrap_or(0)]
}

/// Orders points by their position, and those at the same one by their row.
fn sort_key(along: f64, row: u64, rows: u64) -> u64 {
    let bits = (along as f32).to_bits();
    let ascending = if bits >> 31 == 1 { !bits } else { bits | 1 << 31 };
    u64::from(ascending) << 32 | row << rows.leading_zeros() >> 32
}

/// The search for the key that has a given number of a group's points below it.
struct Search {
    /// The key's leading digits.
    cut: u64,
    /// How many of the keys that start with those should be below it.
    wanted: u64,
    slack: u64,
}

impl Search {
    fn new(count: u64, fraction: f64) -> Self {
        let wanted = if fraction > 0.0 { (count as f64 * fraction).round() as u64 } else { 0 };
        Self { cut: 0, wanted, slack: wanted.min(count - wanted) / PRECISION }
    }

    fn is_over(&self) -> bool {
        self.wanted <= self.slack
    }

    fn take_digit(&mut self, counts: &[u64; DIGITS], shift: u32) {
        for &count in &counts[..DIGITS - 1] {
            if self.is_over() || count > self.wanted {
                break;
            }
            self.wanted -= count;
            self.cut += 1 << shift;
        }
    }
}

/// Collective. A radix selection, which looks at fewer keys in each round.
fn find_cuts(comm: &dyn Comm, keys: &[u64], group_of: &[u32], mut searches: Vec<Search>) -> Vec<u64> {
    let mut candidates: Vec<u32> = (0..keys.len() as u32).collect();
    for shift in (0..u64::BITS).step_by(DIGIT_BITS as usize).rev() {
        if searches.iter().all(Search::is_over) {
            break;
        }
        let mut counts = vec![[0u64; DIGITS]; searches.len()];
        for &row in &candidates {
            counts[group_of[row as usize] as usize][(keys[row as usize] >> shift) as usize % DIGITS] += 1;
        }
        comm.reduce_each(counts.as_flattened_mut(), |a, b| a + b);
        for (search, counts) in searches.iter_mut().zip(&counts) {
            search.take_digit(counts, shift);
        }
        candidates.retain(|&row| {
            let search = &searches[group_of[row as usize] as usize];
            !search.is_over() && keys[row as usize] >> shift == search.cut >> shift
        });
    }
    searches.into_iter().map(|search| search.cut).collect()
}
