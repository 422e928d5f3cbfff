//! Chooses an owner for every element, and moves the mesh there. Maps are global throughout.

mod follow;
mod graph;
mod migrate;
mod multilevel;

use crate::base::{DatId, MapId, Rank, Result, SetId};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::Mesh;
use graph::Graph;
pub use migrate::{migrate, return_home};

/// The arguments of `op_partition`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The partitioner's name.
    pub library: &'a str,
    /// Its method.
    pub routine: &'a str,
    /// The set to split, for methods that take no map.
    pub set: Option<SetId>,
    /// Graph methods split this map's target set, and keep the entries of a row together.
    pub map: Option<MapId>,
    /// Coordinates, or an owner for each element.
    pub dat: Option<DatId>,
}

/// For each set, the new owner of each owned row; `None` if the set stays where it is.
pub type Owners = Vec<Option<Vec<Rank>>>;

/// Collective. Splits the primary set as `request` says, and moves every set that maps connect with it. Returns
/// whether it did, rather than keep the blocks that there are.
pub fn partition(comm: &dyn Comm, mesh: &mut Mesh, request: &Request<'_>) -> Result<bool> {
    let blocks: Vec<Blocks> = mesh.sets.iter().map(|set| Blocks::new(comm, set.sizes.owned)).collect();
    let (primary, parts) = match (request.library, request.set, request.map) {
        ("RANDOM", Some(set), _) => (set, at_random(&blocks[set.0], comm.size())),
        ("PARMETIS" | "PTSCOTCH" | "KAHIP" | "INERTIAL", _, Some(map)) => {
            let graph = Graph::of_map(comm, &mesh[map], &blocks);
            (mesh[map].to, multilevel::partition(comm, graph, &vec![1.0; comm.size()])?)
        }
        _ => return Ok(false),
    };
    let owners = follow::spread(comm, mesh, &blocks, primary, parts);
    migrate(comm, mesh, owners).map(|()| true)
}

fn at_random(blocks: &Blocks, ranks: usize) -> Vec<Rank> {
    blocks.mine().map(|row| Rank((scramble(row) % ranks as u64) as u32)).collect()
}

/// A fixed pseudo-random function, so that a partition is the same in every run.
fn scramble(value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes())
}
