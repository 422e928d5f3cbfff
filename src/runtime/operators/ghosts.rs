//! Sets of pruned ghosts, and which of them a loop or an operator reaches. Each answer is worked out once.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::super::edits::fingerprint;
use super::super::{Runtime, Via};
use super::Built;
use crate::base::{Local, MapId, Result};
use crate::operator::{Operator, Pruned};

/// The answers that one set remembers. Only a program that keeps making operators gets that far.
const REMEMBERED: usize = 1 << 16;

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
    effects: RefCell<FxHashMap<(u64, VisitKey, u64), Effect>>,
}

/// The rows of a dat that a call reads or writes.
#[derive(Clone, Copy)]
pub enum Visit<'a> {
    /// Those of a direct loop.
    All,
    /// Those that a loop reaches through a map.
    Through(Via),
    /// Those that an operator reads of an input.
    Input(&'a Built, usize),
    /// Those of y that an operator covers, pruned or not.
    Output(&'a Built),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum VisitKey {
    All,
    Through(MapId, usize, usize),
    Input(u64, usize),
    Output(u64),
}

impl Visit<'_> {
    fn key(self) -> VisitKey {
        match self {
            Self::All => VisitKey::All,
            Self::Through(via) => VisitKey::Through(via.map, via.slot, via.slots),
            Self::Input(built, input) => VisitKey::Input(built.serial, input),
            Self::Output(built) => VisitKey::Output(built.serial),
        }
    }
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

impl Runtime {
    /// Collective the first time that it is asked, and for a map that the program may edit.
    #[inline]
    pub(super) fn effect_on(&mut self, ghosts: &Ghosts, visit: Visit<'_>) -> Result<Effect> {
        let key = (self.epoch(), visit.key(), self.version_of_map(visit));
        if let Some(effect) = ghosts.effects.borrow().get(&key) {
            return Ok(effect.clone());
        }
        let effect = self.find_effect(ghosts, visit)?;
        let mut effects = ghosts.effects.borrow_mut();
        if effects.len() == REMEMBERED {
            effects.clear();
        }
        effects.insert(key, effect.clone());
        Ok(effect)
    }

    /// Records that the program may write to the tables of its maps.
    pub fn expect_map_edits(&mut self) {
        self.unfilled.maps_may_change = true;
    }

    /// A number that changes whenever any rank edits a visit's map. Stencils are the library's own, and cost nothing.
    #[inline]
    fn version_of_map(&self, visit: Visit<'_>) -> u64 {
        match visit {
            Visit::Through(Via { map, .. }) if self.unfilled.maps_may_change && !self.is_stencil(map) => {
                let mine = fingerprint(bytemuck::cast_slice(self.mesh[map].local().values()));
                self.comm.reduce(mine, u64::wrapping_add)
            }
            _ => 0,
        }
    }

    #[cold]
    fn find_effect(&mut self, ghosts: &Ghosts, visit: Visit<'_>) -> Result<Effect> {
        let Pruning { definition, pruned, .. } = &*ghosts.pruning;
        if let Visit::Through(Via { map, .. }) = visit
            && (definition.serves(map) || self.stencil(map).is_ok_and(|stencil| stencil.reads.size() == 0))
        {
            return Ok(Effect::default());
        }
        self.meet("the search for pruned ghosts that a loop or an operator reads")?;
        let is_reached = self.rows_reached(definition, visit);
        let locator = self.locator(&definition.y().space);
        let also_covered = match visit {
            Visit::Output(Built { pruned: Some(theirs), .. }) => &theirs.numbers[..],
            _ => &[],
        };
        let mut hint = 0;
        let mut reaches = |number: &u64| {
            let row = locator.find(*number, &mut hint).expect("a block's elements stay on their ranks");
            is_reached[row.index()] || also_covered.binary_search(number).is_ok()
        };
        let (reached, others): (Vec<u64>, Vec<u64>) = ghosts.numbers.iter().partition(|number| reaches(number));
        let reaches_sources = self.comm.sum(pruned.sources.iter().any(reaches).into()) > 0;
        let first = self.comm.reduce(reached.first().copied().unwrap_or(u64::MAX), u64::min);
        let first = (first != u64::MAX).then_some(first);
        let leaves_others = first.is_some() && self.comm.sum(others.len()) > 0;
        Ok(Effect { first, others: leaves_others.then(|| Ghosts::new(&ghosts.pruning, others)), reaches_sources })
    }

    /// Collective. For each row that this rank owns of an operator's set, whether any rank's part of a visit reaches it.
    fn rows_reached(&self, operator: &Operator, visit: Visit<'_>) -> Vec<bool> {
        let set = operator.y().space.set;
        let mut is_reached = vec![matches!(visit, Visit::All); self.mesh[set].sizes.total()];
        let mut reach = |row: Local| is_reached[row.index()] = true;
        match visit {
            Visit::All => {}
            Visit::Input(built, input) => built.plan.for_each_read(input, reach),
            Visit::Output(built) => built.plan.for_each_written(reach),
            Visit::Through(via) => {
                let map = &self.mesh[via.map];
                for entries in map.local().slice(0..self.mesh[map.from].sizes.owned).iter() {
                    entries[via.slots()].iter().copied().for_each(&mut reach);
                }
                let halo = &self.halo(set).expect("halos exist").forest;
                let flags = |rows: &[Local]| rows.iter().map(|row| u8::from(is_reached[row.index()])).collect();
                let in_halo: Vec<(_, Vec<u8>)> = halo.leaves.iter().map(|(rank, rows)| (*rank, flags(rows))).collect();
                let by_others = self.comm.exchange(&in_halo).into_iter().flat_map(|(_, flags)| flags);
                for (row, flag) in halo.roots.iter().flat_map(|(_, rows)| rows).zip(by_others) {
                    is_reached[row.index()] |= flag != 0;
                }
            }
        }
        is_reached
    }
}
