//! How a kernel runs in lanes.

use std::collections::{BTreeMap, BTreeSet};

use super::arrays::{AccessPath, Array, Home};
use super::code::{Code, Op, Port, Value};
use super::facts::Facts;
use super::{Activity, Operand, Treatment};
use crate::number::Operator;

/// How to run one kernel, with one pattern of arguments, in lanes.
#[derive(Clone, Debug)]
pub struct Plan {
    pub code: Code,
    pub facts: Facts,
    pub operands: Vec<Operand>,
    pub arrays: Vec<Array>,
    /// The new value of each number in each row that the kernel changes, but for those of arrays.
    pub outputs: BTreeMap<Port, Value>,
    /// The rows, by argument and slot, whose outputs are to be subtracted instead of added.
    pub subtractions: BTreeSet<(usize, usize)>,
    pub activity: Option<Activity>,
    /// Why some elements may run one at a time.
    pub detour: Option<String>,
    /// Whether it is for reproducible loops, which bind some arguments differently.
    pub is_reproducible: bool,
    /// Whether the program reads the floating-point flags.
    pub keeps_flags: bool,
    /// How many times faster than the scalar body it is likely to be, as estimated before its loops were reshaped.
    pub speedup: f64,
}

impl Plan {
    pub fn live(&self) -> impl Iterator<Item = Value> + '_ {
        (0..self.facts.uses.len()).filter(|value| self.facts.uses[*value] > 0)
    }

    /// The size of the widest number that differs between lanes, which sets how many lanes fit a register.
    pub fn lane_bytes(&self) -> usize {
        let computed = self.live().filter(|value| self.code.is_varying(*value)).chain(self.outputs.values().copied());
        computed.map(|value| self.code.scalar(value).bytes()).fold(4, usize::max)
    }

    /// Whether a batch may have to run one element at a time.
    pub fn has_detour(&self) -> bool {
        let is_detour = |value: Value| matches!(self.code.nodes[value].op, Op::Detour(_));
        self.rereads().next().is_some() || self.journals().iter().any(|it| it.may_fail()) || self.live().any(is_detour)
    }

    /// Whether reproducible loops can use it. Their reductions have to be variables that start from zero.
    pub fn can_be_reproducible(&self) -> bool {
        !self.has_detour() && !self.operands.iter().any(|it| it.is_reduced() && (it.is_in_memory || it.has_own_type))
    }

    /// Whether a reproducible loop binds any argument differently from an ordinary one.
    pub fn is_rebound(&self) -> bool {
        let is_own_index = |it: &Operand| it.treatment == Treatment::Index && it.arg.indirect != Some(true);
        self.operands.iter().any(|it| it.is_reduced() || it.treatment == Treatment::Scatter || is_own_index(it))
    }

    /// Whether it rounds just as the scalar body does, where no product is fused with an addition.
    pub fn keeps_order(&self) -> bool {
        let op = |value: Value| &self.code.nodes[value].op;
        let is_zero = |value: Value| matches!(op(value), Op::Load(..)) && self.access_path(value) == AccessPath::Zero;
        let adds_one_term = |store: Value| match *op(store) {
            Op::Store(_, _, sum) => matches!(*op(sum), Op::Binary(_, a, b) if is_zero(a) || is_zero(b)),
            _ => true,
        };
        let mut sums = self.accesses().filter(|(_, array, _)| self.arrays[*array].is_sum());
        let is_regrouped = |it: &Operand| it.is_reduced() || it.treatment == Treatment::Scatter;
        !self.operands.iter().any(|it| is_regrouped(it) && !it.is_in_memory) && sums.all(|it| adds_one_term(it.0))
    }

    /// The plan for reproducible loops. They send increments through maps of their own, so those share no entry.
    pub fn reproducible(mut self) -> Self {
        let entry = |it: &Operand| (it.treatment != Treatment::Scatter).then_some(it.arg.same_entry_as);
        let shared: Vec<_> = self.operands.iter().map(entry).collect();
        for (position, operand) in self.operands.iter_mut().enumerate() {
            let first = shared.iter().position(|other| other.is_some() && *other == shared[position]);
            operand.arg.same_entry_as = first.unwrap_or(position);
        }
        Self { is_reproducible: true, ..self }
    }

    /// Whether the kernel is known to write only its rows in place, with no product that could be fused with an addition.
    pub fn only_moves_and_adds(&self) -> bool {
        !self.is_rebound() && !self.may_fuse()
    }

    pub fn may_fuse(&self) -> bool {
        let may_fuse = |value: Value| match self.code.nodes[value].op {
            Op::Binary(Operator::Multiply | Operator::Divide, ..) => self.code.scalar(value).is_floating(),
            Op::Call(..) | Op::Detour(_) => true,
            _ => false,
        };
        self.live().any(may_fuse)
    }

    fn is_mapped_update(&self, arg: usize) -> bool {
        self.operands[arg].treatment == Treatment::Update && self.operands[arg].arg.indirect == Some(true)
    }

    /// The arguments whose whole rows are stored through a map.
    pub fn mapped_updates(&self) -> BTreeSet<usize> {
        let stored = self.outputs.keys().map(|port| port.arg).chain(self.buffered_updates());
        stored.filter(|arg| self.is_mapped_update(*arg)).collect()
    }

    fn buffered_updates(&self) -> impl Iterator<Item = usize> + '_ {
        self.accesses().filter_map(|(value, array, _)| match (&self.code.nodes[value].op, self.arrays[array].home) {
            (Op::Store(..), Home::Row { arg, .. }) if self.access_path(value) == AccessPath::Buffer => Some(arg),
            _ => None,
        })
    }

    /// Those of them that are loaded too, so that an element must see what an earlier one stored.
    pub fn rereads(&self) -> impl Iterator<Item = usize> + '_ {
        let is_input = |value: Value, arg| matches!(self.code.nodes[value].op, Op::Input(port) if port.arg == arg);
        let is_loaded = move |arg: &usize| self.operands[*arg].is_in_memory || self.live().any(|it| is_input(it, *arg));
        self.mapped_updates().into_iter().filter(is_loaded)
    }
}
