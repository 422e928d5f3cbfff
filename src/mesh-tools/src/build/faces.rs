//! Finds the faces: each side of a cell either meets one side of another, or is on the boundary.
//!
//! Sides are dealt into buckets by their lowest node, and each bucket is matched in a hash table that fits the cache. So
//! the time is linear whatever the mesh's order, and the faces come out in the order of the nodes, block by block.

use std::array;
use std::ops::Range;

use lop2::mesh::layout;
use lop2::sys::huge;

use super::cells::Cells;
use crate::mesh::Faces;
use crate::shape::{Shape, canonical, reversed};
use crate::{Progress, threads};

/// A side is known by its cell and, in this many low bits, its number in the cell.
const SIDE_BITS: u32 = 3;
pub const MOST_CELLS: usize = 1 << (u32::BITS - SIDE_BITS);
const SIDES_IN_A_BUCKET: usize = if cfg!(test) { 16 } else { 1 << 13 };

/// Each face is listed as its first cell lists it. That cell has the lower number.
#[derive(Default)]
pub struct Derived {
    pub interior: Faces,
    pub boundary: Faces,
    /// The pairs of cells that list their face the same way.
    pub folds: Vec<[u32; 2]>,
}

/// Three cells that have one face.
pub type Crowd = [u32; 3];

pub fn derive(cells: &Cells, nodes: usize, progress: &Progress) -> Result<Derived, Crowd> {
    match cells.widest {
        Shape::Triangle => Sides::<3, 2>::new(cells, nodes).derive(progress),
        Shape::Quadrilateral => Sides::<4, 2>::new(cells, nodes).derive(progress),
        Shape::Tetrahedron => Sides::<4, 3>::new(cells, nodes).derive(progress),
        _ => Sides::<8, 4>::new(cells, nodes).derive(progress),
    }
}

/// The sides, of `F` nodes, of cells of `C` nodes.
struct Sides<'a, const C: usize, const F: usize> {
    cells: &'a [[u32; C]],
    simplices: usize,
    corners: [&'static [[u8; 4]]; 2],
    buckets: usize,
    /// A node's bucket is its number, shifted by this.
    shift: u32,
}

/// The sides of one thread's cells, bucket after bucket.
struct Dealt {
    sides: Vec<u32>,
    starts: Vec<usize>,
}

impl<'a, const C: usize, const F: usize> Sides<'a, C, F> {
    fn new(cells: &'a Cells, nodes: usize) -> Self {
        let wanted = layout::extent(cells.count(), cells.widest.sides().len()).div_ceil(SIDES_IN_A_BUCKET);
        let shift = nodes.div_ceil(wanted).ilog2();
        let corners = cells.kinds().map(Shape::sides);
        Self {
            cells: cells.nodes.as_chunks().0,
            simplices: cells.simplices,
            corners,
            buckets: (nodes >> shift) + 1,
            shift,
        }
    }

    #[inline(always)]
    fn corners(&self, cell: usize) -> &'static [[u8; 4]] {
        self.corners[usize::from(cell >= self.simplices)]
    }

    #[inline(always)]
    fn nodes(&self, cell: usize, corners: [u8; 4]) -> [u32; F] {
        // The remainder only spares a check of the bounds.
        array::from_fn(|at| self.cells[cell][usize::from(corners[at]) % C])
    }

    /// Visits each side with its bucket.
    #[inline(always)]
    fn for_each(&self, cells: Range<usize>, mut visit: impl FnMut(u32, usize)) {
        for cell in cells {
            for (side, &corners) in self.corners(cell).iter().enumerate() {
                let lowest = self.nodes(cell, corners).into_iter().fold(u32::MAX, u32::min);
                visit((cell << SIDE_BITS | side) as u32, (lowest >> self.shift) as usize);
            }
        }
    }

    fn deal(&self, cells: Range<usize>) -> Dealt {
        let mut starts = vec![0; self.buckets + 1];
        self.for_each(cells.clone(), |_, bucket| starts[bucket + 1] += 1);
        (0..self.buckets).for_each(|bucket| starts[bucket + 1] += starts[bucket]);
        let (mut sides, mut next) = (huge::zeros(starts[self.buckets]), starts.clone());
        self.for_each(cells, |side, bucket| {
            sides[next[bucket]] = side;
            next[bucket] += 1;
        });
        Dealt { sides, starts }
    }

    fn derive(&self, progress: &Progress) -> Result<Derived, Crowd> {
        progress.begin("finding faces", self.buckets);
        let shares = layout::blocks(0..self.cells.len(), threads::share(self.cells.len()));
        let dealt = threads::map(shares, |cells| self.deal(cells));
        let starts: Vec<usize> = (0..=self.buckets).map(|at| dealt.iter().map(|it| it.starts[at]).sum()).collect();
        let total = starts[self.buckets];

        // Each thread has buckets with an equal part of the sides, and room for the case that all of those pair up.
        let (mut nodes, mut cells) = (huge::zeros::<[u32; F]>(total / 2), huge::zeros::<[u32; 2]>(total / 2));
        let cut = |thread: usize| starts.partition_point(|&start| start < total * thread / dealt.len());
        let (mut node_room, mut cell_room) = (&mut nodes[..], &mut cells[..]);
        let tasks = (0..dealt.len()).map(|thread| {
            let buckets = cut(thread)..cut(thread + 1);
            let room = ..starts[buckets.end] / 2 - starts[buckets.start] / 2;
            let pairs = node_room.split_off_mut(room).zip(cell_room.split_off_mut(room));
            (buckets, Matcher::new(pairs.expect("the parts add up to the whole")))
        });
        let matched = threads::map(tasks, |(buckets, mut matcher)| {
            for bucket in buckets.clone() {
                matcher.sides.clear();
                dealt.iter().for_each(|it| {
                    self.gather(&it.sides[it.starts[bucket]..it.starts[bucket + 1]], &mut matcher.sides)
                });
                matcher.pair_up()?;
                progress.advance(1);
            }
            let first = starts[buckets.start] / 2;
            Ok((first..first + matcher.pairs, matcher.boundary, matcher.folds))
        });

        let (mut derived, mut pairs) = (Derived::default(), 0);
        for (rows, boundary, folds) in matched.into_iter().collect::<Result<Vec<_>, Crowd>>()? {
            if rows.start > pairs {
                nodes.copy_within(rows.clone(), pairs);
                cells.copy_within(rows.clone(), pairs);
            }
            pairs += rows.len();
            derived.boundary.nodes.extend(boundary.nodes);
            derived.boundary.cells.extend(boundary.cells);
            derived.folds.extend(folds);
        }
        nodes.truncate(pairs);
        cells.truncate(pairs);
        Ok(Derived { interior: Faces { nodes: nodes.into_flattened(), cells: cells.into_flattened() }, ..derived })
    }

    /// This is a loop of its own, so that its cache misses overlap.
    fn gather(&self, sides: &[u32], gathered: &mut Vec<Side<F>>) {
        gathered.extend(sides.iter().map(|&side| {
            let cell = side >> SIDE_BITS;
            let corners = self.corners(cell as usize)[side as usize % (1 << SIDE_BITS)];
            let (nodes, is_reversed) = canonical(self.nodes(cell as usize, corners));
            Side { nodes, cell, is_reversed, partner: None }
        }));
    }
}

