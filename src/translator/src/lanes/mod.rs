//! Running a kernel on several elements at once, one in each SIMD lane.
//!
//! The kernel is traced into straight-line code (`trace`) from the numbers in its arguments' rows to their new values.
//! That code then shows whether lanes give the same answer (`reductions`) and whether they pay (`facts`).

pub mod code;
mod control;
pub mod facts;
mod idle;
mod memory;
mod outputs;
mod reductions;
mod trace;

use std::collections::{BTreeMap, BTreeSet};

use crate::description::{Access, Arg, Kernel, Param, Role, Unit};
use crate::number::{Operator, Scalar};
use crate::tree::Program;
use crate::usage::{Change, Reading, Usage};
use code::{Code, Op, Port, Table, Value};
use facts::Facts;
use memory::{Item, Storage};
pub use outputs::Activity;
use trace::{Stop, Tracer};

/// The room that a row gets while its dim is being inferred.
const MAX_INFERRED_DIM: usize = 64;
/// Longer rows and kernels take long to compile, and don't fit the registers anyway.
const MAX_ROW: usize = 128;
const MAX_NODES: usize = 8000;
/// Lanes were measured to win even where they shuffle this many numbers for each operation that they share.
const SHUFFLES_PER_OPERATION: usize = 4;
/// What it costs to store through a map, and to check first that no two lanes meet there, in shuffles.
const MAPPED_UPDATE_COST: usize = 48;

/// How to run one kernel, with one pattern of arguments, in lanes.
#[derive(Debug)]
pub struct Plan {
    pub code: Code,
    pub facts: Facts,
    pub operands: Vec<Operand>,
    /// The new value of each number in each row that the kernel changes.
    pub outputs: BTreeMap<Port, Value>,
    /// The rows, by argument and slot, whose outputs are to be subtracted instead of added.
    pub subtractions: BTreeSet<(usize, usize)>,
    pub activity: Option<Activity>,
    /// Why some elements may run one at a time.
    pub detour: Option<String>,
    /// Whether it is for reproducible loops, which bind some arguments differently.
    pub is_steady: bool,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub arg: Arg,
    pub name: String,
    pub treatment: Treatment,
    pub scalar: Scalar,
    /// The numbers in one value.
    pub per_value: usize,
    /// The values in a row. If `arg` does not know, this is what the kernel suggests, and is checked at run time.
    pub dim: usize,
}

impl Operand {
    pub fn row_length(&self) -> usize {
        self.dim * self.per_value
    }

    pub fn is_reduced(&self) -> bool {
        matches!(self.treatment, Treatment::Sum | Treatment::Minimum | Treatment::Maximum | Treatment::Payload(_))
    }

    /// The dim that lanes need, where that is not known before the loop runs.
    pub fn inferred_dim(&self) -> Option<usize> {
        (self.arg.dim.is_none() && self.treatment != Treatment::Index).then_some(self.dim)
    }

    pub fn stored_as(&self) -> Scalar {
        memory::stored_as(self.scalar)
    }
}

/// What lanes do with an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Read,
    /// A row that is loaded, changed and stored. Through a map, a batch that would load one twice takes a detour.
    Update,
    /// Increments start from zero, and are added to their rows in the order of the elements.
    Scatter,
    /// A global that is only read.
    Table,
    Index,
    Sum,
    Minimum,
    Maximum,
    /// Goes with the minimum or maximum at this position.
    Payload(usize),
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
    let operand = |(position, (param, usage))| operand(position, param, usage, args);
    let described = std::iter::zip(source.params, source.usages).enumerate();
    let mut operands = described.map(operand).collect::<Result<Vec<_>, _>>()?;
    check_sharing(&operands)?;
    let mut tracer = traced(source, &operands)?;
    if operands.iter().any(|operand| operand.inferred_dim().is_some()) {
        for (operand, bytes) in operands.iter_mut().zip(&tracer.extents).filter(|(it, _)| it.arg.dim.is_none()) {
            operand.dim = bytes.div_ceil(operand.per_value * operand.scalar.bytes()).max(1);
        }
        tracer = traced(source, &operands)?;
    }
    let mut outputs = outputs(&mut tracer, &operands)?;
    let Tracer { code, detour_reason, .. } = tracer;
    reductions::check(&code, &operands, &outputs)?;
    let activity = outputs::activity(&code, &operands, &outputs);
    let subtractions = outputs::take_subtractions(&code, &operands, &mut outputs);
    let facts = Facts::of(&code, &outputs.values().copied().chain(activity.map(|it| it.test)).collect::<Vec<_>>());
    let plan = Plan { code, facts, operands, outputs, subtractions, activity, detour: detour_reason, is_steady: false };
    if plan.live().count() > MAX_NODES { Err("it is too long".into()) } else { Ok(plan) }
}

