//! Finding operands that C++ lets a compiler evaluate in any order, where one changes what another uses.

use std::collections::BTreeSet;

use super::memory::OUTSIDE;
use super::value::{Offset, Target};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Access {
    object: usize,
    offset: Offset,
    is_write: bool,
}

/// The loads and stores of the operands that are being evaluated.
#[derive(Default)]
pub struct Accesses {
    log: Vec<Access>,
    /// How many groups of operands are open.
    depth: usize,
    /// Why the order matters, once that has been found.
    pub conflict: Option<String>,
}

impl Accesses {
    /// A kernel that writes the program's variables stays with its own compiler in any case.
    pub fn note(&mut self, Target { object, offset, .. }: Target, is_write: bool) {
        if self.depth > 0 && object != OUTSIDE {
            self.log.push(Access { object, offset, is_write });
        }
    }

    /// Where the next access will be.
    pub fn position(&self) -> usize {
        self.log.len()
    }

    /// Drops the accesses from `start` on to the objects from `first` on, which no longer exist.
    pub fn forget(&mut self, start: usize, first: usize) {
        let kept: BTreeSet<Access> = self.log.drain(start..).filter(|access| access.object < first).collect();
        self.log.extend(kept);
    }

    pub fn open(&mut self) {
        self.depth += 1;
    }

    /// Ends a group of operands whose accesses began at `starts`, and returns an object that they conflict over.
    pub fn close(&mut self, starts: &[usize]) -> Option<usize> {
        let first = starts.first().copied().unwrap_or(self.log.len());
        let conflict = starts.iter().skip(1).find_map(|&start| {
            let before = &self.log[first..start];
            let after = &self.log[start..];
            overwritten(before, after).or_else(|| overwritten(after, before))
        });
        self.depth -= 1;
        if self.depth == 0 {
            self.log.clear();
        }
        conflict
    }
}

/// An object in which one of `these` may write a place of one of `those`.
fn overwritten(these: &[Access], those: &[Access]) -> Option<usize> {
    let is_met = |write: &&Access| those.iter().any(|it| it.object == write.object && it.offset.may_be(write.offset));
    these.iter().filter(|access| access.is_write).find(is_met).map(|access| access.object)
}
