//! The state of a lowering, and the steps that it has made so far. The other files are its methods.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::object::{self, Array, Lowered, Object};
use crate::fortran::effects::Named;
use crate::fortran::flags::Rules;
use crate::fortran::flat::{Fact, Helper, Home, Label, Op, Step, Value, Variable};
use crate::fortran::names::Names;
use crate::fortran::original::Original;
use crate::fortran::syntax::{Expr, ScopeId};
use crate::location::Location;
use crate::number::{Number, Scalar};

/// Bounds the time and the code that inlining takes.
const MAX_WORK: usize = 2_000_000;

/// Each `else if` counts. Later steps take time and text that grow faster than this.
pub const MAX_DEPTH: usize = 500;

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

/// Where a jump goes.
#[derive(Clone, PartialEq)]
pub enum Target {
    /// Without a name, the innermost loop's.
    Exit(Option<String>),
    Cycle(Option<String>),
    Label(u32),
    Return,
}

#[derive(Default)]
pub struct Allocations {
    /// By the id of the array.
    pub arrays: HashMap<usize, Allocatable>,
    /// The pointers that have targets, each with the depth of the list that gave it one.
    pub pointers: Vec<(Named, usize)>,
}

#[derive(Clone)]
pub struct Allocatable {
    pub array: Rc<Variable>,
    pub is_allocated: Rc<Variable>,
    /// Each dimension's lower bound and extent.
    pub bounds: Vec<[Rc<Variable>; 2]>,
}

/// A procedure with an empty name, or a statement function with the scope that has it.
pub type Callee = (ScopeId, String);

#[derive(Default)]
pub struct Helpers {
    /// Each before its callers.
    pub all: Vec<Rc<Helper>>,
    /// A number for each scope that changes whenever it is entered, as it then has new variables.
    pub entries: HashMap<ScopeId, usize>,
    pub calls: HashMap<Callee, usize>,
    pub by_signature: HashMap<(Callee, String), Lowered<Rc<Outlined>>>,
}

pub struct Outlined {
    pub helper: Rc<Helper>,
    /// The variables of its host that it uses.
    pub captured: Vec<Rc<Variable>>,
    pub result: Object,
}

#[derive(Default)]
pub struct Locals {
    /// Those that must be set before they are read, by the ids of their variables.
    pub watched: HashMap<usize, Watched>,
    /// The names in code that a caller's constants ruled out, each with a procedure that may own it.
    pub dropped: HashSet<(ScopeId, String)>,
    /// The ids of those that nothing declares, each with its procedure.
    pub implicit: HashMap<usize, ScopeId>,
}

impl Locals {
    /// Whether the compiler keeps any off the stack.
    pub fn are_any_saved(&self) -> bool {
        self.watched.values().any(|watched| watched.saved_as.is_some())
    }
}

pub struct Watched {
    /// Its procedure and its name, if it outlives the call.
    pub saved_as: Option<(ScopeId, String)>,
    pub reason: String,
    pub first_use: Option<Location>,
}

/// What the expressions of one statement do.
#[derive(Default)]
pub struct Uses {
    /// The id of a variable, each time that it is named.
    pub mentions: Vec<usize>,
    /// Each variable that a function changes, and how often that function's arguments name it.
    pub changes: Vec<(Rc<Variable>, usize)>,
}

impl Uses {
    pub fn count(&self, start: usize, variable: &Variable) -> usize {
        self.mentions[start..].iter().filter(|id| **id == variable.id).count()
    }

    /// An assignment's target gets its value after all else.
    pub fn excuse(&mut self, target: &Object) {
        for view in target.views() {
            if let Some(place) = self.mentions.iter().rposition(|id| *id == view.variable.id) {
                self.mentions.remove(place);
            }
        }
    }
}