/// The role that the kernel really gives an argument. `None` for a global that lanes cannot take apart.
fn real_role(position: usize, usage: &Usage, args: &[Arg]) -> Option<Role> {
    let is_payload = |other: &usize| args[*other].role == Some(Role::Info(Some(position)));
    let is_extreme = usage.reading != Reading::Changing && usage.followers.iter().all(is_payload);
    Some(match (args[position].role?, usage.change) {
        (Role::Dat(Some(Access::Inc)), Change::None) if usage.reading != Reading::None => {
            Role::Dat(Some(Access::ReadWrite))
        }
        (Role::Global(Some(Access::Inc)), Change::None) if usage.reading != Reading::None => {
            Role::Global(Some(Access::Read))
        }
        (declared, Change::None) => declared,
        (Role::Dat(Some(Access::Read | Access::Inc)), _) => {
            Role::Dat(Some(if usage.only_adds() { Access::Inc } else { Access::ReadWrite }))
        }
        (Role::Global(Some(Access::Read | Access::Inc | Access::Min | Access::Max)), change) => {
            Role::Global(Some(match change {
                Change::Adds if usage.only_adds() => Access::Inc,
                Change::Lowers if is_extreme => Access::Min,
                Change::Raises if is_extreme => Access::Max,
                _ => return None,
            }))
        }
        (declared, _) => declared,
    })
}

fn operand(position: usize, param: &Param, usage: &Usage, args: &[Arg]) -> Result<Operand, String> {
    let arg = &args[position];
    let name = if param.name.is_empty() { format!("argument {position}") } else { param.name.clone() };
    let (scalar, per_value) = param.numbers.ok_or_else(|| format!("`{name}` is a struct of mixed types"))?;
    let treatment = match (real_role(position, usage, args), arg.indirect) {
        (Some(Role::Dat(Some(Access::Read))), _) => Treatment::Read,
        (Some(Role::Dat(Some(Access::Write | Access::ReadWrite | Access::Inc))), Some(false)) => Treatment::Update,
        (Some(Role::Dat(Some(Access::Inc))), _) => Treatment::Scatter,
        (Some(Role::Dat(Some(Access::Write | Access::ReadWrite))), Some(true)) if arg.slots == Some(0) => {
            Treatment::Update
        }
        (Some(Role::Global(Some(Access::Read))), _) => Treatment::Table,
        (Some(Role::Global(Some(Access::Inc | Access::Min | Access::Max))), _) if param.op2_type.is_none() => {
            return Err(format!("it reduces `{name}`, which has the program's own type"));
        }
        (Some(Role::Global(Some(Access::Inc))), _) => Treatment::Sum,
        (Some(Role::Global(Some(Access::Min))), _) => Treatment::Minimum,
        (Some(Role::Global(Some(Access::Max))), _) => Treatment::Maximum,
        (Some(Role::Index), _) if param.numbers == Some((Scalar::INT, 1)) && !param.is_vector => Treatment::Index,
        (Some(Role::Info(Some(followed))), _) => Treatment::Payload(followed),
        (Some(Role::Dat(Some(access))), _) => {
            return Err(format!("`{name}` may be several rows with {}", access.name()));
        }
        (Some(Role::Global(Some(access))), _) => return Err(format!("`{name}` is a global with {}", access.name())),
        (None, _) if arg.role.is_some() => return Err(format!("`{name}` is not a sum, a minimum or a maximum")),
        _ => return Err(format!("the use of `{name}` is known only at run time")),
    };
    let operand = Operand { arg: *arg, name, treatment, scalar, per_value, dim: arg.dim.unwrap_or(MAX_INFERRED_DIM) };
    if treatment != Treatment::Table && arg.dim.is_some() && operand.row_length() > MAX_ROW {
        return Err(format!("the rows of `{}` are too long", operand.name));
    }
    Ok(operand)
}

/// Lanes work on copies of rows. The library makes the same check on the real dats.
fn check_sharing(operands: &[Operand]) -> Result<(), String> {
    for (position, this) in operands.iter().enumerate() {
        let first = &operands[this.arg.same_dat_as];
        let is_harmless = this.treatment == first.treatment && this.treatment != Treatment::Update;
        if this.arg.same_dat_as != position && !is_harmless && !this.arg.optional && !first.arg.optional {
            return Err(format!("`{}` and `{}` are one dat, which it writes", first.name, this.name));
        }
        if let Treatment::Payload(followed) = this.treatment {
            let is_plain = |it: &Operand| {
                matches!(it.treatment, Treatment::Minimum | Treatment::Maximum)
                    && it.arg.dim == Some(1)
                    && !it.arg.optional
            };
            if !operands.get(followed).is_some_and(is_plain) {
                return Err(format!("`{}` follows something other than one minimum or maximum", this.name));
            }
        }
    }
    Ok(())
}

