//! Finding the `op_par_loop` calls of a file, and the kernels that each may run.

use std::collections::{BTreeSet, HashMap, HashSet};

use clang::{Entity, EntityKind, Type};

use super::args::Reader;
use super::origins::{Context, Flow, Site};
use super::{args, cursor, names, origins, types};
use crate::call::Loop;
use crate::summary::{AddressTaken, OpenSite};
use crate::tree::Symbol;

/// How many wrapping functions a kernel or a dim is followed out of.
const WRAPPER_DEPTH: usize = 4;

/// One call, with one of its kernels and one of its patterns.
#[derive(PartialEq)]
pub struct Call<'tu> {
    /// Its kernel has no number yet.
    pub par_loop: Loop,
    /// A function, or an object's call operator; or why it cannot be translated.
    pub kernel: Result<Entity<'tu>, String>,
}

#[derive(Default)]
pub struct Calls<'tu> {
    pub known: Vec<Call<'tu>>,
    /// The calls that may also get kernels which the file does not show.
    pub open: Vec<OpenSite>,
    /// The functions that could get to such a call, in any file.
    pub taken: Vec<(Entity<'tu>, AddressTaken)>,
}

/// How a file mentions a function that could be a kernel.
#[derive(Default)]
struct Mentions<'tu> {
    all: usize,
    /// Those that call it, or hand it straight to a function.
    explained: usize,
    /// Those functions, but for `op_par_loop`.
    receivers: Vec<Entity<'tu>>,
}

#[derive(Default)]
struct Search<'tu> {
    loops: Vec<Site<'tu>>,
    flow: Flow<'tu>,
    searched: HashSet<Entity<'tu>>,
    /// Instances of templates. libclang leads to these only from their uses.
    instances: Vec<Entity<'tu>>,
    mentions: HashMap<Entity<'tu>, Mentions<'tu>>,
    may_pad: bool,
}

/// The file's own loops, and those of `offered` whose kernels it defines.
pub fn find<'tu>(top_level: &[Entity<'tu>], offered: &[(Symbol, Loop)]) -> Calls<'tu> {
    let mut search = Search::default();
    for entity in top_level {
        search.declaration(*entity);
    }
    while let Some(instance) = search.instances.pop() {
        search.declaration(instance);
    }
    let mut calls = Calls { taken: search.taken(), ..Calls::default() };
    for site in &search.loops {
        search.describe(site.call, &[site.within], &Context::default(), &mut calls);
    }
    tell_lambdas_apart(&mut calls.known);
    let functions = search.searched.iter().filter(|it| !offered.is_empty() && it.is_definition());
    let defined: HashMap<Symbol, Entity> = functions.map(|it| (names::symbol(*it), representative(*it))).collect();
    for (symbol, offer) in offered {
        let par_loop = Loop { kernel: 0, name: None, ..offer.clone() };
        calls.known.extend(defined.get(symbol).map(|kernel| Call { par_loop, kernel: Ok(*kernel) }));
    }
    calls
}

impl<'tu> Search<'tu> {
    fn declaration(&mut self, entity: Entity<'tu>) {
        let kind = entity.get_kind();
        if cursor::is_in_template(entity) {
            return;
        }
        if cursor::is_function(kind) || matches!(kind, EntityKind::VarDecl | EntityKind::FieldDecl) {
            if self.searched.insert(entity) {
                self.flow.declarations.push(entity);
                for expression in cursor::descendants(entity) {
                    self.expression(expression, entity);
                }
            }
        } else if entity.is_declaration() {
            for child in entity.get_children() {
                self.declaration(child);
            }
        }
    }

    fn expression(&mut self, expression: Entity<'tu>, within: Entity<'tu>) {
        let is_call = expression.get_kind() == EntityKind::CallExpr;
        if !is_call && expression.get_kind() != EntityKind::DeclRefExpr {
            return;
        }
        let Some(function) = cursor::callee(expression) else { return };
        let site = Site { call: expression, within };
        self.note_mentions(expression, function);
        self.may_pad |= is_call && args::declares_by_size(expression) && !cursor::is_lop2s(within);
        if cursor::name(function) == "op_par_loop" {
            self.loops.extend(is_call.then_some(site));
        } else if let Some(definition) = function.get_definition().filter(cursor::is_users) {
            self.flow.callers.entry(definition).or_default().extend(is_call.then_some(site));
            if definition.get_template().is_some() {
                self.instances.push(definition);
            }
        }
    }

