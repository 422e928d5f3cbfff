//! Looking up values for global rows, wherever they are.

use bytemuck::Pod;

use super::{Blocks, Forest, RowSet};
use crate::base::{Global, Local};
use crate::comm::Comm;
use crate::mesh::layout::Rows;

/// Other ranks' rows that this one refers to. They are numbered after its own, in ascending order.
pub struct Ghosts {
    blocks: Blocks,
    rows: RowSet,
    forest: Forest,
}

impl Ghosts {
    /// Collective. The ghosts among `references`, which may repeat.
    pub fn new(comm: &dyn Comm, blocks: &Blocks, references: impl IntoIterator<Item = Global>) -> Self {
        let foreign = references.into_iter().filter(|&row| blocks.local(row).is_none());
        let rows = RowSet::new(blocks.total(), foreign);
        let forest = Forest::of_rows(comm, blocks, rows.rows().iter().copied());
        Self { blocks: blocks.clone(), rows, forest }
    }

    /// The ghosts' global rows.
    pub fn rows(&self) -> &[Global] {
        self.rows.rows()
    }

    /// The number of an owned row or a ghost.
    #[inline]
    pub fn number(&self, row: Global) -> Local {
        self.blocks.local(row).unwrap_or_else(|| Local::new(self.blocks.owned() + self.rows.place(row)))
    }

    /// Collective. Gives `values`, which has one for each owned row, the ghosts' current values after those.
    pub fn update<T: Pod>(&self, comm: &dyn Comm, values: &mut Vec<T>) {
        values.truncate(self.blocks.owned());
        let ghosts = self.forest.pulled(comm, Rows::new(values, 1));
        values.reserve_exact(ghosts.len());
        values.extend(ghosts);
    }

    /// Collective. `values`, followed by the ghosts'.
    pub fn extended<T: Pod>(&self, comm: &dyn Comm, mut values: Vec<T>) -> Vec<T> {
        self.update(comm, &mut values);
        values
    }
}
