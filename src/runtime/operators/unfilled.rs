//! Keeps loops and operators from reading a ghost that was pruned.
//!
//! An application that prunes leaves a *gap* in y. The first call that reaches into a gap has it filled, with the values
//! that the application would have given, and the operator prunes no more. If what those values come from has been written
//! since, the gap is *lost*, and to read it is an error.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::super::{Arg, Loop, Runtime};
use super::Built;
use super::ghosts::{Ghosts, Visit};
use crate::base::{Access, DatId, Result};
use crate::grid::show;

/// Ghosts of one dat that lack their values.
#[derive(Clone)]
pub struct Gap {
    ghosts: Rc<Ghosts>,
    /// The dats of the application, y first; `None` once the gap is known to be lost.
    operands: Option<Rc<[DatId]>>,
    /// The last time at which those were known to be as the application found them.
    time: u64,
}

/// The gaps in all dats. All ranks have the same ones.
#[derive(Default)]
pub struct Unfilled {
    gaps: FxHashMap<DatId, Vec<Gap>>,
    /// When each dat was last written, and when one with its id was last freed. They are kept only while there are gaps.
    written: FxHashMap<DatId, u64>,
    freed: FxHashMap<DatId, u64>,
    time: u64,
    /// Whether the program may point a map at a gap after the map has been checked.
    pub(super) maps_may_change: bool,
}

impl Unfilled {
    /// A number that it has never given before.
    pub(super) fn tick(&mut self) -> u64 {
        self.time += 1;
        self.time
    }

    /// Records that some of a dat's rows have been written.
    #[inline]
    pub fn note_write(&mut self, dat: DatId) {
        if !self.gaps.is_empty() {
            let time = self.tick();
            self.written.insert(dat, time);
        }
    }

    /// Records that all of a dat's rows have been replaced.
    pub fn note_replacement(&mut self, dat: DatId) {
        self.gaps.remove(&dat);
        self.note_write(dat);
    }

    /// Records that two dats have traded their rows. Their gaps go along, and those that depend on either are lost.
    pub fn swap(&mut self, first: DatId, second: DatId) {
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
            gaps.iter_mut().for_each(|gap| gap.time = self.time);
            self.gaps.insert(dat, gaps);
        }
    }

    /// Records that a dat has been freed.
    pub fn forget(&mut self, dat: DatId) {
        self.gaps.remove(&dat);
        if !self.gaps.is_empty() {
            let time = self.tick();
            self.freed.insert(dat, time);
        }
    }

    fn gap(&self, dat: DatId, at: usize) -> Option<&Gap> {
        self.gaps.get(&dat)?.get(at)
    }

    /// The dats to fill a gap from, unless it is lost.
    fn operands(&self, gap: &Gap) -> Option<Rc<[DatId]>> {
        let operands = gap.operands.as_ref()?;
        let mut read = operands.iter().zip(&gap.ghosts.pruning.pruned.reads).filter(|(_, is_read)| **is_read);
        let is_later = |time: Option<&u64>| time.is_some_and(|&time| time > gap.time);
        let has_changed = read.any(|(dat, _)| is_later(self.written.get(dat)));
        let is_gone = operands.iter().any(|dat| is_later(self.freed.get(dat)));
        (!has_changed && !is_gone).then(|| Rc::clone(operands))
    }

    /// Records that a dat has been given values that come from a lost gap.
    fn spread(&mut self, dat: DatId, ghosts: &Rc<Ghosts>) {
        let gaps = self.gaps.entry(dat).or_default();
        gaps.retain(|gap| !Rc::ptr_eq(&gap.ghosts, ghosts));
        gaps.push(Gap { ghosts: Rc::clone(ghosts), operands: None, time: 0 });
    }
}

/// A lost gap that a call reaches, and the number of the first ghost that it does.
type Lost = (Rc<Ghosts>, u64);

