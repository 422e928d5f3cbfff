//! Running a kernel's tree on symbols, which inlines its helpers and leaves the statements of a nest.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::statement::Label;
use super::{Nest, Object, Op, Statement, Value, Values};
use crate::call::Param;
use crate::number::Number;
use crate::tree::{Expr, Flow, Jump, Kind, Program, Stop};

/// Bounds the time that building takes.
const MAX_STEPS: usize = 1_000_000;

/// A local, and an offset in it.
pub type Cell = (usize, i64);

/// Holds the result of a call or of a choice, while their paths meet.
pub const RESULT: Cell = (usize::MAX, 0);

/// What is known at one place in the kernel.
#[derive(Clone, Default)]
pub struct Path {
    /// The contents of the locals that are not in memory.
    pub cells: BTreeMap<Cell, Value>,
    /// What has been loaded or stored since the last store, by its address.
    pub memory: BTreeMap<Value, Value>,
}

pub struct Exit {
    pub jump: Jump,
    /// That of its `Statement::Leave`, until the paths meet.
    pub site: Label,
    pub path: Path,
}

pub struct Builder<'a> {
    program: &'a Program,
    /// For each parameter.
    may_change: &'a [bool],
    pub values: Values,
    /// Those of the innermost block so far.
    pub statements: Vec<Statement>,
    pub path: Path,
    /// Paths that wait for the end of a loop, a switch or a function.
    pub exits: Vec<Exit>,
    /// The values that every path to here has computed.
    pub computed: Vec<Value>,
    /// The locals that turn out to need memory, as they are indexed. The kernel is then built again.
    pub spilled: Vec<usize>,
    pub labels: usize,
    /// The loops around the statement that is being built.
    pub depth: usize,
    in_memory: BTreeSet<usize>,
    /// The number of each function's first local. All its calls share them, as none is recursive.
    first_locals: HashMap<usize, usize>,
    local_bytes: Vec<usize>,
    calls: Vec<usize>,
    constants: HashMap<usize, BTreeMap<i64, Number>>,
    steps: usize,
}

/// Fails if the kernel is recursive or very long. `may_change` says of each parameter whether its values may change
/// while the kernel runs, also through another.
pub fn of(program: &Program, entry: usize, params: &[Param], may_change: &[bool]) -> Result<Nest, String> {
    let mut builder = Builder::new(program, may_change);
    loop {
        let start = |(position, param): (usize, &Param)| {
            let object = if param.is_vector { Object::Slots(position) } else { Object::Argument(position) };
            builder.values.add(Op::Start(object), Kind::Pointer)
        };
        let pointers = params.iter().enumerate().map(start).collect();
        if let Err(Stop::Failed(reason)) = builder.call(entry, pointers) {
            return Err(reason);
        }
        if builder.spilled.is_empty() {
            let capacities = builder.capacities();
            let mut nest =
                Nest { values: builder.values, body: builder.statements, local_bytes: builder.local_bytes, capacities };
            nest.prune();
            return Ok(nest);
        }
        builder.in_memory.extend(builder.spilled.drain(..));
        builder.statements.clear();
        builder.computed.clear();
        builder.path = Path::default();
    }
}

/// The numbers that an initialiser stores, by their offsets.
pub fn contents(program: &Program, initialiser: usize) -> BTreeMap<i64, Number> {
    let mut builder = Builder::new(program, &[]);
    builder.local_bytes.push(0);
    let copy = builder.values.add(Op::Start(Object::Local(0)), Kind::Pointer);
    if builder.call(initialiser, vec![copy]).is_err() || !builder.spilled.is_empty() {
        return BTreeMap::new();
    }
    let number = |((_, offset), value): (&Cell, &Value)| Some((*offset, builder.values.constant(*value)?));
    builder.path.cells.iter().filter_map(number).collect()
}

impl<'a> Builder<'a> {
    fn new(program: &'a Program, may_change: &'a [bool]) -> Self {
        Self {
            program,
            may_change,
            values: Values::new(program),
            statements: Vec::new(),
            path: Path::default(),
            exits: Vec::new(),
            computed: Vec::new(),
            spilled: Vec::new(),
            labels: 0,
            depth: 0,
            in_memory: BTreeSet::new(),
            first_locals: HashMap::new(),
            local_bytes: Vec::new(),
            calls: Vec::new(),
            constants: HashMap::new(),
            steps: 0,
        }
    }

