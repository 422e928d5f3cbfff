//! Maps whose tables the program has had in hand. Plans, the device's copy and halos were all made from a table.

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::{Place, Store};
use crate::base::{Error, Local, MapId, Rank, Result, bail, ensure};
use crate::mesh::Entries;
use crate::pattern::Reach;
use crate::task::{Arg, Loop};

#[derive(Default)]
struct Suspect {
    /// Of the table that all else was made from, if that is known.
    fingerprint: Option<u64>,
    /// Whether the program may have written since the table was last compared with that.
    is_due: bool,
    /// Whether it is another table, whose entries are unchecked.
    is_replaced: bool,
    /// How often it has been found changed.
    count: u64,
    /// Whether a core element reaches a halo, so that none may run before that has arrived.
    core_reaches_halo: bool,
    /// An element that reaches a rank which does not run it, and so would miss what it writes.
    unshared: Option<(usize, Rank)>,
}

/// The maps that the program may have changed since rows last moved.
#[derive(Default)]
pub struct MapEdits {
    suspects: FxHashMap<MapId, Suspect>,
    /// The changed maps that loops have used on an exec halo, since the ranks last compared their rows.
    pub(super) uncompared: FxHashSet<MapId>,
    /// The maps that reproducible loops have used on several ranks.
    in_joint_plans: FxHashSet<MapId>,
}

impl Store {
    /// Records that the program may have written to a map, which had this `fingerprint` before, if that is known.
    pub fn suspect_map(&mut self, map: MapId, fingerprint: Option<u64>) {
        let edits = self.edits.maps.suspects.entry(map).or_default();
        edits.fingerprint = edits.fingerprint.or(fingerprint);
        edits.is_due = true;
    }

    /// Gives a map the table that the program has hung on it, and returns the old one.
    pub fn replace_entries(&mut self, map: MapId, entries: Entries) -> Entries {
        let edits = self.edits.maps.suspects.entry(map).or_default();
        edits.is_due = true;
        edits.is_replaced = true;
        std::mem::replace(&mut self.mesh[map].entries, entries)
    }

    /// Grows whenever a map is found changed, until rows move.
    pub fn map_changes(&self, map: MapId) -> u64 {
        self.edits.maps.suspects.get(&map).map_or(0, |edits| edits.count)
    }

    /// Takes account of changes to a loop's maps. Returns whether its halos must arrive before any element runs.
    #[inline]
    pub(crate) fn follow_map_edits(&mut self, call: &Loop<'_>, place: Place) -> Result<bool> {
        let must_wait = !self.edits.maps.suspects.is_empty() && self.follow_suspect_maps(call, place)?;
        if self.plans_jointly() {
            self.edits.maps.in_joint_plans.extend(call.args.iter().filter_map(Arg::via).map(|via| via.map));
        }
        Ok(must_wait)
    }

    /// Whether the ranks make plans together, so that none can drop one alone.
    pub(super) fn plans_jointly(&self) -> bool {
        self.context.options.reproducible && self.context.comm.size() > 1
    }

    fn follow_suspect_maps(&mut self, call: &Loop<'_>, place: Place) -> Result<bool> {
        // Elements that run in turn on one rank read the table itself, and so do threads that cannot collide.
        let is_written = |dat| call.dats().any(|arg| arg.access.writes() && self.mesh.holder(arg.dat) == dat);
        let may_collide = || call.dats().any(|arg| arg.via.is_some() && is_written(self.mesh.holder(arg.dat)));
        let is_planned = (self.context.is_threaded() || self.context.options.reproducible) && may_collide();
        let needs_more = is_planned || place == Place::Device || self.context.comm.size() > 1;
        let mut must_wait = false;
        for via in call.args.iter().filter_map(Arg::via) {
            if self.edits.maps.suspects.get(&via.map).is_some_and(|edits| needs_more || edits.is_replaced) {
                self.settle_map(via.map)?;
                must_wait |= self.check_edited_map_on_ranks(call, via.map)?;
            }
        }
        Ok(must_wait)
    }

