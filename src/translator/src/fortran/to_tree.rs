//! A flat routine in the language that the lanes analysis reads.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::flat::{Capacity, HandOver, Home, Label, Op, Routine, Step, Value, Variable};
use super::to_cpp;
use crate::number::{Number, Scalar};
use crate::tree::{Expr, Function, Global, HostName, Kind, Local, Loop, Program, Statement};

pub fn host_name(namespace: &str, variable: &Variable) -> HostName {
    HostName { qualified: format!("{namespace}::{}", to_cpp::constant_name(variable)), private: false }
}

/// What a tree makes of a step that hands the element over.
#[derive(Clone, Copy, Default)]
pub enum HandOvers {
    /// Something that lanes cannot do.
    #[default]
    Unsupported,
    /// Nothing, so that the tree does to the arguments all that the Fortran kernel does.
    Skipped,
    /// A store to this global, which depends on all that the error path does.
    Stored(usize),
}

/// Adds a kernel and its helpers as functions, and yields its index. `to_cpp::host` defines its globals, in `namespace`.
pub fn add(program: &mut Program, kernel: &Routine, namespace: &str, hand_overs: HandOvers) -> usize {
    let mut globals = HashMap::new();
    for variable in kernel.globals() {
        let initialiser = match &variable.home {
            Home::Table(numbers) => Some(push(program, initialiser(numbers))),
            _ => None,
        };
        program.globals.push(Global { name: host_name(namespace, &variable), bytes: bytes(&variable), initialiser });
        let address = Expr::Global(program.globals.len() - 1);
        globals.insert(variable.id, if variable.is_behind_pointer() { address.load(Kind::Pointer) } else { address });
    }
    let capacities = kernel.all_capacities();
    let mut builder = Builder { globals, capacities, hand_overs, ..Builder::default() };
    for helper in &kernel.helpers {
        let index = push(program, builder.function(&helper.routine));
        builder.helpers.insert(&helper.identifier, index);
    }
    push(program, builder.function(kernel))
}

fn push(program: &mut Program, function: Function) -> usize {
    program.functions.push(function);
    program.functions.len() - 1
}

fn bytes(variable: &Variable) -> usize {
    variable.length.map_or(size_of::<[usize; 2]>(), |length| length * variable.scalar.bytes())
}

fn initialiser(numbers: &[Number]) -> Function {
    let store = |(index, number): (usize, &Number)| {
        let address = Expr::Local(0).load(Kind::Pointer).field(index * number.scalar.bytes());
        Statement::Evaluate(address.store(Expr::Number(*number)))
    };
    let table = Local { name: String::new(), bytes: size_of::<usize>(), capacity: None };
    Function { locals: vec![table], body: numbers.iter().enumerate().map(store).collect() }
}

#[derive(Default)]
struct Builder<'a> {
    globals: HashMap<usize, Expr>,
    capacities: Vec<&'a Capacity>,
    helpers: HashMap<&'a str, usize>,
    hand_overs: HandOvers,
    /// These are of the function at hand.
    locals: Vec<Local>,
    addresses: HashMap<usize, Expr>,
    enclosing: Vec<Enclosing>,
}

/// A loop or a block. `Break` leaves only the innermost, so a longer jump sets a flag that each on the way tests.
struct Enclosing {
    label: Label,
    /// Whether a longer jump is on its way through this one, or to its end.
    flag: Option<Expr>,
}

