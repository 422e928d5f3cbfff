//! Sets whose `size` the program has lowered, to run loops over their first elements only.

use super::plans_jointly;
use crate::base::{Result, SetId, bail, ensure};
use crate::halo::Halo;
use crate::mesh::Sizes;
use crate::store::{Store, hidden_order};

/// Gives a set the size that the program has written into its handle.
pub fn set_size(store: &mut Store, set: SetId, size: i32) -> Result<()> {
    let name = store.mesh[set].name.clone();
    hidden_order::restore(store, &format!("the program changes the size of set {name:?}"))?;
    ensure!(
        store.distribution.halo(set).is_some_and(Halo::is_empty) && store.mesh[set].origin.is_none(),
        "the program has changed the size of set {name:?} to {size}, but the set is spread over ranks or renumbered"
    );
    ensure!(
        !plans_jointly(&store.context),
        "the size of set {name:?} cannot change on several ranks under LOP2_REPRODUCIBLE"
    );
    let rows = store.mesh[set].sizes.total();
    let Some(size) = usize::try_from(size).ok().filter(|&size| size <= rows) else {
        bail!("the program has changed the size of set {name:?} to {size}, but declared it with {rows} elements");
    };
    store.mesh[set].sizes = Sizes { core: size, owned: size, exec: 0, nonexec: rows - size };
    store.mesh[set].declared = size;
    if size < rows {
        store.edits.shortened.insert(set);
    } else {
        store.edits.shortened.remove(&set);
    }
    store.edits.size_changes += 1;
    Ok(())
}
