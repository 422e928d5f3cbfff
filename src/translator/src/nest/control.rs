//! Building branches, jumps and loops, where paths part and meet again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::{replace, take};
use std::slice;

use super::build::{Builder, Cell, Exit, Path, RESULT};
use super::statement::Label;
use super::values::{either, is_linear};
use super::{For, Object, Op, Polynomial, Statement, Value, all};
use crate::number::{Operator, Scalar};
use crate::tree::{self, Case, Flow, Jump, Kind, Stop, survives};

/// A loop over a few fields or directions is unrolled, so that the small arrays which it indexes need no memory.
const MAX_UNROLLED_ITERATIONS: i128 = 5;

/// How a loop changes a cell.
#[derive(Clone, PartialEq)]
enum Change {
    Any(Kind, Option<Object>),
    /// Each iteration adds this.
    Step(Polynomial),
}

/// One iteration of a loop, built with the cells that are known to change.
struct Iteration {
    counter: Value,
    head: Path,
    statements: Vec<Statement>,
    /// `None` if no path gets to the end.
    end: Option<Path>,
}

/// What to go back to when a loop is built again.
struct Checkpoint {
    path: Path,
    statements: usize,
    exits: usize,
    computed: usize,
    spilled: usize,
}

impl Builder<'_> {
    pub fn block(&mut self, statements: &[tree::Statement]) -> Flow<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &tree::Statement) -> Flow<()> {
        match statement {
            tree::Statement::Evaluate(expression) => self.evaluate(expression).map(drop),
            tree::Statement::If(test, then, otherwise) => {
                let test = self.evaluate(test)?;
                self.branch(test, |builder, side| builder.block(if side { then } else { otherwise }))
            }
            tree::Statement::Loop(repeated) => self.until(Jump::Break, |builder| builder.repeat(repeated)),
            tree::Statement::Switch(value, cases) => {
                let value = self.evaluate(value)?;
                self.until(Jump::Break, |builder| builder.switch(value, cases))
            }
            tree::Statement::Break => Err(self.jump(Jump::Break)),
            tree::Statement::Continue => Err(self.jump(Jump::Continue)),
            tree::Statement::Return(value) => {
                if let Some(value) = value {
                    let result = self.evaluate(value)?;
                    self.path.cells.insert(RESULT, result);
                }
                Err(self.jump(Jump::Return))
            }
        }
    }

    fn jump(&mut self, jump: Jump) -> Stop {
        self.labels += 1;
        self.statements.push(Statement::Leave(self.labels));
        self.exits.push(Exit { jump, site: self.labels, path: take(&mut self.path) });
        Stop::Left
    }

    /// Builds a block of its own, and returns it with the path that gets to its end.
    fn apart(&mut self, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<(Vec<Statement>, Option<Path>)> {
        self.spend(self.path.cells.len() / 8)?;
        let outer = take(&mut self.statements);
        let computed = self.computed.len();
        let is_alive = survives(body(self))?.is_some();
        self.computed.truncate(computed);
        Ok((replace(&mut self.statements, outer), is_alive.then(|| take(&mut self.path))))
    }

    pub fn branch(&mut self, test: Value, mut side: impl FnMut(&mut Self, bool) -> Flow<()>) -> Flow<()> {
        if let Some(known) = self.values.constant(test) {
            return side(self, known.as_integer() != 0);
        }
        let entry = self.path.clone();
        let first_inner = self.values.count();
        let (mut then, then_end) = self.apart(|builder| side(builder, true))?;
        self.path = entry.clone();
        let (mut otherwise, otherwise_end) = self.apart(|builder| side(builder, false))?;
        // The one side that goes on follows the `If`, so that its values stay in scope.
        let (rest, end) = match (then_end, otherwise_end) {
            (Some(a), Some(b)) => {
                let mut assignments = self.join(&entry, &[a, b], first_inner, Some(test));
                otherwise.extend(assignments.pop());
                then.extend(assignments.pop());
                (Vec::new(), Some(take(&mut self.path)))
            }
            (Some(end), None) => (take(&mut then), Some(end)),
            (None, end) => (take(&mut otherwise), end),
        };
        self.statements.push(Statement::If(test, then, otherwise));
        self.statements.extend(rest);
        self.path = end.ok_or(Stop::Left)?;
        Ok(())
    }

    /// Makes one path of several, and returns the statement that each must end with. Two may have parted on a `test`.
    fn join(&mut self, entry: &Path, paths: &[Path], first_inner: Value, test: Option<Value>) -> Vec<Statement> {
        let mut assignments = vec![Vec::new(); paths.len()];
        let mut joined = Path { cells: BTreeMap::new(), memory: entry.memory.clone() };
        joined.memory.retain(|address, value| paths.iter().all(|path| path.memory.get(address) == Some(value)));
        for cell in paths.iter().flat_map(|path| path.cells.keys()).collect::<BTreeSet<_>>() {
            let held: Vec<Option<Value>> = paths.iter().map(|path| path.cells.get(cell).copied()).collect();
            let set: Vec<Value> = held.iter().flatten().copied().collect();
            let is_same = held.iter().all(|value| *value == held[0]) && self.is_older(set[0], first_inner);
            let kind = self.values.kind(set[0]);
            let value = match (test, &set[..]) {
                _ if is_same => set[0],
                _ if set.iter().any(|value| self.values.kind(*value) != kind) => {
                    self.spilled.extend((*cell != RESULT).then_some(cell.0));
                    continue;
                }
                (Some(test), &[a, b]) if self.is_available(a, first_inner) && self.is_available(b, first_inner) => {
                    self.values.select(test, a, b)
                }
                _ => {
                    let (_, object) = self.common(&set);
                    let variable = self.values.source(Op::Phi, kind, object);
                    for (pairs, value) in assignments.iter_mut().zip(held) {
                        pairs.push((variable, value.unwrap_or_else(|| self.values.zero(kind))));
                    }
                    variable
                }
            };
            joined.cells.insert(*cell, value);
        }
        self.path = joined;
        assignments.into_iter().map(Statement::Assign).collect()
    }

    /// What a variable is that may hold any of these.
    fn common(&mut self, values: &[Value]) -> (Kind, Option<Object>) {
        let object = values.iter().map(|value| self.values.object(*value)).fold(None, either);
        if object == Some(Object::Unknown) {
            for pointer in values {
                self.escape(*pointer);
            }
        }
        (self.values.kind(values[0]), object)
    }

    /// Builds `body`, and gathers the paths that leave it by `jump`.
    pub fn until(&mut self, jump: Jump, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let entry = self.path.clone();
        let first_inner = self.values.count();
        let waiting = self.exits.len();
        let start = self.statements.len();
        let computed = self.computed.len();
        if survives(body(self))?.is_some() {
            self.jump(jump);
        }
        let mut arrivals: Vec<Exit> = self.exits.extract_if(waiting.., |exit| exit.jump == jump).collect();
        let label = arrivals.first().ok_or(Stop::Left)?.site;
        if arrivals.len() == 1 && self.statements.pop_if(|last| *last == Statement::Leave(label)).is_some() {
            self.path = arrivals.remove(0).path;
            return Ok(());
        }
        self.computed.truncate(computed);
        let (sites, paths): (Vec<Label>, Vec<Path>) = arrivals.into_iter().map(|exit| (exit.site, exit.path)).unzip();
        let mut assignments = sites.into_iter().zip(self.join(&entry, &paths, first_inner, None)).collect();
        let mut inner = self.statements.split_off(start);
        redirect(&mut inner, &mut assignments, label);
        let leaves = |statement: &Statement| all(slice::from_ref(statement)).contains(&&Statement::Leave(label));
        let block = inner.split_off(inner.iter().position(leaves).unwrap_or(0));
        self.statements.extend(inner);
        self.statements.push(Statement::Block(label, block));
        Ok(())
    }

    /// Each case gets a copy of those that it falls through to.
    fn switch(&mut self, value: Value, cases: &[Case]) -> Flow<()> {
        let enter = |builder: &mut Self, first: usize| {
            cases[first..].iter().try_for_each(|case| builder.block(&case.body))?;
            Err(builder.jump(Jump::Break))
        };
        for (position, case) in cases.iter().enumerate() {
            let Some((label, scalar)) = case.label.zip(self.values.scalar(value)) else { continue };
            let label = self.values.number(label.convert(scalar));
            let is_match = self.values.binary(Operator::Equal, value, label);
            self.branch(is_match, |builder, side| if side { enter(builder, position) } else { Ok(()) })?;
        }
        enter(self, cases.iter().position(|case| case.label.is_none()).unwrap_or(cases.len()))
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            path: self.path.clone(),
            statements: self.statements.len(),
            exits: self.exits.len(),
            computed: self.computed.len(),
            spilled: self.spilled.len(),
        }
    }

    fn rewind(&mut self, to: &Checkpoint) {
        self.path = to.path.clone();
        self.statements.truncate(to.statements);
        self.exits.truncate(to.exits);
        self.computed.truncate(to.computed);
        self.spilled.truncate(to.spilled);
    }

    fn body_and_step(&mut self, repeated: &tree::Loop) -> Flow<()> {
        self.spend(1)?;
        self.until(Jump::Continue, |builder| builder.block(&repeated.body))?;
        self.block(&repeated.step)
    }

    fn repeat(&mut self, repeated: &tree::Loop) -> Flow<()> {
        let entry = self.checkpoint();
        // Each try shows more of the cells that the loop changes, until there are no more.
        let mut changes = BTreeMap::new();
        let mut iteration = loop {
            let iteration = self.iteration(repeated, &entry, &changes)?;
            if !self.note_changes(&iteration, &mut changes) {
                break iteration;
            }
        };
        if self.note_steps(&iteration, &entry.path, &mut changes) {
            iteration = self.iteration(repeated, &entry, &changes)?;
        }
        let mut count = self.take_count(&mut iteration, entry.exits);
        let iterations = count.and_then(|count| self.values.constant(count)).map(|count| count.as_integer());
        let is_short = iterations.is_some_and(|iterations| iterations <= MAX_UNROLLED_ITERATIONS);
        let is_innermost = !all(&iteration.statements).into_iter().any(Statement::is_loop);
        if iteration.end.is_none() || is_short && (is_innermost || self.depth > 0) {
            self.rewind(&entry);
            (0..=MAX_UNROLLED_ITERATIONS).try_for_each(|_| self.body_and_step(repeated))?;
            // The count is constant, but the test is not.
            iteration = self.iteration(repeated, &entry, &changes)?;
            count = self.take_count(&mut iteration, entry.exits);
        }
        self.finish(iteration, count, &entry.path, &changes)
    }

    fn iteration(
        &mut self,
        repeated: &tree::Loop,
        entry: &Checkpoint,
        changes: &BTreeMap<Cell, Change>,
    ) -> Flow<Iteration> {
        self.rewind(entry);
        self.path.memory.clear();
        let counter = self.values.source(Op::Counter, Kind::Number(Scalar::INT), None);
        for (cell, change) in changes {
            let value = match change {
                Change::Any(kind, object) => self.values.source(Op::Phi, *kind, *object),
                Change::Step(step) => self.after_steps(entry.path.cells[cell], step, counter),
            };
            self.path.cells.insert(*cell, value);
        }
        let head = self.path.clone();
        self.depth += 1;
        let (statements, end) = self.apart(|builder| builder.body_and_step(repeated))?;
        self.depth -= 1;
        Ok(Iteration { counter, head, statements, end })
    }

    fn after_steps(&mut self, first: Value, step: &Polynomial, iterations: Value) -> Value {
        let step = self.values.evaluate(step);
        let scalar = self.values.scalar(first);
        let [step, iterations] =
            [step, iterations].map(|it| self.values.convert(it, scalar.unwrap_or(Scalar::Signed(8))));
        let distance = self.values.binary(Operator::Multiply, iterations, step);
        match scalar {
            Some(_) => self.values.binary(Operator::Add, first, distance),
            None => self.values.offset(first, distance, 1),
        }
    }

    /// Returns whether the iteration has shown anything new.
    fn note_changes(&mut self, iteration: &Iteration, changes: &mut BTreeMap<Cell, Change>) -> bool {
        let mut is_new = false;
        for (cell, last) in iteration.end.iter().flat_map(|end| &end.cells) {
            let first = iteration.head.cells.get(cell).copied();
            if first == Some(*last) {
                continue;
            }
            let (kind, object) = self.common(&[first.unwrap_or(*last), *last]);
            if kind != self.values.kind(*last) {
                self.spilled.push(cell.0);
            }
            is_new |= changes.insert(*cell, Change::Any(kind, object)) != Some(Change::Any(kind, object));
        }
        is_new
    }

    /// Finds the cells to which each iteration adds the same, and returns whether there are any.
    fn note_steps(&mut self, iteration: &Iteration, entry: &Path, changes: &mut BTreeMap<Cell, Change>) -> bool {
        let Some(end) = &iteration.end else { return false };
        for (cell, change) in changes.iter_mut().filter(|(cell, _)| entry.cells.contains_key(cell)) {
            let (variable, Some(&last)) = (iteration.head.cells[cell], end.cells.get(cell)) else { continue };
            let step = self.values.polynomial(last) - self.values.polynomial(variable);
            let is_fixed =
                |atom: Value| self.values.scalar(atom).is_some() && self.is_available(atom, iteration.counter);
            // A step is known modulo 2³², which is all of it unless an integer is wider.
            let is_exact = match self.values.scalar(variable) {
                Some(scalar) if scalar.bytes() == 8 => self.adds_small_constant(last),
                _ => is_linear(self.values.kind(variable)),
            };
            if is_exact && step.atoms().all(is_fixed) {
                *change = Change::Step(step);
            }
        }
        changes.values().any(|change| matches!(change, Change::Step(_)))
    }

    fn adds_small_constant(&self, value: Value) -> bool {
        match *self.values.op(value) {
            Op::Binary(Operator::Add | Operator::Subtract, a, b) if is_linear(self.values.kind(a)) => {
                self.values.constant(b).is_some_and(|it| it.as_integer().abs() < 1 << 15) && self.adds_small_constant(a)
            }
            Op::Phi => is_linear(self.values.kind(value)),
            _ => false,
        }
    }

    /// If a loop's only `break` is a first test that can be counted on, removes that and returns the number of
    /// iterations.
    fn take_count(&mut self, iteration: &mut Iteration, waiting: usize) -> Option<Value> {
        let mut breaks = (waiting..self.exits.len()).filter(|exit| self.exits[*exit].jump == Jump::Break);
        let exit = breaks.next().filter(|_| breaks.next().is_none() && iteration.end.is_some())?;
        let leave = [Statement::Leave(self.exits[exit].site)];
        let position = iteration.statements.iter().position(|statement| !matches!(statement, Statement::Let(_)))?;
        let (test, goes_on_if) = match &iteration.statements[position] {
            Statement::If(test, then, otherwise) if then.is_empty() && *otherwise == leave => (*test, true),
            Statement::If(test, then, otherwise) if *then == leave && otherwise.is_empty() => (*test, false),
            _ => return None,
        };
        let is_inner = |source: &Value| *source > iteration.counter;
        if self.exits[exit].path.cells != iteration.head.cells || self.values.sources(test).iter().any(is_inner) {
            return None;
        }
        let count = self.iterations_while(test, goes_on_if, iteration.counter)?;
        iteration.statements.remove(position);
        self.exits.remove(exit);
        Some(count)
    }

    fn iterations_while(&mut self, test: Value, holds: bool, counter: Value) -> Option<Value> {
        use Operator::*;
        let &Op::Binary(operator, a, b) = self.values.op(test) else { return None };
        let (slope, rest) = (self.values.polynomial(a) - self.values.polynomial(b)).split(counter);
        let slope = slope.as_constant().filter(|_| rest.atoms().all(|atom| self.is_older(atom, counter)))?;
        let (low, high) = if slope > 0 { (a, b) } else { (b, a) };
        let is_inclusive = match (operator, holds, slope.signum()) {
            (Less, true, 1) | (Greater, true, -1) | (GreaterEqual, false, 1) | (LessEqual, false, -1) => false,
            (LessEqual, true, 1) | (GreaterEqual, true, -1) | (Greater, false, 1) | (Less, false, -1) => true,
            (NotEqual, true, 1 | -1) | (Equal, false, 1 | -1) => false,
            _ => return None,
        };
        let values = &mut self.values;
        let mut at_start = HashMap::from([(counter, values.int(0))]);
        let [low, high] = [low, high].map(|side| values.substitute(side, &mut at_start));
        let distance = match values.scalar(low) {
            Some(Scalar::INT) | None => values.binary(Subtract, high, low),
            Some(_) => {
                let [low, high] = [low, high].map(|side| values.convert(side, Scalar::Signed(8)));
                values.binary(Subtract, high, low)
            }
        };
        let distance = values.convert(distance, Scalar::INT);
        let [excess, step] = [slope.abs() - i64::from(!is_inclusive), slope.abs()].map(|it| values.int(it));
        let rounded_up = values.binary(Add, distance, excess);
        let count = values.binary(Divide, rounded_up, step);
        // Pointers into one array are whole steps apart.
        let exact = values.polynomial(distance).divide(values.polynomial(step));
        let exact = exact.filter(|it| it.atoms().all(|atom| values.scalar(atom).is_some()));
        Some(match exact {
            Some(whole) if slope.abs() > 1 || whole.as_constant().is_some() => {
                values.evaluate(&(&whole + &Polynomial::constant(is_inclusive.into())))
            }
            _ => count,
        })
    }

    fn finish(
        &mut self,
        iteration: Iteration,
        count: Option<Value>,
        entry: &Path,
        changes: &BTreeMap<Cell, Change>,
    ) -> Flow<()> {
        let Iteration { counter, head, statements: mut body, end } = iteration;
        let end = end.unwrap_or_default();
        let mut first = Vec::new();
        let mut next = Vec::new();
        self.path = head.clone();
        for (cell, change) in changes {
            let variable = head.cells[cell];
            match (change, count) {
                (Change::Any(kind, object), _) => {
                    let before = entry.cells.get(cell).copied().unwrap_or_else(|| self.values.zero(*kind));
                    if *object == Some(Object::Unknown) {
                        self.escape(before);
                    }
                    first.push((variable, before));
                    next.extend(end.cells.get(cell).map(|last| (variable, *last)));
                }
                (Change::Step(step), Some(count)) => {
                    let zero = self.values.int(0);
                    let has_run = self.values.binary(Operator::Greater, count, zero);
                    let iterations = self.values.select(has_run, count, zero);
                    let last = self.after_steps(entry.cells[cell], step, iterations);
                    self.path.cells.insert(*cell, last);
                }
                (Change::Step(_), None) => {}
            }
        }
        if count.is_none() {
            // Only a `For` sets its own counter.
            let one = self.values.int(1);
            first.push((counter, self.values.int(0)));
            next.push((counter, self.values.binary(Operator::Add, counter, one)));
        }
        body.push(Statement::Assign(next));
        self.statements.push(Statement::Assign(first));
        self.statements.push(match count {
            Some(count) => Statement::For(For { counter, count, body }),
            None => Statement::Repeat(body),
        });
        count.map(drop).ok_or(Stop::Left)
    }
}

/// Makes each `Leave` that has an assignment do that, and go to `label`.
fn redirect(statements: &mut Vec<Statement>, assignments: &mut HashMap<Label, Statement>, label: Label) {
    for mut statement in take(statements) {
        for block in statement.blocks_mut() {
            redirect(block, assignments, label);
        }
        let assignment = if let Statement::Leave(site) = statement { assignments.remove(&site) } else { None };
        match assignment {
            Some(assignment) => statements.extend([assignment, Statement::Leave(label)]),
            None => statements.push(statement),
        }
    }
}
