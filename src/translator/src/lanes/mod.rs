//! Running a kernel on several elements at once, one in each SIMD lane.
//!
//! The kernel is traced (`trace`) into code that takes the numbers in its arguments' rows to their new values. That
//! code then shows whether lanes give the same answer (`reductions`), where its arrays should be (`arrays`), and
//! whether lanes pay (`cost`).

pub mod arrays;
pub mod code;
mod control;
mod cost;
pub mod facts;
mod idle;
mod loops;
mod memory;
mod narrow;
mod operands;
mod outputs;
mod pointers;
mod reductions;
mod reshape;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use crate::description::{Arg, Kernel, Param, Unit};
use crate::number::{Operator, Scalar};
use crate::tree::Program;
use crate::usage::Usage;
use arrays::{Array, Home, Route};
use code::{Code, Op, Port, Table, Value};
use facts::Facts;
use memory::{Object, Origin, Storage};
pub use operands::{Operand, Treatment};
pub use outputs::Activity;
use pointers::Item;
use trace::{Choices, Stop, Tracer};

/// Longer kernels take too long to compile.
const MAX_NODES: usize = 8000;

/// How to run one kernel, with one pattern of arguments, in lanes.
#[derive(Debug)]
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
    pub is_steady: bool,
    /// Whether the program reads the floating-point flags.
    pub keeps_flags: bool,
    /// Estimated before its loops were reshaped.
    speedup: f64,
}

/// A kernel's function in a program, with what is known of it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    program: &'a Program,
    entry: usize,
    params: &'a [Param],
    usages: &'a [Usage],
    keeps_flags: bool,
}

impl<'a> Source<'a> {
    pub fn new(unit: &'a Unit, kernel: &'a Kernel, entry: usize) -> Self {
        Self {
            program: &unit.program,
            entry,
            params: &kernel.params,
            usages: &kernel.usages,
            keeps_flags: unit.reads_flags,
        }
    }
}

/// Fails with the reason why the kernel cannot run in lanes.
pub fn plan(source: Source, args: &[Arg]) -> Result<Plan, String> {
    let mut operands = operands::all(source.params, source.usages, args)?;
    let is_in_memory = |(_, operand): &(usize, &Operand)| operand.is_in_memory;
    let in_memory = operands.iter().enumerate().filter(is_in_memory).map(|(arg, _)| Origin::Arg(arg)).collect();
    let choices = Choices { in_memory, ..Choices::default() };
    // Some pointers can be followed only through a loop that is unrolled.
    let mut tracer = traced(source, &operands, choices.clone())
        .or_else(|reason| traced(source, &operands, Choices { unrolls_all: true, ..choices }).map_err(|_| reason))?;
    for (arg, operand) in operands.iter_mut().enumerate() {
        operand.is_in_memory = tracer.choices.in_memory.contains(&Origin::Arg(arg));
        if operand.arg.dim.is_none() {
            operand.dim = tracer.extents[arg].div_ceil(operand.per_value * operand.scalar.bytes()).max(1);
        }
    }
    operands::check_payloads(&operands)?;
    let mut outputs = outputs(&mut tracer, &operands)?;
    let Tracer { code, arrays, detour_reason, keeps_flags, .. } = tracer;
    reductions::check(&code, &operands, &arrays, &outputs)?;
    let activity = outputs::activity(&code, &operands, &outputs);
    let subtractions = outputs::take_subtractions(&code, &operands, &mut outputs);
    let mut plan = Plan {
        facts: Facts::of(&code, &outputs, activity),
        code,
        operands,
        arrays,
        outputs,
        subtractions,
        activity,
        detour: detour_reason,
        is_steady: false,
        keeps_flags,
        speedup: 0.0,
    };
    if plan.live().count() > MAX_NODES {
        return Err("it is too long".into());
    }
    plan.place_arrays()?;
    plan.speedup = plan.estimate_speedup();
    reshape::apply(&mut plan);
    Ok(plan)
}

/// Traces a kernel again and again, until a trace finds nothing that it should have known from the start.
fn traced<'a>(source: Source<'a>, operands: &[Operand], mut choices: Choices) -> Result<Tracer<'a>, String> {
    loop {
        let mut tracer = Tracer::new(source.program, operands.len(), choices.clone());
        tracer.keeps_flags = source.keeps_flags;
        let pointers = operands.iter().enumerate().map(|(arg, operand)| pointer(&mut tracer, arg, operand)).collect();
        match tracer.call(source.entry, pointers) {
            _ if tracer.choices != choices => choices = tracer.choices,
            Ok(_) => return Ok(tracer),
            Err(Stop::Failed(reason)) => return Err(reason),
            Err(Stop::Left) => {
                return Err(tracer.detour_reason.unwrap_or_else(|| "it goes beyond the end of an array".into()));
            }
        }
    }
}

