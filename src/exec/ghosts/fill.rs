//! Keeps loops and operators from reading a ghost that was pruned.

use std::rc::Rc;

use super::reach::{Visit, effect_on};
use crate::base::{Access, DatId, Result};
use crate::exec::operator::apply_once;
use crate::grid::show;
use crate::operator::{Operator, Scope};
use crate::schedule::operator::{build, which_are_y};
use crate::store::{Fresh, Gap, Ghosts, Place, Store};
use crate::task::{Arg, Loop, OperatorPlan};

/// A lost gap that a call reaches, and the number of the first ghost that it does.
type Lost = (Rc<Ghosts>, u64);

/// Fills the gaps that a loop reads, and follows those that it writes. Collective if any is new to it.
pub fn before_loop(store: &mut Store, call: &Loop<'_>) -> Result<()> {
    // A loop over all points, such as a copy, may carry a lost ghost along, as long as it stays at its point.
    let mut carried = Vec::new();
    for arg in call.dats().filter(|arg| arg.access != Access::Write) {
        let visit = arg.via.map_or(Visit::All, Visit::Through);
        let lost = fill_gaps(store, arg.dat, visit, &|| format!("loop {:?}", call.name))?;
        for lost in lost.into_iter().filter(|_| arg.access.reads()) {
            match arg.via {
                None if !call.args.iter().any(leaves_its_element) => carried.push(lost.0),
                None => refuse_to_read(store, "the loop", arg.dat, &lost)?,
                Some(via) => refuse_to_read(store, &format!("map {:?}", store.mesh[via.map].name), arg.dat, &lost)?,
            }
        }
    }
    for arg in call.dats().filter(|arg| arg.access == Access::Write) {
        match arg.via {
            Some(via) => overwrite(store, arg.dat, Visit::Through(via))?,
            None => store.gaps.note_replacement(arg.dat),
        }
    }
    for ghosts in &carried {
        for arg in call.dats().filter(|arg| arg.access.writes()) {
            store.gaps.spread(arg.dat, ghosts);
        }
    }
    Ok(())
}

/// Fills the gaps that an application reads. Collective if any is new to it.
fn fill_for_operator(store: &mut Store, built: &OperatorPlan, name: &str, dats: &[DatId]) -> Result<()> {
    if store.gaps.gaps.is_empty() {
        return Ok(());
    }
    for (input, &dat) in dats.iter().enumerate() {
        for lost in fill_gaps(store, dat, Visit::Input(built, input), &|| format!("operator {name:?}"))? {
            refuse_to_read(store, "a row", dat, &lost)?;
            store.context.notices.warn_of_tolerated(format_args!("operator {name:?}"));
        }
    }
    Ok(())
}

/// Records what an application has written of y, and what it has left out. Collective if that is new to a gap.
fn note_application(store: &mut Store, built: &OperatorPlan, dats: &[DatId]) -> Result<()> {
    let y = dats[0];
    overwrite(store, y, Visit::Output(built))?;
    store.gaps.note_write(y);
    if built.pruned.is_none() && store.gaps.gaps.is_empty() {
        return Ok(());
    }
    // This write spares the gaps that `overwrite` has not found lost.
    let time = store.gaps.time;
    let gaps = store.gaps.gaps.entry(y).or_default();
    for gap in gaps.iter_mut() {
        gap.time = time;
    }
    if let Some(ghosts) = &built.pruned {
        let operands = ghosts.pruning.pruned.can_wait.then(|| dats.into());
        gaps.push(Gap { ghosts: Rc::clone(ghosts), operands, time });
    } else if gaps.is_empty() {
        store.gaps.gaps.remove(&y);
    }
    Ok(())
}

/// Narrows a dat's gaps to the ghosts that a visit does not write.
fn overwrite(store: &mut Store, dat: DatId, visit: Visit<'_>) -> Result<()> {
    let Some(mut gaps) = store.gaps.gaps.get_mut(&dat).map(std::mem::take) else { return Ok(()) };
    for at in (0..gaps.len()).rev() {
        let effect = effect_on(store, &gaps[at].ghosts, visit)?;
        if effect.first.is_some() && effect.others.is_none() {
            gaps.remove(at);
            continue;
        }
        let gap = &mut gaps[at];
        gap.operands = store.gaps.operands(gap).filter(|_| !effect.reaches_sources);
        if let Some(others) = effect.others {
            gap.ghosts = others;
        }
    }
    store.gaps.gaps.insert(dat, gaps);
    Ok(())
}

