//! Labelled points, as a tree with a level for each axis.
//!
//! A level divides its axis into *slices*: spans of coordinates at which the points on the further axes are the same. So
//! a box has one slice on each level, and a disc one for each of its widths. A search costs a bisection on each level.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{AXES, Cuboid, Line, Point, Span};

/// Tells some points of a tree from the others.
pub type Label = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Slice {
    span: Span,
    /// The points at each of its coordinates.
    rest: Arc<Tree>,
}

/// Slices that interleave, as the colours of a chessboard do. Without steps it is one slice.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Band {
    coordinates: Range<i64>,
    slices: Range<usize>,
    /// The points of the bands before it.
    before: u64,
}

/// At least one point. Past the last axis it is that point, and has no slices.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Tree {
    label: Label,
    size: u64,
    /// Disjoint, by their first coordinates.
    slices: Vec<Slice>,
    bands: Vec<Band>,
}

/// How two trees make one.
pub struct Merge<F> {
    /// For each of them, whether the points that it alone has are kept.
    pub keeps: [bool; 2],
    /// The label of a point that both have, given theirs; `None` drops it.
    pub common: F,
}

/// How many points of a band lie below a coordinate.
#[inline]
fn count_below(slices: &[Slice], coordinate: i64) -> u64 {
    slices.iter().map(|slice| slice.span.count_below(coordinate) as u64 * slice.rest.size).sum()
}

/// Appends what is left of `slices` without the coordinates of `others`.
fn keep_outside(slices: &[Slice], others: &[Slice], kept: &mut Vec<Slice>) {
    for slice in slices {
        let mut left = vec![slice.span];
        for other in others {
            left = left.into_iter().flat_map(|span| span.without(other.span)).collect();
        }
        kept.extend(left.into_iter().map(|span| Slice { span, rest: Arc::clone(&slice.rest) }));
    }
}

impl Tree {
    fn leaf(label: Label) -> Arc<Self> {
        Arc::new(Self { label, size: 1, slices: Vec::new(), bands: Vec::new() })
    }

    /// The points of a box, which has a span for each axis.
    pub fn of_spans(spans: &[Span]) -> Arc<Self> {
        spans.iter().rfold(Self::leaf(0), |rest, &span| Self::of_sorted(vec![Slice { span, rest }]))
    }

    /// The tree of some disjoint slices, if there are any.
    fn of_slices(mut slices: Vec<Slice>) -> Option<Arc<Self>> {
        slices.sort_by_key(|slice| slice.span.first());
        slices.dedup_by(|next, last| {
            // Any two coordinates make a span, but one with a wide gap would take all between into its band.
            let is_a_guess = last.span.count() + next.span.count() == 2 && last.span.last() + 1 != next.span.first();
            let Some(joined) = last.span.joined(next.span).filter(|_| !is_a_guess && last.rest == next.rest) else {
                return false;
            };
            last.span = joined;
            true
        });
        (!slices.is_empty()).then(|| Self::of_sorted(slices))
    }

    fn of_sorted(slices: Vec<Slice>) -> Arc<Self> {
        let mut bands: Vec<Band> = Vec::new();
        let mut size: u64 = 0;
        for (at, Slice { span, rest }) in slices.iter().enumerate() {
            let end = span.last() + 1;
            match bands.last_mut() {
                Some(band) if span.first() < band.coordinates.end => {
                    band.coordinates.end = band.coordinates.end.max(end);
                    band.slices.end = at + 1;
                }
                _ => bands.push(Band { coordinates: span.first()..end, slices: at..at + 1, before: size }),
            }
            size = size.saturating_add(rest.size.saturating_mul(span.count() as u64));
        }
        Arc::new(Self { label: 0, size, slices, bands })
    }

    #[inline]
    fn is_leaf(&self) -> bool {
        self.slices.is_empty()
    }

    /// The number of points. It saturates.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The box that it is, if it has one slice on each level.
    pub fn as_box(&self) -> Option<Cuboid> {
        let mut cuboid = Cuboid::ORIGIN;
        let mut tree = self;
        for span in &mut cuboid.0 {
            let [only] = &tree.slices[..] else { break };
            *span = only.span;
            tree = &only.rest;
        }
        tree.is_leaf().then_some(cuboid)
    }

    /// The first band that reaches a coordinate, or lies above it.
    #[inline]
    fn band_from(&self, coordinate: i64) -> Option<&Band> {
        self.bands.get(self.bands.partition_point(|band| band.coordinates.end <= coordinate))
    }

    /// A point's number in row-major order and its label, if it is one of these.
    #[inline]
    pub fn find(&self, point: &Point) -> Option<(u64, Label)> {
        let mut tree = self;
        let mut number = 0;
        for &coordinate in point {
            if tree.is_leaf() {
                break;
            }
            let band = tree.band_from(coordinate)?;
            let slices = &tree.slices[band.slices.clone()];
            tree = &slices.iter().find(|slice| slice.span.index_of(coordinate).is_some())?.rest;
            number += band.before + count_below(slices, coordinate);
        }
        Some((number, tree.label))
    }

