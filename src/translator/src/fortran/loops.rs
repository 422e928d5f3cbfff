//! What the source says about each `op_par_loop` call: its kernel and its arguments.

use std::collections::BTreeSet;

use super::effects::Named;
use super::flags::Rules;
use super::flat::Routine;
use super::lower::Lowerer;
use super::names::{Meaning, Names};
use super::original::Original;
use super::syntax::{Action, Argument, Expr, Site, Statement, Symbol, in_order};
use crate::call::{Access, Arg, Role, WrittenArg, relate};
use crate::number::Scalar;

/// An argument, with the expressions that tell whether another shares its dat or its map entry.
pub struct Written<'a> {
    pub arg: Arg,
    /// Whether the call only has a variable for it, of which `arg` is a guess.
    pub is_guessed: bool,
    /// OP2's word for its type, if that is a literal.
    type_name: Option<&'a str>,
    dat: Option<&'a Expr>,
    pub global: Option<&'a Expr>,
    /// The map and the slot.
    entry: Option<[&'a Expr; 2]>,
}

/// All that this yields is checked against each call, so it may be a guess.
pub fn arguments<'a>(names: &'a Names<'a>, rules: &'a [Rules], site: &'a Site) -> Vec<Written<'a>> {
    let mut lowerer = Lowerer::new(names, rules, site.scope);
    let body = &names.scope(names.unit_of(site.scope)).body;
    let mut all = Vec::new();
    for Argument { value, .. } in site.arguments.iter().skip(2) {
        all.push(read(&mut lowerer, value).unwrap_or_else(|| {
            let mut values = Vec::new();
            assigned(body, value, site.location.line, &mut values);
            let choices: Option<Vec<_>> = values.into_iter().map(|value| read(&mut lowerer, value)).collect();
            let guess = choices.and_then(|choices| choices.into_iter().reduce(Written::or));
            Written { is_guessed: true, ..guess.unwrap_or(Written::UNKNOWN) }
        }));
    }
    let shape = |it: &Written<'a>| {
        let likely_map_dim = if it.entry.is_some() { it.arg.likely_map_dim } else { 0 };
        WrittenArg { arg: Arg { likely_map_dim, ..it.arg }, dat: it.dat, entry: it.entry }
    };
    let related = relate(&Vec::from_iter(all.iter().map(shape)), |a, b| a == b);
    all.into_iter().zip(related).map(|(written, arg)| Written { arg, ..written }).collect()
}

/// Adds the values that `variable` may have at a line, latest first. Says whether it is sure to have one of them.
fn assigned<'a>(statements: &'a [Statement], variable: &Expr, line: u32, values: &mut Vec<&'a Expr>) -> bool {
    let has_the_line = |body: &&[Statement]| Statement::all(body).any(|it| it.location.line == line);
    for Statement { action, .. } in statements.iter().rev().filter(|statement| statement.location.line <= line) {
        let bodies = action.bodies();
        let is_sure = match (action, bodies.iter().copied().find(has_the_line)) {
            (Action::Assign(target, value), _) if target == variable => {
                values.push(value);
                true
            }
            (_, Some(body)) => assigned(body, variable, line, values),
            _ => bodies.iter().filter(|body| assigned(body, variable, line, values)).count() >= bodies.len().max(1),
        };
        if is_sure {
            return true;
        }
    }
    false
}

impl Written<'_> {
    const UNKNOWN: Self = Self {
        arg: Arg { slots: Some(0), likely_map_dim: 1, ..Arg::UNKNOWN },
        is_guessed: true,
        type_name: None,
        dat: None,
        global: None,
        entry: None,
    };

    /// What holds of an argument that is one of two.
    fn or(self, other: Self) -> Self {
        fn common<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<T> {
            if a == b { a } else { None }
        }
        let role = match (self.arg.role, other.arg.role) {
            (Some(Role::Dat(a)), Some(Role::Dat(b))) => Some(Role::Dat(common(a, b))),
            (Some(Role::Global(a)), Some(Role::Global(b))) => Some(Role::Global(common(a, b))),
            (a, b) => common(a, b),
        };
        let arg = Arg {
            role,
            dim: common(self.arg.dim, other.arg.dim),
            indirect: common(self.arg.indirect, other.arg.indirect),
            optional: self.arg.optional || other.arg.optional,
            ..self.arg
        };
        Self {
            arg,
            is_guessed: true,
            type_name: common(self.type_name, other.type_name),
            dat: common(self.dat, other.dat),
            global: self.global.or(other.global),
            entry: common(self.entry, other.entry),
        }
    }
}

