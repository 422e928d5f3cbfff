//! Work on a file that the root does for all ranks.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::{Rank, Result};
use crate::comm::Comm;

/// Collective. Does `work` on the root, and gives all ranks its outcome.
pub fn on_root<T: Serialize + DeserializeOwned>(comm: &dyn Comm, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let encode = |outcome: T| serde_json::to_vec(&outcome).expect("outcomes are plain data");
    let mut text = only_on_root(comm, || work().map(encode))?.unwrap_or_default();
    text.resize(comm.sum(text.len()) as usize, 0);
    comm.broadcast(Rank::ROOT, &mut text);
    Ok(serde_json::from_slice(&text).expect("the root has encoded this type"))
}

/// Collective. The same, for an outcome that stays on the root. All ranks hear of a failure.
pub fn only_on_root<T>(comm: &dyn Comm, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    comm.agree(comm.is_root().then(work).transpose())
}

/// Collective. The same, for work on something that only the root has.
pub fn with_roots<H, T>(comm: &dyn Comm, held: Option<H>, work: impl FnOnce(H) -> Result<T>) -> Result<Option<T>> {
    comm.agree(held.map(work).transpose())
}