    /// The point with a number, which is less than the size, and those that follow it evenly on the last axis.
    pub fn line_from(&self, mut number: u64) -> Line {
        let mut line = Line { start: Point::default(), axis: 0, step: 1, count: 1 };
        let mut tree = self;
        for axis in 0..AXES {
            if tree.is_leaf() {
                break;
            }
            let band = &tree.bands[tree.bands.partition_point(|band| band.before <= number) - 1];
            let slices = &tree.slices[band.slices.clone()];
            number -= band.before;
            line.axis = axis;
            if let [Slice { span, rest }] = slices {
                let index = (number / rest.size) as i64;
                line.start[axis] = span.at(index);
                line.step = span.step();
                line.count = (span.count() - index) as u64;
                number %= rest.size;
                tree = rest;
                continue;
            }
            // The greatest coordinate that has no more than `number` points below it.
            let Range { start: mut low, end: mut high } = band.coordinates;
            while high - low > 1 {
                let middle = low.midpoint(high);
                if count_below(slices, middle) <= number { low = middle } else { high = middle }
            }
            line.start[axis] = low;
            line.count = 1;
            number -= count_below(slices, low);
            tree = &slices.iter().find(|slice| slice.span.index_of(low).is_some()).expect("a point lies there").rest;
        }
        line
    }

    /// The points with these numbers, line by line.
    pub fn lines(&self, mut numbers: Range<u64>) -> impl Iterator<Item = Line> {
        std::iter::from_fn(move || {
            if numbers.is_empty() {
                return None;
            }
            let mut line = self.line_from(numbers.start);
            line.count = line.count.min(numbers.end - numbers.start);
            numbers.start += line.count;
            Some(line)
        })
    }

    /// Disjoint boxes that make it up, each with its label. The first axes are cut first, which keeps lines whole.
    pub fn boxes(&self) -> Vec<(Cuboid, Label)> {
        self.boxes_from(0)
    }

    fn boxes_from(&self, axis: usize) -> Vec<(Cuboid, Label)> {
        if self.is_leaf() {
            return vec![(Cuboid::ORIGIN, self.label)];
        }
        let mut boxes: Vec<(Cuboid, Label)> = Vec::new();
        // For each cross-section, the last box that has it, which the next may prolong.
        let mut latest = FxHashMap::default();
        for Slice { span, rest } in &self.slices {
            for (section, label) in rest.boxes_from(axis + 1) {
                let earlier: Option<usize> = latest.get(&(section, label)).copied();
                if let Some(at) = earlier
                    && let Some(joined) = boxes[at].0.0[axis].joined(*span)
                {
                    boxes[at].0.0[axis] = joined;
                } else {
                    latest.insert((section, label), boxes.len());
                    boxes.push((section.with(axis, *span), label));
                }
            }
        }
        boxes
    }

    /// The same points, moved by an offset on each axis, and all with one label.
    pub fn copy(&self, offsets: &[i64], label: Label) -> Arc<Self> {
        if self.is_leaf() {
            return Self::leaf(label);
        }
        let copy =
            |slice: &Slice| Slice { span: slice.span.moved(offsets[0]), rest: slice.rest.copy(&offsets[1..], label) };
        Self::of_sorted(self.slices.iter().map(copy).collect())
    }

    /// The part of a band that lies in a range.
    fn clip(&self, band: Option<&Band>, range: Range<i64>) -> Vec<Slice> {
        let slices = band.map_or(&[][..], |band| &self.slices[band.slices.clone()]);
        let clip =
            |slice: &Slice| Some(Slice { span: slice.span.within(range.clone())?, rest: Arc::clone(&slice.rest) });
        slices.iter().filter_map(clip).collect()
    }
}

impl<F: FnMut(Label, Label) -> Option<Label>> Merge<F> {
    /// The tree of two that have the same axes. It skips the bands that cannot add to the result, so a small region is
    /// compared with a large one at a small cost.
    pub fn of(&mut self, trees: [&Tree; 2]) -> Option<Arc<Tree>> {
        if trees[0].is_leaf() {
            return (self.common)(trees[0].label, trees[1].label).map(Tree::leaf);
        }
        let mut slices = Vec::new();
        let mut from = i64::MIN;
        while from != i64::MAX {
            let bands = trees.map(|tree| tree.band_from(from));
            let ranges = bands.map(|band| band.map_or(i64::MAX..i64::MAX, |band| band.coordinates.clone()));
            let start = match self.keeps {
                [true, true] => ranges[0].start.min(ranges[1].start),
                [true, false] => ranges[0].start,
                [false, true] => ranges[1].start,
                [false, false] => ranges[0].start.max(ranges[1].start),
            };
            if start > from {
                from = start;
                continue;
            }
            // Up to here no band starts or ends.
            let [ours, theirs] = ranges.map(|range| if range.start > from { range.start } else { range.end });
            let end = ours.min(theirs);
            let [ours, theirs] = [0, 1].map(|side| trees[side].clip(bands[side], from..end));
            self.merge_slices(&ours, &theirs, &mut slices);
            from = end;
        }
        Tree::of_slices(slices)
    }

    fn merge_slices(&mut self, ours: &[Slice], theirs: &[Slice], merged: &mut Vec<Slice>) {
        for a in ours {
            for b in theirs {
                if let Some(span) = a.span.intersection(b.span)
                    && let Some(rest) = self.of([&a.rest, &b.rest])
                {
                    merged.push(Slice { span, rest });
                }
            }
        }
        if self.keeps[0] {
            keep_outside(ours, theirs, merged);
        }
        if self.keeps[1] {
            keep_outside(theirs, ours, merged);
        }
    }
}
