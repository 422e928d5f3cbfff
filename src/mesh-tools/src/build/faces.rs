//! Finds the faces: each side of a cell either meets one side of another, or is on the boundary.
//!
//! A side belongs to the bucket of its lowest node, and each bucket is matched in a hash table that fits the cache. So the
//! time is linear whatever the mesh's order, and the faces come out in the order of the nodes, bucket by bucket.

use std::ops::Range;

use lop2::mesh::layout;
use lop2::sys::huge;

use super::cells::{Cells, kinds};
use super::matcher::{Matcher, NonManifold};
use crate::mesh::Faces;
use crate::shape::Shape;
use crate::{Progress, threads};

/// An ordered mesh uses a bucket's table from one end to the other, so it can have larger ones, which cut fewer runs.
const SIDES_IN_A_BUCKET: [usize; 2] = if cfg!(test) { [16, 64] } else { [1 << 15, 1 << 17] };
/// A mesh is ordered if most cells start at a node that is this near to the next cell's.
const NEAR: u32 = if cfg!(test) { 64 } else { 1 << 15 };
const SAMPLES: usize = 256;
/// The cells of a bucket are scattered if its runs have fewer of its sides than this.
const SHORT_RUN_SIDES: usize = 6;
const BATCH: usize = 256;
/// Both of a run's buckets look at all its cells, so it must not go on long after it has left one of them.
const LONGEST_RUN: u32 = 128;

/// Each face is listed as its first cell lists it. That cell has the lower number.
#[derive(Default)]
pub struct Derived {
    pub interior: Faces,
    pub boundary: Faces,
    /// The pairs of cells that list their face the same way.
    pub folds: Vec<[u32; 2]>,
}

pub fn derive(cells: &Cells, nodes: usize, progress: &Progress) -> Result<Derived, NonManifold> {
    match cells.widest {
        Shape::Triangle => Sides::<3, 2>::new(cells, nodes).derive(progress),
        Shape::Quadrilateral => Sides::<4, 2>::new(cells, nodes).derive(progress),
        Shape::Tetrahedron => Sides::<4, 3>::new(cells, nodes).derive(progress),
        _ => Sides::<8, 4>::new(cells, nodes).derive(progress),
    }
}

/// The sides, of `F` nodes, of cells of `C` nodes.
#[derive(Clone, Copy)]
struct Sides<'a, const C: usize, const F: usize> {
    cells: &'a [[u32; C]],
    simplices: usize,
    buckets: usize,
    /// A node's bucket is its number, shifted by this.
    shift: u32,
}

/// What one thread's cells have in one bucket.
#[derive(Clone, Default)]
struct Bucket {
    /// Cells that may have a side in it, in rising order.
    runs: Vec<Range<u32>>,
    sides: usize,
}

/// Consecutive cells whose sides are in two buckets, which may be the same. In an ordered mesh, runs are long.
struct Run {
    cells: Range<u32>,
    buckets: [u32; 2],
    sides: [usize; 2],
}

impl Run {
    fn close(self, buckets: &mut [Bucket]) {
        for (bucket, sides) in self.buckets.into_iter().zip(self.sides).filter(|&(_, sides)| sides > 0) {
            buckets[bucket as usize].add(self.cells.clone(), sides);
        }
    }
}

impl Bucket {
    #[inline]
    fn add(&mut self, cells: Range<u32>, sides: usize) {
        self.sides += sides;
        match self.runs.last_mut() {
            Some(last) if last.end >= cells.start => last.end = cells.end,
            _ => self.runs.push(cells),
        }
    }
}

impl<'a, const C: usize, const F: usize> Sides<'a, C, F> {
    const KINDS: [Shape; 2] = kinds(if F == 2 { 2 } else { 3 });