    fn capacities(&self) -> BTreeMap<usize, usize> {
        let numbered = |(&function, &first): (&usize, &usize)| (first..).zip(&self.program.functions[function].locals);
        let locals = self.first_locals.iter().flat_map(numbered);
        locals.filter_map(|(number, local)| Some((number, local.capacity?))).collect()
    }

    pub fn spend(&mut self, steps: usize) -> Flow<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(Stop::failed("it is too long")) } else { Ok(()) }
    }

    fn call(&mut self, function: usize, arguments: Vec<Value>) -> Flow<Value> {
        if self.calls.contains(&function) {
            return Err(Stop::failed("it is recursive"));
        }
        let definition = &self.program.functions[function];
        let first = *self.first_locals.entry(function).or_insert(self.local_bytes.len());
        if first == self.local_bytes.len() {
            self.local_bytes.extend(definition.locals.iter().map(|local| local.bytes));
        }
        for (position, argument) in arguments.into_iter().enumerate() {
            let address = self.values.add(Op::Start(Object::Local(first + position)), Kind::Pointer);
            self.store(address, argument)?;
        }
        self.calls.push(function);
        let flow = self.until(Jump::Return, |builder| builder.block(&definition.body));
        self.calls.pop();
        flow?;
        self.path.cells.retain(|(local, _), _| !(first..first + definition.locals.len()).contains(local));
        Ok(self.take_result())
    }

    fn take_result(&mut self) -> Value {
        self.path.cells.remove(&RESULT).unwrap_or_else(|| self.values.zero(Kind::Pointer))
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Flow<Value> {
        self.spend(1)?;
        let value = self.value_of(expression)?;
        if !self.values.is_free(value) && !self.computed.contains(&value) {
            self.computed.push(value);
            self.statements.push(Statement::Let(value));
        }
        Ok(value)
    }

    fn value_of(&mut self, expression: &Expr) -> Flow<Value> {
        Ok(match expression {
            Expr::Number(number) => self.values.number(*number),
            Expr::Null => self.values.zero(Kind::Pointer),
            Expr::Local(local) => {
                let first = self.calls.last().map_or(0, |function| self.first_locals[function]);
                self.values.add(Op::Start(Object::Local(first + local)), Kind::Pointer)
            }
            Expr::Global(global) => self.values.add(Op::Global(*global), Kind::Pointer),
            Expr::Load(kind, address) => {
                let address = self.evaluate(address)?;
                self.load(address, *kind)?
            }
            Expr::Store { address, value } => {
                let value = self.evaluate(value)?;
                let address = self.evaluate(address)?;
                self.store(address, value)?;
                address
            }
            Expr::Offset { base, index, bytes } => {
                let base = self.evaluate(base)?;
                let index = self.evaluate(index)?;
                self.values.offset(base, index, *bytes)
            }
            Expr::Negate(a) => self.evaluate(a).map(|a| self.values.negate(a))?,
            Expr::Binary(operator, a, b) => {
                let a = self.evaluate(a)?;
                let b = self.evaluate(b)?;
                self.values.binary(*operator, a, b)
            }
            Expr::Convert(to, a) => self.evaluate(a).map(|a| self.values.convert(a, *to))?,
            Expr::Math(function, operands) => {
                let operands = self.evaluate_each(operands)?;
                let kind = self.values.kind(operands[0]);
                self.values.add(Op::Math(function, operands), kind)
            }
            Expr::Choose(test, then, otherwise) => {
                let test = self.evaluate(test)?;
                self.choose(test, |builder, side| builder.evaluate(if side { then } else { otherwise }))?
            }
            Expr::Sequence(steps) | Expr::Unsequenced(steps) => {
                self.evaluate_each(steps)?.pop().unwrap_or_else(|| self.values.zero(Kind::Pointer))
            }
            Expr::Call(function, arguments) => {
                let arguments = self.evaluate_each(arguments)?;
                self.call(*function, arguments)?
            }
            Expr::Unsupported(reason) => {
                self.statements.push(Statement::Unsupported(reason.clone()));
                return Err(Stop::Left);
            }
            Expr::Captured(..) | Expr::Foreign(..) => return Err(Stop::failed("it has only been approximated")),
        })
    }

    fn evaluate_each(&mut self, expressions: &[Expr]) -> Flow<Vec<Value>> {
        expressions.iter().map(|expression| self.evaluate(expression)).collect()
    }

    /// Whether it may be used here, though it comes from a path that may not have been taken. That path's sources are
    /// those from `first_inner` on.
    pub fn is_available(&self, value: Value, first_inner: Value) -> bool {
        let is_harmless = |part: &Value| self.values.is_speculatable(*part) || self.computed.contains(part);
        self.is_older(value, first_inner) && self.values.ingredients([value]).iter().all(is_harmless)
    }

    /// Whether all of its sources come before `first`.
    pub fn is_older(&self, value: Value, first: Value) -> bool {
        self.values.sources(value).last().is_none_or(|source| *source < first)
    }

    fn load(&mut self, address: Value, kind: Kind) -> Flow<Value> {
        let Some((test, sides)) = self.values.alternatives(address) else { return Ok(self.load_one(address, kind)) };
        self.choose(test, |builder, side| builder.load(sides[usize::from(!side)], kind))
    }

    /// A branch whose sides each yield a value.
    fn choose(&mut self, test: Value, mut side: impl FnMut(&mut Self, bool) -> Flow<Value>) -> Flow<Value> {
        self.branch(test, |builder, is_true| {
            let result = side(builder, is_true)?;
            builder.path.cells.insert(RESULT, result);
            Ok(())
        })?;
        Ok(self.take_result())
    }

    fn load_one(&mut self, address: Value, kind: Kind) -> Value {
        if let Some(cell) = self.cell(address) {
            match self.path.cells.get(&cell) {
                Some(&value) if self.values.kind(value) == kind => return value,
                Some(_) => self.spilled.push(cell.0),
                None => return self.values.zero(kind),
            }
        }
        let is_fixed = match self.values.object(address) {
            Some(Object::Table | Object::Slots(_)) => true,
            Some(Object::Argument(position)) => !self.may_change[position],
            _ => false,
        };
        if is_fixed {
            return match self.known_number(address).filter(|number| Kind::Number(number.scalar) == kind) {
                Some(number) => self.values.number(number),
                None => self.values.add(Op::Read(address), kind),
            };
        }
        if let Some(&known) = self.path.memory.get(&address).filter(|known| self.values.kind(**known) == kind) {
            return known;
        }
        let value = self.values.source(Op::Load(address), kind, (kind == Kind::Pointer).then_some(Object::Unknown));
        self.statements.push(Statement::Let(value));
        self.path.memory.insert(address, value);
        value
    }

    fn store(&mut self, address: Value, value: Value) -> Flow<()> {
        if let Some((test, sides)) = self.values.alternatives(address) {
            return self.branch(test, |builder, side| builder.store(sides[usize::from(!side)], value));
        }
        if let Some(cell) = self.cell(address) {
            self.path.cells.insert(cell, value);
            return Ok(());
        }
        self.escape(value);
        self.statements.push(Statement::Store { address, value });
        self.path.memory = [(address, value)].into();
        Ok(())
    }

    /// For a pointer that can no longer be followed.
    pub fn escape(&mut self, pointer: Value) {
        if let Some((_, sides)) = self.values.alternatives(pointer) {
            for side in sides {
                self.escape(side);
            }
        }
        if let Some(Object::Local(local)) = self.values.object(pointer)
            && !self.in_memory.contains(&local)
        {
            self.spilled.push(local);
        }
    }

    /// The cell at an address, unless that is in memory.
    fn cell(&mut self, address: Value) -> Option<Cell> {
        let Some(Object::Local(local)) = self.values.object(address) else { return None };
        let is_start = matches!(self.values.op(self.values.base(address)), Op::Start(_));
        let offset = self.values.displacement(address).as_constant().filter(|_| is_start);
        if offset.is_none() {
            self.escape(address);
        }
        offset.filter(|_| !self.in_memory.contains(&local)).map(|offset| (local, offset))
    }

    /// What a constant holds at an address.
    fn known_number(&mut self, address: Value) -> Option<Number> {
        let &Op::Global(global) = self.values.op(self.values.base(address)) else { return None };
        let initialiser = self.program.globals[global].initialiser.filter(|_| !self.may_change.is_empty())?;
        let offset = self.values.displacement(address).as_constant()?;
        self.constants.entry(global).or_insert_with(|| contents(self.program, initialiser)).get(&offset).copied()
    }
}