fn read<'a>(lowerer: &mut Lowerer, expression: &'a Expr) -> Option<Written<'a>> {
    let (name, arguments) = expression.applied()?;
    let (optional, sort) =
        name.strip_prefix("op_opt_arg_").map(|it| (true, it)).or(name.strip_prefix("op_arg_").map(|it| (false, it)))?;
    let parameters: &[&str] = match sort {
        "dat" => &["dat", "idx", "map", "dim", "type", "access"],
        "gbl" => &["dat", "dim", "type", "access"],
        "info" => &["dat", "dim", "type", "ref"],
        _ => &["idx", "map"],
    };
    let parameters = [if optional { &["opt"][..] } else { &[] }, parameters].concat();
    let given = in_order(arguments, &parameters)?;
    let named = |name| *given.get(parameters.iter().position(|it| *it == name)?)?;
    let mut number = |name| lowerer.constant(named(name)?);
    // Fortran counts access modes, slots and positions from 1.
    let from_zero = |value: Option<i128>| usize::try_from(value? - 1).ok();
    let access = from_zero(number("access")).and_then(|code| Access::from_code(code.try_into().ok()?));
    let role = match sort {
        "dat" => Role::Dat(access),
        "gbl" => Role::Global(access),
        "info" => Role::Info(from_zero(number("ref"))),
        "idx" => Role::Index,
        _ => return None,
    };
    let slot = number("idx");
    let map = named("map").filter(|map| slot != Some(-1) && **map != Expr::Name("op_id".into()));
    let arg = Arg {
        role: Some(role),
        dim: from_zero(number("dim")).map(|less_one| less_one + 1),
        indirect: Some(map.is_some()),
        slots: Some(0),
        optional,
        likely_map_dim: from_zero(slot).map_or(1, |slot| slot + 1),
        ..Arg::UNKNOWN
    };
    let type_name = named("type").and_then(|it| if let Expr::Text(text) = it { Some(text.as_str()) } else { None });
    Some(Written {
        arg,
        is_guessed: false,
        type_name,
        dat: named("dat").filter(|_| sort == "dat"),
        global: named("dat").filter(|_| sort != "dat"),
        entry: map.zip(named("idx")).map(Into::into),
    })
}

/// Finds a global that the kernel changes, and also reads under its own name, of which it would have an old copy.
/// Or one that is among the variables which its error paths are `changing`.
pub fn check_globals(
    names: &Names,
    site: &Site,
    routine: &Routine,
    changing: &BTreeSet<Named>,
    arguments: &[Written],
) -> Result<(), String> {
    let copies = routine.globals();
    for (dummy, written) in routine.arguments.iter().zip(arguments) {
        let Some(name) = written.global.and_then(Expr::variable) else { continue };
        let Meaning::Declared(global) = names.find(site.scope, name) else { continue };
        let block = if let Symbol::Data(data) = global.symbol { data.common_block.as_ref() } else { None };
        let component = if let Some(Expr::Component(_, last)) = written.global { Some(last) } else { None };
        let is_the_global = |original: &Original| {
            let is_in_the_block = block.is_some() && block == original.common.as_ref().map(|(block, _)| block);
            (original.owner == global.owner || is_in_the_block)
                && original.name() == global.name
                && component.is_none_or(|last| original.parts.last().is_some_and(|part| part.name == *last))
        };
        if changing.contains(&(global.owner, global.name.into())) {
            return Err(format!("it reads `{name}` as an argument, and changes it under that name"));
        }
        if copies.iter().filter_map(|copy| copy.original()).any(is_the_global) && routine.writes(dummy) {
            return Err(format!("it changes `{name}` as an argument, and reads it under that name too"));
        }
    }
    Ok(())
}

/// Finds an argument whose values the kernel would take for another kind.
pub fn check_kinds(routine: &Routine, arguments: &[Written]) -> Result<(), String> {
    let used = routine.variables();
    for (position, (dummy, written)) in routine.arguments.iter().zip(arguments).enumerate() {
        let (name, given) = match (written.type_name, written.arg.role) {
            (_, Some(Role::Index)) => ("integer(4)", Some(Scalar::INT)),
            (name, _) => (name.unwrap_or(""), name.and_then(scalar_named)),
        };
        if given.is_some_and(|given| given != dummy.scalar) && used.contains(dummy) {
            let word = if dummy.scalar.is_floating() { "real" } else { "integer" };
            let number = position + 1;
            let bytes = dummy.scalar.bytes();
            let dummy = &dummy.name;
            return Err(format!("argument {number} is {name:?}, but the kernel takes `{dummy}` as {word}({bytes})"));
        }
    }
    Ok(())
}

fn scalar_named(type_name: &str) -> Option<Scalar> {
    let name =
        type_name.split(':').next()?.to_ascii_lowercase().replace([' ', '(', ')', '*', '='], "").replace("kind", "");
    match name.as_str() {
        "real8" | "r8" | "double" | "doubleprecision" => Some(Scalar::Double),
        "real4" | "r4" | "float" => Some(Scalar::Float),
        "integer4" | "i4" | "int" => Some(Scalar::INT),
        "integer8" | "i8" => Some(Scalar::Signed(8)),
        _ => None,
    }
}
