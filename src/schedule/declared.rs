//! Where a set's elements stood in the declaration: the one order that no partition or renumbering changes.

use crate::base::{Global, Local, SetId};
use crate::forest::{Blocks, renumber_links};
use crate::mesh::Set;
use crate::mesh::layout::RowsMut;
use crate::store::{Store, numbering};

/// The declared numbers of a set's runnable elements.
pub struct Declared {
    /// The numbering of the declaration.
    pub blocks: Blocks,
    /// By row; `None` where that is the number.
    pub numbers: Option<Vec<Global>>,
    runnable: usize,
}

impl Declared {
    /// Collective.
    pub fn of(store: &Store, id: SetId) -> Self {
        let blocks = numbering::declared_blocks(store, id);
        let set = &store.mesh[id];
        let numbers = (store.comm().size() > 1 || set.origin.is_some()).then(|| {
            let mut numbers = set.origin.as_ref().map_or_else(|| blocks.globals(), |origin| origin.to_vec());
            numbers.resize(set.sizes.total(), Global(0));
            fill_halo(store, id, &mut numbers);
            numbers
        });
        Self { blocks, numbers, runnable: set.sizes.runnable() }
    }

    /// This rank's elements alone, numbered as they were before a hidden renumbering.
    pub fn as_formerly(set: &Set) -> Self {
        let numbers = set.former_numbers().map(|numbers| numbers.iter().map(|it| Global(it.index() as u64)).collect());
        Self { blocks: Blocks::alone(set.sizes.owned), numbers, runnable: set.sizes.runnable() }
    }

    pub fn number(&self, element: usize) -> u64 {
        self.numbers.as_ref().map_or(element as u64, |numbers| numbers[element].0)
    }

    /// The runnable elements, by declared number.
    pub fn order(&self) -> Vec<Local> {
        let mut order: Vec<Local> = (0..self.runnable).map(Local::new).collect();
        // Without renumbering there are only a few ascending runs, which this sort merges.
        order.sort_by_key(|element| self.number(element.index()));
        order
    }
}

/// Collective. Fills the halo of a table that has one value for each row of `set`.
pub(super) fn fill_halo<T: bytemuck::Pod>(store: &Store, set: SetId, values: &mut [T]) {
    let owned = store.mesh[set].sizes.owned;
    let mut forest = store.distribution.halo(set).expect("loops run with halos").forest.clone();
    renumber_links(&mut forest.leaves, |row| Local::new(row.index() - owned));
    let (roots, leaves) = RowsMut::new(values, 1).split_at(owned);
    forest.pull(store.comm(), roots.as_rows(), leaves);
}
