//! What the source says about a loop's arguments.

use std::collections::HashMap;

use clang::{Entity, EntityKind};

use super::{cursor, effects};
use crate::description::{Access, Arg, Param, Role};

/// Guards against variables and functions that are defined by themselves.
const MAX_STEPS: usize = 64;

/// The arguments that the functions around a loop were called with.
#[derive(Clone, Default)]
pub struct Context<'tu>(HashMap<Entity<'tu>, Entity<'tu>>);

impl<'tu> Context<'tu> {
    pub fn entering(&self, function: Entity<'tu>, call: Entity<'tu>) -> Self {
        let mut inner = self.clone();
        inner.0.extend(std::iter::zip(cursor::parameters(function), cursor::call_operands(call, function).1));
        inner
    }

    /// Follows casts, copies and variables that never change back to the expression that made a value.
    pub fn origin(&self, expression: Entity<'tu>) -> Entity<'tu> {
        std::iter::successors(Some(expression), |it| self.source(*it)).take(MAX_STEPS).last().unwrap_or(expression)
    }

    fn source(&self, expression: Entity<'tu>) -> Option<Entity<'tu>> {
        let kind = expression.get_kind();
        if matches!(kind, EntityKind::UnexposedExpr | EntityKind::ParenExpr) || cursor::is_cast(kind) {
            return cursor::operands(expression).pop();
        }
        match kind {
            EntityKind::CallExpr => {
                let is_copy = expression.get_reference().is_none_or(|callee| {
                    callee.is_copy_constructor()
                        || callee.is_move_constructor()
                        || matches!(cursor::name(callee).as_str(), "forward" | "move")
                });
                let operands = expression.get_arguments()?;
                operands.first().copied().filter(|_| is_copy && operands.len() == 1)
            }
            EntityKind::DeclRefExpr => {
                let variable = expression.get_reference()?;
                let value = match variable.get_kind() {
                    EntityKind::ParmDecl => self.0.get(&variable).copied(),
                    EntityKind::VarDecl => cursor::initialiser(variable),
                    _ => None,
                };
                value.filter(|_| effects::never_changes(variable))
            }
            _ => None,
        }
    }

    fn integer(&self, expression: Entity<'tu>) -> Option<i128> {
        cursor::integer_value(expression).or_else(|| cursor::integer_value(self.origin(expression)))
    }

    fn count(&self, expression: Entity<'tu>) -> Option<usize> {
        i32::try_from(self.integer(expression)?).ok()?.try_into().ok()
    }

    fn is_null(&self, expression: Entity<'tu>) -> bool {
        use EntityKind::*;
        matches!(self.origin(expression).get_kind(), GNUNullExpr | NullPtrLiteralExpr | IntegerLiteral)
    }

    /// Whether two expressions are sure to have one value, short of side effects.
    fn same(&self, a: Entity<'tu>, b: Entity<'tu>) -> bool {
        if let (Some(a), Some(b)) = (self.integer(a), self.integer(b)) {
            return a == b;
        }
        let (a, b) = (self.origin(a), self.origin(b));
        let (parts_of_a, parts_of_b) = (cursor::operands(a), cursor::operands(b));
        use EntityKind::*;
        let is_accessor = a.get_reference().is_some_and(|callee| callee.get_kind() == Method);
        a == b
            || (is_accessor || matches!(a.get_kind(), DeclRefExpr | MemberRefExpr | ArraySubscriptExpr | ThisExpr))
                && (a.get_kind(), a.get_reference(), parts_of_a.len())
                    == (b.get_kind(), b.get_reference(), parts_of_b.len())
                && std::iter::zip(parts_of_a, parts_of_b).all(|(a, b)| self.same(a, b))
    }
}

/// An argument, with the expressions that tell whether another shares its dat or its map entry.
struct Written<'tu> {
    arg: Arg,
    dat: Option<Entity<'tu>>,
    /// The map and the slot.
    entry: Option<[Entity<'tu>; 2]>,
}

pub fn describe<'tu>(expressions: &[Entity<'tu>], context: &Context<'tu>) -> Vec<Arg> {
    let all: Vec<Written> = expressions.iter().map(|expression| read(*expression, context, WRAPPERS)).collect();
    let relate = |(position, this): (usize, &Written<'tu>)| {
        let same_dat = |other: &Written<'tu>| this.dat.zip(other.dat).is_some_and(|(a, b)| context.same(a, b));
        let same_part = |other: &Written<'tu>, part: usize| {
            this.entry.zip(other.entry).is_some_and(|(a, b)| context.same(a[part], b[part]))
        };
        let is_plain = |it: &Written| !it.arg.optional && it.arg.slots.is_none_or(|slots| slots == 0);
        let same_entry =
            |other: &Written<'tu>| is_plain(this) && is_plain(other) && same_part(other, 0) && same_part(other, 1);
        let on_same_map = all.iter().filter(|other| same_part(other, 0));
        Arg {
            likely_map_dim: on_same_map.map(|other| other.arg.likely_map_dim).fold(this.arg.likely_map_dim, usize::max),
            same_dat_as: all[..position].iter().position(same_dat).unwrap_or(position),
            same_entry_as: all[..position].iter().position(same_entry).unwrap_or(position),
            ..this.arg
        }
    };
    all.iter().enumerate().map(relate).collect()
}

