//! What a rank notes about its mesh, so that the communicator can find ranks that are out of step.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;

use crate::base::{DatId, SetId};
use crate::comm::in_step::{Declarations, Participants, Steps};
use crate::comm::{Comm, MessageBuffer, fingerprint};
use crate::mesh::Mesh;
use crate::pattern::{Reach, Section};
use crate::store::statement;

/// The reaches that tell a set's groups of ranks apart: a rank that owns nothing may still have an exec halo.
const REACHES: [Reach; 2] = [Reach::Owned, Reach::Exec];

pub struct StepLog {
    /// The loops and collective calls so far.
    pub steps: Rc<Steps>,
    /// What has been declared since the ranks last compared that.
    pub declarations: Declarations,
    /// For each dat, what it is known by on all ranks. Its id will not do, since ranks may free dats at different times.
    keys: Vec<u64>,
    declared_dats: u64,
}

impl StepLog {
    pub fn new(steps: Rc<Steps>) -> Self {
        Self { steps, declarations: Declarations::default(), keys: Vec::new(), declared_dats: 0 }
    }

    /// Notes a new dat, which is known by how many came before it.
    pub fn note_dat(&mut self, mesh: &Mesh, dat: DatId) {
        self.declarations.note(statement::of_dat(mesh, dat));
        self.declared_dats += 1;
        self.keys.resize(self.keys.len().max(dat.0 + 1), 0);
        // Under `LOP2_LENIENT`, ranks need not declare the same temporary dats.
        self.keys[dat.0] = if self.steps.is_lenient() { dat.0 as u64 } else { self.declared_dats };
    }

    /// Has a temporary dat known by its name instead, so that a loop stays the same step when the dat is made anew.
    pub fn key_by_name(&mut self, dat: DatId, name: &str) {
        if !self.steps.is_lenient() {
            self.keys[dat.0] = fingerprint(name);
        }
    }

    pub fn key(&self, dat: DatId) -> u64 {
        self.keys[dat.0]
    }

    /// Collective. Finds, for each set, the ranks that have elements to run. All ranks must have the same sets.
    pub fn form_groups(&self, comm: &dyn Comm, mesh: &Mesh) {
        let runs_any = |sizes| REACHES.map(|reach| Section::Exec.elements(sizes, reach).end > 0);
        let memberships: Vec<bool> = mesh.sets.iter().flat_map(|set| runs_any(set.sizes)).collect();
        self.steps.form_groups(comm, &memberships);
    }

    /// Whether sets have been declared since [`Self::form_groups`]. Loops on them are not compared meanwhile.
    pub fn has_ungrouped_sets(&self, mesh: &Mesh) -> bool {
        self.steps.group_count() < REACHES.len() * mesh.sets.len()
    }

    /// The ranks that have elements in a loop over `set`.
    pub fn group(set: SetId, reach: Reach) -> Participants {
        Participants::Group(REACHES.len() * set.0 + usize::from(reach == Reach::Exec))
    }

    /// Has each message's label tell its dats, given each segment's dat and first byte.
    pub fn label(&self, buffer: &mut MessageBuffer, segments: impl Iterator<Item = (DatId, usize)>) {
        // Under `LOP2_LENIENT`, a dat's key may differ from rank to rank.
        for (dat, start) in segments.filter(|_| !self.steps.is_lenient()) {
            let message = buffer.messages.partition_point(|(_, bytes)| bytes.start <= start) - 1;
            buffer.labels[message] = fingerprint((buffer.labels[message], self.key(dat)));
        }
    }

    /// Notes a halo exchange of `dats`, whose outgoing and incoming buffer have their labels.
    pub fn note_halos(&self, mesh: &Mesh, dats: &[DatId], buffers: [&MessageBuffer; 2]) {
        let mut all = FxHasher::default();
        for &dat in dats {
            (self.key(dat), mesh[dat].shape.row_bytes()).hash(&mut all);
        }
        self.steps.note_halos(buffers, all.finish(), || {
            let dats: Vec<String> = dats.iter().map(|&dat| statement::of_dat(mesh, dat).text).collect();
            format!("the halo exchange of {}", dats.join(" and "))
        });
    }
}
