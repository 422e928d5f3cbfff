//! Which rows an element touches that others may be writing.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::base::{Local, MapId, SetId};
use crate::mesh::layout::Rows;
use crate::mesh::{Mesh, Sizes};

/// One way from an element to a contested row. Dats are left out, so that loops on different dats share a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Column {
    pub set: SetId,
    /// The map and slot that lead there; `None` for the element's own row.
    pub via: Option<(MapId, usize)>,
}

struct Lookup<'a> {
    entries: Option<(Rows<'a, Local>, usize)>,
    /// The number of the set's row 0 among all targets.
    first: usize,
    owned: usize,
}

/// Two elements conflict if they touch the same target. Targets number the rows of all contested sets together.
pub struct Conflicts<'a> {
    lookups: Vec<Lookup<'a>>,
    /// Each contested set, with its sizes and the number of its row 0.
    sets: Vec<(SetId, Sizes, usize)>,
    targets: usize,
}

impl<'a> Conflicts<'a> {
    pub fn new(mesh: &'a Mesh, columns: &[Column]) -> Self {
        let mut firsts = BTreeMap::new();
        let mut targets = 0;
        let lookup = |column: &Column| {
            let sizes = mesh[column.set].sizes;
            let first = *firsts.entry(column.set).or_insert_with(|| {
                targets += sizes.total();
                targets - sizes.total()
            });
            Lookup { entries: column.via.map(|(map, slot)| (mesh[map].local(), slot)), first, owned: sizes.owned }
        };
        let lookups = columns.iter().map(lookup).collect();
        let sets = firsts.into_iter().map(|(set, first)| (set, mesh[set].sizes, first)).collect();
        Self { lookups, sets, targets }
    }

    /// Whether all elements are independent.
    pub fn is_empty(&self) -> bool {
        self.lookups.is_empty()
    }

    pub fn targets(&self) -> usize {
        self.targets
    }

    /// Each contested set, with the targets that are its rows.
    pub fn sets(&self) -> impl Iterator<Item = (SetId, Range<usize>)> {
        self.sets.iter().map(|&(set, sizes, first)| (set, first..first + sizes.total()))
    }

    /// The targets that other ranks own.
    pub fn halo_targets(&self) -> impl Iterator<Item = usize> {
        self.sets.iter().flat_map(|&(_, sizes, first)| first + sizes.owned..first + sizes.total())
    }

    /// The targets that `elements` touch, with repeats.
    pub fn touched(&self, elements: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        self.lookups.iter().flat_map(move |lookup| lookup.rows(elements.clone()).map(|row| lookup.first + row))
    }

    /// Whether any of `elements` touches one target twice.
    pub fn has_repeats(&self, elements: Range<usize>) -> bool {
        let mut touched = Vec::new();
        elements.into_iter().any(|element| {
            touched.clear();
            touched.extend(self.touched(element..element + 1));
            touched.sort_unstable();
            touched.windows(2).any(|pair| pair[0] == pair[1])
        })
    }

    /// For each column, the span of the rows that `elements` touch, and how many rows of that set are owned.
    pub fn spans(&self, elements: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.lookups.iter().map(move |lookup| {
            let (first, last) =
                lookup.rows(elements.clone()).fold((usize::MAX, 0), |(a, b), row| (a.min(row), b.max(row)));
            (first..last + 1, lookup.owned)
        })
    }
}

impl Lookup<'_> {
    fn rows(&self, elements: Range<usize>) -> impl Iterator<Item = usize> + Clone {
        elements.map(|element| self.entries.map_or(element, |(entries, slot)| entries.row(element)[slot].index()))
    }
}
