//! Running a kernel on symbols instead of numbers, which leaves code for all lanes at once.
//!
//! Helpers are inlined, short loops unrolled and pointers resolved on the way, so little memory is left but the
//! arguments' rows. Where lanes may part, both sides are traced and their variables merged (`control`).

use std::collections::{HashMap, HashSet};

use super::arrays::Array;
use super::code::{Code, Op, Place, Table, Value};
use super::objects::{self, Cells, Item, Object, Origin, Storage};
use crate::number::{Number, Operator, Scalar};
use crate::tree::{Expr, Flow, Jump, Loop, Program, Stop};

const MAX_CALL_DEPTH: usize = 48;
/// Bounds the time that tracing takes.
const MAX_STEPS: usize = 400_000;

/// The lanes that have come one way, and their variables.
#[derive(Clone)]
pub struct Path {
    /// Among the lanes of `Tracer::outer_mask`.
    pub mask: Value,
    pub cells: Cells,
}

pub struct Exit {
    pub jump: Jump,
    pub path: Path,
}

/// What shows only late in a trace, but is needed from its start. Each trace of a kernel learns from the one before.
#[derive(Clone, Default, PartialEq)]
pub struct Choices {
    /// The objects that are arrays in memory, rather than a variable for each number.
    pub in_memory: HashSet<Origin>,
    /// Those that cannot be, as they hold pointers or several types.
    pub in_cells: HashSet<Origin>,
    /// Whether loops are unrolled as far as possible.
    pub unrolls_all: bool,
}

pub struct Tracer<'a> {
    pub program: &'a Program,
    pub choices: Choices,
    pub code: Code,
    pub objects: Vec<Object>,
    pub arrays: Vec<Array>,
    /// The numbers that arrays are known to hold, each with the lanes for which that is so.
    pub loaded: HashMap<(usize, Place), (Value, Value)>,
    /// The loops whose iterations were taken to be the same for all lanes, each with its test.
    pub uniform_loops: Vec<(*const Loop, Value)>,
    /// Those for which that proved wrong.
    pub masked_loops: HashSet<*const Loop>,
    pub path: Path,
    /// The lanes that entered the innermost loop whose iterations differ between lanes.
    pub outer_mask: Value,
    /// Paths that wait for the end of a loop, a switch or a function.
    pub exits: Vec<Exit>,
    /// The known contents of the program's constants.
    pub constants: HashMap<(Table, usize), Number>,
    /// How many bytes of each argument's row the kernel touches.
    pub extents: Vec<usize>,
    /// Why some elements may have to run one at a time.
    pub detour_reason: Option<String>,
    /// Whether the program reads the floating-point flags, so that lanes which are not running must raise none.
    pub keeps_flags: bool,
    /// For each call in progress, the object for its result. Those of its locals follow.
    frames: Vec<usize>,
    initialised: Vec<bool>,
    steps: usize,
}

impl<'a> Tracer<'a> {
    /// The program's globals are the first objects.
    pub fn new(program: &'a Program, args: usize, choices: Choices) -> Self {
        let mut code = Code::default();
        let all = code.truth(true);
        let table = |(number, global): (usize, &crate::tree::Global)| {
            Object::new(Storage::Table(Table::Global(number)), global.bytes, &global.name.qualified)
        };
        Self {
            program,
            choices,
            code,
            objects: program.globals.iter().enumerate().map(table).collect(),
            arrays: Vec::new(),
            loaded: HashMap::new(),
            uniform_loops: Vec::new(),
            masked_loops: HashSet::new(),
            path: Path { mask: all, cells: Cells::new() },
            outer_mask: all,
            exits: Vec::new(),
            constants: HashMap::new(),
            extents: vec![0; args],
            detour_reason: None,
            keeps_flags: false,
            frames: Vec::new(),
            initialised: vec![false; program.globals.len()],
            steps: 0,
        }
    }

    /// The lanes that are running.
    pub fn mask(&mut self) -> Value {
        self.code.and(self.outer_mask, self.path.mask)
    }

    /// Hands any batch of elements that gets here to the scalar body.
    pub fn detour(&mut self, reason: &str) -> Stop {
        self.detour_reason.get_or_insert_with(|| reason.into());
        self.leave(reason)
    }

    /// An index beyond an array is the usual end of an unrolled loop whose bound is not constant.
    pub fn overrun(&mut self, name: &str) -> Stop {
        self.leave(&format!("it goes beyond the end of `{name}`"))
    }

    fn leave(&mut self, reason: &str) -> Stop {
        let mask = self.mask();
        if self.code.known_truth(mask) == Some(true) {
            return Stop::failed(reason);
        }
        self.code.push(Op::Detour(mask), Scalar::Bool);
        Stop::Left
    }

    pub fn spend(&mut self, steps: usize) -> Flow<()> {
        self.steps += steps;
        if self.steps > MAX_STEPS { Err(Stop::failed("it is too long")) } else { Ok(()) }
    }

