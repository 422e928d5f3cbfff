//! What is worked out from the mesh, and holds only for as long as that stays as it is.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::Store;
use crate::base::Result;
use crate::pattern::Column;

/// The state of the mesh that something is made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Grows whenever rows move, or a set changes its size.
    epoch: u64,
    /// The program's changes in this epoch to the maps that matter.
    map_changes: u64,
}

impl Store {
    /// The version of the sets, and of the maps that `columns` go through.
    pub fn version<'a>(&self, columns: impl IntoIterator<Item = &'a Column>) -> Version {
        let maps = columns.into_iter().filter_map(|column| column.via);
        let map_changes = maps.map(|(map, _)| self.map_changes(map)).sum();
        Version { epoch: self.epoch() + self.size_changes(), map_changes }
    }

    /// The same for what the ranks make together. One rank's change to a map cannot outdate that.
    pub fn joint_version(&self, columns: &[Column]) -> Version {
        self.version(if self.comm().size() > 1 { &[] } else { columns })
    }
}

/// Values by key. A new epoch drops them all, and a changed map those that were made from it.
pub struct Cache<K, V> {
    epoch: u64,
    entries: FxHashMap<K, (Version, V)>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self { epoch: 0, entries: FxHashMap::default() }
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    /// The value for `key`, which `make` makes unless there is one for this version.
    pub fn get_or_make(&mut self, version: Version, key: K, make: impl FnOnce(&K) -> Result<V>) -> Result<V> {
        if self.epoch != version.epoch {
            self.epoch = version.epoch;
            self.entries.clear();
        }
        match self.entries.get(&key) {
            Some((made_for, value)) if *made_for == version => return Ok(value.clone()),
            // It goes first, as both may be large.
            Some(_) => drop(self.entries.remove(&key)),
            None => {}
        }
        let value = make(&key)?;
        self.entries.insert(key, (version, value.clone()));
        Ok(value)
    }
}
