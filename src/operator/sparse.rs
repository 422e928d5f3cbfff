//! Packs irregular rows into bundles. Nearby rows are sorted by shape, so nothing is padded and no loop's length varies.

use rustc_hash::FxHashMap;

use super::part::{BUNDLE, Body, Bundles, Group, Part, Placed};

/// The consecutive rows that are sorted together: enough to fill bundles, and few enough that what they read stays cached.
const WINDOW: usize = 2048;

/// Takes rows in storage order.
#[derive(Default)]
pub struct Bundler {
    parts: Vec<Part>,
    /// For rows that do not wait and those that do, the parts of this window, by shape.
    open: [FxHashMap<Vec<Group>, usize>; 2],
    rows: usize,
    shape: Vec<Group>,
}

impl Bundler {
    pub fn push(&mut self, row: &Placed) {
        if self.rows.is_multiple_of(WINDOW) {
            for open in &mut self.open {
                open.clear();
            }
        }
        self.rows += 1;
        self.shape.clear();
        self.shape
            .extend(row.groups.iter().map(|&group| if group.is_mixed() { Group { mix: 0, ..group } } else { group }));
        let open = &mut self.open[usize::from(row.waits)];
        let part = open.get(&self.shape).copied().unwrap_or_else(|| {
            let slots = row.terms.len() + row.groups.iter().filter(|group| group.is_mixed()).count();
            let body = Body::Bundles(Bundles { slots, ..Bundles::default() });
            self.parts.push(Part { groups: self.shape.clone(), waits: row.waits, body });
            open.insert(self.shape.clone(), self.parts.len() - 1);
            self.parts.len() - 1
        });
        let Body::Bundles(bundles) = &mut self.parts[part].body else { unreachable!("it makes only bundles") };
        bundles.push(row);
    }

    pub fn finish(self) -> Vec<Part> {
        // Copies lie one after another in memory, with no spare capacity, which the arrays that grew in turns do not.
        self.parts.clone()
    }
}

impl Bundles {
    fn push(&mut self, row: &Placed) {
        let lane = self.rows.len() % BUNDLE;
        let first = self.rows.len() / BUNDLE * self.slots;
        self.rows.push(row.row);
        self.columns.resize(first + self.slots, [0; BUNDLE]);
        self.weights.resize(first + self.slots, [0.0; BUNDLE]);
        let mut terms = row.terms.iter().map(|&(column, weight)| (column.0, weight));
        let mut slot = first;
        for group in &row.groups {
            let matrix = group.is_mixed().then_some((group.mix, 0.0));
            for (column, weight) in matrix.into_iter().chain(terms.by_ref().take(group.terms as usize)) {
                self.columns[slot][lane] = column;
                self.weights[slot][lane] = weight;
                slot += 1;
            }
        }
    }
}
