//! Moving rows: to other ranks, by partitioning, and within a rank, by renumbering. Each move starts an epoch.

pub(crate) mod hidden_order;
mod moving;
mod partitioning;
pub(super) mod renumbering;

pub use partitioning::partition;
pub(super) use partitioning::reopen;
pub(crate) use partitioning::{ensure_halos, is_ready_for_loops, renumber, shares};
