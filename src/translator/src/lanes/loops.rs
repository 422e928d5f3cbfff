//! Tracing loops.
//!
//! A short loop is unrolled. Any other stays a loop: a uniform one if all lanes make the same iterations, and else one
//! that runs under a mask until the last lane has left.

use std::collections::BTreeMap;

use super::code::{Op, Value};
use super::objects::{Cell, Cells, Item};
use super::pointers::Meaning;
use super::trace::{Path, Tracer};
use crate::number::Scalar;
use crate::tree::{Expr, Flow, Jump, Loop, Statement, Stop, survives};

/// No loop is unrolled beyond these limits.
const MAX_UNROLLED_NODES: usize = 4000;
const MAX_UNROLLED_ITERATIONS: usize = 256;
/// The limit on iterations once lanes have begun to leave.
const MAX_UNCERTAIN_ITERATIONS: usize = 8;
/// A loop that has exceeded any of these, both in iterations and in operations, runs as well as a loop, and compiles
/// faster.
const WORTH_ROLLING: [(usize, usize); 2] = [(12, 256), (3, 1500)];
/// The same in operations, for a loop that holds another.
const WORTH_ROLLING_NEST: usize = 256;

/// The cells that a loop changes, with what a number for each would stand for, if one can.
type Changed = BTreeMap<Cell, Option<Meaning>>;
/// A value for each of those that has a number.
type Numbers = BTreeMap<Cell, Value>;

/// What one try at tracing a loop shows.
#[derive(PartialEq)]
enum Attempt {
    Done,
    /// It has shown more of what the loop changes.
    Incomplete,
    NotUniform,
}

/// The state of the tracer before a loop.
struct Start {
    path: Path,
    nodes: usize,
    exits: usize,
    uniform_loops: usize,
    extents: Vec<usize>,
}

/// The test that a loop starts with, what it must be for the loop to go on, and the rest of the body.
fn head(repeated: &Loop) -> Option<(&Expr, bool, &[Statement])> {
    let (Statement::If(test, then, otherwise), rest) = repeated.body.split_first()? else { return None };
    match (&then[..], &otherwise[..]) {
        ([], [Statement::Break]) => Some((test, true, rest)),
        ([Statement::Break], []) => Some((test, false, rest)),
        _ => None,
    }
}

