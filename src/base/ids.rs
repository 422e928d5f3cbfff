//! Indices that must not be confused with one another.

use bytemuck::{Pod, Zeroable};

/// A process of the job, counted from 0.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct Rank(pub u32);

/// A row on one rank. It is below 2³¹, so C reads a table of these as `int`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct Local(pub u32);

/// A row of a set over all ranks.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
pub struct Global(pub u64);

impl Rank {
    /// The rank that prints and gathers.
    pub(crate) const ROOT: Self = Self(0);

    /// The rank as a position in a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Local {
    /// The most rows that a set may have on one rank, halos included: C counts them in an `int`.
    pub(crate) const LIMIT: usize = super::limits::ELEMENTS;

    /// The row at a position. Sets are checked against [`Self::LIMIT`] whenever they grow.
    pub fn new(index: usize) -> Self {
        debug_assert!(index <= Self::LIMIT);
        Self(index as u32)
    }

    /// The row as a position in a table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set, in the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SetId(pub usize);

/// A map, in the order of declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MapId(pub usize);

/// A dat. A later one may take the id of a temporary dat that was freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatId(pub usize);
