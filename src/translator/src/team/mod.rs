//! A kernel's form for a team: several GPU threads that run one element, on its rows where they are stored.
//!
//! The threads share the rounds of independent loops (`choice`), and all repeat the rest. Arrays that carry values from
//! one such loop to another are in the team's room, in shared memory. The library picks the team's size, which may be one.

mod choice;
mod interchange;
mod print;
mod reductions;
mod scratch;
mod steering;
mod tile;
mod updates;

use std::collections::{BTreeMap, BTreeSet};

use lop2_loop_abi::device_source::capacity;
pub use steering::Steering;

use crate::description::{self, Access, Arg, Kernel};
use crate::emit::spell;
use crate::nest::{self, Nest, Object, Op, Parameter, Statement, Value, all};
use crate::number::{Number, Operator, Scalar};
use crate::tree::{Kind, Program};
use crate::usage::{Change, Reading, Usage};

/// One thread keeps rows of up to this many values in registers.
const SHORT_ROW: usize = 8;
/// A team must be this much faster than one of its threads, or it wastes the others.
const LEAST_GAIN: f64 = 2.0;
/// Two doubles, which then come in one load.
const ROOM_ALIGNMENT: usize = 16;

/// What a team does with a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// Anything, in a dat's row.
    Write,
    /// It only adds, so its loads may yield zero and its stores be atomic increments.
    Increment,
    /// Each thread takes a minimum or a maximum in its own copy of a global.
    Extreme,
}

/// The count of a loop, as far as the library can work that out.
#[derive(Clone, Copy)]
pub enum Rounds {
    /// So many times the `int` that is this global, if there is one.
    Times(i32, Option<usize>),
    Unknown,
}

pub struct Team {
    /// The definition of `lop2_team_kernel`.
    pub source: String,
    pub roles: Vec<Role>,
    /// The increments to one of whose values several threads of a team may add.
    pub contested: BTreeSet<usize>,
    /// The parameters whose rows must be contiguous.
    pub contiguous: BTreeSet<usize>,
    /// Of its shared arrays, but for automatic ones.
    pub room_bytes: usize,
    /// Those of the shared loop that has most work. `None` if no loop is shared.
    pub rounds: Option<Rounds>,
    /// For its stores to those that it has the role `Write` for.
    pub steering: Option<Steering>,
}

/// `None` if a team would not pay, or cannot run the kernel. `constants` are the names in its `lop2_constants`. The `args`
/// of one of its loops only guide the choices: the library checks each call against the roles.
pub fn of(program: &Program, kernel: &Kernel, constants: &[&str], args: &[Arg]) -> Option<Team> {
    let is_long = |arg: &Arg| {
        !matches!(arg.role, Some(description::Role::Global(_))) && arg.dim.is_none_or(|dim| dim > SHORT_ROW)
    };
    if !args.iter().any(is_long) {
        return None;
    }
    let mut nest = nest::of(program, *kernel.body.as_ref().ok()?, &Parameter::all(kernel)).ok()?;
    let mut contiguous = contiguous(&nest, &kernel.usages)?;
    contiguous.extend((0..args.len()).filter(|&at| kernel.params[at].numbers.is_none_or(|(_, count)| count > 1)));
    let roles: Vec<Role> = (0..args.len()).map(|at| role(&mut nest, at, &kernel.usages[at], &args[at])).collect();
    let increments = (0..roles.len()).filter(|&at| roles[at] == Role::Increment).map(Object::Argument);
    interchange::outermost_independent(&nest.values, &mut nest.body, args.len());
    updates::keep_in_registers(&mut nest.values, &mut nest.body, &increments.collect::<Vec<_>>());
    nest.prune();

    let choice =
        Some(choice::choose(&nest, &roles)).filter(|choice| choice.gain(&nest) >= LEAST_GAIN).unwrap_or_default();
    let (addresses, tables) = globals(program, &nest, constants)?;
    Some(Team {
        source: print::kernel(&nest, &choice, &roles, &tables, &addresses),
        contested: choice.loops.values().flat_map(|spread| &spread.contested).copied().collect(),
        contiguous,
        room_bytes: choice.shared.iter().map(|&local| fixed_bytes(&nest, local)).sum(),
        rounds: choice.loops.values().max_by(|a, b| a.cost.total_cmp(&b.cost)).map(|it| rounds(&nest, it.count)),
        steering: steering::of(&nest, |at| roles[at] == Role::Write),
        roles,
    })
}

