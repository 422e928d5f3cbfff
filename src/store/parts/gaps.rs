//! The ghosts that operators have pruned.
//!
//! An application that prunes leaves a *gap* in y. The first call that reaches into a gap has it filled, with the values
//! that the application would have given, and the operator prunes no more. If what those values come from has been written
//! since, the gap is *lost*, and to read it is an error.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::base::{DatId, MapId};
use crate::operator::{Operator, Pruned};

/// What one plan prunes, and all that it takes to compute that later, even if the operator has been changed or freed.
pub struct Pruning {
    pub definition: Rc<Operator>,
    pub pruned: Pruned,
    /// The operator's own switch.
    pub is_on: Rc<Cell<bool>>,
}

/// Some of the ghosts that a plan prunes: at least one, on some rank.
pub struct Ghosts {
    pub pruning: Rc<Pruning>,
    /// This rank's, in ascending order.
    pub numbers: Vec<u64>,
    /// By epoch, visit, and the version of its map. All ranks have the same keys.
    pub effects: RefCell<FxHashMap<(u64, VisitKey, u64), Effect>>,
}

/// Tells the rows that one call reaches of a dat from those that others do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum VisitKey {
    All,
    Through(MapId, usize, usize),
    Input(u64, usize),
    Output(u64),
}

/// What a visit means for some ghosts. It is alike on all ranks.
#[derive(Clone, Default)]
pub struct Effect {
    /// The number of the first that it reaches.
    pub first: Option<u64>,
    /// If it reaches some but not all, the others.
    pub others: Option<Rc<Ghosts>>,
    /// Whether it reaches an element of y that pruned rows read.
    pub reaches_sources: bool,
}

impl Ghosts {
    pub fn new(pruning: &Rc<Pruning>, numbers: Vec<u64>) -> Rc<Self> {
        Rc::new(Self { pruning: Rc::clone(pruning), numbers, effects: RefCell::default() })
    }
}

/// Ghosts of one dat that lack their values.
#[derive(Clone)]
pub struct Gap {
    pub ghosts: Rc<Ghosts>,
    /// The dats of the application, y first; `None` once the gap is known to be lost.
    pub operands: Option<Rc<[DatId]>>,
    /// The last time at which those were known to be as the application found them.
    pub time: u64,
}

/// The gaps in all dats. All ranks have the same ones.
#[derive(Default)]
pub struct Gaps {
    pub gaps: FxHashMap<DatId, Vec<Gap>>,
    /// When each dat was last written, and when one with its id was last freed. They are kept only while there are gaps.
    written: FxHashMap<DatId, u64>,
    freed: FxHashMap<DatId, u64>,
    pub time: u64,
    /// Whether the program may point a map at a gap after the map has been checked.
    pub maps_may_change: bool,
}

impl Gaps {
    /// A number that it has never given before.
    pub fn tick(&mut self) -> u64 {
        self.time += 1;
        self.time
    }

    #[inline]
    pub fn note_write(&mut self, dat: DatId) {
        if !self.gaps.is_empty() {
            let time = self.tick();
            self.written.insert(dat, time);
        }
    }

    pub fn note_replacement(&mut self, dat: DatId) {
        self.gaps.remove(&dat);
        self.note_write(dat);
    }

    /// Records that a dat's values are now those that `other` had, which gets this one's; or else all new.
    pub fn note_new_values(&mut self, dat: DatId, other: Option<DatId>) {
        match other {
            Some(other) => self.swap(dat, other),
            None => self.note_replacement(dat),
        }
    }

    /// Records that two dats have traded their rows. Their gaps go along, and those that depend on either are lost.
    fn swap(&mut self, first: DatId, second: DatId) {
        let traded = |&dat: &DatId| {
            if dat == first {
                second
            } else if dat == second {
                first
            } else {
                dat
            }
        };
        let mut taken = [second, first].map(|dat| self.gaps.get_mut(&dat).map(std::mem::take).unwrap_or_default());
        for gap in taken.iter_mut().flatten() {
            gap.operands = self.operands(gap).map(|operands| operands.iter().map(traded).collect());
        }
        self.note_write(first);
        self.note_write(second);
        for (dat, mut gaps) in [first, second].into_iter().zip(taken).filter(|(_, gaps)| !gaps.is_empty()) {
            for gap in &mut gaps {
                gap.time = self.time;
            }
            self.gaps.insert(dat, gaps);
        }
    }

    pub fn forget(&mut self, dat: DatId) {
        self.gaps.remove(&dat);
        if !self.gaps.is_empty() {
            let time = self.tick();
            self.freed.insert(dat, time);
        }
    }

    pub fn gap(&self, dat: DatId, at: usize) -> Option<&Gap> {
        self.gaps.get(&dat)?.get(at)
    }

    /// The dats to fill a gap from, unless it is lost.
    pub fn operands(&self, gap: &Gap) -> Option<Rc<[DatId]>> {
        let operands = gap.operands.as_ref()?;
        let mut read = operands.iter().zip(&gap.ghosts.pruning.pruned.reads).filter(|(_, is_read)| **is_read);
        let is_later = |time: Option<&u64>| time.is_some_and(|&time| time > gap.time);
        let has_changed = read.any(|(dat, _)| is_later(self.written.get(dat)));
        let is_gone = operands.iter().any(|dat| is_later(self.freed.get(dat)));
        (!has_changed && !is_gone).then(|| Rc::clone(operands))
    }

    /// Records that a dat has been given values that come from a lost gap.
    pub fn spread(&mut self, dat: DatId, ghosts: &Rc<Ghosts>) {
        let gaps = self.gaps.entry(dat).or_default();
        gaps.retain(|gap| !Rc::ptr_eq(&gap.ghosts, ghosts));
        gaps.push(Gap { ghosts: Rc::clone(ghosts), operands: None, time: 0 });
    }

    /// The other dats that a call may use, to fill the gaps in this one.
    pub fn sources(&self, dat: DatId) -> Vec<DatId> {
        let mut sources = Vec::new();
        if !self.gaps.contains_key(&dat) {
            return sources;
        }
        let mut waiting = vec![dat];
        while let Some(next) = waiting.pop() {
            for operands in self.gaps.get(&next).into_iter().flatten().filter_map(|gap| self.operands(gap)) {
                for &operand in operands.iter() {
                    if operand != dat && !sources.contains(&operand) {
                        sources.push(operand);
                        waiting.push(operand);
                    }
                }
            }
        }
        sources
    }

    /// Whether any dat has ghosts that were pruned, and are not filled yet.
    #[inline]
    pub fn exist(&self) -> bool {
        !self.gaps.is_empty()
    }
}
