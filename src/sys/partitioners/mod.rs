//! ParMETIS, PT-Scotch and KaHIP, loaded at run time.
//!
//! Every call here is collective. The libraries hang or abort unless every rank has vertices and every vertex has a
//! neighbour, which callers must see to.

mod kahip;
mod loader;
mod parmetis;
mod scotch;

use bytemuck::Pod;

pub use kahip::Kahip;
pub use parmetis::Parmetis;
pub use scotch::Scotch;

use crate::base::{Rank, Result, ensure};

#[cfg(feature = "mpi")]
pub type MpiHandle = mpi::ffi::MPI_Comm;
/// Without MPI there are no communicators, and so no calls.
#[cfg(not(feature = "mpi"))]
pub type MpiHandle = usize;

/// One rank's part of an undirected graph, in a library's own integers.
pub struct SpreadGraph {
    /// Where each rank's vertices start, and where the last one's end.
    pub blocks: Numbers,
    /// Where each of this rank's vertices' neighbours start, and where the last one's end.
    pub starts: Numbers,
    /// The neighbours' global numbers.
    pub neighbours: Numbers,
}

impl SpreadGraph {
    fn vertices(&self) -> usize {
        self.starts.len() - 1
    }
}

/// The size of a library's integers or reals, which is chosen when it is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Narrow,
    Wide,
}

impl Width {
    /// The largest integer.
    pub fn limit(self) -> u64 {
        if self == Self::Narrow { i32::MAX as u64 } else { i64::MAX as u64 }
    }

    /// An array of integers, none of which is above the limit.
    pub fn integers(self, values: impl IntoIterator<Item = u64>) -> Numbers {
        match self {
            Self::Narrow => Numbers::Narrow(values.into_iter().map(|value| value as u32).collect()),
            Self::Wide => Numbers::Wide(values.into_iter().collect()),
        }
    }

    fn reals(self, values: impl IntoIterator<Item = f64>) -> Numbers {
        let bits = |value: f64| if self == Self::Narrow { (value as f32).to_bits().into() } else { value.to_bits() };
        self.integers(values.into_iter().map(bits))
    }

    fn zeros(self, len: usize) -> Numbers {
        self.integers(std::iter::repeat_n(0, len))
    }
}

/// An array of integers or reals, by their bits.
pub enum Numbers {
    Narrow(Vec<u32>),
    Wide(Vec<u64>),
}

impl Numbers {
    fn len(&self) -> usize {
        match self {
            Self::Narrow(values) => values.len(),
            Self::Wide(values) => values.len(),
        }
    }

    fn width(&self) -> Width {
        if matches!(self, Self::Narrow(_)) { Width::Narrow } else { Width::Wide }
    }

    fn as_mut_ptr<T: Pod>(&mut self) -> *mut T {
        match self {
            Self::Narrow(values) => values.as_mut_ptr().cast(),
            Self::Wide(values) => values.as_mut_ptr().cast(),
        }
    }

    /// Reads a library's answer.
    fn into_parts(self, ranks: usize) -> Result<Vec<Rank>> {
        let parts: Vec<Rank> = match self {
            Self::Narrow(values) => values.into_iter().map(Rank).collect(),
            Self::Wide(values) => values.into_iter().map(|part| Rank(part.try_into().unwrap_or(u32::MAX))).collect(),
        };
        ensure!(parts.iter().all(|part| part.index() < ranks), "it named a part that does not exist");
        Ok(parts)
    }
}

pub trait GraphLibrary {
    fn path(&self) -> String;
    /// The size of its integers.
    fn width(&self) -> Width;
    /// The part of each vertex. There is one part for each rank, of a size in proportion to its share.
    fn partition(&self, comm: MpiHandle, graph: SpreadGraph, shares: &[f64]) -> Result<Vec<Rank>>;
}

/// Whether all ranks are to get the same load.
pub fn are_equal(shares: &[f64]) -> bool {
    shares.iter().all(|&share| share == shares[0])
}
