//! Lays regions over one another.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tree::{Label, Merge, Tree};
use super::{Cuboid, Point, Region};

/// Some regions, cut into cells: the points that lie in the same ones.
pub struct Overlay {
    tree: Option<Arc<Tree>>,
    /// For each label, the keys of the regions that its points are in.
    cells: Vec<Vec<usize>>,
}

impl Overlay {
    /// Each region comes with a key. Cells list their keys in this order.
    pub fn new(regions: impl Iterator<Item = (usize, Region)>) -> Self {
        let mut cells = Vec::new();
        let mut trees = Vec::new();
        for (key, region) in regions {
            if let Some(tree) = region.tree() {
                trees.push(tree.copy(&Point::default(), cells.len()));
                cells.push(vec![key]);
            }
        }
        let mut known: FxHashMap<(Label, Label), Label> = FxHashMap::default();
        let common = |first: Label, second: Label| {
            Some(*known.entry((first, second)).or_insert_with(|| {
                cells.push([&cells[first][..], &cells[second]].concat());
                cells.len() - 1
            }))
        };
        let mut merge = Merge { keeps: [true; 2], common };
        // Merging in pairs copies each region a logarithmic number of times.
        while trees.len() > 1 {
            let merged = trees.chunks(2).filter_map(|pair| match pair {
                [first, second] => merge.of([first, second]),
                _ => pair.first().cloned(),
            });
            trees = merged.collect();
        }
        Self { tree: trees.pop(), cells }
    }

    pub fn is_empty(&self) -> bool {
        self.tree.is_none()
    }

    /// The keys of the regions that have a point.
    pub fn keys_at(&self, point: &Point) -> &[usize] {
        let found = self.tree.as_ref().and_then(|tree| tree.find(point));
        found.map_or(&[], |(_, label)| &self.cells[label])
    }

    /// Disjoint boxes of all the points, each with the keys of the regions that it is in.
    pub fn boxes(&self) -> impl Iterator<Item = (Cuboid, &[usize])> {
        self.tree.iter().flat_map(|tree| tree.boxes()).map(|(cuboid, label)| (cuboid, &self.cells[label][..]))
    }

    /// All the points, box by box.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.boxes().flat_map(|(cuboid, _)| cuboid.points())
    }
}
