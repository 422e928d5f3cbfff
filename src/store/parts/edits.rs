//! What the program has changed in its maps and sets, or may have.

use std::cell::Cell;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::{MapId, Rank, SetId};
use crate::context::Context;
use crate::store::cache::PerEpoch;
use crate::store::fingerprint::fingerprint_on;

/// A map whose table the program has had in hand.
#[derive(Clone, Copy, Default)]
pub struct EditedMap {
    /// Of the table that all else was made from, if that is known.
    pub fingerprint: Option<u64>,
    /// Whether the program may have written since the table was last compared with that.
    pub must_compare: bool,
    /// Whether it is another table, whose entries are unchecked.
    pub is_replaced: bool,
    pub changes: u64,
    /// Whether a core element reaches a halo, so that none may run before that has arrived.
    pub core_reaches_halo: bool,
    /// An element that reaches a rank which does not run it, and so would miss what it writes.
    pub unshared: Option<(usize, Rank)>,
}

/// What has happened to maps since their plans, halos and device copies were made.
#[derive(Default)]
pub struct MapEdits {
    pub edited: FxHashMap<MapId, EditedMap>,
    /// The changed maps that loops have used on an exec halo, since the ranks last compared their rows.
    pub uncompared: FxHashSet<MapId>,
    /// The maps that reproducible loops have used on several ranks.
    pub in_joint_plans: FxHashSet<MapId>,
}

#[derive(Default)]
pub struct Edits {
    pub maps: PerEpoch<MapEdits>,
    /// The sets that are shorter than their arrays. The rows beyond count as a halo that no rank fills.
    pub shortened: BTreeSet<SetId>,
    /// Grows whenever the program changes a set's size.
    pub size_changes: u64,
    /// Whether the program may change a map that is not being watched, as no loop has needed that.
    pub may_go_unseen: bool,
    /// The bytes that calls have read so far, only to find out whether the program has changed them.
    pub bytes_compared: Cell<u64>,
}

impl Edits {
    /// What is known of a map, if the program has had its table in this epoch.
    #[inline]
    pub fn of_map(&self, epoch: u64, map: MapId) -> Option<&EditedMap> {
        self.maps.get(epoch)?.edited.get(&map)
    }

    /// Grows whenever a map is found changed in this epoch.
    #[inline]
    pub fn map_changes(&self, epoch: u64, map: MapId) -> u64 {
        self.of_map(epoch, map).map_or(0, |edited| edited.changes)
    }

    /// The fingerprint of an array that the program has had.
    pub fn fingerprint(&self, context: &Context, bytes: &[u8]) -> u64 {
        self.bytes_compared.update(|so_far| so_far + bytes.len() as u64);
        fingerprint_on(context.loop_pool(), bytes)
    }
}
