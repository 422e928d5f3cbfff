//! A kernel's form for a team: several GPU threads that run one element, on its rows where they are stored.
//!
//! The threads share the iterations of independent loops (`choice`), and all repeat the rest. Arrays that carry values
//! from one such loop to another are in the team's scratch, in shared memory. The library picks the team's size, which
//! may be one.

mod choice;
mod interchange;
mod reductions;
mod scratch;
mod tile;
mod updates;

use std::collections::{BTreeMap, BTreeSet};

use crate::call::{Access, Arg};
use crate::description::KernelInfo;
use crate::nest::{Inputs, Nest, Object, Op, Statement, Value, all};
use crate::number::{Number, Operator, Scalar};
use crate::tree::{Kind, Program};
use crate::usage::{Change, Reading, Usage};
use crate::{call, nest};
use choice::Choice;
pub use choice::{Role, Spread};
pub use reductions::Fold;
pub use tile::Tile;

/// One thread keeps rows of up to this many values in registers.
const SHORT_ROW: usize = 8;
/// A team must be this much faster than one of its threads, or it wastes the others.
const LEAST_GAIN: f64 = 2.0;
/// Two doubles, which then come in one load.
pub const SCRATCH_ALIGNMENT: usize = 16;

/// The count of a loop, as far as the library can work that out.
#[derive(Clone, Copy)]
pub enum TripCount {
    /// So many times the `int` that is this global, if there is one.
    Times(i32, Option<usize>),
    Unknown,
}

/// Where a team finds one of the program's globals.
pub enum Global {
    /// At this position among the kernel's constants.
    Constant(usize),
    /// In a table of its own, with these numbers of one type.
    Table(Vec<Number>),
}

pub struct Team {
    pub nest: Nest,
    pub choice: Choice,
    /// By the counter of the loop that starts each.
    pub tiles: BTreeMap<Value, Tile>,
    /// By their positions in the program, in the order of the nest's values.
    pub globals: Vec<(usize, Global)>,
    pub roles: Vec<Role>,
    /// The parameters whose rows must be contiguous.
    pub contiguous: BTreeSet<usize>,
    /// That of the shared loop that has most work. `None` if no loop is shared.
    pub trip_count: Option<TripCount>,
    /// What controls its stores to those that it has the role `Write` for, if that is known.
    pub controls: Option<Inputs>,
}

impl Team {
    /// Whether several of its threads may add to one of a parameter's values.
    pub fn needs_atomics(&self, position: usize) -> bool {
        self.choice.loops.values().any(|spread| spread.needs_atomics.contains(&position))
    }

    /// Of its shared arrays, but for automatic ones.
    pub fn scratch_bytes(&self) -> usize {
        self.choice.shared.iter().filter_map(|&local| self.fixed_bytes(local)).sum()
    }

    /// The size of a local array, unless it is an automatic one.
    pub fn fixed_bytes(&self, local: usize) -> Option<usize> {
        let bytes = self.nest.local_bytes[local].max(1).next_multiple_of(SCRATCH_ALIGNMENT);
        (!self.nest.capacities.contains_key(&local)).then_some(bytes)
    }
}

/// `None` if a team would not pay, or cannot run the kernel. `constants` are the names in its `lop2_constants`. The `args`
/// of one of its loops only guide the choices: the library checks each call against the roles.
pub fn of(mut nest: Nest, program: &Program, kernel: &KernelInfo, constants: &[&str], args: &[Arg]) -> Option<Team> {
    let is_long =
        |arg: &Arg| !matches!(arg.role, Some(call::Role::Global(_))) && arg.dim.is_none_or(|dim| dim > SHORT_ROW);
    if !args.iter().any(is_long) {
        return None;
    }
    let mut contiguous = contiguous(&nest, &kernel.usages)?;
    contiguous.extend((0..args.len()).filter(|&at| kernel.params[at].numbers.is_none_or(|(_, count)| count > 1)));
    let roles: Vec<Role> = (0..args.len()).map(|at| role(&mut nest, at, &kernel.usages[at], &args[at])).collect();
    let increments = (0..roles.len()).filter(|&at| roles[at] == Role::Increment).map(Object::Argument);
    interchange::outermost_independent(&nest.values, &mut nest.body, args.len());
    updates::keep_in_registers(&mut nest.values, &mut nest.body, &increments.collect::<Vec<_>>());
    nest.prune();

    let choice =
        Some(choice::choose(&nest, &roles)).filter(|choice| choice.gain(&nest) >= LEAST_GAIN).unwrap_or_default();
    let busiest = choice.loops.values().max_by(|a, b| a.cost.total_cmp(&b.cost));
    Some(Team {
        globals: globals(program, &nest, constants)?,
        tiles: tile::all_of(&nest, &choice, &roles),
        trip_count: busiest.map(|spread| trip_count(&nest, spread.count)),
        controls: controls(&nest, |at| roles[at] == Role::Write),
        nest,
        choice,
        roles,
        contiguous,
    })
}

