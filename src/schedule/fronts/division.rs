//! Chooses the length of each set's blocks, and where each block lies in the sweep.
//!
//! A set that maps lead into is swept in its own order. Any other follows the rows that it reaches, so that the blocks of a
//! boundary, say, run when a front passes them.

use std::collections::BTreeMap;

use super::blocks::Blocks;
use super::signature::{Member, Signature};
use crate::base::{MapId, SetId};
use crate::mesh::Mesh;
use crate::schedule::pieces::LANES;

/// The traffic of a block of a set's heaviest loop lies between these. Less would not repay a wait for another thread, and
/// more would fill the second-level cache with a few loops.
const BLOCK_BYTES: [usize; 2] = [8 << 10, 128 << 10];
/// Threads' shares differ by a block, so each should have this many.
const BLOCKS_IN_A_SHARE: usize = 32;
/// A set that is this many times smaller than another says too little about where that one's elements lie.
const COARSEST_GUIDE: usize = 16;

/// The sets of a chain.
pub struct Division {
    blocks: BTreeMap<SetId, Blocks>,
    /// The map that each follows, if any.
    guides: BTreeMap<SetId, MapId>,
}

impl Division {
    pub fn new(mesh: &Mesh, signature: &Signature) -> Self {
        let owned = |set: SetId| mesh[set].sizes.owned;
        let mut blocks = BTreeMap::new();
        for set in signature.loops.iter().flat_map(|member| sets_of(mesh, member)) {
            blocks.entry(set).or_insert_with(|| Blocks { sizes: mesh[set].sizes, len: length(mesh, signature, set) });
        }
        let mut guides = BTreeMap::new();
        for (&set, _) in blocks.iter().filter(|&(&set, _)| signature.maps().all(|map| mesh[map].to != set)) {
            let maps = signature.maps().filter(|&map| mesh[map].from == set);
            let finest = maps.max_by_key(|&map| owned(mesh[map].to));
            guides
                .extend(finest.filter(|&map| owned(mesh[map].to) > owned(set) / COARSEST_GUIDE).map(|map| (set, map)));
        }
        for (&set, &map) in &guides {
            let len = owned(set).div_ceil(blocks[&mesh[map].to].owned()).max(1);
            let len = if len < LANES { len.next_power_of_two() } else { len.next_multiple_of(LANES) };
            blocks.insert(set, Blocks { sizes: mesh[set].sizes, len });
        }
        Self { blocks, guides }
    }

    pub fn blocks(&self, set: SetId) -> Blocks {
        self.blocks[&set]
    }

    /// The set whose order another follows, or that one itself.
    pub fn leader(&self, mesh: &Mesh, set: SetId) -> SetId {
        self.guides.get(&set).map_or(set, |&map| mesh[map].to)
    }

    /// For each of a set's first `count` blocks, the block of its leader that it lies in.
    pub fn homes(&self, mesh: &Mesh, set: SetId, count: usize) -> Vec<usize> {
        let Some(&map) = self.guides.get(&set) else { return (0..count).collect() };
        let leader = self.blocks(mesh[map].to);
        let own = self.blocks(set);
        let home = |block| {
            let elements = own.elements(block);
            let middle = mesh[map].local().row(elements.start.midpoint(elements.end));
            middle.iter().min().map_or(0, |&row| leader.of_row(row))
        };
        (0..count).map(home).collect()
    }
}

fn sets_of(mesh: &Mesh, member: &Member) -> impl Iterator<Item = SetId> {
    member.maps().map(|map| mesh[map].to).chain([member.set])
}

fn length(mesh: &Mesh, signature: &Signature, set: SetId) -> usize {
    let rows = mesh[set].sizes.owned.max(1);
    let users = signature.loops.iter().filter(|member| sets_of(mesh, member).any(|it| it == set));
    let row_bytes = users.map(|member| member.traffic / rows).max().unwrap_or(0).max(1);
    let [shortest, longest] = BLOCK_BYTES.map(|bytes| bytes / row_bytes);
    let len = (rows / (signature.threads * BLOCKS_IN_A_SHARE)).clamp(shortest, longest).max(LANES);
    1 << len.ilog2()
}
