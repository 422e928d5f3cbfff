//! Sets whose `size` the program has lowered, to run loops over their first elements only.

use std::collections::BTreeSet;

use super::super::Store;
use crate::base::{Result, SetId, bail, ensure};
use crate::halo::Halo;
use crate::mesh::Sizes;

/// The sets that are shorter than their arrays. The rows beyond count as a halo that no rank fills.
#[derive(Default)]
pub struct Shortened {
    shortened: BTreeSet<SetId>,
    changes: u64,
}

impl Store {
    /// Gives a set the size that the program has written into its handle.
    pub fn set_size(&mut self, set: SetId, size: i32) -> Result<()> {
        self.restore_declared_order(&format!("the program changes the size of set {:?}", self.mesh[set].name))?;
        let name = &self.mesh[set].name;
        let rows = self.mesh[set].sizes.total();
        ensure!(
            self.halo(set).is_some_and(Halo::is_empty) && self.mesh[set].origin.is_none(),
            "the program has changed the size of set {name:?} to {size}, but the set is spread over ranks or renumbered"
        );
        ensure!(
            !self.plans_jointly(),
            "the size of set {name:?} cannot change on several ranks under LOP2_REPRODUCIBLE"
        );
        let Some(size) = usize::try_from(size).ok().filter(|&size| size <= rows) else {
            bail!("the program has changed the size of set {name:?} to {size}, but declared it with {rows} elements");
        };
        self.mesh[set].sizes = Sizes { core: size, owned: size, exec: 0, nonexec: rows - size };
        self.mesh[set].declared = size;
        if size < rows {
            self.edits.sets.shortened.insert(set);
        } else {
            self.edits.sets.shortened.remove(&set);
        }
        self.edits.sets.changes += 1;

        Ok(())
    }

    /// The sets that are shorter now than they were declared.
    pub fn shortened_sets(&self) -> &BTreeSet<SetId> {
        &self.edits.sets.shortened
    }

    /// Grows whenever the program changes a set's size.
    pub fn size_changes(&self) -> u64 {
        self.edits.sets.changes
    }

    /// Rows cannot move while some of them are hidden.
    pub(crate) fn check_no_set_is_shortened(&self) -> Result<()> {
        let Some(&set) = self.edits.sets.shortened.first() else { return Ok(()) };
        let name = &self.mesh[set].name;
        let sizes = self.mesh[set].sizes;
        bail!(
            "the program has changed the size of set {name:?} from {} to {}; restore it first",
            sizes.total(),
            sizes.owned
        )
    }
}
