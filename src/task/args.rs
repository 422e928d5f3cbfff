//! A loop's arguments.

use super::Variable;
use crate::base::{Access, Arithmetic, DatId, MapId};

/// The way through a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Via {
    pub map: MapId,
    /// The slot; 0 for a vector argument.
    pub slot: usize,
    /// How many slots a vector argument takes, else 0.
    pub slots: usize,
}

impl Via {
    pub fn slots(self) -> std::ops::Range<usize> {
        self.slot..self.slot + self.slots.max(1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DatArg {
    pub dat: DatId,
    /// The way to its rows; `None` for the element's own.
    pub via: Option<Via>,
    pub access: Access,
}

/// The program's own variable as an argument.
#[derive(Clone, Debug)]
pub struct GlobalArg {
    /// The variable. Another argument may name it too.
    pub bytes: Variable,
    pub dim: usize,
    /// How to reduce its values, if that is known.
    pub arithmetic: Option<Arithmetic>,
}

impl GlobalArg {
    pub fn load(&self, into: &mut [u8]) {
        for (byte, cell) in into.iter_mut().zip(self.bytes.iter()) {
            *byte = cell.get();
        }
    }

    pub(super) fn overlaps(&self, other: &GlobalArg) -> bool {
        let mine = self.bytes.addresses();
        let theirs = other.bytes.addresses();
        mine.start < theirs.end && theirs.start < mine.end
    }

    pub fn value(&self) -> Vec<u8> {
        self.bytes.iter().map(std::cell::Cell::get).collect()
    }

    pub fn store(&self, from: &[u8]) {
        for (cell, &byte) in self.bytes.iter().zip(from) {
            cell.set(byte);
        }
    }
}

#[derive(Clone, Debug)]
pub enum Arg {
    Dat(DatArg),
    /// The element's number, or its map entry.
    Index(Option<Via>),
    Global(GlobalArg, Access),
    /// A payload that follows the minimum or maximum at this position.
    Info(GlobalArg, usize),
    /// Switched off; a vector argument still has its number of slots.
    Inactive(usize),
}

impl Arg {
    pub fn dat(&self) -> Option<DatArg> {
        if let Self::Dat(arg) = self { Some(*arg) } else { None }
    }

    /// The variable, if it is a global or an info.
    pub fn global(&self) -> Option<&GlobalArg> {
        if let Self::Global(global, _) | Self::Info(global, _) = self { Some(global) } else { None }
    }

    /// Whether the loop leaves a value in the variable.
    pub fn is_result(&self) -> bool {
        self.global().is_some() && !matches!(self.access(), Some(Access::Read | Access::Work))
    }

    pub fn access(&self) -> Option<Access> {
        match self {
            Self::Dat(DatArg { access, .. }) | Self::Global(_, access) => Some(*access),
            _ => None,
        }
    }

    pub fn via(&self) -> Option<Via> {
        match self {
            Self::Dat(arg) => arg.via,
            Self::Index(via) => *via,
            _ => None,
        }
    }
}