    fn note_mentions(&mut self, expression: Entity<'tu>, function: Entity<'tu>) {
        if expression.get_kind() == EntityKind::DeclRefExpr {
            if could_be_pointed_at(function) {
                self.mentions.entry(representative(function)).or_default().all += 1;
            }
            return;
        }
        let is_pointer = |it: &Entity| cursor::has_type(*it, |ty| types::is_function(types::innermost(ty)));
        let operands = cursor::operands(expression).into_iter().filter(is_pointer);
        for named in operands.filter_map(|it| named_function(origins::bare(it))).filter(|it| could_be_pointed_at(*it)) {
            let mentions = self.mentions.entry(named).or_default();
            mentions.explained += 1;
            if named != representative(function) && cursor::name(function) != "op_par_loop" {
                mentions.receivers.push(function);
            }
        }
    }

    fn taken(&self) -> Vec<(Entity<'tu>, AddressTaken)> {
        let is_taken = |(_, it): &(&Entity, &Mentions)| it.all > it.explained || !it.receivers.is_empty();
        let describe = |(&function, mentions): (&Entity<'tu>, &Mentions)| {
            let receivers = mentions.receivers.iter().map(|receiver| names::symbol(*receiver)).collect();
            let taken = AddressTaken {
                kernel: names::symbol(function),
                name: names::of(function)?.qualified,
                signature: signature(&cursor::parameter_types(function)),
                receivers: if mentions.all > mentions.explained { BTreeSet::new() } else { receivers },
            };
            Some((function, taken))
        };
        let mut all: Vec<_> = self.mentions.iter().filter(is_taken).filter_map(describe).collect();
        all.sort_by(|(_, a), (_, b)| a.kernel.cmp(&b.kernel));
        all
    }

    /// Describes a loop once for each caller of the last of its `wrappers` if it depends on that function's parameters,
    /// and then once for any other caller.
    fn describe(&self, call: Entity<'tu>, wrappers: &[Entity<'tu>], context: &Context<'tu>, calls: &mut Calls<'tu>) {
        let operands = call.get_arguments().unwrap_or_default();
        let [kernel, name, _set, arguments @ ..] = operands.as_slice() else { return };
        let location = cursor::location(call);
        let name_line = cursor::location(*name).line;
        let Some(ty) = cursor::type_of(*kernel) else { return };
        let operator = types::is_record(ty).then(|| call_operator(ty, call));
        let parameters = match &operator {
            Some(operator) => operator.clone().map(cursor::parameter_types).unwrap_or_default(),
            None => types::innermost(ty).get_argument_types().unwrap_or_default(),
        };
        let patterns = Reader { flow: &self.flow, may_pad: self.may_pad }.patterns(arguments, &parameters, context);
        let values = if operator.is_none() { self.flow.values(*kernel, context) } else { Vec::new() };
        let is_open = values.iter().any(|value| value.is_guess || named_function(value.expression).is_none());

        let within = wrappers[wrappers.len() - 1];
        let is_parameter = |it: Entity<'tu>| {
            context.origin(it).get_reference().is_some_and(|source| source.get_kind() == EntityKind::ParmDecl)
        };
        let takes_kernel = is_open && is_parameter(*kernel);
        let takes_args =
            !patterns.iter().flatten().all(args::is_complete) || arguments.iter().any(|it| is_parameter(*it));
        let is_followed = (takes_kernel || takes_args) && wrappers.len() <= WRAPPER_DEPTH;
        let callers = self.flow.callers.get(&within).filter(|_| is_followed).map_or(&[][..], Vec::as_slice);
        for caller in callers {
            self.describe(call, &[wrappers, &[caller.within]].concat(), &context.entering(within, caller.call), calls);
        }

        let fixed_name = operator.as_ref().and_then(|_| self.flow.fixed_text(*name, 2 * WRAPPER_DEPTH));
        let is_by_pointer = operator.is_none() && named_function(origins::bare(*kernel)).is_none();
        let of_pattern =
            |args| Loop { kernel: 0, location: location.clone(), name_line, name: None, is_by_pointer, args };
        // The callers have paired each kernel with its own arguments.
        let shown = values.iter().filter(|_| !takes_kernel || callers.is_empty());
        let kernels = shown.filter_map(|value| named_function(value.expression)).map(Ok).chain(operator);
        for kernel in kernels {
            for args in &patterns {
                let par_loop = Loop { name: fixed_name.clone(), ..of_pattern(args.clone()) };
                let described = Call { par_loop, kernel: kernel.clone() };
                if !calls.known.contains(&described) {
                    calls.known.push(described);
                }
            }
        }
        if is_open {
            calls.open.push(OpenSite {
                signature: signature(&parameters),
                wrapper: names::symbol(within),
                loops: patterns.into_iter().map(of_pattern).collect(),
            });
        }
    }
}

