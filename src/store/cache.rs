//! What is worked out from the mesh, and holds only for as long as that stays as it is.
//!
//! An *epoch* lasts until rows move, which changes sizes, tables and addresses.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::base::Result;

/// A value that each epoch starts afresh.
#[derive(Default)]
pub struct PerEpoch<T> {
    epoch: u64,
    value: T,
}

impl<T: Default> PerEpoch<T> {
    /// The value, unless it is from an earlier epoch.
    #[inline]
    pub fn get(&self, epoch: u64) -> Option<&T> {
        (self.epoch == epoch).then_some(&self.value)
    }

    #[inline]
    pub fn get_mut(&mut self, epoch: u64) -> &mut T {
        if self.epoch != epoch {
            *self = Self { epoch, value: T::default() };
        }
        &mut self.value
    }
}

/// The state of the mesh that something is made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Grows whenever rows move, or a set changes its size.
    pub(super) epoch: u64,
    /// The program's changes in this epoch to the maps that matter.
    pub(super) map_changes: u64,
}

/// Values by key. A new epoch drops them all, and a changed map those that were made from it.
pub struct Cache<K, V>(PerEpoch<FxHashMap<K, (Version, V)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(PerEpoch::default())
    }
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    /// The value for `key`, if there is one for this version.
    pub fn get(&self, version: Version, key: &K) -> Option<&V> {
        let (made_for, value) = self.0.get(version.epoch)?.get(key)?;
        (*made_for == version).then_some(value)
    }

    /// The value for `key`, which `make` makes unless there is one for this version.
    pub fn get_or_make(&mut self, version: Version, key: K, make: impl FnOnce(&K) -> Result<V>) -> Result<V> {
        let entries = self.0.get_mut(version.epoch);
        match entries.get(&key) {
            Some((made_for, value)) if *made_for == version => return Ok(value.clone()),
            // It goes first, as both may be large.
            Some(_) => drop(entries.remove(&key)),
            None => {}
        }
        let value = make(&key)?;
        entries.insert(key, (version, value.clone()));
        Ok(value)
    }
}
