//! Finding the `op_par_loop` calls of a file.

use std::collections::{HashMap, HashSet};

use clang::{Entity, EntityKind};

use super::args::{self, Context};
use super::{cursor, summarise, types};
use crate::description::{Arg, Location, Loop};
use crate::summary::Symbol;

/// How many wrapping functions a kernel or a dim is followed out of.
const WRAPPER_DEPTH: usize = 4;

pub struct Call<'tu> {
    pub location: Location,
    pub name_line: u32,
    /// A function, or a lambda's call operator; or why it is not known.
    pub kernel: Result<Entity<'tu>, String>,
    pub args: Vec<Arg>,
}

/// A call, and the function that makes it.
#[derive(Clone, Copy)]
struct Site<'tu> {
    call: Entity<'tu>,
    within: Entity<'tu>,
}

#[derive(Default)]
struct Search<'tu> {
    loops: Vec<Site<'tu>>,
    /// The calls of each of the user's functions.
    callers: HashMap<Entity<'tu>, Vec<Site<'tu>>>,
    searched: HashSet<Entity<'tu>>,
    /// Instances of templates. libclang leads to these only from their uses.
    instances: Vec<Entity<'tu>>,
}

/// The file's own loops, and those of `offered` whose kernels it defines.
pub fn find<'tu>(top_level: &[Entity<'tu>], offered: &[(Symbol, Loop)]) -> Vec<Call<'tu>> {
    let mut search = Search::default();
    top_level.iter().for_each(|entity| search.declaration(*entity));
    while let Some(instance) = search.instances.pop() {
        search.declaration(instance);
    }
    let mut calls = Vec::new();
    for site in &search.loops {
        search.describe(site.call, site.within, &Context::default(), WRAPPER_DEPTH, &mut calls);
    }
    drop_ambiguous_lambdas(&mut calls);
    let functions = search.searched.iter().filter(|it| !offered.is_empty() && it.is_definition());
    let defined: HashMap<Symbol, Entity> =
        functions.map(|it| (summarise::symbol(*it), it.get_canonical_entity())).collect();
    calls.extend(offered.iter().filter_map(|(symbol, Loop { location, name_line, args, .. })| {
        let kernel = Ok(*defined.get(symbol)?);
        Some(Call { location: location.clone(), name_line: *name_line, kernel, args: args.clone() })
    }));
    calls
}

impl<'tu> Search<'tu> {
    fn declaration(&mut self, entity: Entity<'tu>) {
        let kind = entity.get_kind();
        if cursor::is_template(kind) || cursor::scopes(entity).any(|scope| cursor::is_template(scope.get_kind())) {
            return;
        }
        if cursor::is_function(kind) || matches!(kind, EntityKind::VarDecl | EntityKind::FieldDecl) {
            if self.searched.insert(entity) {
                cursor::for_each_descendant(entity, |expression| self.expression(expression, entity));
            }
        } else if entity.is_declaration() {
            entity.get_children().into_iter().for_each(|child| self.declaration(child));
        }
    }

    fn expression(&mut self, expression: Entity<'tu>, within: Entity<'tu>) {
        let is_call = expression.get_kind() == EntityKind::CallExpr;
        if !is_call && expression.get_kind() != EntityKind::DeclRefExpr {
            return;
        }
        let Some(function) = expression.get_reference().filter(|it| cursor::is_function(it.get_kind())) else { return };
        let site = Site { call: expression, within };
        if cursor::name(function) == "op_par_loop" {
            self.loops.extend(is_call.then_some(site));
        } else if let Some(definition) = function.get_definition().filter(cursor::is_users) {
            self.callers.entry(definition).or_default().extend(is_call.then_some(site));
            if definition.get_template().is_some() {
                self.instances.push(definition);
            }
        }
    }