fn signature(parameters: &[Type]) -> String {
    parameters.iter().map(|ty| ty.get_canonical_type().get_display_name() + ",").collect()
}

/// Whether a kernel's pointer could hold its address.
fn could_be_pointed_at(function: Entity) -> bool {
    let is_plain = function.get_kind() == EntityKind::FunctionDecl || function.is_static_method();
    is_plain && cursor::may_be_kernel(function) && cursor::is_users(&function)
}

fn named_function(expression: Entity) -> Option<Entity> {
    let is_name = matches!(expression.get_kind(), EntityKind::DeclRefExpr | EntityKind::MemberRefExpr);
    expression.get_reference().filter(|it| is_name && cursor::is_function(it.get_kind())).map(representative)
}

/// The one declaration that stands for a kernel. A call operator is copied, and so needs its body.
fn representative(function: Entity) -> Entity {
    function.get_definition().filter(|_| cursor::is_call_operator(function)).unwrap_or(function.get_canonical_entity())
}

fn call_operator<'tu>(class: Type<'tu>, call: Entity<'tu>) -> Result<Entity<'tu>, String> {
    let declaration = class.get_declaration();
    let is_it = |it: &Entity| cursor::is_call_operator(*it) && it.get_semantic_parent() == declaration;
    let written = declaration.into_iter().flat_map(|it| it.get_children()).filter(is_it);
    let found = written.chain(std::iter::once_with(|| reached_from(call, is_it)).flatten()).next();
    match found.filter(cursor::is_users) {
        Some(operator) if operator.get_definition().is_some() || names::spell(class).is_some() => {
            Ok(representative(operator))
        }
        Some(_) => Err("its kernel is an object of a private class, whose operator() is in another file".into()),
        None if declaration.is_some_and(|it| cursor::is_users(&it)) => {
            Err("its kernel is an object that inherits its operator()".into())
        }
        None => {
            let class = declaration.map(cursor::name).unwrap_or_default();
            Err(format!("its kernel is a `{class}`, which hides what it calls"))
        }
    }
}

/// A function that `op_par_loop` leads to. libclang lists no members for an instance of a template.
fn reached_from<'tu>(call: Entity<'tu>, is_wanted: impl Fn(&Entity<'tu>) -> bool) -> Option<Entity<'tu>> {
    let mut pending: Vec<Entity> = call.get_reference().into_iter().collect();
    let mut seen = HashSet::new();
    while let Some(function) = pending.pop() {
        if is_wanted(&function) {
            return Some(function);
        }
        if let Some(definition) = function.get_definition().filter(|it| it.get_template().is_some() && seen.insert(*it))
        {
            pending.extend(cursor::descendants(definition).filter_map(named_function));
        }
    }
    None
}

/// Among a source's lambdas, the library knows one by its call's file name and line, by the sizes of its values, and if
/// need be by its loop's name. So no other loop may share all of those.
fn tell_lambdas_apart(calls: &mut [Call]) {
    let is_lambda = |kernel: &Entity| cursor::is_call_operator(*kernel) && names::class_name(*kernel).is_none();
    let share_a_line = |a: &Loop, b: &Loop| {
        (a.location.line == b.location.line || a.name_line == b.name_line)
            && a.location.file.rsplit('/').next() == b.location.file.rsplit('/').next()
    };
    let names_of_others = |call: &Call| -> Vec<Option<String>> {
        let Some(lambda) = call.kernel.clone().ok().filter(is_lambda) else { return Vec::new() };
        let is_alike = |other: &Call| match other.kernel {
            Ok(kernel) => {
                kernel != lambda && is_lambda(&kernel) && names::value_bytes(kernel) == names::value_bytes(lambda)
            }
            Err(_) => true,
        };
        let others = calls.iter().filter(|other| share_a_line(&other.par_loop, &call.par_loop) && is_alike(other));
        others.map(|other| other.par_loop.name.clone()).collect()
    };
    let all_others: Vec<_> = calls.iter().map(names_of_others).collect();
    for (call, others) in calls.iter_mut().zip(all_others) {
        if others.is_empty() {
            call.par_loop.name = None;
        } else if call.par_loop.name.is_none()
            || others.iter().any(|other| other.is_none() || *other == call.par_loop.name)
        {
            call.kernel = Err("several lambdas may reach this line".into());
        }
    }
}