/// Fills the gaps of a dat that a visit reaches, and returns those that are lost.
fn fill_gaps(store: &mut Store, dat: DatId, visit: Visit<'_>, visitor: &dyn Fn() -> String) -> Result<Vec<Lost>> {
    let mut lost = Vec::new();
    let mut at = 0;
    while let Some(ghosts) = store.gaps.gap(dat, at).map(|gap| Rc::clone(&gap.ghosts)) {
        let Some(first) = effect_on(store, &ghosts, visit)?.first else {
            at += 1;
            continue;
        };
        let pruning = &ghosts.pruning;
        let operands = store.gaps.gap(dat, at).and_then(|gap| store.gaps.operands(gap));
        let was_on = pruning.is_on.replace(false);
        // A program may have told only some ranks that it has written a dat.
        let is_lost = store.comm().sum(operands.is_none().into()) > 0;
        let Some(operands) = operands.filter(|_| !is_lost) else {
            lost.push((ghosts, first));
            at += 1;
            continue;
        };
        if was_on {
            let name = &pruning.definition.name;
            let ghost = name_ghost(store, &ghosts, first, dat);
            store.context.notices.notice(format!("operator {name:?} prunes no more, as {} reaches {ghost}", visitor()));
        }
        store.gaps.gaps.entry(dat).or_default().remove(at);
        let filled = apply_to_rows(store, &pruning.definition, &ghosts.numbers, &operands);
        filled.map_err(|error| pruning.definition.blame(error))?;
        // That may have filled or narrowed the others.
        lost.clear();
        at = 0;
    }
    Ok(lost)
}

fn name_ghost(store: &Store, ghosts: &Ghosts, number: u64, dat: DatId) -> String {
    let space = &ghosts.pruning.definition.y().space;
    format!("the ghost {} of dat {:?}", show(&space.points.at(number), space.axes()), store.mesh[dat].name)
}

#[cold]
fn refuse_to_read(store: &mut Store, reader: &str, dat: DatId, (ghosts, first): &Lost) -> Result<()> {
    let ghost = name_ghost(store, ghosts, *first, dat);
    let operator = &ghosts.pruning.definition.name;
    store.context.notices.tolerate(format!(
        "{reader} reads {ghost}, but operator {operator:?} has pruned it, and the values to compute it from are gone; \
             tell that operator of a stencil that reads this ghost, or of none"
    ))
}

/// Whether an argument takes values away from the element that they are read at.
fn leaves_its_element(arg: &Arg) -> bool {
    match arg {
        Arg::Dat(arg) => arg.via.is_some() && arg.access.writes(),
        Arg::Global(_, access) => access.writes() && *access != Access::Work,
        _ => false,
    }
}

/// Fills the gaps that an application reads, and records those that it leaves. Collective if any is new to it.
pub fn before_application(store: &mut Store, built: &OperatorPlan, name: &str, dats: &[DatId]) -> Result<()> {
    fill_for_operator(store, built, name, dats)?;
    note_application(store, built, dats)
}

/// Collective. Computes some rows that an application has pruned. That happens once, so the host does it.
fn apply_to_rows(store: &mut Store, definition: &Operator, numbers: &[u64], dats: &[DatId]) -> Result<()> {
    store.finish_exchanges()?;
    let built = build(store, definition, which_are_y(&store.mesh, dats), Scope::Only(numbers))?;
    before_application(store, &built, &definition.name, dats)?;
    dats.iter().try_for_each(|&dat| store.make_current(dat, Place::Host))?;
    apply_once(store, definition, &built.plan, dats)?;
    store.mesh[dats[0]].stale_halo |= built.plan.changes_halo;
    store.set_fresh(dats[0], Fresh::Only(Place::Host));
    Ok(())
}