fn traced<'a>(source: Source<'a>, operands: &[Operand]) -> Result<Tracer<'a>, String> {
    let mut tracer = Tracer::new(source.program, operands.len());
    tracer.keeps_flags = source.keeps_flags;
    let pointers = operands.iter().enumerate().map(|(arg, operand)| pointer(&mut tracer, arg, operand)).collect();
    match tracer.call(source.entry, pointers) {
        Ok(_) => Ok(tracer),
        Err(Stop::Failed(reason)) => Err(reason),
        Err(Stop::Left) => Err(tracer.detour_reason.unwrap_or_else(|| "it goes beyond the end of an array".into())),
    }
}

/// What the kernel gets for one argument.
fn pointer(tracer: &mut Tracer, arg: usize, operand: &Operand) -> Item {
    let local = |tracer: &mut Tracer, items: Vec<Item>, each: usize| {
        let (object, address) =
            (tracer.objects.len(), tracer.allocate(Storage::Local, items.len() * each, &operand.name));
        tracer.path.cells.extend(items.into_iter().enumerate().map(|(index, item)| ((object, index * each), item)));
        address
    };
    let mut row = |storage| {
        let address = tracer.allocate(storage, operand.row_length() * operand.scalar.bytes(), &operand.name);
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
        (0..self.code.nodes.len()).filter(|value| self.facts.uses[*value] > 0)
    }

    /// The size of the widest number that differs between lanes, which sets how many lanes fit a register.
    pub fn lane_bytes(&self) -> usize {
        let computed = self.live().filter(|value| self.facts.varying[*value]).chain(self.outputs.values().copied());
        computed.map(|value| self.code.scalar(value).bytes()).fold(4, usize::max)
    }

    /// Whether a batch may have to run one element at a time.
    pub fn has_detour(&self) -> bool {
        self.rereads().next().is_some() || self.live().any(|value| matches!(self.code.nodes[value].op, Op::Detour(_)))
    }

    /// Whether a reproducible loop binds any argument differently from an ordinary one.
    pub fn is_rebound(&self) -> bool {
        let is_own_index = |it: &Operand| it.treatment == Treatment::Index && it.arg.indirect != Some(true);
        self.operands.iter().any(|it| it.is_reduced() || it.treatment == Treatment::Scatter || is_own_index(it))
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
        let may_fuse = |value: Value| match self.code.nodes[value].op {
            Op::Binary(Operator::Multiply | Operator::Divide, ..) => self.code.scalar(value).is_floating(),
            Op::Call(..) | Op::Detour(_) => true,
            _ => false,
        };
        !self.is_rebound() && !self.live().any(may_fuse)
    }

    /// The arguments whose rows are stored through a map.
    fn mapped_updates(&self) -> BTreeSet<usize> {
        let is_mapped = |it: &Operand| it.treatment == Treatment::Update && it.arg.indirect == Some(true);
        self.outputs.keys().map(|port| port.arg).filter(|arg| is_mapped(&self.operands[*arg])).collect()
    }

    /// Those of them that are loaded too, so that an element must see what an earlier one stored.
    pub fn rereads(&self) -> impl Iterator<Item = usize> + '_ {
        let is_input = |value: Value, arg| matches!(self.code.nodes[value].op, Op::Input(port) if port.arg == arg);
        self.mapped_updates().into_iter().filter(move |arg| self.live().any(|value| is_input(value, *arg)))
    }

    /// Whether the arithmetic that lanes share outweighs shuffling rows into and out of them.
    pub fn pays(&self) -> bool {
        let is_shared = |value: &Value| !matches!(self.code.nodes[*value].op, Op::Call(..) | Op::Lookup(..));
        let work: usize = self.live().filter(is_shared).map(|value| self.facts.cost(&self.code, value)).sum();
        let input = |value: Value| if let Op::Input(port) = self.code.nodes[value].op { Some(port) } else { None };
        let ports: BTreeSet<Port> = self.live().filter_map(input).chain(self.outputs.keys().copied()).collect();
        let is_shuffled = |port: &&Port| {
            let operand = &self.operands[port.arg];
            let is_row = matches!(operand.treatment, Treatment::Read | Treatment::Update | Treatment::Scatter);
            is_row && (operand.arg.indirect == Some(true) || operand.row_length() > 1)
        };
        SHUFFLES_PER_OPERATION * work
            > ports.iter().filter(is_shuffled).count() + MAPPED_UPDATE_COST * self.mapped_updates().len()
    }
}
