//! Finds the loop nests in a box of rows.
//!
//! It looks only at where rows and columns lie in storage. So one method serves every formula, and a nest ends by itself
//! where a fold turns, where another rank's rows begin, or where a row is pruned.

use super::part::{Body, Group, LEVELS, Nest, Part, Placed, Walk};
use crate::base::Result;
use crate::grid::{AXES, Cuboid, Point};

/// How many of the last slab's nests are tried for each of the next. They come in much the same order.
const TRIED: usize = 16;
/// Fewer rows are placed sooner than they are proved alike.
const SHORTEST_STRETCH: usize = 3;

#[derive(Clone)]
struct Growing {
    groups: Vec<Group>,
    waits: bool,
    nest: Nest,
}

impl Growing {
    /// Becomes the nest of one row.
    fn reset(&mut self, row: &Placed) {
        let rows = [row.row].into_iter().chain(row.terms.iter().map(|&(column, _)| column));
        self.groups.clone_from(&row.groups);
        self.waits = row.waits;
        self.nest.walks.clear();
        self.nest.walks.extend(rows.map(|row| Walk { start: row.0 as i32, steps: [0; LEVELS] }));
        self.nest.weights.clear();
        self.nest.weights.extend(row.terms.iter().map(|&(_, weight)| weight));
    }

    /// Takes `next` for one more turn of the loop at `level`, if it is that.
    fn absorb(&mut self, level: usize, next: &Self) -> bool {
        let count = self.nest.counts[level];
        let ours = &mut self.nest;
        let theirs = &next.nest;
        let follows = |(a, b): (&Walk, &Walk)| {
            let expected = i64::from(a.start) + i64::from(count) * i64::from(a.steps[level]);
            (count == 1 || expected == i64::from(b.start)) && a.steps[..level] == b.steps[..level]
        };
        let fits = (self.waits, &self.groups, &ours.counts[..level])
            == (next.waits, &next.groups, &theirs.counts[..level])
            && have_same_bits(&ours.weights, &theirs.weights)
            && ours.walks.iter().zip(&theirs.walks).all(follows);
        if fits {
            if count == 1 {
                for (a, b) in ours.walks.iter_mut().zip(&theirs.walks) {
                    a.steps[level] = b.start - a.start;
                }
            }
            ours.counts[level] += 1;
        }
        fits
    }

    /// Drops the loops of one turn, and joins those that continue one another.
    fn finish(self) -> Part {
        let Self { groups, waits, mut nest } = self;
        let counts = std::mem::replace(&mut nest.counts, [1; LEVELS]);
        let mut kept = 0;
        for level in (0..LEVELS).filter(|&level| counts[level] > 1) {
            let continues = |inner: usize, walk: &Walk| {
                i64::from(walk.steps[inner]) * i64::from(nest.counts[inner]) == i64::from(walk.steps[level])
            };
            if kept > 0 && nest.walks.iter().all(|walk| continues(kept - 1, walk)) {
                nest.counts[kept - 1] *= counts[level];
            } else {
                for walk in &mut nest.walks {
                    walk.steps[kept] = walk.steps[level];
                }
                nest.counts[kept] = counts[level];
                kept += 1;
            }
        }
        for walk in &mut nest.walks {
            walk.steps[kept..].fill(0);
        }
        Part { groups, waits, body: Body::Nest(nest) }
    }
}

/// Takes `other` into `nest` as the second turn of a new loop, if the two differ only in where they start, and their lines
/// take turns in storage.
fn interleave(nest: &mut Nest, other: &Nest) -> bool {
    let y = nest.walks[0];
    let gap = other.walks[0].start - nest.walks[0].start;
    let level = (0..LEVELS).find(|&level| nest.counts[level] > 1 && y.steps[level] > gap);
    let is_twin = nest.counts == other.counts
        && have_same_bits(&nest.weights, &other.weights)
        && nest.walks.iter().zip(&other.walks).all(|(a, b)| a.steps == b.steps);
    let Some(level) = level.filter(|_| is_twin && nest.counts[LEVELS - 1] == 1) else { return false };
    nest.counts[level..].rotate_right(1);
    nest.counts[level] = 2;
    for (walk, second) in nest.walks.iter_mut().zip(&other.walks) {
        walk.steps[level..].rotate_right(1);
        walk.steps[level] = second.start - walk.start;
    }
    true
}

