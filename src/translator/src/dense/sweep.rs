//! A loop whose iterations run side by side, one in each lane of a vector.
//!
//! What must go iteration by iteration, such as a running sum or a store at a looked-up index, follows the rest of each
//! piece, lane after lane. So every operation keeps its operands, and every sum its order.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use crate::nest::{self, Access, For, Guard, Object, Op, Statement, Value, Values, all, has_exit};
use crate::number::{Operator, is_vector_function};
use crate::tree::Kind;

/// A loop that computes this many numbers for each that it loads is bound by its arithmetic.
const HEAVY_WORK: usize = 7;

/// What the choice of sweeps depends on, beside the nest.
pub struct Setting {
    /// For each parameter, the first with the same dat.
    pub dats: Vec<usize>,
    pub is_constant: Vec<bool>,
    /// Whether the program reads the floating-point flags, so that no operation may be added.
    pub keeps_flags: bool,
}

#[derive(Debug)]
pub struct Sweep {
    pub counter: Value,
    /// The counter, and the loads and variables that are vectors.
    pub varying: BTreeSet<Value>,
    /// For each statement of the body, whether it runs lane after lane.
    pub in_order: Vec<bool>,
    /// Unless all of these hold, pieces have one iteration.
    pub guards: BTreeSet<Guard>,
    /// The loads that come from transposed copies.
    pub packs: BTreeMap<Value, Pack>,
    /// The size of the widest number in a vector, which sets how many lanes fit a register.
    pub lane_bytes: usize,
    pub overlap: Overlap,
    /// Whether its iterations have loops of their own, as in a product with a matrix.
    pub has_loops: bool,
    /// Whether it does little but load and store.
    pub is_light: bool,
}

/// Whether the last piece may go back over iterations that are done, so that 15 iterations take two pieces of 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Never,
    /// Those iterations store the same values again.
    Repeats,
    /// They would read what they have stored, so they are left out of loads and stores.
    Drops,
}

/// What one load yields in all iterations of some loops, with those of the sweep next to one another.
#[derive(Debug)]
pub struct Pack {
    /// What it takes to get to the load, outermost first. Each may be computed only if those before hold.
    pub conditions: Vec<Condition>,
    /// The loops that the address depends on, with the sweep last.
    pub axes: Vec<Axis>,
    /// In terms of each axis's `filler`.
    pub address: Value,
    /// The copy is good while these stay the same.
    pub key: Vec<Value>,
    /// For memory that may change, the counter of the loop before which the copy is dropped.
    pub lasts_for: Option<Value>,
}

/// That a count or a truth is above zero, or that it is not.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub value: Value,
    pub is_positive: bool,
}

#[derive(Debug)]
pub struct Axis {
    pub counter: Value,
    pub count: Value,
    /// The counter with which the copy is made.
    pub filler: Value,
}

impl Sweep {
    /// `None` if the loop may end early, or has nothing to put in a vector. It has no packs yet.
    pub(super) fn of(values: &Values, repeated: &For, setting: &Setting) -> Option<Self> {
        if has_exit(&repeated.body) {
            return None;
        }
        let (conflicts, guards) = nest::conflicts(values, repeated, &setting.dats);
        let mut sweep = Self {
            counter: repeated.counter,
            varying: BTreeSet::from([repeated.counter]),
            in_order: vec![false; repeated.body.len()],
            guards,
            packs: BTreeMap::new(),
            lane_bytes: 0,
            overlap: Overlap::Never,
            is_light: false,
            has_loops: all(&repeated.body).into_iter().any(Statement::is_loop),
        };
        while sweep.spread(values, &repeated.body, false) {}
        sweep.find_ordered(values, repeated, conflicts.as_flattened(), setting);
        let ordered = repeated.body.iter().zip(&sweep.in_order).filter(|it| *it.1);
        for source in ordered.flat_map(|(statement, _)| defined(values, statement)).collect::<Vec<_>>() {
            sweep.varying.remove(&source);
        }
        let vectors = sweep.vector_values(values, repeated);
        let floats = vectors.iter().filter(|value| values.is_floating(**value));
        sweep.lane_bytes = floats.filter_map(|value| values.scalar(*value)).map(|it| it.bytes()).max()?;
        let is_access = |value: &&Value| matches!(values.op(**value), Op::Read(_) | Op::Load(_));
        let loads = vectors.iter().filter(is_access).count();
        let numbers = vectors.iter().filter(|value| values.is_floating(**value)).count();
        sweep.is_light = !sweep.has_loops && numbers < HEAVY_WORK * loads.max(1);
        if !setting.keeps_flags {
            sweep.overlap = sweep.best_overlap(values, repeated, &vectors, setting);
        }
        Some(sweep)
    }