pub struct Lowerer<'a> {
    pub names: &'a Names<'a>,
    /// Those of each file, and of the present scope's.
    pub all_rules: &'a [Rules],
    pub rules: Rules,
    /// The scope that it started in.
    pub kernel: ScopeId,
    pub scope: ScopeId,
    pub location: Location,
    /// The procedures and constructs that are being lowered.
    pub active: Vec<ScopeId>,
    pub objects: HashMap<(ScopeId, String), Object>,
    /// The actual arguments of dummies that are yet to be bound to them.
    pub actuals: HashMap<(ScopeId, String), Object>,
    /// Names that mean something else within one expression: the counter of an implied `do`, say.
    pub overrides: Vec<(ScopeId, String, Object)>,
    /// What a jump may reach, outermost first.
    pub targets: Vec<(Target, Label)>,
    /// The elements that assignments apply to, within a `where`.
    pub mask: Option<Array>,
    pub tables: Vec<Rc<Variable>>,
    pub copies: HashMap<Original, Rc<Variable>>,
    /// The variables that error paths change, of which a copy would go stale.
    pub changing: BTreeSet<Named>,
    /// The ids of the locals that keep their first value.
    pub settled: HashSet<usize>,
    pub allocations: Allocations,
    /// Extents that are not constant, each with a bound. One may stand several times.
    pub limits: Vec<(Value, usize)>,
    pub steps: Vec<Step>,
    /// Numbers variables and labels.
    pub made: usize,
    pub work: usize,
    /// How many lists of statements enclose this place.
    pub depth: usize,
    /// The ids of the arguments that may have no address.
    pub optional: HashSet<usize>,
    /// The steps that start undeclared locals, which belong at the start of their procedures.
    pub belated: HashMap<ScopeId, Vec<Step>>,
    pub helpers: Helpers,
    pub locals: Locals,
    pub uses: Uses,
    pub has_externals: bool,
    pub files: BTreeSet<usize>,
    pub parameters: Vec<Parameter>,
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

    /// Runs `lower` with names meaning what they do in `scope`.
    pub fn within<T>(&mut self, scope: ScopeId, lower: impl FnOnce(&mut Self) -> T) -> T {
        let file = self.names.scope(scope).file;
        self.files.insert(file);
        let outer =
            (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.rules, self.all_rules[file]));
        let result = lower(self);
        (self.scope, self.rules) = outer;
        result
    }

    pub fn spend(&mut self, work: usize) -> Lowered<()> {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK { Err("it is too long, with its helpers inlined".into()) } else { Ok(()) }
    }

    pub fn label(&mut self) -> Label {
        self.made += 1;
        self.made
    }

    pub fn variable(&mut self, name: &str, scalar: Scalar, length: Option<usize>, home: Home) -> Rc<Variable> {
        Variable { id: self.label(), name: name.into(), scalar, length, home }.into()
    }

    pub fn fact(&mut self, name: &str, fact: Fact) -> Value {
        Value::of(&self.variable(name, Scalar::INT, Some(1), Home::Fact(fact)))
    }

    pub fn set(&mut self, variable: &Rc<Variable>, value: Value) {
        let value = value.convert(variable.scalar);
        self.steps.push(Step::Assign { variable: variable.clone(), index: Value::int(0), value });
    }

    /// A new scalar that starts as `value`, and the load of it.
    pub fn temporary(&mut self, name: &str, value: Value) -> (Rc<Variable>, Value) {
        let variable = self.variable(name, value.scalar, Some(1), Home::Local);
        self.set(&variable, value);
        (variable.clone(), Value::of(&variable))
    }

    /// The value as it is now, whatever is assigned later.
    pub fn snapshot(&mut self, value: Value) -> Value {
        if value.number().is_some() { value } else { self.temporary("value", value).1 }
    }

    /// Lets `build` use a value several times, yet computes it once. Unlike `snapshot`, this works in an element.
    pub fn share(&mut self, value: Value, build: impl FnOnce(&mut Self, Value) -> Value) -> Value {
        if matches!(value.op, Op::Number(_) | Op::Load(_)) && !value.has_let() {
            return build(self, value);
        }
        let variable = self.variable("shared", value.scalar, Some(1), Home::Local);
        let body = build(self, Value::of(&variable));
        Value::new(body.scalar, Op::Let(variable), vec![value, body])
    }

    /// Adds the steps of `lower` if it succeeds. Otherwise lowering can go on as if it had not been tried.
    pub fn attempt<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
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
    pub fn apart<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Vec<Step>, T)> {
        let outer = std::mem::take(&mut self.steps);
        let result = lower(self);
        let steps = std::mem::replace(&mut self.steps, outer);
        Ok((steps, result?))
    }

    pub fn steps_of(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<Vec<Step>> {
        self.apart(lower).map(|(steps, ())| steps)
    }
}
