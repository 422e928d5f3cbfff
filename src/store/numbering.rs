//! The numbering that the program declared its mesh in, wherever the rows are now.

use bytemuck::Pod;

use super::Store;
use crate::base::{Error, Global, Local, MapId, Result, SetId};
use crate::forest::{Blocks, Forest, Ghosts};
use crate::mesh::layout::{Rows, RowsMut};

/// Collective. The block of a set's rows that each rank declared.
pub fn declared_blocks(store: &Store, set: SetId) -> Blocks {
    Blocks::new(store.comm(), store.mesh[set].declared)
}

/// Collective. Whether any rank's rows of a set are not as it declared them.
pub(super) fn has_moved(store: &Store, set: SetId) -> bool {
    store.comm().sum(usize::from(store.mesh[set].origin.is_some())) > 0
}

/// Collective. Each owned row's place in the declared order.
pub fn origins(store: &Store, set: SetId) -> Vec<Global> {
    let declared = declared_blocks(store, set);
    store.mesh[set].origin.as_ref().map_or_else(|| declared.globals(), |origin| origin.to_vec())
}

/// Collective. The forest whose roots are a set's declared rows, and whose leaves are the rows that ranks own.
pub fn declared_to_owned(store: &Store, set: SetId) -> Forest {
    Forest::of_rows(store.comm(), &declared_blocks(store, set), origins(store, set))
}

/// Collective. A map's owned rows, with each entry as its target's place in the declared order.
pub fn declared_entries<T: Pod>(store: &Store, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
    let comm = store.comm();
    let map = &store.mesh[map];
    let mut numbers: Vec<T> = origins(store, map.to).into_iter().map(narrow).collect();
    let Some(halo) = store.distribution.halo(map.to) else {
        let entries = map.global().values();
        let ghosts = Ghosts::new(comm, &Blocks::new(comm, numbers.len()), entries.iter().copied());
        ghosts.update(comm, &mut numbers);
        return Ok(entries.iter().map(|&entry| numbers[ghosts.number(entry).index()]).collect());
    };
    let owned = numbers.clone();
    numbers.resize(store.mesh[map.to].sizes.total(), T::zeroed());
    halo.forest.pull(comm, Rows::new(&owned, 1), RowsMut::new(&mut numbers, 1));
    // Programs write to maps.
    let stray =
        |entry: &Local| Error::new(format!("map {:?} now points to {}, outside its set", map.name, entry.0 as i32));
    let entries = map.local().slice(0..store.mesh[map.from].sizes.owned).values();
    entries.iter().map(|entry| numbers.get(entry.index()).copied().ok_or_else(|| stray(entry))).collect()
}
