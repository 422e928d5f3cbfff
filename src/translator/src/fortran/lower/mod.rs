//! Lowering a kernel, with all that it calls, to a flat routine.
//!
//! A call is inlined, with its dummy arguments standing for the actual ones, until there are too many (`helper`). So
//! sizes, optional arguments and generics are settled here, and no procedure is ever active twice. Whatever is not
//! understood stops the conversion, and the kernel then runs as Fortran, unless it is on an error path (`hand_over`).

mod allocation;
mod array;
mod automatic;
mod blas;
mod call;
mod callee;
mod constructor;
mod copy;
mod elemental;
mod expression;
mod hand_over;
mod helper;
mod index;
mod inquiry;
mod local;
mod object;
mod order;
mod statement;
mod transformational;
mod unset;
mod variable;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::effects::Named;
use super::flags::{Rules, STACK_BYTES};
use super::flat::{Fact, Home, Label, Op, Routine, Step, Value, Variable};
use super::intent;
use super::names::Names;
use super::original::Original;
use super::syntax::{Expr, ScopeId, Symbol};
use crate::description::{Arg, Location, Role};
use crate::number::{Number, Operator, Scalar};
use allocation::Allocations;
use helper::Helpers;
use local::Locals;
use object::{Array, Object, View, packed};
use order::Uses;
use statement::Target;

/// Bounds the time and the code that inlining takes.
const MAX_WORK: usize = 2_000_000;
/// Each `else if` counts. Later steps take time and text that grow faster than this.
const MAX_DEPTH: usize = 500;

/// gfortran keeps large locals off the stack, which has 8 MB unless the user says otherwise.
const MAX_LOCAL_BYTES: usize = 4 << 20;

/// Fails with what stands in the way.
type Lowered<T> = Result<T, String>;

pub struct Kernel {
    pub routine: Routine,
    /// Whether it is or calls an external procedure, whose modules its caller may not have.
    pub has_externals: bool,
    /// The files whose declarations and statements it was made from.
    pub files: BTreeSet<usize>,
    pub parameters: Vec<Parameter>,
    /// The variables that its error paths change.
    pub changing: BTreeSet<Named>,
    /// Whether threads may run the Fortran kernel at once.
    pub is_reentrant: bool,
}

/// A module's named constant, with the values that a kernel was made for.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub module: ScopeId,
    pub name: String,
    /// As it is stored.
    pub scalar: Scalar,
    pub values: Vec<Number>,
    /// Whether its values are spelled out. Otherwise the compiler may round them differently.
    pub is_literal: bool,
}

pub struct Lowerer<'a> {
    names: &'a Names<'a>,
    /// Those of each file, and of the present scope's.
    all_rules: &'a [Rules],
    rules: Rules,
    /// The scope that it started in.
    kernel: ScopeId,
    scope: ScopeId,
    location: Location,
    /// The procedures and constructs that are being lowered.
    active: Vec<ScopeId>,
    objects: HashMap<(ScopeId, String), Object>,
    /// The actual arguments of dummies that are yet to be bound to them.
    actuals: HashMap<(ScopeId, String), Object>,
    /// Names that mean something else within one expression: the counter of an implied `do`, say.
    overrides: Vec<(ScopeId, String, Object)>,
    /// What a jump may reach, outermost first.
    targets: Vec<(Target, Label)>,
    /// The elements that assignments apply to, within a `where`.
    mask: Option<Array>,
    tables: Vec<Rc<Variable>>,
    copies: HashMap<Original, Rc<Variable>>,
    /// The variables that error paths change, of which a copy would go stale.
    changing: BTreeSet<Named>,
    /// The ids of the locals that keep their first value.
    settled: HashSet<usize>,
    allocations: Allocations,
    /// Extents that are not constant, each with a bound. One may stand several times.
    limits: Vec<(Value, usize)>,
    steps: Vec<Step>,
    /// Numbers variables and labels.
    made: usize,
    work: usize,
    /// How many lists of statements enclose this place.
    depth: usize,
    /// The ids of the arguments that may have no address.
    optional: HashSet<usize>,
    /// The steps that start undeclared locals, which belong at the start of their procedures.
    belated: HashMap<ScopeId, Vec<Step>>,
    helpers: Helpers,
    locals: Locals,
    uses: Uses,
    has_externals: bool,
    files: BTreeSet<usize>,
    parameters: Vec<Parameter>,
}

