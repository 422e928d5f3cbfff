//! Chooses an owner for every element, and moves the mesh there. Maps are global throughout.

mod choose;
mod follow;
mod graph;
mod inertial;
mod libraries;
mod migrate;
mod multilevel;
mod points;
mod shares;
mod uncut;

use crate::base::{DatId, MapId, Rank, Result, SetId};
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::Mesh;
use choose::Chooser;
pub use libraries::{LibraryStatus, libraries};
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
    /// The maps marked `force_part`: all entries of a row go to one rank.
    pub uncut: &'a [MapId],
}

/// For each set, the new owner of each owned row; `None` if the set stays where it is.
pub type Owners = Vec<Option<Vec<Rank>>>;

/// What partitioning has done.
pub struct Partitioned {
    /// Whether it has moved elements, rather than keep the blocks that there were.
    pub moved: bool,
    /// The partitioner that really ran.
    pub method: String,
    /// Where it has done other than it was asked, for the user.
    pub notices: Vec<String>,
}

/// Collective. Splits the primary set as `request` says, in proportion to the ranks' `shares`, and moves every set that
/// maps connect with it.
pub fn partition(comm: &dyn Comm, mesh: &mut Mesh, request: &Request<'_>, shares: &[f64]) -> Result<Partitioned> {
    let blocks: Vec<Blocks> = mesh.sets.iter().map(|set| Blocks::new(comm, set.sizes.owned)).collect();
    let mut notices = Vec::new();
    let mut chooser =
        Chooser { comm, mesh, blocks: &blocks, shares, request, notices: &mut notices, is_built_in: false };
    let choice = chooser.choose()?;
    let method = if chooser.is_built_in { "built in" } else { request.library }.to_owned();
    let Some((primary, parts)) = choice else {
        return Ok(Partitioned { moved: false, method: "BLOCK".to_owned(), notices });
    };
    let mut owners = follow::spread(comm, mesh, &blocks, request.uncut, primary, parts);
    owners.iter_mut().zip(&mesh.sets).filter(|(_, set)| set.is_pinned).for_each(|(owners, _)| *owners = None);
    let moved = owners.iter().any(Option::is_some);
    migrate(comm, mesh, owners)?;
    Ok(Partitioned { moved, method, notices })
}

/// A fixed pseudo-random function, so that a partition is the same in every run.
fn scramble(value: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&value.to_le_bytes())
}