fn role(nest: &mut Nest, position: usize, usage: &Usage, arg: &Arg) -> Role {
    let is_global = matches!(arg.role, Some(call::Role::Global(_)));
    let is_blind = usage.reading == Reading::None && usage.followers.is_empty();
    let may_be_shared = is_global || arg.indirect != Some(false);
    let is_updated = arg.role == Some(call::Role::Dat(Some(Access::ReadWrite)));
    match usage.change {
        Change::None => Role::Read,
        Change::Lowers | Change::Raises if is_global && is_blind => Role::Extreme,
        Change::Adds if is_blind && may_be_shared && !is_updated => {
            let row = Object::Argument(position);
            let is_separate = updates::separate_increments(&mut nest.values, &mut nest.body, row, Vec::new());
            if is_separate { Role::Increment } else { Role::Write }
        }
        _ => Role::Write,
    }
}

fn trip_count(nest: &Nest, count: Value) -> TripCount {
    let values = &nest.values;
    match values.polynomial(count).terms().collect::<Vec<_>>()[..] {
        [([], times)] => TripCount::Times(times, None),
        [(&[factor], times)] if values.scalar(factor) == Some(Scalar::INT) => {
            let Op::Read(address) = *values.op(factor) else { return TripCount::Unknown };
            let Op::Global(global) = *values.op(address) else { return TripCount::Unknown };
            TripCount::Times(times, Some(global))
        }
        _ => TripCount::Unknown,
    }
}

/// The parameters whose pointers the kernel does more with than index them. `None` if it has anything that a team cannot
/// follow: a pointer in memory, or one that may be to several objects of which it writes any.
fn contiguous(nest: &Nest, usages: &[Usage]) -> Option<BTreeSet<usize>> {
    let values = &nest.values;
    let statements = all(&nest.body);
    let is_beyond_us = |it: &&Statement| {
        matches!(it, Statement::Unsupported(_)) || it.access(values).is_some_and(|access| access.kind == Kind::Pointer)
    };
    if statements.iter().any(is_beyond_us) {
        return None;
    }
    let mut merged = nest::assignments(&nest.body);
    let mut contiguous = BTreeSet::new();
    for value in nest.used_values() {
        match *values.op(value) {
            Op::Select(_, a, b) => merged.extend([(value, a), (value, b)]),
            Op::Binary(Operator::Subtract, pointer, _) => contiguous.extend(values.argument(pointer)),
            _ => {}
        }
    }
    for (_, pointer) in merged.into_iter().filter(|(whole, _)| values.object(*whole) == Some(Object::Unknown)) {
        match values.object(pointer) {
            Some(Object::Argument(position)) if usages[position].change == Change::None => {
                _ = contiguous.insert(position)
            }
            Some(Object::Argument(_) | Object::Local(_) | Object::Slots(_)) => return None,
            _ => {}
        }
    }
    Some(contiguous)
}

/// Each global that the kernel reads. `None` if one is neither among its constants nor a plain table.
fn globals(program: &Program, nest: &Nest, constants: &[&str]) -> Option<Vec<(usize, Global)>> {
    let mut globals = Vec::new();
    for value in nest.used_values() {
        let Op::Global(number) = *nest.values.op(value) else { continue };
        let global = &program.globals[number];
        if let Some(position) = constants.iter().position(|name| *name == global.name.qualified) {
            globals.push((number, Global::Constant(position)));
            continue;
        }
        let numbers: Vec<Number> = nest::contents(program, global.initialiser?).into_values().collect();
        let scalar = numbers.first()?.scalar;
        if numbers.iter().any(|it| it.scalar != scalar) || numbers.len() * scalar.bytes() != global.bytes {
            return None;
        }
        globals.push((number, Global::Table(numbers)));
    }
    Some(globals)
}

/// The control dependences of the stores to the parameters that are `wanted`. `None` if they follow from memory that
/// the kernel writes.
fn controls(nest: &Nest, wanted: impl Fn(usize) -> bool) -> Option<Inputs> {
    let values = &nest.values;
    let statements = all(&nest.body);
    let is_wanted = |address| values.argument(address).is_some_and(&wanted);
    let mut found: BTreeSet<Value> = BTreeSet::new();
    loop {
        let inputs = |statement: &Statement| match statement {
            Statement::Store { address, .. } if is_wanted(*address) => vec![*address],
            Statement::Assign(pairs) => pairs.iter().filter(|it| found.contains(&it.0)).map(|it| it.1).collect(),
            _ => Vec::new(),
        };
        let matters = |it: &&Statement| matches!(it, Statement::Leave(_)) || !inputs(it).is_empty();
        let governs = |it: &Statement| it.blocks().into_iter().any(|block| all(block).iter().any(matters));
        let needed = |it: &&Statement| if governs(it) { it.operands() } else { inputs(it) };
        let more = values.ingredients(statements.iter().flat_map(needed));
        if more.len() == found.len() {
            break;
        }
        found = more;
    }
    let mut inputs = Inputs::default();
    for value in found {
        match *values.op(value) {
            Op::Load(_) => return None,
            Op::Global(global) => _ = inputs.globals.insert(global),
            Op::Read(address) => inputs.params.extend(values.argument(address)),
            _ => {}
        }
    }
    Some(inputs)
}