impl<'a> Lowerer<'a> {
    pub fn new(names: &'a Names<'a>, all_rules: &'a [Rules], scope: ScopeId) -> Self {
        Self {
            names,
            all_rules,
            rules: all_rules[names.scope(scope).file],
            kernel: scope,
            scope,
            location: names.scope(scope).location.clone(),
            active: Vec::new(),
            objects: HashMap::new(),
            actuals: HashMap::new(),
            overrides: Vec::new(),
            targets: Vec::new(),
            mask: None,
            tables: Vec::new(),
            copies: HashMap::new(),
            changing: BTreeSet::new(),
            settled: HashSet::new(),
            allocations: Allocations::default(),
            limits: Vec::new(),
            steps: Vec::new(),
            made: 0,
            work: 0,
            depth: 0,
            optional: HashSet::new(),
            belated: HashMap::new(),
            helpers: Helpers::default(),
            locals: Locals::default(),
            uses: Uses::default(),
            has_externals: false,
            files: BTreeSet::new(),
            parameters: Vec::new(),
        }
    }

    /// The value of a constant integer expression.
    pub fn constant(&mut self, expression: &Expr) -> Option<i128> {
        self.value(expression).ok()?.integer()
    }

    /// The number of elements of an array with these bounds, or 0 if that is not constant.
    pub fn constant_size(&mut self, bounds: &[Expr]) -> Option<usize> {
        let shape: Option<Vec<Value>> = self.bounds(bounds).ok()?.into_iter().map(|(_, extent)| extent).collect();
        Some(shape.and_then(|shape| object::size(&shape)).unwrap_or(0))
    }

    /// The procedure that a name stands for.
    pub fn procedure(&mut self, name: &str) -> Lowered<ScopeId> {
        match self.named(name)? {
            Object::Procedure(procedure) => Ok(procedure),
            _ => Err(format!("`{name}` is not one procedure")),
        }
    }

    /// Fails with the place and the reason.
    pub fn kernel(
        names: &'a Names<'a>,
        rules: &'a [Rules],
        procedure: ScopeId,
        args: &[Arg],
    ) -> Result<Kernel, String> {
        let mut changing = BTreeSet::new();
        let mut first_failure = None;
        // What an error path changes shows only once that is reached, and then rules out all that reads it.
        loop {
            let mut lowerer = Self { changing: changing.clone(), ..Self::new(names, rules, procedure) };
            let routine = lowerer.whole_kernel(args).map_err(|reason| format!("{}: {reason}", lowerer.location));
            if lowerer.changing == changing {
                let routine = routine.map_err(|failure| first_failure.unwrap_or(failure))?;
                let is_reentrant = routine.recovery.is_none()
                    && !lowerer.locals.are_any_saved()
                    && routine.local_bytes(|local| local.fixed_length().unwrap_or(0)) <= STACK_BYTES
                    && lowerer.files.iter().all(|file| rules[*file].is_reentrant);
                let Self { has_externals, files, parameters, .. } = lowerer;
                return Ok(Kernel { routine, has_externals, files, parameters, changing, is_reentrant });
            }
            first_failure = first_failure.or(routine.err());
            changing = lowerer.changing;
        }
    }

    fn whole_kernel(&mut self, args: &[Arg]) -> Lowered<Routine> {
        let (body, arguments) = self.apart(|it| it.arguments_and_body(it.kernel, args))?;
        let helpers = self.helpers.all.clone();
        let is_global = |(_, arg): &(_, &Arg)| matches!(arg.role, Some(Role::Global(_))) && !arg.optional;
        let globals = arguments.iter().zip(args).filter(is_global).map(|(argument, _)| argument.id).collect();
        let routine = self.finish(Routine { arguments, body, helpers, ..Routine::default() }, &globals)?;
        self.with_recovery(routine)
    }

    /// Whether one of the kernel's arguments has an address.
    fn is_active(&self, argument: &Rc<Variable>) -> Value {
        match self.optional.contains(&argument.id) {
            true => Value::new(Scalar::Bool, Op::IsGiven(argument.clone()), Vec::new()),
            false => Value::truth(true),
        }
    }

    /// Whether an argument of unknown role is one number, which the kernel only reads.
    fn may_be_an_index(&self, procedure: ScopeId, position: usize, rank: usize) -> bool {
        let scope = self.names.scope(procedure);
        let is_optional =
            matches!(scope.symbols.get(&scope.members[position]), Some(Symbol::Data(it)) if it.is_optional);
        rank == 0 && !is_optional && intent::only_reads(self.names, procedure, position)
    }

    /// What can be done only once a routine is whole. `globals` are the ids of the arguments that all elements share.
    fn finish(&mut self, mut routine: Routine, globals: &HashSet<usize>) -> Lowered<Routine> {
        self.check_locals(&routine)?;
        self.size_automatics(&mut routine, globals)?;
        let bytes = routine.local_bytes(|local| local.length.unwrap_or(0));
        if bytes > MAX_LOCAL_BYTES {
            return Err(format!("its locals have {bytes} bytes, which is too much for a stack"));
        }
        if self.files.iter().any(|file| self.all_rules[*file].wraps) {
            Step::wrap(&mut routine.body);
        }
        Ok(routine)
    }