    /// If the program has changed a map, checks it, and counts the change.
    pub fn settle_map(&mut self, map: MapId) -> Result<()> {
        let Some(before) = self.edits.maps.suspects.get_mut(&map).filter(|edits| edits.is_due) else { return Ok(()) };
        before.is_due = false;
        before.is_replaced = false;
        let (before, count) = (before.fingerprint, before.count);
        let fingerprint = Some(self.fingerprint(bytemuck::cast_slice(self.mesh[map].local().values())));
        if fingerprint == before {
            return Ok(());
        }
        let blame = |error: Error| error.within(format_args!("the program has changed map {:?}", self.mesh[map].name));
        let edits = Suspect { fingerprint, count: count + 1, ..self.examine(map).map_err(blame)? };
        self.edits.maps.suspects.insert(map, edits);

        self.mirrors.iter_mut().try_for_each(|mirrors| mirrors.update_map(&self.mesh, map))
    }

    /// Checks a changed table against its target set and the halos.
    fn examine(&self, id: MapId) -> Result<Suspect> {
        ensure!(
            !self.edits.maps.in_joint_plans.contains(&id),
            "a loop has used it, and under LOP2_REPRODUCIBLE several ranks cannot plan that again"
        );
        let map = &self.mesh[id];
        let from = &self.mesh[map.from];
        let to = &self.mesh[map.to];
        let halo_of = |set| self.halo(set).expect("the map is local");
        let filled = self.routes.partial_halo(id, self.epoch()).unwrap_or(&halo_of(map.to).forest);
        let owners: FxHashMap<Local, Rank> = rows_with_ranks(&filled.leaves).collect();
        let exported: FxHashSet<(Local, Rank)> = rows_with_ranks(&halo_of(map.from).export_exec).collect();
        let has_halo = !halo_of(map.to).forest.leaves.is_empty();
        let mut edits = Suspect::default();
        for (row, entries) in map.local().slice(0..from.sizes.runnable()).iter().enumerate() {
            for entry in entries.iter().filter(|entry| entry.index() >= to.sizes.owned) {
                let value = entry.0 as i32;
                let name = &to.name;
                let rows = to.sizes.total();
                if entry.index() >= rows {
                    bail!("row {row} points to {value}, but set {name:?} has {rows} elements here");
                }
                if !has_halo {
                    continue;
                }
                let Some(&owner) = owners.get(entry).filter(|_| self.mesh.reaches_halo(id)) else {
                    bail!("row {row} points to {value}, in a part of the halo that is not exchanged for this map");
                };
                edits.core_reaches_halo |= row < from.sizes.core;
                if row < from.sizes.owned && !exported.contains(&(Local::new(row), owner)) {
                    edits.unshared.get_or_insert((row, owner));
                }
            }
        }
        Ok(edits)
    }

    /// Checks that the halos still serve a loop through `map`, and returns whether its core must wait for them.
    fn check_edited_map_on_ranks(&mut self, call: &Loop<'_>, map: MapId) -> Result<bool> {
        let edits = &self.edits.maps.suspects[&map];
        if edits.count == 0 || self.context.comm.size() == 1 {
            return Ok(false);
        }
        let is_written = call.dats().any(|arg| arg.access.writes() && arg.via.is_some_and(|via| via.map == map));
        if let Some((row, Rank(owner))) = edits.unshared.filter(|_| is_written) {
            bail!(
                "the program has changed map {:?}: row {row} now reaches an element of rank {owner}, which does not run \
                 that row, so what the loop writes there would be lost; change the map before op_partition",
                self.mesh[map].name
            );
        }
        if call.reach() == Reach::Exec {
            self.edits.maps.uncompared.insert(map);
        }
        Ok(edits.core_reaches_halo)
    }
}

fn rows_with_ranks(links: &crate::forest::Links) -> impl Iterator<Item = (Local, Rank)> {
    links.iter().flat_map(|(rank, rows)| rows.iter().map(|&row| (row, *rank)))
}