impl Builder<'_> {
    fn function(&mut self, routine: &Routine) -> Function {
        self.addresses = self.globals.clone();
        for argument in &routine.arguments {
            let pointer = self.local(&argument.name, size_of::<usize>());
            self.addresses.insert(argument.id, pointer.load(Kind::Pointer));
        }
        for variable in Step::variables(&routine.body).into_values() {
            if let Entry::Vacant(address) = self.addresses.entry(variable.id) {
                let capacity = self.capacities.iter().position(|capacity| *capacity.array == *variable);
                address.insert(Expr::Local(self.locals.len()));
                self.locals.push(Local { name: variable.name.clone(), bytes: bytes(&variable), capacity });
            }
        }
        let body = self.steps(&routine.body);
        Function { locals: std::mem::take(&mut self.locals), body }
    }

    fn local(&mut self, name: &str, bytes: usize) -> Expr {
        self.locals.push(Local { name: name.into(), bytes, capacity: None });
        Expr::Local(self.locals.len() - 1)
    }

    fn steps(&mut self, steps: &[Step]) -> Vec<Statement> {
        steps.iter().flat_map(|step| self.step(step)).collect()
    }

    fn step(&mut self, step: &Step) -> Vec<Statement> {
        match step {
            Step::Assign { variable, index, value } => {
                vec![Statement::Evaluate(self.address(variable, index).store(self.value(value)))]
            }
            Step::If(test, a, b) => vec![Statement::If(self.value(test), self.steps(a), self.steps(b))],
            Step::While(label, test, body) => self.repeated(*label, Some(self.value(test)), body),
            Step::Block(label, body) => self.repeated(*label, None, body),
            Step::Leave(label) => self.leave(*label),
            Step::HandOver(HandOver { location, reason, .. }) => match self.hand_overs {
                HandOvers::Unsupported => {
                    vec![Statement::Evaluate(Expr::Unsupported(format!("{reason} ({location})")))]
                }
                HandOvers::Skipped => Vec::new(),
                HandOvers::Stored(global) => vec![set(Expr::Global(global), true)],
            },
            Step::Reserve(..) => unreachable!("a finished routine has capacities and tests instead"),
            Step::Call(helper, addresses) => {
                let arguments = addresses.iter().map(|(variable, index)| match index.integer() {
                    // It may be null.
                    Some(0) => self.addresses[&variable.id].clone(),
                    _ => self.address(variable, index),
                });
                vec![Statement::Evaluate(Expr::Call(self.helpers[helper.identifier.as_str()], arguments.collect()))]
            }
        }
    }

    /// Without a `test`, the loop runs once.
    fn repeated(&mut self, label: Label, test: Option<Expr>, steps: &[Step]) -> Vec<Statement> {
        self.enclosing.push(Enclosing { label, flag: None });
        let last = test.is_none().then_some(Statement::Break);
        let body = test.map(Statement::break_unless).into_iter().chain(self.steps(steps)).chain(last).collect();
        let own_flag = self.enclosing.pop().and_then(|it| it.flag);
        let mut statements: Vec<Statement> = own_flag.map(|flag| set(flag, false)).into_iter().collect();
        statements.push(Statement::Loop(Loop { body, step: Vec::new() }));
        let goes_further = self.enclosing.iter().any(|outer| Step::leaves(steps, outer.label));
        let outer_flag = self.enclosing.last().and_then(|outer| outer.flag.clone()).filter(|_| goes_further);
        let is_set = outer_flag.map(|flag| flag.load(Kind::Number(Scalar::Bool)));
        statements.extend(is_set.map(|test| Statement::If(test, vec![Statement::Break], Vec::new())));
        statements
    }

    fn leave(&mut self, label: Label) -> Vec<Statement> {
        let target = self.enclosing.iter().rposition(|it| it.label == label).unwrap_or(0);
        let mut statements = Vec::new();
        for level in target..self.enclosing.len().saturating_sub(1) {
            let flag = self.enclosing[level].flag.clone().unwrap_or_else(|| self.local("leaving", 1));
            self.enclosing[level].flag = Some(flag.clone());
            statements.push(set(flag, true));
        }
        statements.push(Statement::Break);
        statements
    }

    fn address(&self, variable: &Variable, index: &Value) -> Expr {
        self.addresses[&variable.id].clone().offset(self.value(index), variable.scalar.bytes() as i64)
    }

    fn value(&self, value: &Value) -> Expr {
        let operand = |position: usize| self.value(&value.operands[position]);
        match &value.op {
            Op::Number(number) => Expr::Number(*number),
            Op::Load(variable) => self.address(variable, &value.operands[0]).load(Kind::Number(variable.scalar)),
            Op::Position(_) => unreachable!("only an array's element has positions"),
            Op::IsGiven(variable) => self.addresses[&variable.id].clone().convert(Scalar::Bool),
            Op::Negate => Expr::Negate(operand(0).into()),
            Op::Binary(operator) => operand(0).binary(*operator, operand(1)),
            Op::Convert => operand(0).convert(value.scalar),
            Op::Math(function) => Expr::Math(function, (0..value.operands.len()).map(operand).collect()),
            Op::Choose => operand(0).choose(operand(1), operand(2)),
            Op::Let(variable) => {
                Expr::Sequence(vec![self.addresses[&variable.id].clone().store(operand(0)), operand(1)])
            }
        }
    }
}

fn set(flag: Expr, truth: bool) -> Statement {
    Statement::Evaluate(flag.store(Expr::truth(truth)))
}