impl Runtime {
    /// The other dats that a call may use, to fill the gaps in this one.
    pub fn sources_of_gaps(&self, dat: DatId) -> Vec<DatId> {
        let mut sources = Vec::new();
        if !self.unfilled.gaps.contains_key(&dat) {
            return sources;
        }
        let mut waiting = vec![dat];
        while let Some(next) = waiting.pop() {
            for operands in
                self.unfilled.gaps.get(&next).into_iter().flatten().filter_map(|gap| self.unfilled.operands(gap))
            {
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
    pub fn has_gaps(&self) -> bool {
        !self.unfilled.gaps.is_empty()
    }

    /// Fills the gaps that a loop reads, and follows those that it writes. Collective if any is new to it.
    #[inline]
    pub(in crate::runtime) fn check_ghosts_are_filled(&mut self, call: &Loop<'_>) -> Result<()> {
        if self.has_gaps() { self.fill_for_loop(call) } else { Ok(()) }
    }

    fn fill_for_loop(&mut self, call: &Loop<'_>) -> Result<()> {
        // A loop over all points, such as a copy, may carry a lost ghost along, as long as it stays at its point.
        let mut carried = Vec::new();
        for arg in call.dats().filter(|arg| arg.access != Access::Write) {
            let visit = arg.via.map_or(Visit::All, Visit::Through);
            let lost = self.fill_gaps(arg.dat, visit, &|| format!("loop {:?}", call.name))?;
            for lost in lost.into_iter().filter(|_| arg.access.reads()) {
                match arg.via {
                    None if !call.args.iter().any(leaves_its_element) => carried.push(lost.0),
                    None => self.refuse_to_read("the loop", arg.dat, &lost)?,
                    Some(via) => self.refuse_to_read(&format!("map {:?}", self.mesh[via.map].name), arg.dat, &lost)?,
                }
            }
        }
        for arg in call.dats().filter(|arg| arg.access == Access::Write) {
            match arg.via {
                Some(via) => self.overwrite(arg.dat, Visit::Through(via))?,
                None => self.unfilled.note_replacement(arg.dat),
            }
        }
        for ghosts in &carried {
            call.dats().filter(|arg| arg.access.writes()).for_each(|arg| self.unfilled.spread(arg.dat, ghosts));
        }
        Ok(())
    }

    /// Fills the gaps that an application reads. Collective if any is new to it.
    pub(super) fn fill_for_operator(&mut self, built: &Built, name: &str, dats: &[DatId]) -> Result<()> {
        if self.unfilled.gaps.is_empty() {
            return Ok(());
        }
        for (input, &dat) in dats.iter().enumerate() {
            for lost in self.fill_gaps(dat, Visit::Input(built, input), &|| format!("operator {name:?}"))? {
                self.refuse_to_read("a row", dat, &lost)?;
                self.warn_of_tolerated(format_args!("operator {name:?}"));
            }
        }
        Ok(())
    }

    /// Records what an application has written of y, and what it has left out. Collective if that is new to a gap.
    pub(super) fn note_application(&mut self, built: &Built, dats: &[DatId]) -> Result<()> {
        let y = dats[0];
        self.overwrite(y, Visit::Output(built))?;
        self.unfilled.note_write(y);
        if built.pruned.is_none() && self.unfilled.gaps.is_empty() {
            return Ok(());
        }
        // This write spares the gaps that `overwrite` has not found lost.
        let time = self.unfilled.time;
        let gaps = self.unfilled.gaps.entry(y).or_default();
        gaps.iter_mut().for_each(|gap| gap.time = time);
        if let Some(ghosts) = &built.pruned {
            let operands = ghosts.pruning.pruned.can_wait.then(|| dats.into());
            gaps.push(Gap { ghosts: Rc::clone(ghosts), operands, time });
        } else if gaps.is_empty() {
            self.unfilled.gaps.remove(&y);
        }
        Ok(())
    }

    /// Narrows a dat's gaps to the ghosts that a visit does not write.
    fn overwrite(&mut self, dat: DatId, visit: Visit<'_>) -> Result<()> {
        let Some(mut gaps) = self.unfilled.gaps.get_mut(&dat).map(std::mem::take) else { return Ok(()) };
        for at in (0..gaps.len()).rev() {
            let effect = self.effect_on(&gaps[at].ghosts, visit)?;
            if effect.first.is_some() && effect.others.is_none() {
                gaps.remove(at);
                continue;
            }
            let gap = &mut gaps[at];
            gap.operands = self.unfilled.operands(gap).filter(|_| !effect.reaches_sources);
            if let Some(others) = effect.others {
                gap.ghosts = others;
            }
        }
        self.unfilled.gaps.insert(dat, gaps);
        Ok(())
    }

    /// Fills the gaps of a dat that a visit reaches, and returns those that are lost.
    fn fill_gaps(&mut self, dat: DatId, visit: Visit<'_>, visitor: &dyn Fn() -> String) -> Result<Vec<Lost>> {
        let mut lost = Vec::new();
        let mut at = 0;
        while let Some(ghosts) = self.unfilled.gap(dat, at).map(|gap| Rc::clone(&gap.ghosts)) {
            let Some(first) = self.effect_on(&ghosts, visit)?.first else {
                at += 1;
                continue;
            };
            let pruning = &ghosts.pruning;
            let operands = self.unfilled.gap(dat, at).and_then(|gap| self.unfilled.operands(gap));
            let was_on = pruning.is_on.replace(false);
            // A program may have told only some ranks that it has written a dat.
            let is_lost = self.comm.sum(operands.is_none().into()) > 0;
            let Some(operands) = operands.filter(|_| !is_lost) else {
                lost.push((ghosts, first));
                at += 1;
                continue;
            };
            if was_on {
                let name = &pruning.definition.name;
                let ghost = self.name_ghost(&ghosts, first, dat);
                self.notice(format!("operator {name:?} prunes no more, as {} reaches {ghost}", visitor()));
            }
            self.unfilled.gaps.entry(dat).or_default().remove(at);
            let filled = self.apply_to_rows(&pruning.definition, &ghosts.numbers, &operands);
            filled.map_err(|error| pruning.definition.blame(error))?;
            // That may have filled or narrowed the others.
            lost.clear();
            at = 0;
        }
        Ok(lost)
    }

    fn name_ghost(&self, ghosts: &Ghosts, number: u64, dat: DatId) -> String {
        let space = &ghosts.pruning.definition.y().space;
        format!("the ghost {} of dat {:?}", show(&space.points.at(number), space.axes()), self.mesh[dat].name)
    }

    #[cold]
    fn refuse_to_read(&mut self, reader: &str, dat: DatId, (ghosts, first): &Lost) -> Result<()> {
        let ghost = self.name_ghost(ghosts, *first, dat);
        let operator = &ghosts.pruning.definition.name;
        self.tolerate(format!(
            "{reader} reads {ghost}, but operator {operator:?} has pruned it, and the values to compute it from are gone; \
             tell that operator of a stencil that reads this ghost, or of none"
        ))
    }
}

/// Whether an argument takes values away from the element that they are read at.
fn leaves_its_element(arg: &Arg<'_>) -> bool {
    match arg {
        Arg::Dat(arg) => arg.via.is_some() && arg.access.writes(),
        Arg::Global(_, access) => access.writes() && *access != Access::Work,
        _ => false,
    }
}
