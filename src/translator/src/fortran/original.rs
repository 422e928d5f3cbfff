//! The program's variables that kernels read, and what a copy holds of each.
//!
//! A copy has one component of all the records that its designator passes through, in the order of storage. Each
//! allocatable or pointer on the way has a copy of its own, with a descriptor for each of those records. So
//! `orders(p)%matrix(i, j)` is found by way of the `p`th descriptor of `orders%matrix`.

use super::syntax::ScopeId;

/// The words of a descriptor. A lower bound and an extent follow for each dimension.
pub const HAS_MEMORY: usize = 0;
/// The number of elements that earlier descriptors cover.
pub const OFFSET: usize = 1;
pub const FIRST_BOUND: usize = 2;

/// A variable of a module, a common block or the kernel's host, or a component of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Original {
    pub owner: ScopeId,
    /// The variable, and then each component.
    pub parts: Vec<Part>,
    pub content: Content,
    /// If it is in a common block, that block's name and a declaration of each member, its own among them.
    pub common: Option<(String, Vec<(String, String)>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub name: String,
    pub rank: usize,
    pub extent: Extent,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Constant(Vec<usize>),
    /// It always has memory, of a size that is not constant.
    Variable,
    Allocatable,
    Pointer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Numbers,
    /// As integers, since C has no type for Fortran's default logical.
    Logicals,
    /// Those of the last part.
    Descriptors,
    /// 1 where a string equals this one, else 0.
    Equals(String),
}

impl Part {
    pub fn is_constant(&self) -> bool {
        matches!(self.extent, Extent::Constant(_))
    }

    /// Whether it is one object, which is always there.
    pub fn is_single(&self) -> bool {
        self.rank == 0 && self.is_constant()
    }

    /// The intrinsic that says whether it has memory.
    pub fn test(&self) -> Option<&'static str> {
        match self.extent {
            Extent::Allocatable => Some("allocated"),
            Extent::Pointer => Some("associated"),
            Extent::Constant(_) | Extent::Variable => None,
        }
    }
}

impl Original {
    pub fn name(&self) -> &str {
        &self.parts[0].name
    }

    /// Without subscripts.
    pub fn designator(&self) -> String {
        self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join("%")
    }

    /// Its shape, if its designator is one array of constant shape, or a scalar.
    pub fn shape(&self) -> Option<&[usize]> {
        match self.parts.iter().filter(|part| !part.is_single()).collect::<Vec<_>>()[..] {
            [] => Some(&[]),
            [Part { extent: Extent::Constant(shape), .. }] => Some(shape),
            _ => None,
        }
    }

    /// Whether a kernel may be given the variable itself, as it is all in one array.
    pub fn may_stay_in_place(&self) -> bool {
        self.content == Content::Numbers && self.parts.iter().filter(|part| part.rank > 0).count() == 1
    }

    /// Whether a view of this rank may be a whole allocatable or pointer. Without memory that is an absent argument.
    pub fn may_be_absent(&self, rank: usize) -> bool {
        self.content != Content::Descriptors
            && self.parts.last().is_some_and(|it| it.test().is_some() && it.rank == rank)
    }
}