#[derive(Clone, Copy)]
struct Side<const F: usize> {
    /// In the canonical order.
    nodes: [u32; F],
    cell: u32,
    is_reversed: bool,
    partner: Option<u32>,
}

impl<const F: usize> Side<F> {
    #[inline(always)]
    fn as_its_cell_lists_it(&self) -> [u32; F] {
        if self.is_reversed { reversed(self.nodes) } else { self.nodes }
    }

    #[inline(always)]
    fn hash(&self) -> u64 {
        const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
        self.nodes
            .iter()
            .fold(0, |hash: u64, &node| (hash.rotate_left(u32::BITS) ^ u64::from(node)).wrapping_mul(GOLDEN))
    }
}

/// One thread's work on its buckets.
struct Matcher<'a, const F: usize> {
    /// Those of the present bucket, by cell.
    sides: Vec<Side<F>>,
    /// For each face, the place of its first side plus 1.
    table: Vec<u32>,
    nodes: &'a mut [[u32; F]],
    cells: &'a mut [[u32; 2]],
    pairs: usize,
    boundary: Faces,
    folds: Vec<[u32; 2]>,
}

impl<'a, const F: usize> Matcher<'a, F> {
    fn new((nodes, cells): (&'a mut [[u32; F]], &'a mut [[u32; 2]])) -> Self {
        let (sides, table, boundary, folds) = Default::default();
        Self { sides, table, nodes, cells, pairs: 0, boundary, folds }
    }

    fn pair_up(&mut self) -> Result<(), Crowd> {
        let (slots, sides) = ((2 * self.sides.len()).max(2).next_power_of_two(), &mut self.sides[..]);
        self.table.clear();
        self.table.resize(slots, 0);
        let (table, mut pairs) = (&mut self.table[..], self.pairs);
        for at in 0..sides.len() {
            let side = sides[at];
            let mut slot = (side.hash() >> (u64::BITS - slots.ilog2())) as usize;
            while table[slot] != 0 && sides[table[slot] as usize - 1].nodes != side.nodes {
                slot = (slot + 1) & (slots - 1);
            }
            let Some(first) = table[slot].checked_sub(1) else {
                table[slot] = at as u32 + 1;
                continue;
            };
            let first = &mut sides[first as usize];
            if let Some(second) = first.partner.replace(side.cell) {
                return Err([first.cell, second, side.cell]);
            }
            (self.nodes[pairs], self.cells[pairs]) = (first.as_its_cell_lists_it(), [first.cell, side.cell]);
            pairs += 1;
            if first.is_reversed == side.is_reversed {
                self.folds.push([first.cell, side.cell]);
            }
            sides[at].partner = Some(first.cell);
        }
        self.pairs = pairs;
        for side in sides.iter().filter(|side| side.partner.is_none()) {
            self.boundary.nodes.extend(side.as_its_cell_lists_it());
            self.boundary.cells.push(side.cell);
        }
        Ok(())
    }
}