/// Joins pairs of nests such as those for the two ends of each line, so that memory is gone through once. The parts are in
/// storage order.
pub fn join_twins(parts: Vec<Part>) -> Vec<Part> {
    let mut joined: Vec<Part> = Vec::with_capacity(parts.len());
    for part in parts {
        let takes = |earlier: &mut Part| match (&mut earlier.body, &part.body) {
            (Body::Nest(nest), Body::Nest(other)) => {
                (earlier.waits, &earlier.groups) == (part.waits, &part.groups) && interleave(nest, other)
            }
            _ => false,
        };
        if !joined.iter_mut().rev().take(TRIED).any(takes) {
            joined.push(part);
        }
    }
    joined
}

fn have_same_bits(a: &[f64], b: &[f64]) -> bool {
    bytemuck::cast_slice::<f64, u64>(a) == bytemuck::cast_slice::<f64, u64>(b)
}

/// What is left of a line.
pub struct Line {
    /// The point that has just been placed.
    pub here: Point,
    pub last: Point,
    /// The number of points after `here`.
    pub ahead: usize,
}

struct Finder<'a, Place, Stretch> {
    cuboid: &'a Cuboid,
    /// The last axis that has more than one point.
    line_axis: usize,
    place: Place,
    stretch: Stretch,
    row: Placed,
    single: Growing,
}

impl<Place, Stretch> Finder<'_, Place, Stretch>
where
    Place: FnMut(&Point, &mut Placed) -> Result<bool>,
    Stretch: Fn(&Line, &[Group], &Nest) -> Option<usize>,
{
    fn in_line(&mut self, mut point: Point) -> Result<Vec<Growing>> {
        let span = self.cuboid.0[self.line_axis];
        let mut nests = Vec::<Growing>::new();
        let mut next = 0;
        let mut last = point;
        last[self.line_axis] = span.last();
        while next < span.count() {
            point[self.line_axis] = span.at(next);
            next += 1;
            if !(self.place)(&point, &mut self.row)? {
                continue;
            }
            self.single.reset(&self.row);
            let Some(Growing { groups, nest, .. }) =
                nests.last_mut().and_then(|last| last.absorb(0, &self.single).then_some(last))
            else {
                nests.push(self.single.clone());
                continue;
            };
            // Its second row has given the nest its steps.
            let ahead = (span.count() - next) as usize;
            if nest.counts[0] == 2 && ahead >= SHORTEST_STRETCH {
                let more = (self.stretch)(&Line { here: point, last, ahead }, groups, nest).unwrap_or(0);
                nest.counts[0] += more as u32;
                next += more as i64;
            }
        }
        Ok(nests)
    }

    /// The nests of the points that agree with `point` before `axis`.
    fn in_slab(&mut self, mut point: Point, axis: usize) -> Result<Vec<Growing>> {
        if axis == self.line_axis {
            return self.in_line(point);
        }
        let span = self.cuboid.0[axis];
        let level = self.line_axis - axis;
        let mut nests = Vec::<Growing>::new();
        let mut open = std::collections::VecDeque::new();
        for index in 0..span.count() {
            point[axis] = span.at(index);
            let mut candidates = std::mem::take(&mut open);
            for next in self.in_slab(point, axis + 1)? {
                let taker = candidates.iter().take(TRIED).position(|&at: &usize| nests[at].absorb(level, &next));
                open.push_back(taker.and_then(|at| candidates.remove(at)).unwrap_or_else(|| {
                    nests.push(next);
                    nests.len() - 1
                }));
            }
        }
        Ok(nests)
    }
}

/// The nests of a box. `place` writes a point's row, or says that it is to be left out. `stretch` may know how many
/// more of a line's rows continue a nest.
pub fn find(
    cuboid: &Cuboid,
    place: impl FnMut(&Point, &mut Placed) -> Result<bool>,
    stretch: impl Fn(&Line, &[Group], &Nest) -> Option<usize>,
) -> Result<Vec<Part>> {
    let line_axis = (0..AXES).rfind(|&axis| cuboid.0[axis].count() > 1).unwrap_or(0);
    let single =
        Growing { groups: vec![], waits: false, nest: Nest { counts: [1; LEVELS], walks: vec![], weights: vec![] } };
    let nests =
        Finder { cuboid, line_axis, place, stretch, row: Placed::default(), single }.in_slab(cuboid.at(0), 0)?;
    Ok(nests.into_iter().map(Growing::finish).collect())
}