    pub fn call(&mut self, function: usize, arguments: Vec<Item>) -> Flow<Item> {
        if self.frames.len() == MAX_CALL_DEPTH {
            return Err(Stop::failed("it is recursive"));
        }
        let definition = &self.program.functions[function];
        let frame = self.objects.len();
        self.allocate(Object::new(Storage::Local, size_of::<usize>(), ""));
        for (position, local) in definition.locals.iter().enumerate() {
            let origin = Origin::Local { function, local: position, depth: self.frames.len() };
            self.allocate(Object { origin: Some(origin), ..Object::new(Storage::Local, local.bytes, &local.name) });
        }
        self.path.cells.extend(arguments.into_iter().enumerate().map(|(position, it)| ((frame + 1 + position, 0), it)));
        self.frames.push(frame);
        let flow = self.until(Jump::Return, |tracer| tracer.block(&definition.body));
        self.frames.pop();
        flow?;
        let mut locals = self.path.cells.split_off(&(frame, 0));
        Ok(locals.remove(&(frame, 0)).unwrap_or(Item::Null))
    }

    pub fn set_result(&mut self, item: Item) {
        self.path.cells.extend(self.frames.last().map(|frame| ((*frame, 0), item)));
    }

    pub fn number(&mut self, expression: &Expr) -> Flow<Value> {
        match self.evaluate(expression)? {
            Item::Number(value) => Ok(value),
            _ => Err(Stop::failed("it uses a value that was never set")),
        }
    }

    pub fn evaluate(&mut self, expression: &Expr) -> Flow<Item> {
        self.spend(1)?;
        match expression {
            Expr::Number(number) => Ok(Item::Number(self.code.number(*number))),
            Expr::Null => Ok(Item::Null),
            Expr::Local(local) => Ok(objects::start_of(self.frames.last().map_or(0, |frame| frame + 1 + local))),
            Expr::Global(global) => Ok(self.global(*global)),
            Expr::Load(kind, address) => self.evaluate(address).and_then(|address| self.load(&address, *kind)),
            Expr::Store { address, value } => {
                let value = self.evaluate(value)?;
                let address = self.evaluate(address)?;
                self.store(&address, &value).map(|()| address)
            }
            Expr::Offset { base, index, bytes } => {
                let base = self.evaluate(base)?;
                let index = self.number(index)?;
                Ok(self.offset(base, index, *bytes))
            }
            Expr::Negate(a) => self.number(a).map(|a| Item::Number(self.code.negate(a))),
            Expr::Binary(operator, a, b) => match (self.evaluate(a)?, self.evaluate(b)?) {
                (Item::Number(a), Item::Number(b)) => Ok(Item::Number(self.arithmetic(*operator, a, b))),
                (a, b) => self.relate_pointers(*operator, &a, &b).map(Item::Number),
            },
            Expr::Convert(to, a) => match self.evaluate(a)? {
                Item::Number(a) => Ok(Item::Number(self.conversion(a, *to))),
                pointer => self.relate_pointers(Operator::NotEqual, &pointer, &Item::Null).map(Item::Number),
            },
            Expr::Math(function, operands) => {
                let operands = operands.iter().map(|it| self.number(it)).collect::<Flow<_>>()?;
                Ok(Item::Number(self.math(function, operands)))
            }
            Expr::Choose(test, then, otherwise) => {
                let test = self.number(test)?;
                self.branch(test, |tracer, side| tracer.evaluate(if side { then } else { otherwise }))
            }
            Expr::Sequence(steps) | Expr::Unsequenced(steps) => {
                steps.iter().try_fold(Item::Null, |_, step| self.evaluate(step))
            }
            Expr::Call(function, arguments) => {
                let arguments = arguments.iter().map(|it| self.evaluate(it)).collect::<Flow<_>>()?;
                self.call(*function, arguments)
            }
            Expr::Unsupported(reason) => Err(self.detour(reason)),
            Expr::Captured(..) | Expr::Foreign(..) => Err(Stop::failed("it has only been approximated")),
        }
    }

    /// Works out a constant's contents on first use, so that tables of indices and weights fold away.
    fn global(&mut self, global: usize) -> Item {
        let definition = &self.program.globals[global];
        if let (Some(initialiser), false) =
            (definition.initialiser, std::mem::replace(&mut self.initialised[global], true))
        {
            let choices = Choices { unrolls_all: true, ..Choices::default() };
            let mut scratch = Tracer::new(self.program, 0, choices);
            scratch.initialised[global] = true;
            let copy = scratch.allocate(Object::new(Storage::Local, definition.bytes, ""));
            if scratch.call(initialiser, vec![copy]).is_ok() && scratch.arrays.is_empty() {
                for ((_, offset), item) in scratch.path.cells {
                    let number = if let Item::Number(value) = item { scratch.code.constant(value) } else { None };
                    self.constants.extend(number.map(|number| ((Table::Global(global), offset), number)));
                }
            }
        }
        objects::start_of(global)
    }
}
