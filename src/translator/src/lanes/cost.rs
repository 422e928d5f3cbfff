//! Whether lanes pay: an estimate of the time that one element takes, in lanes and through the user's own kernel.
//!
//! The unit is one scalar addition.

use std::collections::BTreeSet;

use super::arrays::{AccessPath, Entry, Home};
use super::code::{Access, Cycle, Op, Port, Value};
use super::{Plan, Treatment};
use crate::number::Operator;

/// A tie goes to the scalar body, which is there anyway.
const LEAST_GAIN: f64 = 1.02;
/// The iterations of a loop whose count is known only at run time.
const LIKELY_ITERATIONS: f64 = 10.0;
/// The same for a row's numbers.
const LIKELY_ROW: f64 = 30.0;
/// How many times faster vectors do arithmetic, on processors with four to eight lanes.
const LANES: f64 = 5.0;
/// From this length on, compilers vectorise along a row, and it no longer comes and goes in registers.
const LONG_ROW: usize = 8;
/// The most numbers of long rows that go into one number of a pointwise loop: its own, and some coefficients.
const POINTWISE_SOURCES: usize = 5;
/// With more of these in a loop, a compiler would need too many tests for overlap to vectorise it.
const MAX_STORES: usize = 3;
const MAX_LOOKUPS: usize = 10;
/// The share of the elements that take a branch. It is over half, as some lose time to a wrong prediction.
const TAKEN: f64 = 0.7;
/// What lanes lose in a loop that they leave at different times.
const DIVERGENCE: f64 = 1.5;

const DIVISION: f64 = 8.0;
const CALL: f64 = 40.0;
/// A scalar load or store, which mostly runs beside the arithmetic.
const ACCESS: f64 = 0.5;
/// Waiting for the last addition to a sum.
const RECURRENCE: f64 = 1.5;
/// Moving a number between a row and a lane.
const SHUFFLE: f64 = 0.7;
const LONG_SHUFFLE: f64 = 1.0;
const GATHER: f64 = 3.0;
const JOURNAL_ENTRY: f64 = 4.0;
/// Those two are right only within this factor.
const GATHER_DOUBT: f64 = 2.5;
/// Storing a row through a map, and checking first that no two lanes meet there.
const MAPPED_UPDATE: f64 = 9.6;

impl Plan {
    pub fn pays(&self) -> bool {
        self.speedup > LEAST_GAIN
    }

    /// Whether it does little but gather and scatter, whose costs differ most between processors, and has the very bits
    /// of the scalar body, so that the two can be timed.
    pub fn is_worth_timing(&self) -> bool {
        let is_close = self.speedup * GATHER_DOUBT > 1.0 && self.speedup < GATHER_DOUBT;
        is_close && !self.journals().is_empty() && self.keeps_order() && !self.may_fuse()
    }

    pub(super) fn estimate_speedup(&self) -> f64 {
        let iterations = self.iterations();
        let mut is_vectorised = self.pointwise();
        let taken = self.taken();
        let mut lanes_share = vec![1.0; iterations.len()];
        let (mut scalar, mut lanes) = self.cost_of_rows(&iterations);
        for cycle in self.code.cycles() {
            let is_innermost = !cycle.inside().any(|value| matches!(self.code.nodes[value].op, Op::Repeat(_)));
            if is_innermost && self.has_recurrence(&cycle) {
                scalar += RECURRENCE * iterations[cycle.start + 1];
            } else if is_innermost && self.is_streaming(&cycle) {
                is_vectorised[cycle.inside()].fill(true);
            }
            if cycle.test.is_none() && self.code.is_varying(cycle.end) {
                lanes_share[cycle.inside()].fill(DIVERGENCE);
            }
        }
        for value in self.live() {
            let (alone, in_lanes) = self.cost_of(value);
            let is_arithmetic = self.code.nodes[value].op.array_access().is_none();
            scalar += taken[value]
                * iterations[value]
                * if is_vectorised[value] && is_arithmetic { alone / LANES } else { alone };
            lanes += iterations[value] * in_lanes * lanes_share[value];
        }
        scalar / lanes.max(f64::EPSILON)
    }

    /// The share of the elements that reach each node. Lanes run it for all.
    fn taken(&self) -> Vec<f64> {
        let mut shares = vec![1.0];
        let mut share_of = |op: &Op| {
            let outer = shares.last().copied().unwrap_or(1.0);
            match *op {
                Op::Guard(mask) => shares.push(if self.code.is_varying(mask) { outer * TAKEN } else { outer }),
                Op::EndGuard => drop(shares.pop()),
                _ => {}
            }
            outer
        };
        self.code.nodes.iter().map(|node| share_of(&node.op)).collect()
    }

