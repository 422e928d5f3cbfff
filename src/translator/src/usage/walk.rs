//! One pass over a kernel: its state, and its expressions.

use std::collections::BTreeSet;
use std::rc::Rc;

use lop2_loop_abi::Reading;

use super::memory::{Contents, Memory, OUTSIDE, Object, Written};
use super::order::Accesses;
use super::value::{Dependence, Name, Offset, Target, Terms, Value};
use super::{Change, Helpers, Usage};
use crate::call::Param;
use crate::tree::{Expr, Jump, Program};

/// Bounds the time that a pass takes.
const MAX_STEPS: usize = 4_000_000;

/// What the analysis needs to know of a parameter.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// Whether it points to `const`.
    pub is_const: bool,
    pub is_floating: bool,
    pub is_vector: bool,
}

impl Parameter {
    pub fn all(params: &[Param]) -> Vec<Self> {
        let describe = |param: &Param| Self {
            name: param.name.clone(),
            is_const: param.pointer_type.starts_with("const "),
            is_floating: param.numbers.is_some_and(|(scalar, _)| scalar.is_floating()),
            is_vector: param.is_vector,
        };
        params.iter().map(describe).collect()
    }
}

/// The parameter that a pass studies, and what it has found.
pub struct Subject {
    pub position: usize,
    pub written: Written,
    pub usage: Usage,
}

impl Subject {
    pub fn new(position: usize, written: Written) -> Self {
        Self { position, written, usage: Usage { assigns_first: true, ..Usage::default() } }
    }

    pub fn changes(&mut self, change: Change) {
        self.usage.change = self.usage.change.and(change);
    }

    pub fn reads(&mut self, reading: Reading) {
        self.usage.reading = self.usage.reading.max(reading);
    }

    pub fn into_usage(mut self, param: &Parameter) -> Usage {
        match self.usage.change {
            // One slot's row may be updated from another's.
            Change::Updates if param.is_vector => self.reads(Reading::Changing),
            Change::Unseen => self.reads(Reading::Fixed),
            _ => {}
        }
        self.usage
    }
}

#[derive(Clone)]
pub struct Path {
    /// The condition for being on it, given `Walk::outer`.
    pub when: Value,
    pub memory: Memory,
}

pub struct Exit {
    pub jump: Jump,
    pub path: Path,
}

/// A call in progress. The objects of its locals follow that of its result.
struct Frame {
    function: usize,
    result: usize,
}

pub struct Walk<'a> {
    pub program: &'a Program,
    pub params: &'a [Parameter],
    pub helpers: &'a Helpers,
    pub subject: Option<Subject>,
    pub terms: Terms,
    pub objects: Vec<Object>,
    pub empty: Rc<Contents>,
    pub path: Path,
    /// The condition for entering the innermost loop, switch or function.
    pub outer: Value,
    /// Paths that wait for the end of one of those.
    pub exits: Vec<Exit>,
    frames: Vec<Frame>,
    pub accesses: Accesses,
    /// By parameter.
    pub written: Vec<Written>,
    pub loaded: BTreeSet<usize>,
    pub steps: usize,
    pub is_complete: bool,
    pub is_exhausted: bool,
}

impl<'a> Walk<'a> {
    pub fn run(
        program: &'a Program,
        entry: usize,
        params: &'a [Parameter],
        helpers: &'a Helpers,
        subject: Option<Subject>,
    ) -> Self {
        let mut terms = Terms::default();
        let always = terms.truth(true);
        let mut walk = Self {
            program,
            params,
            helpers,
            subject,
            terms,
            objects: Vec::new(),
            empty: Rc::default(),
            path: Path { when: always.clone(), memory: Vec::new() },
            outer: always,
            exits: Vec::new(),
            frames: Vec::new(),
            accesses: Accesses::default(),
            written: vec![Written::default(); params.len()],
            loaded: BTreeSet::new(),
            steps: 0,
            is_complete: true,
            is_exhausted: false,
        };
        walk.allocate(Object::Outside);
        let pointers = params.iter().enumerate().map(|(position, param)| walk.pointer(position, param)).collect();
        walk.call(entry, pointers);
        walk.is_complete &= !walk.is_exhausted;
        walk
    }

    fn pointer(&mut self, position: usize, param: &Parameter) -> Value {
        let rows = self.allocate(Object::Row(position));
        let object = if param.is_vector { self.allocate(Object::Slots(rows)) } else { rows };
        self.start_of(object)
    }

    /// The condition for being here.
    pub fn mask(&mut self) -> Value {
        self.terms.and(&self.outer, &self.path.when)
    }