fn role(nest: &mut Nest, position: usize, usage: &Usage, arg: &Arg) -> Role {
    let is_global = matches!(arg.role, Some(description::Role::Global(_)));
    let is_blind = usage.reading == Reading::None && usage.followers.is_empty();
    let may_be_shared = is_global || arg.indirect != Some(false);
    let is_updated = arg.role == Some(description::Role::Dat(Some(Access::ReadWrite)));
    match usage.change {
        Change::None => Role::Read,
        Change::Lowers | Change::Raises if is_global && is_blind => Role::Extreme,
        Change::Adds if is_blind && may_be_shared && !is_updated => {
            let is_separate =
                updates::separate_increments(&mut nest.values, &mut nest.body, Object::Argument(position));
            if is_separate { Role::Increment } else { Role::Write }
        }
        _ => Role::Write,
    }
}

fn rounds(nest: &Nest, count: Value) -> Rounds {
    let values = &nest.values;
    match values.polynomial(count).terms().collect::<Vec<_>>()[..] {
        [([], times)] => Rounds::Times(times, None),
        [(&[factor], times)] if values.scalar(factor) == Some(Scalar::INT) => match *values.op(factor) {
            Op::Read(address) => match *values.op(address) {
                Op::Global(global) => Rounds::Times(times, Some(global)),
                _ => Rounds::Unknown,
            },
            _ => Rounds::Unknown,
        },
        _ => Rounds::Unknown,
    }
}

fn used_values(nest: &Nest) -> BTreeSet<Value> {
    let statements = all(&nest.body);
    let addresses = statements.iter().filter_map(|it| it.access(&nest.values)).map(|access| access.address);
    nest.values.ingredients(statements.iter().flat_map(|it| it.operands()).chain(addresses))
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
    for value in used_values(nest) {
        match *values.op(value) {
            Op::Select(_, a, b) => merged.extend([(value, a), (value, b)]),
            Op::Binary(Operator::Subtract, pointer, _) => {
                if let Some(Object::Argument(position)) = values.object(pointer) {
                    contiguous.insert(position);
                }
            }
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

/// The address of each global that the kernel reads, and the definitions of those that are not among its constants.
fn globals(program: &Program, nest: &Nest, constants: &[&str]) -> Option<(BTreeMap<usize, String>, String)> {
    let mut addresses = BTreeMap::new();
    let mut tables = String::new();
    for value in used_values(nest) {
        let Op::Global(number) = *nest.values.op(value) else { continue };
        let global = &program.globals[number];
        if let Some(position) = constants.iter().position(|name| *name == global.name.qualified) {
            addresses.insert(number, format!("LOP2_ADDRESS({position})"));
            continue;
        }
        let numbers: Vec<Number> = nest::contents(program, global.initialiser?).into_values().collect();
        let scalar = numbers.first()?.scalar;
        if numbers.iter().any(|it| it.scalar != scalar) || numbers.len() * scalar.bytes() != global.bytes {
            return None;
        }
        let numbers = spell::list(numbers.into_iter().map(spell::number));
        tables += &format!(" static constexpr {} table{number}[] = {{{numbers}}};\n", spell::scalar(scalar));
        addresses.insert(number, format!("(char *)table{number}"));
    }
    Some((addresses, tables))
}

/// The bytes of a local array in device source, as a constant expression.
fn device_bytes(nest: &Nest, local: usize) -> String {
    match nest.rooms.get(&local) {
        Some(room) => format!("({} + 1) / 2 * {ROOM_ALIGNMENT}", capacity(*room)),
        None => fixed_bytes(nest, local).to_string(),
    }
}

fn fixed_bytes(nest: &Nest, local: usize) -> usize {
    if nest.rooms.contains_key(&local) { 0 } else { nest.local_bytes[local].max(1).next_multiple_of(ROOM_ALIGNMENT) }
}