    /// Whether a test tells the values of an integer apart, which costs the scalar body only an index or a jump.
    fn is_case(&self, test: Value) -> bool {
        let is_integer = |value: Value| self.code.constant(value).is_some_and(|it| !it.scalar.is_floating());
        matches!(self.code.nodes[test].op, Op::Binary(Operator::Equal, _, label) if is_integer(label))
    }

    /// How often each node is likely to run for one batch.
    pub(super) fn iterations(&self) -> Vec<f64> {
        let mut iterations = vec![1.0; self.code.nodes.len()];
        for cycle in self.code.cycles() {
            let count =
                self.constant_count(&cycle).or_else(|| self.count_from_rows(&cycle)).unwrap_or(LIKELY_ITERATIONS);
            for each in &mut iterations[cycle.inside()] {
                *each *= count;
            }
        }
        iterations
    }

    /// The distance that a loop's counter has to go, if that is constant.
    fn constant_count(&self, cycle: &Cycle) -> Option<f64> {
        let op = |value: Value| &self.code.nodes[value].op;
        let Op::Test(test) = *op(cycle.test?) else { return None };
        let comparison = if let Op::Not(opposite) = *op(test) { opposite } else { test };
        let Op::Binary(_, a, b) = *op(comparison) else { return None };
        let at_first =
            |value: Value| self.code.constant(if let Op::Carried(first, _) = *op(value) { first } else { value });
        Some((at_first(a)?.as_real() - at_first(b)?.as_real()).abs().max(1.0))
    }

    /// The length of the shortest row that a loop's counter indexes all by itself.
    fn count_from_rows(&self, cycle: &Cycle) -> Option<f64> {
        let is_counter = |offset: Value| {
            let Op::Binary(Operator::Multiply, index, _) = self.code.nodes[offset].op else { return false };
            cycle.variables.contains(&if let Op::Convert(narrow) = self.code.nodes[index].op { narrow } else { index })
        };
        let is_row = |array: usize| matches!(self.arrays[array].home, Home::Row { .. });
        let indexed = self.accesses().filter(|(_, array, access)| is_row(*array) && is_counter(access.place.offset));
        indexed.filter_map(|(_, array, _)| self.length(array)).min().map(|length| length as f64)
    }

    pub(super) fn likely_length(&self, array: usize, iterations: &[f64]) -> f64 {
        let most_used = self.accesses_of(array).map(|(value, _)| iterations[value]).fold(0.0, f64::max);
        let guess = if most_used > 1.0 { most_used.min(LIKELY_ROW) } else { LIKELY_ROW };
        self.length(array).map_or(guess, |length| length as f64)
    }

    fn has_recurrence(&self, cycle: &Cycle) -> bool {
        cycle.variables.iter().any(|it| self.facts.uses[*it] > 0 && self.code.is_varying(*it))
    }

    /// Whether a compiler can vectorise a loop without one within an element, as its iterations go along rows.
    fn is_streaming(&self, cycle: &Cycle) -> bool {
        let body: Vec<Value> = cycle.inside().filter(|value| self.facts.uses[*value] > 0).collect();
        let is_invariant = |access: Access| access.place.index.is_none_or(|it| self.code.step(it.0, cycle) == Some(0));
        let is_plain = |value: &Value| match self.code.nodes[*value].op {
            Op::Call(..) | Op::Math("sqrt", _) => false,
            Op::Lookup(_, access) | Op::Load(_, access) => is_invariant(access),
            Op::Store(_, access, _) => {
                let step = self.code.step(access.place.offset, cycle).map(i64::unsigned_abs);
                is_invariant(access) && step == Some(self.code.scalar(*value).bytes() as u64)
            }
            _ => true,
        };
        let stores = body.iter().filter(|value| self.is_store(**value)).count();
        let lookups = body.iter().filter(|value| matches!(self.code.nodes[**value].op, Op::Lookup(..))).count();
        cycle.test.is_some() && body.iter().all(is_plain) && stores <= MAX_STORES && lookups <= MAX_LOOKUPS
    }

