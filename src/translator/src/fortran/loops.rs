//! What the source says about each `op_par_loop` call: its kernel and its arguments.

use super::flags::Rules;
use super::flat::{Original, Routine};
use super::lower::Lowerer;
use super::names::{Meaning, Names};
use super::syntax::{Action, Argument, Expr, Site, Statement, Symbol, in_order};
use crate::description::{Access, Arg, Role};
use crate::number::Scalar;

/// An argument, with the expressions that tell whether another shares its dat or its map entry.
pub struct Written<'a> {
    pub arg: Arg,
    /// OP2's word for its type, if that is a literal.
    type_name: Option<&'a str>,
    dat: Option<&'a Expr>,
    global: Option<&'a Expr>,
    /// The map and the slot.
    entry: Option<[&'a Expr; 2]>,
}

/// The library checks all that this yields against each call, so it may be a guess.
pub fn arguments<'a>(names: &'a Names<'a>, rules: &'a [Rules], site: &'a Site) -> Result<Vec<Written<'a>>, String> {
    let mut lowerer = Lowerer::new(names, rules, site.scope);
    let body = &names.scope(names.unit_of(site.scope)).body;
    let read = |(position, argument): (usize, &'a Argument)| {
        let assigned = || last_assigned(body, &argument.value, site.location.line);
        let written = read(&mut lowerer, &argument.value).or_else(|| read(&mut lowerer, assigned()?));
        written.ok_or_else(|| {
            format!("{}: argument {} is not made by an `op_arg` call in sight", site.location, position + 1)
        })
    };
    let mut all = site.arguments.iter().skip(2).enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
    let related: Vec<Arg> = (0..all.len()).map(|position| related(&all, position)).collect();
    all.iter_mut().zip(related).for_each(|(written, arg)| written.arg = arg);
    Ok(all)
}

/// What the last assignment to `variable` before a line gives it.
fn last_assigned<'a>(statements: &'a [Statement], variable: &Expr, line: u32) -> Option<&'a Expr> {
    statements.iter().rev().find_map(|statement| match &statement.action {
        Action::Assign(target, value) if target == variable && statement.location.line <= line => Some(value),
        other => other.bodies().into_iter().rev().find_map(|body| last_assigned(body, variable, line)),
    })
}

fn related(all: &[Written], position: usize) -> Arg {
    let this = &all[position];
    let on_same_map = |other: &&Written| this.entry.zip(other.entry).is_some_and(|(a, b)| a[0] == b[0]);
    let is_plain = |it: &Written| it.entry.is_some() && !it.arg.optional;
    let first = |same: &dyn Fn(&Written) -> bool| all[..position].iter().position(same).unwrap_or(position);
    Arg {
        likely_map_dim: all.iter().filter(on_same_map).map(|other| other.arg.likely_map_dim).max().unwrap_or(0),
        same_dat_as: first(&|other| this.dat.is_some() && other.dat == this.dat),
        same_entry_as: first(&|other| is_plain(this) && is_plain(other) && other.entry == this.entry),
        ..this.arg
    }
}

fn read<'a>(lowerer: &mut Lowerer, expression: &'a Expr) -> Option<Written<'a>> {
    let Expr::Apply(callee, arguments) = expression else { return None };
    let Expr::Name(name) = &**callee else { return None };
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
    let access = from_zero(number("access")).and_then(Access::from_code);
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
        same_entry_as: 0,
        same_dat_as: 0,
    };
    let type_name = named("type").and_then(|it| if let Expr::Text(text) = it { Some(text.as_str()) } else { None });
    Some(Written {
        arg,
        type_name,
        dat: named("dat").filter(|_| sort == "dat"),
        global: named("dat").filter(|_| sort != "dat"),
        entry: map.zip(named("idx")).map(Into::into),
    })
}

/// Finds a global that the kernel changes, and also reads under its own name, of which it would have an old copy.
pub fn check_globals(names: &Names, site: &Site, routine: &Routine, arguments: &[Written]) -> Result<(), String> {
    let copies = routine.globals();
    for (dummy, written) in routine.arguments.iter().zip(arguments) {
        let Some(name) = written.global.and_then(Expr::variable) else { continue };
        let Meaning::Declared(global) = names.find(site.scope, name) else { continue };
        let block = if let Symbol::Data(data) = global.symbol { data.common_block.as_ref() } else { None };
        let component =
            if let Some(Expr::Component(_, last)) = written.global { format!("%{last}") } else { String::new() };
        let is_the_global = |original: &Original| {
            let is_in_the_block = block.is_some() && block == original.common.as_ref().map(|(block, _)| block);
            (original.owner == global.owner || is_in_the_block)
                && original.name == global.name
                && original.path.ends_with(&component)
        };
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
            let (number, bytes) = (position + 1, dummy.scalar.bytes());
            return Err(format!(
                "argument {number} is {name:?}, but the kernel takes `{}` as {word}({bytes})",
                dummy.name
            ));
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