    pub fn is_varying(&self, values: &Values, value: Value) -> bool {
        values.depends_on(value, &self.varying)
    }

    /// Whether its iterations are independent as they stand.
    pub fn is_plain(&self) -> bool {
        self.guards.is_empty() && !self.in_order.contains(&true)
    }

    /// The statements that run in vectors.
    pub fn side_by_side<'a>(&self, repeated: &'a For) -> impl Iterator<Item = &'a Statement> {
        repeated.body.iter().zip(&self.in_order).filter(|it| !*it.1).map(|it| it.0)
    }

    /// 1 if the lanes of a floating-point access follow one another in memory, and -1 if they do so backwards.
    pub fn direction(&self, values: &Values, address: Value, kind: Kind) -> Option<i64> {
        let Kind::Number(scalar) = kind else { return None };
        let (slope, rest) = values.polynomial(address).split(self.counter);
        let is_affine = !rest.atoms().any(|atom| self.is_varying(values, atom))
            && values.sources(address).intersection(&self.varying).eq([&self.counter]);
        let bytes = scalar.bytes() as i64;
        slope.as_constant().filter(|it| is_affine && scalar.is_floating() && it.abs() == bytes).map(i64::signum)
    }

    /// Finds more sources that differ between iterations, and returns whether there were any.
    fn spread(&mut self, values: &Values, statements: &[Statement], is_masked: bool) -> bool {
        let known = self.varying.len();
        for statement in statements {
            match statement {
                Statement::Let(value) if values.op(*value).operands().iter().any(|it| self.is_varying(values, *it)) => {
                    self.varying.extend(values.op(*value).is_source().then_some(*value));
                }
                Statement::Assign(pairs) => {
                    for (variable, value) in pairs {
                        if is_masked || self.is_varying(values, *value) {
                            self.varying.insert(*variable);
                        }
                    }
                }
                _ => {}
            }
            let parts = statement.operands().iter().any(|it| self.is_varying(values, *it));
            for block in statement.blocks() {
                self.spread(values, block, is_masked || parts);
            }
        }
        self.varying.len() > known
    }

    /// Whether vectors cannot do a statement, whatever those around it are.
    fn resists(&self, values: &Values, statement: &Statement, keeps_flags: bool) -> bool {
        let is_varying_pointer = |value: Value| values.kind(value) == Kind::Pointer && self.varying.contains(&value);
        match statement {
            Statement::Repeat(_) | Statement::Block(..) => true,
            Statement::For(inner) => self.is_varying(values, inner.count),
            Statement::If(test, ..) => keeps_flags && self.is_varying(values, *test),
            Statement::Assign(pairs) => pairs.iter().any(|(variable, _)| is_varying_pointer(*variable)),
            Statement::Let(value) => is_varying_pointer(*value),
            _ => false,
        }
    }

    fn find_ordered(&mut self, values: &Values, repeated: &For, conflicts: &[Access], setting: &Setting) {
        let mut ordered: BTreeSet<Value> = match repeated.body.last() {
            Some(Statement::Assign(carried)) => carried.iter().map(|(variable, _)| *variable).collect(),
            _ => BTreeSet::new(),
        };
        loop {
            let before = self.in_order.clone();
            // Within an iteration, an access must not overtake one that runs in order.
            let mut delayed: Vec<Access> = Vec::new();
            for (position, statement) in repeated.body.iter().enumerate() {
                let parts = all(slice::from_ref(statement));
                let accesses: Vec<Access> = parts.iter().filter_map(|part| part.access(values)).collect();
                let overtakes = |a: &Access| delayed.iter().any(|b| may_meet(values, a, b, &setting.dats));
                let needed = parts.iter().flat_map(|part| part.operands()).chain(accesses.iter().map(|it| it.address));
                let own = defined(values, statement);
                self.in_order[position] |=
                    accesses.iter().any(|access| conflicts.contains(access) || overtakes(access))
                        || needed.chain(own.iter().copied()).any(|value| values.depends_on(value, &ordered))
                        || parts.iter().any(|part| self.resists(values, part, setting.keeps_flags));
                if self.in_order[position] {
                    ordered.extend(own);
                    delayed.extend(accesses);
                }
            }
            if self.in_order == before {
                return;
            }
        }
    }

    /// The values that its vector statements compute or store.
    fn vector_values(&self, values: &Values, repeated: &For) -> BTreeSet<Value> {
        let statements = self.side_by_side(repeated).flat_map(|statement| all(slice::from_ref(statement)));
        let mut found = BTreeSet::new();
        for statement in statements {
            let parts = values.ingredients(statement.operands());
            found.extend(parts.into_iter().filter(|part| self.is_varying(values, *part)));
            if let Statement::Store { value, .. } = statement {
                found.insert(*value);
            }
        }
        found
    }

    /// Only a long iteration gains more from one piece less than it loses by loading what has just been stored.
    fn best_overlap(&self, values: &Values, repeated: &For, vectors: &BTreeSet<Value>, setting: &Setting) -> Overlap {
        let statements = all(&repeated.body);
        let is_slow =
            |value: &Value| matches!(values.op(*value), Op::Binary(Operator::Divide, ..) | Op::Math("sqrt", _));
        let is_long = self.has_loops || vectors.iter().any(is_slow);
        // An iteration that is done again may compute any number, so none may become an index, or cost a call.
        let is_harmless = |value: &Value| match *values.op(*value) {
            Op::Load(_) | Op::Phi => values.is_floating(*value),
            Op::Convert(from) | Op::Select(from, ..) if !values.is_floating(*value) => {
                !values.ingredients([from]).into_iter().any(|part| values.is_floating(part))
            }
            Op::Math(function, _) => is_vector_function(function),
            _ => true,
        };
        let is_branch = |it: &&Statement| matches!(it, Statement::If(test, ..) if self.is_varying(values, *test));
        if !is_long || self.in_order.contains(&true) || !vectors.iter().all(is_harmless) {
            return Overlap::Never;
        }
        let accesses: Vec<Access> = statements.iter().filter_map(|it| it.access(values)).collect();
        let is_reread = |a: &Access| !a.is_store && accesses.iter().any(|b| may_meet(values, a, b, &setting.dats));
        match accesses.iter().any(is_reread) {
            true if !self.has_loops || statements.iter().any(is_branch) => Overlap::Never,
            true => Overlap::Drops,
            false => Overlap::Repeats,
        }
    }
}

/// Whether one of two accesses may store to the array or the dat that the other goes to.
pub fn may_meet(values: &Values, a: &Access, b: &Access, dats: &[usize]) -> bool {
    let is_same = match [a, b].map(|access| values.object(access.address)) {
        [Some(Object::Argument(first)), Some(Object::Argument(second))] => dats[first] == dats[second],
        [first, second] => first == second,
    };
    is_same && (a.is_store || b.is_store)
}

/// The sources that a statement gives values.
fn defined(values: &Values, statement: &Statement) -> Vec<Value> {
    let own = |part: &Statement| match part {
        Statement::Let(value) if values.op(*value).is_source() => vec![*value],
        Statement::Assign(pairs) => pairs.iter().map(|(variable, _)| *variable).collect(),
        _ => Vec::new(),
    };
    all(slice::from_ref(statement)).into_iter().flat_map(own).collect()
}
