//! Catches a loop that reads ghosts which an operator has pruned, as it was not told of that loop's stencil.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::{Loop, Runtime, Via};
use crate::base::{DatId, MapId, Result};
use crate::grid::show;

/// The ghosts that one plan prunes.
pub struct Pruned {
    operator: String,
    /// This rank's.
    numbers: Vec<u64>,
    /// The slots of maps that have been checked against them.
    checked: RefCell<FxHashSet<(MapId, usize, usize)>>,
}

impl Pruned {
    pub(super) fn new(operator: &str, numbers: Vec<u64>) -> Rc<Self> {
        Rc::new(Self { operator: operator.to_owned(), numbers, checked: RefCell::default() })
    }
}

/// The dats that were last written by an operator that prunes. All ranks have the same ones.
#[derive(Default)]
pub struct Unfilled(FxHashMap<DatId, Rc<Pruned>>);

impl Unfilled {
    /// Records what the last write has left out of a dat.
    #[inline]
    pub fn note(&mut self, dat: DatId, pruned: Option<&Rc<Pruned>>) {
        match pruned {
            Some(pruned) => _ = self.0.insert(dat, Rc::clone(pruned)),
            None if self.0.is_empty() => {}
            None => _ = self.0.remove(&dat),
        }
    }
}

impl Runtime {
    /// Collective the first time that a stencil follows an operator.
    #[inline]
    pub(in crate::runtime) fn check_ghosts_are_filled(&mut self, call: &Loop<'_>) -> Result<()> {
        if self.unfilled.0.is_empty() {
            return Ok(());
        }
        for (arg, via) in call.dats().filter(|arg| arg.access.reads()).filter_map(|arg| Some((arg, arg.via?))) {
            if let Some(mistake) = self.reads_pruned(arg.dat, via) {
                self.tolerate(mistake)?;
            }
        }
        Ok(())
    }

    fn reads_pruned(&self, dat: DatId, via: Via) -> Option<String> {
        let pruned = self.unfilled.0.get(&dat)?;
        pruned.checked.borrow_mut().insert((via.map, via.slot, via.slots)).then_some(())?;
        let stencil = self.stencil(via.map).ok()?;
        let space = self.space(stencil.to);
        let read = pruned.numbers.iter().filter(|&&number| stencil.reaches(via.slots(), &space.points.at(number)));
        let first = self.comm.reduce(read.copied().min().unwrap_or(u64::MAX), u64::min);
        (first != u64::MAX).then(|| {
            format!(
                "stencil {:?} reads the ghost {} of dat {:?}, but operator {:?} has pruned it, as it was not told that it \
                 serves this stencil",
                stencil.name,
                show(&space.points.at(first), space.axes()),
                self.mesh[dat].name,
                pruned.operator
            )
        })
    }
}
