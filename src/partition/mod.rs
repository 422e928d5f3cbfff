//! Chooses an owner for every element, and moves the mesh there. Maps are global throughout.

mod choose;
mod follow;
mod graph;
mod inertial;
mod libraries;
mod migrate;
mod multilevel;
mod points;
mod random;
mod shares;

use crate::base::Result;
use crate::comm::Comm;
use crate::forest::Blocks;
use crate::mesh::Mesh;
use choose::Chooser;
pub use choose::Request;
pub use libraries::libraries;
pub(crate) use migrate::{migrate, return_home};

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
    let mut chooser = Chooser { comm, mesh, blocks: &blocks, shares, request, notices: Vec::new(), is_built_in: false };
    let choice = chooser.choose()?;
    let method = if chooser.is_built_in { "built in" } else { request.library }.to_owned();
    let notices = chooser.notices;
    let Some((primary, parts)) = choice else {
        return Ok(Partitioned { moved: false, method: "BLOCK".to_owned(), notices });
    };
    let mut owners = follow::spread(comm, mesh, &blocks, request.uncut, primary, parts);
    for (owners, _) in owners.iter_mut().zip(&mesh.sets).filter(|(_, set)| set.is_pinned) {
        *owners = None;
    }
    let moved = owners.iter().any(Option::is_some);
    migrate(comm, mesh, owners)?;
    Ok(Partitioned { moved, method, notices })
}