impl Tracer<'_> {
    pub fn repeat(&mut self, repeated: &Loop) -> Flow<()> {
        let start = Start {
            path: self.path.clone(),
            nodes: self.code.nodes.len(),
            exits: self.exits.len(),
            uniform_loops: self.uniform_loops.len(),
            extents: self.extents.clone(),
        };
        let first_test = head(repeated).and_then(|(test, ..)| self.number(test).ok());
        let is_counted = first_test.is_some_and(|test| self.code.constant(test).is_some());
        self.rewind(&start);
        self.until(Jump::Break, |tracer| {
            for iterations in 1..=MAX_UNROLLED_ITERATIONS {
                tracer.iteration(&repeated.body, &repeated.step)?;
                if tracer.is_too_long(&start, iterations, is_counted) {
                    break;
                }
            }
            tracer.rolled(repeated, &start)
        })
    }

    fn rewind(&mut self, start: &Start) {
        self.path = start.path.clone();
        self.code.truncate(start.nodes);
        self.exits.truncate(start.exits);
        self.uniform_loops.truncate(start.uniform_loops);
        self.extents.clone_from(&start.extents);
        self.forget_loads_since(start.nodes);
        self.forget_what_may_change();
    }

    fn iteration(&mut self, body: &[Statement], step: &[Statement]) -> Flow<()> {
        self.spend(1)?;
        self.until(Jump::Continue, |tracer| tracer.block(body))?;
        self.block(step)
    }

    /// Whether to give up unrolling. A loop whose count is not constant can still end, at the end of a short array.
    fn is_too_long(&self, start: &Start, iterations: usize, is_counted: bool) -> bool {
        let ops = || self.code.nodes[start.nodes..].iter().map(|node| &node.op);
        let is_uncertain = self.exits.len() > start.exits && iterations > MAX_UNCERTAIN_ITERATIONS;
        if is_uncertain || ops().len() > MAX_UNROLLED_NODES {
            return true;
        }
        let operations = ops().filter(|op| !op.is_leaf()).count();
        let holds_loop = ops().any(|op| matches!(op, Op::Repeat(_)));
        let is_worth_rolling = WORTH_ROLLING.iter().any(|limits| iterations > limits.0 && operations > limits.1)
            || holds_loop && operations > WORTH_ROLLING_NEST
            || !is_counted && (holds_loop || ops().any(|op| op.array_access().is_some()));
        is_worth_rolling && !self.choices.unrolls_all
    }

    /// Each try shows more of the cells that the loop changes, until there are no more.
    fn rolled(&mut self, repeated: &Loop, start: &Start) -> Flow<()> {
        let mut changed = Changed::new();
        let mut may_be_uniform = true;
        loop {
            self.rewind(start);
            let attempt = if may_be_uniform && !self.masked_loops.contains(&std::ptr::from_ref(repeated)) {
                self.uniform(repeated, &mut changed)?
            } else {
                self.masked(repeated, &mut changed)?
            };
            may_be_uniform &= attempt != Attempt::NotUniform;
            if attempt == Attempt::Done && self.confirm_uniform_loops(start) {
                return Ok(());
            }
        }
    }

    /// A test can come to differ between lanes in a later iteration, of its own loop or of one around that.
    fn confirm_uniform_loops(&mut self, start: &Start) -> bool {
        self.code.settle(start.nodes);
        let inner = &self.uniform_loops[start.uniform_loops..];
        let mistaken: Vec<_> = inner.iter().filter(|(_, test)| self.code.is_varying(*test)).map(|it| it.0).collect();
        self.masked_loops.extend(&mistaken);
        mistaken.is_empty()
    }

    fn uniform(&mut self, repeated: &Loop, changed: &mut Changed) -> Flow<Attempt> {
        let Some((test, goes_on, body)) = head(repeated) else { return Ok(Attempt::NotUniform) };
        let mask = self.mask();
        let waiting = self.exits.len();
        let (variables, before) = self.carry_cells(changed);
        self.path.cells = before.clone();
        let start = self.code.push(Op::Repeat(mask), Scalar::Bool);

        let Some(test) = survives(self.number(test))? else { return Ok(Attempt::NotUniform) };
        let test = if goes_on { test } else { self.code.not(test) };
        if self.code.is_varying(test) || self.path.cells != before {
            return Ok(Attempt::NotUniform);
        }
        self.code.push(Op::Test(test), Scalar::Bool);
        self.uniform_loops.push((repeated, test));
        if survives(self.iteration(body, &repeated.step))?.is_none() || self.exits.len() > waiting {
            return Ok(Attempt::NotUniform);
        }
        let after = std::mem::take(&mut self.path.cells);
        let Some(next) = self.numbers_left(after, &before, changed) else { return Ok(Attempt::Incomplete) };
        let always = self.code.truth(true);
        self.end_loop(start, always, [(&variables, &next)]);
        self.path.cells = before;
        Ok(Attempt::Done)
    }

    /// Each cell is carried twice: as the running lanes see it, so that they can share a counter, and as each lane
    /// left it.
    fn masked(&mut self, repeated: &Loop, changed: &mut Changed) -> Flow<Attempt> {
        let entry_mask = self.path.mask;
        let outer_mask = self.outer_mask;
        let waiting = self.exits.len();
        let mask = self.mask();
        let [all, none] = [true, false].map(|truth| self.code.truth(truth));
        let [running, returned] = [all, none].map(|first| self.code.carry(first));
        let (results, after) = self.carry_cells(changed);
        let (variables, before) = self.carry_cells(changed);
        let start = self.code.push(Op::Repeat(mask), Scalar::Bool);

        self.outer_mask = mask;
        self.path = Path { mask: running, cells: before.clone() };
        let attempt = survives(self.iteration(&repeated.body, &repeated.step));
        self.outer_mask = outer_mask;
        let is_alive = attempt?.is_some();
        let exits = self.exits.split_off(waiting);
        if !is_alive && exits.is_empty() {
            return Err(Stop::failed(self.detour_reason.as_deref().unwrap_or("it has a loop that it cannot finish")));
        }

        let going_on = if is_alive { self.path.clone() } else { Path { mask: none, cells: before.clone() } };
        let Some(next) = self.numbers_left(going_on.cells, &before, changed) else { return Ok(Attempt::Incomplete) };
        let mut next_results = results.clone();
        let mut now_returned = returned;
        for exit in exits {
            let Some(left) = self.numbers_left(exit.path.cells, &before, changed) else {
                return Ok(Attempt::Incomplete);
            };
            for (cell, result) in &mut next_results {
                *result = self.code.select(exit.path.mask, left[cell], *result);
            }
            if exit.jump == Jump::Return {
                now_returned = self.code.or(now_returned, exit.path.mask);
            }
        }
        self.code.set_next(running, going_on.mask);
        self.code.set_next(returned, now_returned);
        let again = self.code.and(mask, going_on.mask);
        self.end_loop(start, again, [(&variables, &next), (&results, &next_results)]);
        self.code.settle(running);

        self.path = Path { mask: entry_mask, cells: after };
        if now_returned != returned {
            self.branch(returned, |tracer, side| if side { Err(tracer.jump(Jump::Return)) } else { Ok(Item::Null) })?;
        }
        Ok(Attempt::Done)
    }

    fn end_loop<const N: usize>(&mut self, start: Value, again: Value, carried: [(&Numbers, &Numbers); N]) {
        for (variables, next) in carried {
            for (cell, variable) in variables {
                self.code.set_next(*variable, next[cell]);
            }
        }
        self.code.end_region(start, Op::While(again));
        self.forget_loads_since(start);
        self.forget_what_may_change();
    }

    /// Makes a variable of the coming loop for each cell that it changes, and the cells that hold those.
    fn carry_cells(&mut self, changed: &mut Changed) -> (Numbers, Cells) {
        let mut variables = Numbers::new();
        let mut cells = self.path.cells.clone();
        for (&cell, meaning) in changed {
            let first = self.content(cell, cells.get(&cell)).map(|item| self.as_number(&item));
            let first = match (*meaning, first) {
                (Some(wanted), Some(Some((given, value)))) if given == wanted => Some(value),
                (Some(wanted @ Meaning::Number(_)), _) | (Some(wanted), None) => {
                    Some(self.code.integer(wanted.scalar(), 0))
                }
                _ => None,
            };
            let Some((meaning, first)) = meaning.zip(first) else {
                *meaning = None;
                cells.insert(cell, Item::Lost);
                continue;
            };
            let variable = self.code.carry(first);
            self.code.nodes[variable].name = Some(self.objects[cell.0].name.clone());
            variables.insert(cell, variable);
            cells.insert(cell, meaning.item(variable));
        }
        (variables, cells)
    }

    /// What a path through a loop's body leaves in the carried cells. `None` if it shows that `changed` was incomplete.
    fn numbers_left(&mut self, cells: Cells, before: &Cells, changed: &mut Changed) -> Option<Numbers> {
        let mut numbers = Numbers::new();
        let mut is_complete = true;
        for (cell, item) in cells {
            let known = changed.get(&cell).copied();
            if known == Some(None) || known.is_none() && before.get(&cell) == Some(&item) {
                continue;
            }
            match (known, self.as_number(&item)) {
                (Some(Some(wanted)), Some((given, value))) if given == wanted => {
                    numbers.insert(cell, value);
                }
                (_, number) => {
                    changed.insert(cell, number.map(|(meaning, _)| meaning).filter(|_| known.is_none()));
                    is_complete = false;
                }
            }
        }
        is_complete.then_some(numbers)
    }
}