    pub fn unknown(&mut self) -> Value {
        Value::new(self.terms.fresh(), Dependence::None)
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Value {
        self.steps += 1;
        self.is_exhausted |= self.steps > MAX_STEPS;
        match expression {
            _ if self.is_exhausted => self.unknown(),
            Expr::Number(number) => self.terms.number(*number),
            Expr::Null => Value::new(self.terms.of(Name::Null, Vec::new()), Dependence::None),
            Expr::Local(local) => self.local(self.frames.last().map(|frame| frame.result), *local),
            Expr::Captured(function, local) => {
                self.local(self.frames.iter().rfind(|it| it.function == *function).map(|it| it.result), *local)
            }
            Expr::Global(global) => self.global(*global),
            Expr::Load(_, address) => {
                let address = self.evaluate(address);
                self.load(&address)
            }
            Expr::Store { address, value } => {
                let operands = self.operands([&**value, address]);
                self.store(&operands[1], &operands[0]);
                operands[1].clone()
            }
            Expr::Offset { base, index, bytes } => {
                let operands = self.operands([&**base, index]);
                self.terms.offset(&operands[0], &operands[1], *bytes)
            }
            Expr::Negate(a) => {
                let a = self.evaluate(a);
                self.terms.negate(&a)
            }
            Expr::Binary(operator, a, b) => {
                let operands = self.operands([&**a, b]);
                self.terms.binary(*operator, &operands[0], &operands[1])
            }
            Expr::Convert(to, a) => {
                let a = self.evaluate(a);
                let is_floating = self.subject.as_ref().is_some_and(|it| self.params[it.position].is_floating);
                self.terms.convert(a, *to, is_floating && !to.is_floating())
            }
            Expr::Math(function, operands) => {
                let operands = self.operands(operands);
                self.terms.math(function, &operands)
            }
            Expr::Choose(test, then, otherwise) => {
                let test = self.evaluate(test);
                let chosen = self.branch(&test, |walk, side| Some(walk.evaluate(if side { then } else { otherwise })));
                chosen.unwrap_or(test)
            }
            Expr::Sequence(steps) | Expr::Unsequenced(steps) if steps.is_empty() => self.unknown(),
            Expr::Sequence(steps) => steps.iter().fold(self.path.when.clone(), |_, step| self.evaluate(step)),
            Expr::Unsequenced(steps) => self.operands(steps).swap_remove(steps.len() - 1),
            Expr::Call(function, arguments) => {
                let arguments = self.operands(arguments);
                self.call(*function, arguments)
            }
            Expr::Foreign(symbol, operands) => {
                let values = self.operands(operands.iter().map(|(operand, _)| operand));
                self.foreign(symbol, values.into_iter().zip(operands.iter().map(|(_, is_written)| *is_written)))
            }
            Expr::Unsupported(_) => {
                self.is_complete = false;
                self.unknown()
            }
        }
    }

    fn global(&mut self, global: usize) -> Value {
        let term = self.terms.of(Name::Global(global), Vec::new());
        let target = Target { object: OUTSIDE, offset: Offset::unknown(term), is_guess: false };
        Value { targets: vec![target], ..Value::new(term, Dependence::None) }
    }

    /// The address of a local in the frame that starts at `result`.
    fn local(&mut self, result: Option<usize>, local: usize) -> Value {
        self.is_complete &= result.is_some();
        self.start_of(result.map_or(OUTSIDE, |result| result + 1 + local))
    }

    /// Evaluates expressions that compilers may take in any order.
    fn operands<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr>) -> Vec<Value> {
        if self.subject.is_some() {
            return expressions.into_iter().map(|it| self.evaluate(it)).collect();
        }
        self.accesses.open();
        let evaluate = |expression| (self.accesses.position(), self.evaluate(expression));
        let (starts, values): (Vec<usize>, Vec<Value>) = expressions.into_iter().map(evaluate).unzip();
        if let Some(object) = self.accesses.close(&starts) {
            let name = match self.objects[object] {
                Object::Row(position) => &self.params[position].name,
                Object::Local(function, local) => &self.program.functions[function].locals[local].name,
                _ => "",
            };
            let what = if name.is_empty() { "a value".into() } else { format!("`{name}`") };
            self.accesses.conflict.get_or_insert(format!(
                "one operand changes {what} while another uses it, and each compiler has its own order; \
                 give them a statement each"
            ));
        }
        values
    }

    fn call(&mut self, function: usize, arguments: Vec<Value>) -> Value {
        if self.frames.iter().any(|frame| frame.function == function) {
            // Passed in a temporary, pointers that are `const` to the kernel count as only read.
            let holder = self.allocate(Object::Result);
            for (position, argument) in arguments.into_iter().enumerate() {
                let offset = Offset { shift: None, bytes: position as i64 };
                self.put(Target { object: holder, offset, is_guess: false }, argument);
            }
            let pointer = self.start_of(holder);
            let result = self.foreign("", [(pointer, false)]);
            self.release(holder);
            return result;
        }
        let definition = &self.program.functions[function];
        let inputs = self.inputs(&arguments);
        let first_access = self.accesses.position();
        let result = self.allocate(Object::Result);
        for local in 0..definition.locals.len() {
            self.allocate(Object::Local(function, local));
        }
        for (position, argument) in arguments.into_iter().enumerate().take(definition.locals.len()) {
            self.put(Target { object: result + 1 + position, offset: Offset::default(), is_guess: false }, argument);
        }
        self.frames.push(Frame { function, result });
        self.until(Jump::Return, |walk| walk.block(&definition.body));
        self.frames.pop();
        let value = self.path.memory[result].cells.values().next().cloned();
        self.release(result);
        self.accesses.forget(first_access, result);
        match value {
            // `MAX(*most, norm(x))` calls twice, and a loop in `norm` would give each result a term of its own.
            Some(value) if value.is_independent() && value.targets.is_empty() && self.terms.is_vague(&value) => {
                Value::new(self.terms.of(Name::Call(function), inputs), Dependence::None)
            }
            value => value.unwrap_or_else(|| self.unknown()),
        }
    }

    /// Ends the objects from `first` on.
    fn release(&mut self, first: usize) {
        self.objects.truncate(first);
        self.path.memory.truncate(first);
    }

    pub fn set_result(&mut self, value: Value) {
        if let Some(frame) = self.frames.last() {
            self.put(Target { object: frame.result, offset: Offset::default(), is_guess: false }, value);
        }
    }
}
