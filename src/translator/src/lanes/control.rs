//! Tracing branches and jumps, where lanes part and meet again.

use super::code::{Op, Value};
use super::objects::Item;
use super::trace::{Exit, Path, Tracer};
use crate::number::{Operator, Scalar};
use crate::tree::{Case, Flow, Jump, Statement, Stop, survives};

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

    pub fn jump(&mut self, jump: Jump) -> Stop {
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
        let entry = self.path.clone();
        let waiting = self.exits.len();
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
        let flow = survives(body(self));
        self.code.end_region(start, Op::EndGuard);
        self.forget_loads_since(start);
        flow
    }

    /// If no path is waiting elsewhere, the lanes that entered a statement are all here. A detour ends the batch.
    fn restore_mask(&mut self, entry: Value, waiting: usize) {
        if self.exits.len() == waiting {
            self.path.mask = entry;
        }
    }

    /// Traces `body`, and gathers the paths that leave it by `jump`.
    pub fn until(&mut self, jump: Jump, body: impl FnOnce(&mut Self) -> Flow<()>) -> Flow<()> {
        let entry = self.path.mask;
        let waiting = self.exits.len();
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
}