/// How many of the user's own functions an `op_arg` is followed through.
const WRAPPERS: usize = 3;

const UNKNOWN: Arg = Arg {
    role: None,
    dim: None,
    indirect: None,
    slots: None,
    optional: true,
    likely_map_dim: 0,
    same_entry_as: 0,
    same_dat_as: 0,
};

fn read<'tu>(expression: Entity<'tu>, context: &Context<'tu>, depth: usize) -> Written<'tu> {
    let unknown = Written { arg: UNKNOWN, dat: None, entry: None };
    let call = context.origin(expression);
    let Some(callee) = call.get_reference().filter(|_| call.get_kind() == EntityKind::CallExpr) else { return unknown };
    let name = cursor::name(callee);
    let mut operands = call.get_arguments().unwrap_or_default();
    let flag = (name.starts_with("op_opt_arg_") && !operands.is_empty()).then(|| operands.remove(0));
    let optional = flag.is_some_and(|flag| context.integer(flag).is_none_or(|flag| flag == 0));
    let direct = Arg { indirect: Some(false), slots: Some(0), optional, ..UNKNOWN };
    let access = |mode| context.count(mode).and_then(Access::from_code);
    let plain = |role, dim| Written { arg: Arg { role: Some(role), dim: context.count(dim), ..direct }, ..unknown };
    match (name.as_str(), operands.as_slice()) {
        ("op_arg_dat" | "op_opt_arg_dat", &[dat, slot, map, dim, _, mode]) => {
            let arg = plain(Role::Dat(access(mode)), dim).arg;
            Written { dat: Some(dat), ..through(map, slot, arg, context) }
        }
        ("op_arg_gbl" | "op_opt_arg_gbl", &[_, dim, _, mode]) => plain(Role::Global(access(mode)), dim),
        ("op_arg_info", &[_, dim, _, followed]) => plain(Role::Info(context.count(followed)), dim),
        ("op_arg_idx", &[slot, map]) => through(map, slot, Arg { role: Some(Role::Index), ..direct }, context),
        _ => match callee.get_definition().and_then(|wrapper| Some((wrapper, sole_result(wrapper)?))) {
            Some((wrapper, result)) if depth > 0 => {
                Written { arg: read(result, &context.entering(wrapper, call), depth - 1).arg, ..unknown }
            }
            _ => unknown,
        },
    }
}

/// What a function returns, if that is all it does.
fn sole_result(function: Entity) -> Option<Entity> {
    match cursor::body(function)?.get_children()[..] {
        [statement] if statement.get_kind() == EntityKind::ReturnStmt => cursor::operands(statement).pop(),
        _ => None,
    }
}

fn through<'tu>(map: Entity<'tu>, slot: Entity<'tu>, arg: Arg, context: &Context<'tu>) -> Written<'tu> {
    let index = context.integer(slot);
    if index == Some(-1) || context.is_null(map) {
        return Written { arg, dat: None, entry: None };
    }
    let slots = index.and_then(|index| usize::try_from(-index.min(0)).ok());
    let reached = context.count(slot).map(|slot| slot + 1).or(slots).unwrap_or(1);
    let likely_map_dim = declared_dim(map, context).unwrap_or(0).max(reached);
    Written { arg: Arg { indirect: Some(true), slots, likely_map_dim, ..arg }, dat: None, entry: Some([map, slot]) }
}

fn declared_dim<'tu>(map: Entity<'tu>, context: &Context<'tu>) -> Option<usize> {
    let declaration = context.origin(map);
    let dim = *declaration.get_arguments()?.get(2)?;
    context.count(dim).filter(|_| cursor::name(declaration).starts_with("op_decl_map"))
}

pub fn is_complete(arg: &Arg) -> bool {
    match arg.role {
        Some(Role::Index) => true,
        Some(Role::Dat(Some(_)) | Role::Global(Some(_)) | Role::Info(Some(_))) => arg.dim.is_some(),
        _ => false,
    }
}

/// Adds what the kernel's parameters tell.
pub fn fit(args: Vec<Arg>, params: &[Param]) -> Vec<Arg> {
    let fit_one = |(position, (arg, param)): (usize, (Arg, &Param))| {
        let dim = arg.dim.filter(|dim| *dim > 0);
        if param.is_vector {
            Arg { dim, slots: arg.slots.filter(|slots| *slots > 0), same_entry_as: position, ..arg }
        } else {
            Arg { dim, slots: Some(0), ..arg }
        }
    };
    std::iter::zip(args, params).enumerate().map(fit_one).collect()
}
