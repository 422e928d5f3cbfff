//! Which of a set's elements a loop runs, and in which parts.

use std::ops::Range;

use crate::mesh::Sizes;

/// The three parts of a loop, which run one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// Needs no halo, so it runs while messages travel.
    Core,
    /// The other owned elements.
    Boundary,
    /// The exec halo, which must not count in reductions.
    Exec,
}

/// How much of a set a loop runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reach {
    /// Owned elements, through no map.
    Direct,
    /// Owned elements, which read through maps.
    Owned,
    /// Owned elements and the exec halo, since something is written through a map.
    Exec,
}

impl Section {
    /// The sections, in the order that they run.
    pub const ALL: [Self; 3] = [Self::Core, Self::Boundary, Self::Exec];

    pub fn elements(self, sizes: Sizes, reach: Reach) -> Range<usize> {
        let core = if reach == Reach::Direct { sizes.owned } else { sizes.core };
        match self {
            Self::Core => 0..core,
            Self::Boundary => core..sizes.owned,
            Self::Exec => sizes.owned..if reach == Reach::Exec { sizes.runnable() } else { sizes.owned },
        }
    }
}
