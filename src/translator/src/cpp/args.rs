//! What the source says about a loop's arguments.

use clang::{Entity, EntityKind, Type};

use super::origins::{Context, Flow, Value};
use super::{cursor, types};
use crate::call::{Access, Arg, Role, WrittenArg, relate};

/// The most patterns that one call gets bodies for. A call that fits none runs its own body.
const MAX_PATTERNS: usize = 4;

type Written<'tu> = WrittenArg<Entity<'tu>>;

/// Reads the arguments of a file's calls.
pub struct Reader<'a, 'tu> {
    pub flow: &'a Flow<'tu>,
    /// Whether the file declares any dat by its size in bytes, which may be more than its type's.
    pub may_pad: bool,
}

/// What a kernel's parameter says of its argument.
#[derive(Clone, Copy)]
struct Takes {
    value_bytes: Option<usize>,
    is_vector: bool,
}

impl Takes {
    fn of(parameter: Type) -> Self {
        let target = types::referent(parameter);
        let value = types::referent(target);
        Self { value_bytes: value.get_sizeof().ok().filter(|bytes| *bytes > 0), is_vector: types::is_pointer(target) }
    }
}

impl<'tu> Reader<'_, 'tu> {
    /// The patterns that a call may have, for a kernel with these parameters.
    pub fn patterns(&self, expressions: &[Entity<'tu>], parameters: &[Type], context: &Context<'tu>) -> Vec<Vec<Arg>> {
        let alternatives = |(expression, parameter): (&Entity<'tu>, &Type)| {
            self.alternatives(*expression, Takes::of(*parameter), context)
        };
        let each: Vec<Vec<Written>> = std::iter::zip(expressions, parameters).map(alternatives).collect();
        combinations(&each).iter().map(|all| relate(all, |a, b| context.same(a, b))).collect()
    }

    /// There is at least one.
    fn alternatives(&self, expression: Entity<'tu>, takes: Takes, context: &Context<'tu>) -> Vec<Written<'tu>> {
        let is_written_here = |value: &Value<'tu>| {
            !value.is_guess
                && context.sides(expression).len() == 1
                && context.origin(expression).get_range() == value.expression.get_range()
        };
        let mut all: Vec<Written> = Vec::new();
        for value in self.flow.values(expression, context) {
            for mut written in self.read(&value, takes) {
                // Elsewhere one name may have had several values.
                if !is_written_here(&value) {
                    let is_fixed = |[_, slot]: &[Entity; 2]| cursor::integer_value(*slot).is_some() && value.is_guess;
                    written = Written { dat: None, entry: written.entry.filter(is_fixed), ..written };
                }
                match all.iter_mut().find_map(|known| Some((merged(known.arg, written.arg)?, known))) {
                    Some((arg, known)) if (known.dat, known.entry) == (written.dat, written.entry) => known.arg = arg,
                    Some((arg, known)) => *known = arg.into(),
                    None => all.push(written),
                }
            }
        }
        if all.is_empty() {
            all.push(Arg { slots: (!takes.is_vector).then_some(0), ..Arg::UNKNOWN }.into());
        }
        all
    }

    /// The arguments that a call of `op_arg_dat` or its kin may make. Anything else makes none that is known.
    fn read(&self, Value { expression: call, context, .. }: &Value<'tu>, takes: Takes) -> Vec<Written<'tu>> {
        let callee = call.get_reference().filter(|_| call.get_kind() == EntityKind::CallExpr);
        let name = callee.map(cursor::name).unwrap_or_default();
        let mut operands = call.get_arguments().unwrap_or_default();
        let flag = (name.starts_with("op_opt_arg_") && !operands.is_empty()).then(|| operands.remove(0));
        let optional = flag.is_some_and(|flag| context.integer(flag).is_none_or(|flag| flag == 0));
        let direct = Arg { indirect: Some(false), slots: (!takes.is_vector).then_some(0), optional, ..Arg::UNKNOWN };
        let access = |mode| context.count(mode).and_then(|code| Access::from_code(code.try_into().ok()?));
        let sized = |role, dim, stored_bytes: Option<usize>| -> Vec<Arg> {
            let dims =
                context.sides(dim).into_iter().map(|dim| dim_for_kernel(context.count(dim), stored_bytes, takes));
            dims.map(|dim| Arg { role: Some(role), dim, ..direct }).collect()
        };
        let routed = |arg: Arg, map, slot| self.routes(arg, map, slot, takes, context);
        let plain = |args: Vec<Arg>| args.into_iter().map(Written::from).collect();
        match (name.as_str(), operands.as_slice()) {
            ("op_arg_dat" | "op_opt_arg_dat", &[dat, slot, map, dim, type_name, mode]) => {
                let sizes = self.stored_sizes(dat, type_name, context).into_iter();
                let args = sizes.flat_map(|bytes| sized(Role::Dat(access(mode)), dim, bytes));
                args.flat_map(|arg| routed(arg, map, slot)).map(|it| Written { dat: Some(dat), ..it }).collect()
            }
            ("op_arg_gbl" | "op_opt_arg_gbl", &[_, dim, type_name, mode]) => {
                plain(sized(Role::Global(access(mode)), dim, named_size(type_name, context)))
            }
            ("op_arg_info", &[_, dim, type_name, followed]) => {
                plain(sized(Role::Info(context.count(followed)), dim, named_size(type_name, context)))
            }
            ("op_arg_idx", &[slot, map]) => routed(Arg { role: Some(Role::Index), ..direct }, map, slot),
            _ => Vec::new(),
        }
    }

    /// The ways that a direct argument may take to its rows, given this map and slot.
    fn routes(
        &self,
        arg: Arg,
        map: Entity<'tu>,
        slot: Entity<'tu>,
        takes: Takes,
        context: &Context<'tu>,
    ) -> Vec<Written<'tu>> {
        if context.is_null(map) {
            return vec![arg.into()];
        }
        let mut indices: Vec<Option<i128>> = match context.integer(slot) {
            Some(index) => vec![Some(index)],
            None => {
                let values = self.flow.values(slot, context);
                let unseen = values.iter().any(|value| value.is_guess).then_some(None);
                values.iter().map(|value| value.context.integer(value.expression)).chain(unseen).collect()
            }
        };
        if indices.contains(&None) && context.sides(map).into_iter().any(|side| context.is_null(side)) {
            indices.push(Some(-1));
        }
        let declared = declared_dim(context.origin(map), context);
        if takes.is_vector && indices.contains(&None) {
            // A vector argument mostly takes all the slots of its map.
            let maps = self.flow.values(map, context);
            let dims = maps.iter().filter_map(|map| declared_dim(map.expression, &map.context));
            indices.extend(dims.map(|dim| Some(-(dim as i128))));
        }
        let fits = |index: &Option<i128>| index.is_some_and(|index| index < -1) == takes.is_vector;
        if indices.iter().any(fits) {
            indices.retain(fits);
        }
        let route = |index: Option<i128>| {
            let reached = index.map_or(1, |index| if index < 0 { -index } else { index + 1 }) as usize;
            let slots = if takes.is_vector { index.filter(|index| *index < -1).map(|_| reached) } else { Some(0) };
            let arg = Arg { indirect: Some(true), slots, likely_map_dim: declared.unwrap_or(0).max(reached), ..arg };
            Written { arg, dat: None, entry: Some([map, slot]) }
        };
        let mut all: Vec<Written> = Vec::new();
        for written in indices.into_iter().map(|index| if index == Some(-1) { arg.into() } else { route(index) }) {
            let is_alike = |known: &Arg| (known.indirect, known.slots) == (written.arg.indirect, written.arg.slots);
            match all.iter_mut().find(|known| is_alike(&known.arg)) {
                Some(known) => known.arg.likely_map_dim = known.arg.likely_map_dim.max(written.arg.likely_map_dim),
                None => all.push(written),
            }
        }
        all
    }

    /// The sizes that one value of a dat may take up.
    fn stored_sizes(&self, dat: Entity<'tu>, type_name: Entity<'tu>, context: &Context<'tu>) -> Vec<Option<usize>> {
        let named = named_size(type_name, context);
        let declared = |Value { expression, context, .. }: &Value<'tu>| {
            let size = expression.get_arguments().filter(|_| declares_by_size(*expression));
            size.and_then(|operands| context.count(*operands.get(3)?)).or(named)
        };
        let values = if self.may_pad { self.flow.values(dat, context) } else { Vec::new() };
        let sizes: Vec<_> = values.iter().filter(|it| !it.context.is_null(it.expression)).map(declared).collect();
        if sizes.is_empty() { vec![named] } else { sizes }
    }
}

