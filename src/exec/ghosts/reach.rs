//! Which of some pruned ghosts a loop or an operator reaches. Each answer is worked out once.

use crate::base::{Local, Result};
use crate::operator::Operator;
use crate::store::{Effect, Ghosts, Pruning, Store, VisitKey, consistency, fingerprint};
use crate::task::{OperatorPlan, Via};

/// The answers that one set remembers. Only a program that keeps making operators gets that far.
const REMEMBERED: usize = 1 << 16;

/// The rows of a dat that a call reads or writes.
#[derive(Clone, Copy)]
pub enum Visit<'a> {
    /// Those of a direct loop.
    All,
    /// Those that a loop reaches through a map.
    Through(Via),
    /// Those that an operator reads of an input.
    Input(&'a OperatorPlan, usize),
    /// Those of y that an operator covers, pruned or not.
    Output(&'a OperatorPlan),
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

/// Collective the first time that it is asked, and for a map that the program may edit.
#[inline]
pub fn effect_on(store: &mut Store, ghosts: &Ghosts, visit: Visit<'_>) -> Result<Effect> {
    let key = (store.epoch(), visit.key(), version_of_map(store, visit));
    if let Some(effect) = ghosts.effects.borrow().get(&key) {
        return Ok(effect.clone());
    }
    let effect = find_effect(store, ghosts, visit)?;
    let mut effects = ghosts.effects.borrow_mut();
    if effects.len() == REMEMBERED {
        effects.clear();
    }
    effects.insert(key, effect.clone());
    Ok(effect)
}

/// A number that changes whenever any rank edits a visit's map. Stencils are the library's own, and cost nothing.
#[inline]
fn version_of_map(store: &Store, visit: Visit<'_>) -> u64 {
    match visit {
        Visit::Through(Via { map, .. }) if store.gaps.maps_may_change && !store.grids.is_stencil(map) => {
            let mine = fingerprint(bytemuck::cast_slice(store.mesh[map].local().values()));
            store.comm().reduce(mine, u64::wrapping_add)
        }
        _ => 0,
    }
}

#[cold]
fn find_effect(store: &mut Store, ghosts: &Ghosts, visit: Visit<'_>) -> Result<Effect> {
    let Pruning { definition, pruned, .. } = &*ghosts.pruning;
    if let Visit::Through(Via { map, .. }) = visit
        && (definition.serves(map)
            || store.grids.stencil(&store.mesh, map).is_ok_and(|stencil| stencil.reads.size() == 0))
    {
        return Ok(Effect::default());
    }
    consistency::check(store, "the search for pruned ghosts that a loop or an operator reads")?;
    let is_reached = rows_reached(store, definition, visit);
    let locator = store.grids.locator(&store.mesh, store.epoch(), &definition.y().space);
    let also_covered = match visit {
        Visit::Output(OperatorPlan { pruned: Some(theirs), .. }) => &theirs.numbers[..],
        _ => &[],
    };
    let mut hint = 0;
    let mut reaches = |number: &u64| {
        let row = locator.find(*number, &mut hint).expect("a block's elements stay on their ranks");
        is_reached[row.index()] || also_covered.binary_search(number).is_ok()
    };
    let (reached, others): (Vec<u64>, Vec<u64>) = ghosts.numbers.iter().partition(|number| reaches(number));
    let reaches_sources = store.comm().sum(pruned.sources.iter().any(reaches).into()) > 0;
    let first = store.comm().reduce(reached.first().copied().unwrap_or(u64::MAX), u64::min);
    let first = (first != u64::MAX).then_some(first);
    let leaves_others = first.is_some() && store.comm().sum(others.len()) > 0;
    Ok(Effect { first, others: leaves_others.then(|| Ghosts::new(&ghosts.pruning, others)), reaches_sources })
}

/// Collective. For each row that this rank owns of an operator's set, whether any rank's part of a visit reaches it.
fn rows_reached(store: &Store, operator: &Operator, visit: Visit<'_>) -> Vec<bool> {
    let set = operator.y().space.set;
    let mut is_reached = vec![matches!(visit, Visit::All); store.mesh[set].sizes.total()];
    let mut reach = |row: Local| is_reached[row.index()] = true;
    match visit {
        Visit::All => {}
        Visit::Input(built, input) => built.plan.for_each_read(input, reach),
        Visit::Output(built) => built.plan.for_each_written(reach),
        Visit::Through(via) => {
            let map = &store.mesh[via.map];
            for entries in map.local().slice(0..store.mesh[map.from].sizes.owned).iter() {
                entries[via.slots()].iter().copied().for_each(&mut reach);
            }
            let halo = &store.distribution.halo(set).expect("halos exist").forest;
            let flags = |rows: &[Local]| rows.iter().map(|row| u8::from(is_reached[row.index()])).collect();
            let in_halo: Vec<(_, Vec<u8>)> = halo.leaves.iter().map(|(rank, rows)| (*rank, flags(rows))).collect();
            let by_others = store.comm().exchange(&in_halo).into_iter().flat_map(|(_, flags)| flags);
            for (row, flag) in halo.roots.iter().flat_map(|(_, rows)| rows).zip(by_others) {
                is_reached[row.index()] |= flag != 0;
            }
        }
    }
    is_reached
}
