//! Sums that many rows read, such as the mean round a pole. Each rank computes those that it needs once.

use super::rows::{self, RowMap};
use crate::base::{Global, Rank, sorted_distinct};
use crate::comm::Comm;
use crate::forest::Blocks;

/// A key has an element in these bits, and above them a generation, which tells apart the steps of a product.
const ELEMENT_BITS: u32 = 48;
/// The most generations that an operator has, beside that of its own pieces, which is 0.
pub const MOST_GENERATIONS: usize = u16::MAX as usize;

/// The key that a sum gets in a product which has had so many generations before.
pub fn renamed(key: u64, generations: usize) -> u64 {
    key + ((generations as u64) << ELEMENT_BITS)
}

/// The rank that keeps a sum: the one that has declared its element.
pub fn keeper(declared: &Blocks, key: u64) -> Rank {
    declared.locate(Global(key & ((1 << ELEMENT_BITS) - 1))).0
}

/// Collective. Brings sums from their keepers, of which this rank has `kept`. No sum reads another.
pub fn fetch(comm: &dyn Comm, declared: &Blocks, kept: &RowMap, keys: impl Iterator<Item = u64>) -> RowMap {
    rows::fetch(comm, kept, sorted_distinct(keys).into_iter().map(|key| (keeper(declared, key), key)))
}
