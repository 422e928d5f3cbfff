//! The mesh, its halos, and where each dat is current.
//!
//! A [`Store`] is made of `parts`, which do not know it. Its own methods keep the copies of a dat coherent. All
//! other work that spans parts is a function that borrows the store: a program `declare`s a mesh, which `distribute`
//! spreads over the ranks; its loops `exchange` halos; and `fetch` gives results back in the declared order.

pub(crate) mod arrays;
pub mod blocks;
mod cache;
pub(crate) mod consistency;
mod data;
pub mod declare;
pub mod distribute;
pub(crate) mod edits;
pub mod exchange;
pub mod fetch;
mod fingerprint;
pub(crate) mod numbering;
mod parts;
mod statement;
pub(crate) mod temporary;
pub(crate) mod validate;

pub(crate) use cache::{Cache, PerEpoch, Version};
pub(crate) use data::Store;
pub use declare::Contents;
pub(crate) use distribute::hidden_order;
pub(crate) use exchange::HaloRead;
pub(crate) use fingerprint::fingerprint;
pub use parts::Place;
pub(crate) use parts::exchanges::{EarlySend, Exchanges, Imports, Route, pack_source};
pub(crate) use parts::{DeviceTable, Dispensable, Effect, Fresh, Gap, Ghosts, Pruning, StepLog, Visibility, VisitKey};