    /// The nodes that are left of such loops once they are unrolled. They make a number of a long row from the same
    /// number of others.
    fn pointwise(&self) -> Vec<bool> {
        let is_long = |port: &Port| self.operands[port.arg].row_length() >= LONG_ROW;
        // For each node, the numbers of long rows that it depends on. `None` if it is beyond compilers.
        let mut sources: Vec<Option<BTreeSet<usize>>> = Vec::new();
        for node in &self.code.nodes {
            let of_operands = |op: &Op| {
                let each = op.operands().into_iter().map(|operand| sources[operand].clone());
                Some(each.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect::<BTreeSet<_>>())
            };
            sources.push(match &node.op {
                Op::Input(port) if is_long(port) => Some([port.component].into()),
                _ if !node.is_varying => Some(BTreeSet::new()),
                Op::Carried(..)
                | Op::Call(..)
                | Op::Math("sqrt", _)
                | Op::Select(..)
                | Op::Lookup(..)
                | Op::Load(..) => None,
                op => of_operands(op).filter(|numbers| numbers.len() <= POINTWISE_SOURCES),
            });
        }
        let has_source = |value: Value, number| sources[value].as_ref().is_some_and(|it| it.contains(&number));
        let mut is_pointwise = vec![false; sources.len()];
        for (port, output) in self.outputs.iter().filter(|(port, _)| is_long(port)) {
            let mut pending = vec![*output];
            while let Some(value) = pending.pop() {
                if has_source(value, port.component) && !std::mem::replace(&mut is_pointwise[value], true) {
                    pending.extend(self.code.nodes[value].op.operands());
                }
            }
        }
        is_pointwise
    }

    /// Through the scalar body, and in lanes.
    fn cost_of(&self, value: Value) -> (f64, f64) {
        let shared = |cost: f64| (cost, cost / LANES);
        let node = &self.code.nodes[value];
        match node.op {
            Op::Lookup(..) if node.is_varying => (ACCESS, GATHER),
            Op::Lookup(..) => shared(ACCESS),
            Op::Load(_, access) | Op::Store(_, access, _) => match self.access_path(value) {
                AccessPath::Buffer if self.code.is_shared(access.place) => shared(ACCESS),
                AccessPath::Buffer | AccessPath::Gather => (ACCESS, GATHER),
                AccessPath::Journal(Entry::Expect) => (ACCESS, GATHER + JOURNAL_ENTRY),
                AccessPath::Journal(_) => (ACCESS, JOURNAL_ENTRY),
                AccessPath::Zero => (ACCESS, 0.0),
            },
            _ if !node.is_varying || node.op.is_leaf() || matches!(node.op, Op::Carried(..)) => (0.0, 0.0),
            Op::Select(test, ..) if self.is_case(test) => (0.0, 1.0 / LANES),
            Op::Call(..) if self.code.halves_of_power(value).is_some() => shared(CALL),
            Op::Call(..) => (CALL, CALL),
            Op::Binary(Operator::Divide | Operator::Remainder, ..) | Op::Math("sqrt", _) => shared(DIVISION),
            _ => shared(1.0),
        }
    }

    /// What it costs to load and store rows, but for the accesses to arrays.
    fn cost_of_rows(&self, iterations: &[f64]) -> (f64, f64) {
        let input = |value: Value| if let Op::Input(port) = self.code.nodes[value].op { Some(port) } else { None };
        let ports: BTreeSet<Port> = self.live().filter_map(input).chain(self.outputs.keys().copied()).collect();
        let is_shuffled = |port: &&Port| {
            let operand = &self.operands[port.arg];
            let is_row = matches!(operand.treatment, Treatment::Read | Treatment::Update | Treatment::Scatter);
            is_row && (operand.arg.indirect == Some(true) || operand.row_length() > 1)
        };
        let is_long = |port: &&Port| self.operands[port.arg].row_length() >= LONG_ROW;
        let shuffled = ports.iter().filter(is_shuffled).count() as f64;
        let long = ports.iter().filter(is_long).filter(is_shuffled).count() as f64;
        let transposed = |array: usize| match self.arrays[array].home {
            Home::Row { .. } if self.arrays[array].is_buffered => {
                let is_stored = self.accesses_of(array).any(|(value, _)| self.is_store(value));
                self.likely_length(array, iterations) * if is_stored { 2.0 } else { 1.0 }
            }
            _ => 0.0,
        };
        let transposed: f64 = (0..self.arrays.len()).map(transposed).sum();
        let updates = self.mapped_updates().len() as f64;
        (shuffled * ACCESS, (shuffled - long) * SHUFFLE + (long + transposed) * LONG_SHUFFLE + updates * MAPPED_UPDATE)
    }
}