    fn new(cells: &'a Cells, nodes: usize) -> Self {
        let rows: &[[u32; C]] = cells.nodes.as_chunks().0;
        let sample = rows.windows(2).step_by(rows.len().div_ceil(SAMPLES));
        let is_ordered =
            2 * sample.clone().filter(|pair| pair[0][0].abs_diff(pair[1][0]) < NEAR).count() > sample.count();
        let sides = layout::extent(rows.len(), cells.widest.sides().len());
        let shift = nodes.div_ceil(sides.div_ceil(SIDES_IN_A_BUCKET[usize::from(is_ordered)])).ilog2();
        Self { cells: rows, simplices: cells.simplices, buckets: (nodes >> shift) + 1, shift }
    }

    /// Visits each side of a cell, with its bucket. It is unrolled, so that the cell's nodes stay in registers.
    #[inline(always)]
    fn visit_sides(self, cell: u32, row: [u32; C], mut visit: impl FnMut([u32; F], u32)) {
        macro_rules! visit {
            ($kind:literal: $($side:literal)*) => {$(
                if let Some(corners) = const { Self::KINDS[$kind].sides() }.get($side) {
                    let mut nodes = [0; F];
                    let mut lowest = u32::MAX;
                    for (node, &corner) in nodes.iter_mut().zip(corners) {
                        *node = row[usize::from(corner)];
                        lowest = lowest.min(*node);
                    }
                    visit(nodes, lowest >> self.shift);
                }
            )*};
        }
        if C < Self::KINDS[1].corners() || (cell as usize) < self.simplices {
            visit!(0: 0 1 2 3);
        } else {
            visit!(1: 0 1 2 3 4 5);
        }
    }

    fn deal(self, cells: Range<usize>) -> Vec<Bucket> {
        let mut buckets = vec![Bucket::default(); self.buckets];
        let mut run = Run { cells: 0..0, buckets: [u32::MAX; 2], sides: [0; 2] };
        for (cell, &row) in (cells.start as u32..).zip(&self.cells[cells]) {
            let [low, high] = run.buckets;
            let mut sides = run.sides;
            let mut is_outside = false;
            self.visit_sides(
                cell,
                row,
                #[inline(always)]
                |_, bucket| {
                    sides = [sides[0] + usize::from(bucket == low), sides[1] + usize::from(bucket != low)];
                    is_outside |= (bucket != low) & (bucket != high);
                },
            );
            if !is_outside && cell - run.cells.start < LONGEST_RUN {
                run.cells.end = cell + 1;
                run.sides = sides;
            } else {
                run.close(&mut buckets);
                run = self.start_run(cell, &mut buckets);
            }
        }
        run.close(&mut buckets);
        buckets
    }

    /// The run has the cell's lowest and highest bucket. Any between them get the cell at once.
    fn start_run(self, cell: u32, buckets: &mut [Bucket]) -> Run {
        let row = self.cells[cell as usize];
        let mut low = u32::MAX;
        let mut high = 0;
        let mut sides = [0; 2];
        self.visit_sides(cell, row, |_, bucket| {
            low = low.min(bucket);
            high = high.max(bucket);
        });
        self.visit_sides(
            cell,
            row,
            #[inline(always)]
            |_, bucket| {
                if (bucket == low) | (bucket == high) {
                    sides[usize::from(bucket != low)] += 1;
                } else {
                    buckets[bucket as usize].add(cell..cell + 1, 1);
                }
            },
        );
        Run { cells: cell..cell + 1, buckets: [low, high], sides }
    }

