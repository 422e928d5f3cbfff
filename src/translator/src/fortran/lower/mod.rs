//! Lowering a kernel, with all that it calls, to a flat routine.
//!
//! A call is inlined, with its dummy arguments standing for the actual ones, until there are too many (`helper`). So
//! sizes, optional arguments and generics are settled here, and no procedure is ever active twice. Whatever is not
//! understood stops the conversion, and the kernel then runs as Fortran.

mod array;
mod call;
mod callee;
mod elemental;
mod expression;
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

use super::flags::Rules;
use super::flat::{Home, Label, Op, Routine, Step, Value, Variable};
use super::names::Names;
use super::syntax::{Expr, ScopeId};
use crate::description::{Arg, Location, Role};
use crate::number::{Number, Operator, Scalar};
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
            scope,
            location: names.scope(scope).location.clone(),
            active: Vec::new(),
            objects: HashMap::new(),
            actuals: HashMap::new(),
            overrides: Vec::new(),
            targets: Vec::new(),
            mask: None,
            tables: Vec::new(),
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

    /// The procedure that a name stands for.
    pub fn procedure(&mut self, name: &str) -> Lowered<ScopeId> {
        match self.named(name)? {
            Object::Procedure(procedure) => Ok(procedure),
            _ => Err(format!("`{name}` is not one procedure")),
        }
    }

    /// Fails with the place and the reason.
    pub fn kernel(mut self, procedure: ScopeId, args: &[Arg]) -> Result<Kernel, String> {
        self.location = self.names.scope(procedure).location.clone();
        let routine = self.apart(|it| it.arguments_and_body(procedure, args)).and_then(|(body, arguments)| {
            let helpers = self.helpers.all.clone();
            self.finish(Routine { arguments, body, helpers })
        });
        let Self { location, has_externals, files, parameters, .. } = self;
        let routine = routine.map_err(|reason| format!("{location}: {reason}"))?;
        Ok(Kernel { routine, has_externals, files, parameters })
    }

    /// What can be done only once a routine is whole.
    fn finish(&mut self, mut routine: Routine) -> Lowered<Routine> {
        self.check_locals(&routine)?;
        if routine.local_bytes() > MAX_LOCAL_BYTES {
            return Err(format!("its locals have {} bytes, which is too much for a stack", routine.local_bytes()));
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
        let (mut arguments, mut actuals) = (Vec::new(), Vec::new());
        for (name, arg) in scope.members.iter().zip(args) {
            let (scalar, stored, rank) = self.within(procedure, |it| it.kernel_parameter(name))?;
            let length = if arg.role == Some(Role::Index) { Some(1) } else { arg.dim };
            let variable = self.variable(name, stored, length, Home::Argument);
            if arg.optional {
                self.optional.insert(variable.id);
            }
            let row = (Value::int(1), length.map(|length| Value::int(length as i128)));
            let mut view = View::whole(variable.clone(), scalar, packed((rank > 0).then_some(row), Value::int(1)));
            if arg.role == Some(Role::Index) {
                view.variable = self.variable(name, stored, length, Home::Local);
                let from_one = Value::load(&variable, Value::int(0)).binary(Operator::Add, Value::int(1));
                self.set(&view.variable, from_one);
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