pub fn declares_by_size(call: Entity) -> bool {
    matches!(cursor::name(call).as_str(), "op_decl_dat_char" | "op_decl_dat_temp_char")
}

/// The size of the type that a string names, if that is one of OP2's own.
fn named_size<'tu>(type_name: Entity<'tu>, context: &Context<'tu>) -> Option<usize> {
    let literal = Some(context.origin(type_name)).filter(|it| it.get_kind() == EntityKind::StringLiteral)?;
    match cursor::name(literal).trim_matches('"').trim_end_matches(":soa") {
        "double" | "ll" | "long long" | "ull" => Some(8),
        "float" | "int" | "uint" => Some(4),
        _ => None,
    }
}

/// How many of the kernel's values a row holds. Padding makes them more, and a struct fewer.
fn dim_for_kernel(dim: Option<usize>, stored_bytes: Option<usize>, takes: Takes) -> Option<usize> {
    let dim = dim.filter(|dim| *dim > 0);
    match stored_bytes.zip(takes.value_bytes) {
        Some((stored, taken)) if taken > stored && taken > size_of::<f64>() => Some(1),
        Some((stored, taken)) if taken < stored && stored.is_multiple_of(taken) => dim.map(|dim| dim * stored / taken),
        _ => dim,
    }
}

fn declared_dim<'tu>(declaration: Entity<'tu>, context: &Context<'tu>) -> Option<usize> {
    let dim = *declaration.get_arguments()?.get(2)?;
    context.count(dim).filter(|_| cursor::name(declaration).starts_with("op_decl_map"))
}