/// What the kernel gets for one argument.
fn pointer(tracer: &mut Tracer, arg: usize, operand: &Operand) -> Item {
    let local = |tracer: &mut Tracer, items: Vec<Item>, each: usize| {
        let object = tracer.objects.len();
        let address = tracer.allocate(Object::new(Storage::Local, items.len() * each, &operand.name));
        tracer.path.cells.extend(items.into_iter().enumerate().map(|(index, item)| ((object, index * each), item)));
        address
    };
    let is_open_ended = operand.treatment == Treatment::Table && operand.arg.dim.is_none();
    let bytes = if is_open_ended { i32::MAX as usize } else { operand.row_length() * operand.scalar.bytes() };
    let mut row = |storage| {
        let address = tracer.allocate(Object {
            origin: Some(Origin::Arg(arg)),
            has_known_size: operand.arg.dim.is_some(),
            nature: operand.nature(),
            ..Object::new(storage, bytes, &operand.name)
        });
        let is_active = if operand.arg.optional { Op::IsActive(arg) } else { return address };
        Item::Either(tracer.code.add(is_active, Scalar::Bool), [address, Item::Null].into())
    };
    let in_slot = |slot| Storage::Row { arg, slot, scalar: operand.scalar };
    match (operand.treatment, operand.arg.slots) {
        (Treatment::Table, _) => row(Storage::Table(Table::Arg(arg))),
        (Treatment::Index, _) => {
            let index = tracer.code.add(Op::Index(arg), Scalar::INT);
            local(tracer, vec![Item::Number(index)], Scalar::INT.bytes())
        }
        (_, Some(slots @ 1..)) => {
            let rows = (0..slots).map(|slot| row(in_slot(slot))).collect();
            local(tracer, rows, size_of::<usize>())
        }
        _ => row(in_slot(0)),
    }
}

fn outputs(tracer: &mut Tracer, operands: &[Operand]) -> Result<BTreeMap<Port, Value>, String> {
    let mut outputs = BTreeMap::new();
    for object in 0..tracer.objects.len() {
        let Storage::Row { arg, slot, scalar } = tracer.objects[object].storage else { continue };
        let operand = &operands[arg];
        if tracer.path.cells.range((object, 0)..(object + 1, 0)).next().is_none() {
            continue;
        }
        if operand.treatment == Treatment::Read {
            return Err(format!("it writes `{}`, which the loop only reads", operand.name));
        }
        for component in 0..operand.row_length() {
            let cell = (object, component * scalar.bytes());
            let current = tracer.path.cells.get(&cell).cloned();
            let Some(Item::Number(value)) = tracer.content(cell, current.as_ref()) else {
                return Err(format!("it writes `{}` as another type", operand.name));
            };
            outputs.insert(Port { arg, slot, component }, tracer.code.convert(value, operand.stored_as()));
        }
    }
    Ok(outputs)
}

impl Plan {
    pub fn live(&self) -> impl Iterator<Item = Value> + '_ {
        self.facts.live()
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
    pub fn can_be_steady(&self) -> bool {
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
        let is_zero = |value: Value| matches!(op(value), Op::Load(..)) && self.route(value) == Route::Zero;
        let adds_one_term = |store: Value| match *op(store) {
            Op::Store(_, _, sum) => matches!(*op(sum), Op::Binary(_, a, b) if is_zero(a) || is_zero(b)),
            _ => true,
        };
        let mut sums = self.accesses().filter(|(_, array, _)| self.arrays[*array].is_sum());
        let is_regrouped = |it: &Operand| it.is_reduced() || it.treatment == Treatment::Scatter;
        !self.operands.iter().any(|it| is_regrouped(it) && !it.is_in_memory) && sums.all(|it| adds_one_term(it.0))
    }

    /// The plan for reproducible loops. They send increments through maps of their own, so those share no entry.
    pub fn steady(mut self) -> Self {
        let shared: Vec<_> = self
            .operands
            .iter()
            .map(|it| (it.treatment != Treatment::Scatter).then_some(it.arg.same_entry_as))
            .collect();
        for (position, operand) in self.operands.iter_mut().enumerate() {
            let first = shared.iter().position(|other| other.is_some() && *other == shared[position]);
            operand.arg.same_entry_as = first.unwrap_or(position);
        }
        Self { is_steady: true, ..self }
    }

    /// Whether the kernel is known to write only its rows in place, with no product that could be fused with an addition.
    pub fn only_moves_and_adds(&self) -> bool {
        !self.is_rebound() && !self.may_fuse()
    }

    fn may_fuse(&self) -> bool {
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
    fn mapped_updates(&self) -> BTreeSet<usize> {
        let stored = self.outputs.keys().map(|port| port.arg).chain(self.buffered_updates());
        stored.filter(|arg| self.is_mapped_update(*arg)).collect()
    }

    fn buffered_updates(&self) -> impl Iterator<Item = usize> + '_ {
        self.accesses().filter_map(|(value, array, _)| match (&self.code.nodes[value].op, self.arrays[array].home) {
            (Op::Store(..), Home::Row { arg, .. }) if self.route(value) == Route::Buffer => Some(arg),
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
