//! Blocks, and the stencils between them.

use std::sync::Arc;

use super::{Line, Point, Region, Space, moved, show};
use crate::base::{MapId, Result, SetId, bail, ensure};
use crate::mesh::layout;
use crate::sys::huge;

/// Data points, and the ghosts round them.
#[derive(Debug)]
pub struct Block {
    /// All of them.
    pub points: Arc<Space>,
    /// The data points.
    pub interior: Arc<Space>,
    /// From each data point to itself among all.
    pub centre: MapId,
}

/// What operators need to know of a map from one block's data points to the points at some offsets from them.
#[derive(Clone, Debug)]
pub struct Stencil {
    pub map: MapId,
    pub name: String,
    /// The set that it leads to.
    pub to: SetId,
    /// That set's ghosts.
    pub ghosts: Region,
    /// Those that it reaches.
    pub reads: Region,
}

impl Stencil {
    /// Checks that the offsets stay within `to`, and returns the ghosts that they reach.
    pub fn ghosts_reached((from, to): (&Block, &Block), offsets: &[Point]) -> Result<Region> {
        let axes = from.points.axes();
        let target = &to.points;
        let name = &from.points.name;
        ensure!(axes == target.axes(), "block {name:?} has {axes} axes, but {:?} has {}", target.name, target.axes());
        let mut reads = Region::empty(axes);
        for offset in offsets {
            let reached = from.interior.points.moved(offset);
            if let Some(outside) = reached.difference(&target.points).first() {
                let [start, offset, outside] =
                    [moved(&outside, &offset.map(|by| -by)), *offset, outside].map(|point| show(&point, axes));
                bail!("the offset {offset} leads from {start} to {outside}, which is not in block {:?}", target.name);
            }
            reads = reads.union(&reached.difference(&to.interior.points));
        }
        Ok(reads)
    }

    /// The map's table, for the elements that this rank declares of `from`. `entry` turns a number into one.
    pub fn table<T: bytemuck::Pod>(from: &Space, to: &Space, offsets: &[Point], entry: impl Fn(u64) -> T) -> Vec<T> {
        let mut table = huge::zeros(layout::extent(from.declared.owned(), offsets.len()));
        let mut rows = table.chunks_exact_mut(offsets.len());
        for line in from.points.lines(from.declared.mine()) {
            let reached = |offset| to.points.numbers_along(Line { start: moved(&line.start, offset), ..line });
            let mut columns: Vec<_> = offsets.iter().map(reached).collect();
            for row in rows.by_ref().take(line.count as usize) {
                for (slot, column) in row.iter_mut().zip(&mut columns) {
                    *slot = entry(column.next().expect("each point has a number"));
                }
            }
        }
        table
    }
}