/// One argument that stands for two, if the same bodies serve both at no cost to speak of.
fn merged(a: Arg, b: Arg) -> Option<Arg> {
    let role = match (a.role?, b.role?) {
        (a, b) if a == b => a,
        (Role::Dat(_), Role::Dat(_)) => Role::Dat(None),
        _ => return None,
    };
    let likely_map_dim = a.likely_map_dim.max(b.likely_map_dim);
    ((a.dim, a.indirect, a.slots) == (b.dim, b.indirect, b.slots)).then_some(Arg {
        role: Some(role),
        optional: a.optional || b.optional,
        likely_map_dim,
        ..a
    })
}

/// Each way to take one alternative of each argument. Where those are many, the arguments most likely change together.
fn combinations<T: Copy>(each: &[Vec<T>]) -> Vec<Vec<T>> {
    let count = each.iter().fold(1, |count: usize, all| count.saturating_mul(all.len()));
    if count > MAX_PATTERNS {
        let longest = each.iter().map(Vec::len).max().unwrap_or(1).min(MAX_PATTERNS);
        return (0..longest).map(|turn| each.iter().map(|all| all[turn.min(all.len() - 1)]).collect()).collect();
    }
    let combination = |mut number: usize| {
        let pick = |all: &Vec<T>| {
            let item = all[number % all.len()];
            number /= all.len();
            item
        };
        each.iter().map(pick).collect()
    };
    (0..count).map(combination).collect()
}

/// Whether a wrapper's callers have nothing to add. A dat's mode adds nothing to what the kernel is known to do.
pub fn is_complete(arg: &Arg) -> bool {
    match arg.role {
        Some(Role::Index) => true,
        Some(Role::Dat(_) | Role::Global(Some(_)) | Role::Info(Some(_))) => arg.dim.is_some() && arg.slots.is_some(),
        _ => false,
    }
}
