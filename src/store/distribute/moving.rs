//! What must come before any rows move.

use crate::base::{DatId, Result, bail};
use crate::store::{Place, Store, arrays};
use crate::sys::HostBuffer;

/// Makes the host's tables current, and the library's own. [`Store::start_epoch`] must follow the move.
pub fn prepare(store: &mut Store) -> Result<()> {
    // Rows cannot move while some of them lie beyond their set's size.
    if let Some(&set) = store.edits.shortened.first() {
        let name = &store.mesh[set].name;
        let declared = store.mesh[set].sizes.total();
        let size = store.mesh[set].sizes.owned;
        bail!("the program has changed the size of set {name:?} from {declared} to {size}; restore it first");
    }
    // Several maps may share a table of the program's.
    arrays::move_tables(&mut store.mesh, HostBuffer::is_lent)?;
    store.finish_exchanges()?;
    let dats: Vec<DatId> = store.mesh.dats().map(|(id, _)| id).collect();
    dats.into_iter().try_for_each(|dat| store.make_current(dat, Place::Host))
}
