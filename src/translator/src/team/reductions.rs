//! Variables in which a loop only gathers a sum, a minimum or a maximum, so that each thread may gather a part.

use std::collections::BTreeSet;

use crate::nest::{self, For, Op, Statement, Value, Values, all};
use crate::number::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    /// By comparison, or by `fmin` and `fmax`, which pass over a NaN.
    Least,
    Greatest,
    Function(&'static str),
}

/// How to fold each variable that one iteration hands to the next. `None` if one of them is no reduction.
pub fn of(values: &Values, repeated: &For) -> Option<Vec<(Value, Fold)>> {
    let Some(Statement::Assign(carried)) = repeated.body.last() else { return Some(Vec::new()) };
    let statements = all(&repeated.body);
    let assignments = nest::assignments(&repeated.body);
    let fold = |&(variable, _): &(Value, Value)| {
        let mut chain = Chain::new(values, &assignments, variable);
        let is_apart = carried.iter().all(|(other, _)| *other == variable || !chain.variables.contains(other));
        let is_reduction = is_apart && statements.iter().all(|statement| chain.allows(statement));
        Some((variable, chain.fold.filter(|_| is_reduction)?))
    };
    carried.iter().map(fold).collect()
}

/// The values that come from one variable.
struct Chain<'a> {
    values: &'a Values,
    /// That one, and those that inner loops and branches keep it in.
    variables: BTreeSet<Value>,
    fold: Option<Fold>,
}

impl<'a> Chain<'a> {
    fn new(values: &'a Values, assignments: &[(Value, Value)], variable: Value) -> Self {
        let mut chain = Self { values, variables: BTreeSet::from([variable]), fold: None };
        while let Some(&(next, _)) =
            assignments.iter().find(|(to, from)| !chain.variables.contains(to) && chain.has(*from))
        {
            chain.variables.insert(next);
        }
        chain
    }

    fn has(&self, value: Value) -> bool {
        self.values.depends_on(value, &self.variables)
    }

    fn allows(&mut self, statement: &Statement) -> bool {
        match statement {
            Statement::Assign(pairs) => {
                pairs.iter().all(|&(to, from)| !self.variables.contains(&to) || self.continues(from))
            }
            // What it computes counts where that is used.
            Statement::Let(value) => !matches!(*self.values.op(*value), Op::Load(address) if self.has(address)),
            _ => !statement.operands().into_iter().any(|operand| self.has(operand)),
        }
    }

    /// Whether a value is one of the variables with some terms folded in.
    fn continues(&mut self, value: Value) -> bool {
        let values = self.values;
        let (fold, a, b) = match *values.op(value) {
            Op::Phi => return self.variables.contains(&value),
            Op::Select(test, a, b) if !self.has(test) => return self.continues(a) && self.continues(b),
            Op::Select(test, a, b) => match extreme(values.op(test), a, b) {
                Some(fold) => (fold, a, b),
                None => return false,
            },
            Op::Binary(Operator::Add, a, b) => (Fold::Sum, a, b),
            Op::Binary(Operator::Subtract, a, b) if !self.has(b) => (Fold::Sum, a, b),
            Op::Math(name @ ("fmin" | "fmax"), ref operands) => (Fold::Function(name), operands[0], operands[1]),
            _ => return false,
        };
        let (rest, term) = if self.has(a) { (a, b) } else { (b, a) };
        *self.fold.get_or_insert(fold) == fold && !self.has(term) && self.continues(rest)
    }
}

/// What `test ? a : b` picks, if the test compares those two.
fn extreme(test: &Op, a: Value, b: Value) -> Option<Fold> {
    let (lower, higher) = match *test {
        Op::Binary(Operator::Less | Operator::LessEqual, lower, higher)
        | Op::Binary(Operator::Greater | Operator::GreaterEqual, higher, lower) => (lower, higher),
        _ => return None,
    };
    ((a, b) == (lower, higher)).then_some(Fold::Least).or(((b, a) == (lower, higher)).then_some(Fold::Greatest))
}
