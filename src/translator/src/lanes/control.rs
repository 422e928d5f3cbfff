//! Tracing branches, jumps and loops, where lanes part and meet again.

use std::collections::BTreeMap;

use super::code::{Op, Value};
use super::memory::{Cell, Cells, Item};
use super::trace::{Flow, Path, Stop, Tracer};
use crate::number::{Operator, Scalar};
use crate::tree::{Case, Loop, Statement};

/// A loop is unrolled if it ends within these limits.
const MAX_UNROLLED_NODES: usize = 4000;
const MAX_UNROLLED_ROUNDS: usize = 256;
/// The limit on rounds once lanes have begun to leave.
const MAX_UNCERTAIN_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Break,
    Continue,
    Return,
}

pub struct Exit {
    jump: Jump,
    path: Path,
}

/// The cells that a loop changes, with the types of those that hold numbers.
type Changed = BTreeMap<Cell, Option<Scalar>>;

/// Turns "no lane goes on" from an error into a result.
fn survives<T>(outcome: Flow<T>) -> Flow<Option<T>> {
    match outcome {
        Err(Stop::Left) => Ok(None),
        other => other.map(Some),
    }
}

impl Tracer<'_> {
    /// What follows a jump that only some lanes take is skipped if all of them do.
    pub fn block(&mut self, statements: &[Statement]) -> Flow<()> {
        let waiting = self.exits.len();
        for (position, statement) in statements.iter().enumerate() {
            if self.exits.len() > waiting {
                return self.guarded(|tracer| tracer.block(&statements[position..]))?.ok_or(Stop::Left);
            }
            self.statement(statement)?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Flow<()> {
        match statement {
            Statement::Evaluate(expression) => self.evaluate(expression).map(drop),
            Statement::If(test, then, otherwise) => {
                let test = self.number(test)?;
                let side =
                    |tracer: &mut Self, side| tracer.block(if side { then } else { otherwise }).map(|()| Item::Null);
                self.branch(test, side).map(drop)
            }
            Statement::Loop(repeated) => self.repeat(repeated),
            Statement::Switch(value, cases) => {
                let value = self.number(value)?;
                self.until(Jump::Break, |tracer| tracer.switch(value, cases))
            }
            Statement::Break => Err(self.jump(Jump::Break)),
            Statement::Continue => Err(self.jump(Jump::Continue)),
            Statement::Return(value) => {
                if let Some(value) = value {
                    let result = self.evaluate(value)?;
                    self.set_result(result);
                }
                Err(self.jump(Jump::Return))
            }
        }
    }

    fn jump(&mut self, jump: Jump) -> Stop {
        let path = Path { mask: self.path.mask, cells: std::mem::take(&mut self.path.cells) };
        self.exits.push(Exit { jump, path });
        Stop::Left
    }

    /// Traces `side(true)` for the lanes of `test` and `side(false)` for the others, and merges what they leave.
    pub fn branch(&mut self, test: Value, mut side: impl FnMut(&mut Self, bool) -> Flow<Item>) -> Flow<Item> {
        if let Some(known) = self.code.known_truth(test) {
            return side(self, known);
        }
        self.spend(self.path.cells.len() / 8)?;
        let (entry, waiting) = (self.path.clone(), self.exits.len());
        let mut trace_side = |tracer: &mut Self, which: bool| {
            let lanes = if which { test } else { tracer.code.not(test) };
            tracer.path = Path { mask: tracer.code.and(entry.mask, lanes), cells: entry.cells.clone() };
            let result = tracer.guarded(|tracer| side(tracer, which))?;
            Ok(result.map(|result| (result, tracer.path.clone())))
        };
        let (result, path) = match (trace_side(self, true)?, trace_side(self, false)?) {
            (Some((a, then)), Some((b, otherwise))) => {
                self.merge_cells(test, &then.cells);
                let mask = self.code.or(then.mask, otherwise.mask);
                (self.merge(test, a, b), Path { mask, cells: std::mem::take(&mut self.path.cells) })
            }
            (a, b) => a.or(b).ok_or(Stop::Left)?,
        };
        self.path = path;
        self.restore_mask(entry.mask, waiting);
        Ok(result)
    }

    fn guarded<T>(&mut self, body: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<Option<T>> {
        let mask = self.mask();
        let start = self.code.push(Op::Guard(mask), Scalar::Bool);
        let outcome = survives(body(self));
        self.code.end_region(start, Op::EndGuard);
        outcome
    }

    /// If no path is waiting elsewhere, the lanes that entered a statement are all here. A detour ends the batch.
    fn restore_mask(&mut self, entry: Value, waiting: usize) {
        if self.exits.len() == waiting {
            self.path.mask = entry;
        }
    }

    /// Traces `body`, and gathers the paths that leave it by `jump`.
    pub fn until(&mut self, jump: Jump, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let (entry, waiting) = (self.path.mask, self.exits.len());
        let is_alive = survives(body(self))?.is_some();
        let arrivals = self.exits.extract_if(waiting.., |exit| exit.jump == jump).map(|exit| exit.path).collect();
        self.join(is_alive, arrivals)?;
        self.restore_mask(entry, waiting);
        Ok(())
    }

    fn join(&mut self, is_alive: bool, mut arrivals: Vec<Path>) -> Flow<()> {
        if !is_alive {
            self.path = arrivals.pop().ok_or(Stop::Left)?;
        }
        for path in arrivals.iter().rev() {
            self.spend(path.cells.len() / 8)?;
            self.merge_cells(path.mask, &path.cells);
            self.path.mask = self.code.or(self.path.mask, path.mask);
        }
        Ok(())
    }

    fn switch(&mut self, value: Value, cases: &[Case]) -> Flow<()> {
        let entry = self.path.clone();
        let mut unmatched = self.code.truth(true);
        let mut matches = Vec::new();
        for case in cases {
            matches.push(case.label.map(|label| {
                let label = self.code.number(label.convert(self.code.scalar(value)));
                let is_match = self.code.binary(Operator::Equal, value, label);
                let others = self.code.not(is_match);
                unmatched = self.code.and(unmatched, others);
                is_match
            }));
        }
        // Without a default, the unmatched lanes enter after the last case.
        let last = matches.iter().all(Option::is_some).then_some((None, &[][..]));
        let mut is_alive = false;
        for (lanes, body) in matches.into_iter().zip(cases.iter().map(|case| &case.body[..])).chain(last) {
            let mask = self.code.and(entry.mask, lanes.unwrap_or(unmatched));
            let entering =
                (self.code.known_truth(mask) != Some(false)).then(|| Path { mask, cells: entry.cells.clone() });
            is_alive = survives(self.join(is_alive, entering.into_iter().collect()))?.is_some()
                && self.guarded(|tracer| tracer.block(body))?.is_some();
        }
        if is_alive { Ok(()) } else { Err(Stop::Left) }
    }

    fn round(&mut self, repeated: &Loop) -> Flow<()> {
        self.spend(1)?;
        self.until(Jump::Continue, |tracer| tracer.block(&repeated.body))?;
        self.block(&repeated.step)
    }

    fn repeat(&mut self, repeated: &Loop) -> Flow<()> {
        let (entry, length, waiting) = (self.path.clone(), self.code.nodes.len(), self.exits.len());
        let rewind = |tracer: &mut Self| {
            tracer.code.truncate(length);
            tracer.exits.truncate(waiting);
            tracer.path = entry.clone();
        };
        self.until(Jump::Break, |tracer| {
            for round in 0..MAX_UNROLLED_ROUNDS {
                tracer.round(repeated)?;
                let is_uncertain = tracer.exits.len() > waiting && round >= MAX_UNCERTAIN_ROUNDS;
                if is_uncertain || tracer.code.nodes.len() > length + MAX_UNROLLED_NODES {
                    break;
                }
            }
            // Each try shows more of the cells that the loop changes, until there are no more.
            let mut changed = Changed::new();
            loop {
                rewind(tracer);
                if tracer.rolled(repeated, &mut changed)? {
                    return Ok(());
                }
            }
        })
    }

    /// Traces a loop as a loop, unless it changes cells that `changed` lacks, which are then added.
    fn rolled(&mut self, repeated: &Loop, changed: &mut Changed) -> Flow<bool> {
        let (entry_mask, outer_mask, waiting) = (self.path.mask, self.outer_mask, self.exits.len());
        self.outer_mask = self.mask();
        let [all, none] = [true, false].map(|truth| self.code.truth(truth));
        let (running, returned) = (self.carry(all), self.carry(none));
        self.carry_cells(changed);
        let (before, first_inner_object) = (self.path.cells.clone(), self.objects.len());

        let start = self.code.push(Op::Repeat, Scalar::Bool);
        self.path.mask = running;
        let is_alive = survives(self.round(repeated))?.is_some();
        let still_running = if is_alive { self.path.mask } else { none };
        let exits = self.exits.split_off(waiting);
        let returns = exits.iter().filter(|exit| exit.jump == Jump::Return);
        let now_returned = returns.fold(returned, |mask, exit| self.code.or(mask, exit.path.mask));
        let joined = self.join(is_alive, exits.into_iter().map(|exit| exit.path).collect());
        joined.map_err(|_| {
            Stop::failed(self.detour_reason.as_deref().unwrap_or("it has a loop that it cannot finish"))
        })?;
        self.path.cells.split_off(&(first_inner_object, 0));
        let is_complete = self.finish_round(&before, running, changed);
        self.carry_on(running, still_running);
        self.carry_on(returned, now_returned);
        let again = self.code.and(self.outer_mask, still_running);
        self.code.end_region(start, Op::While(again));

        self.outer_mask = outer_mask;
        self.path = Path { mask: entry_mask, cells: before };
        if now_returned != returned {
            self.branch(returned, |tracer, side| if side { Err(tracer.jump(Jump::Return)) } else { Ok(Item::Null) })?;
        }
        Ok(is_complete)
    }

    fn carry(&mut self, first: Value) -> Value {
        self.code.push(Op::Carried(first, first), self.code.scalar(first))
    }

    fn carry_on(&mut self, variable: Value, value: Value) {
        if let Op::Carried(_, next) = &mut self.code.nodes[variable].op {
            *next = value;
        }
    }

    fn carry_cells(&mut self, changed: &Changed) {
        for (&cell, scalar) in changed {
            let current = self.path.cells.get(&cell).cloned();
            let item = scalar.map_or(Item::Lost, |scalar| {
                let first = match self.content(cell, current.as_ref()) {
                    Some(Item::Number(value)) if self.code.scalar(value) == scalar => value,
                    _ => self.code.integer(scalar, 0),
                };
                let variable = self.carry(first);
                self.code.nodes[variable].name = Some(self.objects[cell.0].name.clone());
                Item::Number(variable)
            });
            self.path.cells.insert(cell, item);
        }
    }

    /// Gives the carried cells their next values, and says whether no other cell has changed.
    fn finish_round(&mut self, before: &Cells, running: Value, changed: &mut Changed) -> bool {
        let mut is_complete = true;
        for (cell, item) in std::mem::take(&mut self.path.cells) {
            let scalar = if let Item::Number(value) = item { Some(self.code.scalar(value)) } else { None };
            match (changed.get(&cell), before.get(&cell), &item) {
                (Some(None), ..) => {}
                (Some(known), Some(&Item::Number(variable)), &Item::Number(value)) if *known == scalar => {
                    let next = self.code.select(running, value, variable);
                    self.carry_on(variable, next);
                }
                (_, Some(old), _) if *old == item => {}
                (known, ..) => {
                    changed.insert(cell, scalar.filter(|_| known.is_none()));
                    is_complete = false;
                }
            }
        }
        is_complete
    }
}