    fn arguments_and_body(&mut self, procedure: ScopeId, args: &[Arg]) -> Lowered<Vec<Rc<Variable>>> {
        let scope = self.names.scope(procedure);
        if scope.members.len() != args.len() || scope.result.is_some() {
            return Err(format!("it is no subroutine of {} arguments", args.len()));
        }
        let mut arguments = Vec::new();
        let mut actuals = Vec::new();
        for (position, (name, arg)) in scope.members.iter().zip(args).enumerate() {
            let (scalar, stored, rank) = self.within(procedure, |it| it.kernel_parameter(name))?;
            let length = if arg.role == Some(Role::Index) { Some(1) } else { arg.dim };
            let variable = self.variable(name, stored, length, Home::Argument);
            if arg.optional {
                self.optional.insert(variable.id);
            }
            let row = (Value::int(1), length.map(|length| Value::int(length as i128)));
            let mut view = View::whole(variable.clone(), scalar, packed((rank > 0).then_some(row), Value::int(1)));
            // The library counts an index from 0.
            let first = match arg.role {
                Some(Role::Index) => Some(Value::int(1)),
                None if scalar == Scalar::INT && self.may_be_an_index(procedure, position, rank) => {
                    Some(self.fact("is_index", Fact::IsIndex(position)))
                }
                _ => None,
            };
            if let Some(first) = first {
                view.variable = self.variable(name, stored, Some(1), Home::Local);
                let from_first = Value::load(&variable, Value::int(0)).binary(Operator::Add, first);
                self.set(&view.variable, self.is_active(&variable).choose(from_first, Value::int(0)));
            }
            arguments.push(variable);
            actuals.push(Object::Stored(view));
        }
        self.inline(procedure, actuals).map(|_| arguments)
    }

    /// Runs `lower` with names meaning what they do in `scope`.
    fn within<T>(&mut self, scope: ScopeId, lower: impl FnOnce(&mut Self) -> T) -> T {
        let file = self.names.scope(scope).file;
        self.files.insert(file);
        let outer =
            (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.rules, self.all_rules[file]));
        let result = lower(self);
        (self.scope, self.rules) = outer;
        result
    }

    fn spend(&mut self, work: usize) -> Lowered<()> {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK { Err("it is too long, with its helpers inlined".into()) } else { Ok(()) }
    }

    fn label(&mut self) -> Label {
        self.made += 1;
        self.made
    }

    fn variable(&mut self, name: &str, scalar: Scalar, length: Option<usize>, home: Home) -> Rc<Variable> {
        Variable { id: self.label(), name: name.into(), scalar, length, home }.into()
    }

    fn fact(&mut self, name: &str, fact: Fact) -> Value {
        Value::load(&self.variable(name, Scalar::INT, Some(1), Home::Fact(fact)), Value::int(0))
    }

    fn set(&mut self, variable: &Rc<Variable>, value: Value) {
        let value = value.convert(variable.scalar);
        self.steps.push(Step::Assign { variable: variable.clone(), index: Value::int(0), value });
    }

    /// A new scalar that starts as `value`, and the load of it.
    fn temporary(&mut self, name: &str, value: Value) -> (Rc<Variable>, Value) {
        let variable = self.variable(name, value.scalar, Some(1), Home::Local);
        self.set(&variable, value);
        (variable.clone(), Value::load(&variable, Value::int(0)))
    }

    /// The value as it is now, whatever is assigned later.
    fn snapshot(&mut self, value: Value) -> Value {
        if value.number().is_some() { value } else { self.temporary("value", value).1 }
    }

    /// Lets `build` use a value several times, yet computes it once. Unlike `snapshot`, this works in an element.
    fn share(&mut self, value: Value, build: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        if matches!(value.op, Op::Number(_) | Op::Load(_)) && !value.has_let() {
            return build(self, value);
        }
        let variable = self.variable("shared", value.scalar, Some(1), Home::Local);
        let body = build(self, Value::load(&variable, Value::int(0)));
        Value::new(body.scalar, Op::Let(variable), vec![value, body])
    }

    /// Adds the steps of `lower` if it succeeds. Otherwise lowering can go on as if it had not been tried.
    fn attempt<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let steps = self.steps.len();
        let targets = self.targets.len();
        let mask = self.mask.clone();
        let result = lower(self);
        if result.is_err() {
            self.steps.truncate(steps);
            self.targets.truncate(targets);
            self.mask = mask;
        }
        result
    }

    /// The steps that `lower` adds, kept apart.
    fn apart<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Vec<Step>, T)> {
        let outer = std::mem::take(&mut self.steps);
        let result = lower(self);
        let steps = std::mem::replace(&mut self.steps, outer);
        Ok((steps, result?))
    }

    fn steps_of(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<Vec<Step>> {
        self.apart(lower).map(|(steps, ())| steps)
    }
}