    /// A bucket's sides, with their cells. No branch depends on a cell, so the cache misses of scattered ones overlap.
    fn picked<'r>(
        self,
        bucket: usize,
        count: usize,
        runs: impl Iterator<Item = &'r Range<u32>>,
    ) -> Vec<([u32; F], u32)> {
        let mut sides = vec![([0; F], 0); count + 1];
        let mut len = 0;
        let cells: Vec<u32> = runs.flat_map(Range::clone).collect();
        for cells in cells.chunks(BATCH) {
            let mut rows = [[0; C]; BATCH];
            for (row, &cell) in rows.iter_mut().zip(cells) {
                *row = self.cells[cell as usize];
            }
            for (&cell, row) in cells.iter().zip(rows) {
                self.visit_sides(
                    cell,
                    row,
                    #[inline(always)]
                    |nodes, its_bucket| {
                        sides[len] = (nodes, cell);
                        len += usize::from(its_bucket as usize == bucket);
                    },
                );
            }
        }
        sides.truncate(len);
        sides
    }

    fn match_bucket(
        self,
        bucket: usize,
        dealt: &[Vec<Bucket>],
        matcher: &mut Matcher<'_, F>,
    ) -> Result<(), NonManifold> {
        let runs = || dealt.iter().flat_map(|buckets| &buckets[bucket].runs);
        let [sides, run_count] =
            dealt.iter().fold([0; 2], |[sides, runs], it| [sides + it[bucket].sides, runs + it[bucket].runs.len()]);
        let mut table = matcher.begin(sides);
        if sides < SHORT_RUN_SIDES * run_count {
            for (nodes, cell) in self.picked(bucket, sides, runs()) {
                table.add(nodes, cell);
            }
            return table.finish();
        }
        for run in runs() {
            for (cell, &row) in run.clone().zip(&self.cells[run.start as usize..]) {
                self.visit_sides(
                    cell,
                    row,
                    #[inline(always)]
                    |nodes, its_bucket| {
                        if its_bucket as usize == bucket {
                            table.add(nodes, cell);
                        }
                    },
                );
            }
        }
        table.finish()
    }

    fn derive(self, progress: &Progress) -> Result<Derived, NonManifold> {
        progress.begin("finding faces", self.buckets);
        let shares = layout::blocks(0..self.cells.len(), threads::share(self.cells.len()));
        let dealt = threads::map(shares, |cells| self.deal(cells));
        let mut starts = vec![0];
        for at in 0..self.buckets {
            starts.push(starts[at] + dealt.iter().map(|it| it[at].sides).sum::<usize>());
        }
        let total = starts[self.buckets];

        // Each thread has buckets with an equal part of the sides, and space for the case that all of those pair up.
        let mut nodes = huge::zeros::<[u32; F]>(total / 2);
        let mut cells = huge::zeros::<[u32; 2]>(total / 2);
        let cut = |thread: usize| starts.partition_point(|&start| start < total * thread / dealt.len());
        let mut free_nodes = &mut nodes[..];
        let mut free_cells = &mut cells[..];
        let tasks = (0..dealt.len()).map(|thread| {
            let buckets = cut(thread)..cut(thread + 1);
            let part = ..starts[buckets.end] / 2 - starts[buckets.start] / 2;
            let pairs = free_nodes.split_off_mut(part).zip(free_cells.split_off_mut(part));
            (buckets, Matcher::new(pairs.expect("the parts add up to the whole")))
        });
        let matched = threads::map(tasks, |(buckets, mut matcher)| {
            let first = starts[buckets.start] / 2;
            for bucket in buckets {
                self.match_bucket(bucket, &dealt, &mut matcher)?;
                progress.advance(1);
            }
            Ok((first..first + matcher.pairs, matcher.boundary, matcher.folds))
        });

        let mut derived = Derived::default();
        let mut parts = Vec::new();
        for (rows, boundary, folds) in matched.into_iter().collect::<Result<Vec<_>, NonManifold>>()? {
            parts.push(rows);
            derived.boundary.nodes.extend(boundary.nodes);
            derived.boundary.cells.extend(boundary.cells);
            derived.folds.extend(folds);
        }
        let mut interior = Faces { nodes: nodes.into_flattened(), cells: cells.into_flattened() };
        threads::map([(&mut interior.nodes, F), (&mut interior.cells, 2)], |(table, len)| {
            close_gaps(table, len, &parts)
        });
        Ok(Derived { interior, ..derived })
    }
}

/// Keeps only some parts of a table with rows of `len`.
fn close_gaps(table: &mut Vec<u32>, len: usize, parts: &[Range<usize>]) {
    let mut end = 0;
    for part in parts.iter().map(|rows| layout::span(rows.clone(), len)) {
        if part.start > end {
            table.copy_within(part.clone(), end);
        }
        end += part.len();
    }
    table.truncate(end);
}