    /// Describes a loop once for each caller of `within` if it depends on that function's parameters, and then once
    /// for any other caller.
    fn describe(
        &self,
        call: Entity<'tu>,
        within: Entity<'tu>,
        context: &Context<'tu>,
        depth: usize,
        calls: &mut Vec<Call<'tu>>,
    ) {
        let operands = call.get_arguments().unwrap_or_default();
        let [kernel, name, _set, arguments @ ..] = operands.as_slice() else { return };
        let described = Call {
            location: cursor::location(call),
            name_line: cursor::location(*name).line,
            kernel: kernel_of(*kernel, context),
            args: args::describe(arguments, context),
        };
        let is_open = described.kernel.is_err() || !described.args.iter().all(args::is_complete);
        let callers = self.callers.get(&within).filter(|_| is_open && depth > 0).map_or(&[][..], Vec::as_slice);
        for caller in callers {
            self.describe(call, caller.within, &context.entering(within, caller.call), depth - 1, calls);
        }
        let is_repeat = |it: &Call| {
            (&it.location, &it.kernel, &it.args) == (&described.location, &described.kernel, &described.args)
        };
        if (described.kernel.is_ok() || callers.is_empty()) && !calls.iter().any(is_repeat) {
            calls.push(described);
        }
    }
}

fn kernel_of<'tu>(expression: Entity<'tu>, context: &Context<'tu>) -> Result<Entity<'tu>, String> {
    if let Some(class) = cursor::type_of(expression).filter(|ty| types::is_record(*ty)) {
        return call_operator(class.get_declaration(), context.origin(expression));
    }
    let mut origin = context.origin(expression);
    while origin.get_kind() == EntityKind::UnaryOperator {
        origin = context.origin(cursor::operands(origin)[0]);
    }
    let is_name = matches!(origin.get_kind(), EntityKind::DeclRefExpr | EntityKind::MemberRefExpr);
    let function = origin.get_reference().filter(|it| is_name && cursor::is_function(it.get_kind()));
    function.map(|it| it.get_canonical_entity()).ok_or_else(|| "its kernel is chosen at run time".into())
}

fn call_operator<'tu>(class: Option<Entity<'tu>>, origin: Entity<'tu>) -> Result<Entity<'tu>, String> {
    let class = class.filter(|_| origin.get_kind() == EntityKind::LambdaExpr);
    let class = class.ok_or("its kernel is an object, not a function or a lambda")?;
    if cursor::type_of(class).and_then(|ty| ty.get_fields()).is_some_and(|captures| !captures.is_empty()) {
        return Err("its lambda captures variables".into());
    }
    cursor::call_operator(class).ok_or_else(|| "its lambda has `auto` parameters".into())
}

pub fn is_lambda(kernel: Entity) -> bool {
    cursor::name(kernel) == "operator()"
}

/// Among a source's lambdas, the library knows one only by its call's file name and line, and by the sizes of its
/// values. So no other loop may share all of those.
fn drop_ambiguous_lambdas(calls: &mut [Call]) {
    let share_a_line = |a: &Call, b: &Call| {
        (a.location.line == b.location.line || a.name_line == b.name_line)
            && a.location.file.rsplit('/').next() == b.location.file.rsplit('/').next()
    };
    let sizes = |kernel: Entity| -> Option<Vec<usize>> {
        let parameters = cursor::type_of(kernel)?.get_argument_types()?;
        parameters.into_iter().map(|ty| types::innermost(ty).get_sizeof().ok()).collect()
    };
    let is_ambiguous = |call: &Call| {
        let Some(lambda) = call.kernel.clone().ok().filter(|kernel| is_lambda(*kernel)) else { return false };
        let can_be_told_from = |other: &Call| match other.kernel {
            Ok(kernel) if kernel == lambda || !is_lambda(kernel) => true,
            _ if other.args.len() != call.args.len() => true,
            Ok(kernel) => sizes(lambda).zip(sizes(kernel)).is_some_and(|(mine, theirs)| {
                let is_always_given =
                    |at: usize| [call, other].iter().all(|it| it.args.get(at).is_some_and(|arg| !arg.optional));
                std::iter::zip(mine, theirs).enumerate().any(|(at, (a, b))| a != b && is_always_given(at))
            }),
            Err(_) => false,
        };
        calls.iter().any(|other| share_a_line(other, call) && !can_be_told_from(other))
    };
    let ambiguous: Vec<bool> = calls.iter().map(is_ambiguous).collect();
    for (call, _) in calls.iter_mut().zip(ambiguous).filter(|(_, is_ambiguous)| *is_ambiguous) {
        call.kernel = Err("several lambdas may reach this line; use a named function".into());
    }
}
