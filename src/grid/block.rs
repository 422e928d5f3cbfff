//! Blocks, and the stencils between them.

use std::ops::Range;
use std::sync::Arc;

use super::{Point, Region, Space, moved, show};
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
    /// The map's name.
    pub name: String,
    /// The set that it leads to.
    pub to: SetId,
    /// That set's ghosts.
    pub ghosts: Region,
    /// Those that it reaches.
    pub reads: Region,
    /// The points that it starts from.
    from: Region,
    offsets: Vec<Point>,
}

impl Stencil {
    /// Checks that the offsets stay within `to`, and finds the ghosts that they reach.
    pub fn new(name: &str, (from, to): (&Block, &Block), offsets: &[Point]) -> Result<Self> {
        let (axes, target) = (from.points.axes(), &to.points);
        ensure!(
            axes == target.axes(),
            "block {:?} has {axes} axes, but {:?} has {}",
            from.points.name,
            target.name,
            target.axes()
        );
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
        let (ghosts, from) = (target.points.difference(&to.interior.points), from.interior.points.clone());
        Ok(Self { name: name.to_owned(), to: target.set, ghosts, reads, from, offsets: offsets.to_vec() })
    }

    /// Whether any of these slots leads to a point.
    pub fn reaches(&self, slots: Range<usize>, point: &Point) -> bool {
        self.offsets[slots].iter().any(|offset| self.from.contains(&moved(point, &offset.map(|by| -by))))
    }

    /// The map's table, for the elements that this rank declares of `from`. `entry` turns a number into one.
    pub fn table<T: bytemuck::Pod>(from: &Space, to: &Space, offsets: &[Point], entry: impl Fn(u64) -> T) -> Vec<T> {
        let number = |point: &Point, offset| to.points.number_of(&moved(point, offset)).expect("offsets are checked");
        // Within one box, an offset is the same distance in storage from wherever it starts.
        let distances = from.points.first().filter(|_| to.points.boxes().len() == 1).map(|point| {
            offsets
                .iter()
                .map(|offset| number(&point, offset).wrapping_sub(number(&point, &offsets[0])))
                .collect::<Vec<_>>()
        });
        let mut table = huge::zeros(layout::extent(from.declared.owned(), offsets.len()));
        for (row, point) in table.chunks_exact_mut(offsets.len()).zip(from.declared.mine().map(|at| from.points.at(at)))
        {
            match &distances {
                Some(distances) => {
                    let first = number(&point, &offsets[0]);
                    row.iter_mut().zip(distances).for_each(|(room, &by)| *room = entry(first.wrapping_add(by)));
                }
                None => row.iter_mut().zip(offsets).for_each(|(room, offset)| *room = entry(number(&point, offset))),
            }
        }
        table
    }
}
