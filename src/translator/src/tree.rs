//! Kernels in a small language of numbers and pointers, with every load, store and conversion spelled out.
//!
//! A reference is a pointer here. Arrays and structs are only ever handled through their addresses.

use crate::number::{Number, Operator, Scalar};

#[derive(Debug, Default)]
pub struct Program {
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    /// What the globals are likely to hold, the likeliest first. Nothing checks this.
    pub stored: Vec<Stored>,
}

/// An integer that the program stores in one of its globals.
#[derive(Debug)]
pub struct Stored {
    pub global: usize,
    pub offset: usize,
    pub number: i64,
}

#[derive(Debug, Default)]
pub struct Function {
    /// The first of these are the parameters, each one number or pointer.
    pub locals: Vec<Local>,
    pub body: Vec<Statement>,
}

#[derive(Debug)]
pub struct Local {
    pub name: String,
    pub bytes: usize,
    /// For an automatic array, the `n` of the `LOP2_CAPACITY_n` values that it has in device source.
    pub capacity: Option<usize>,
}

/// A variable that kernels only read.
#[derive(Debug)]
pub struct Global {
    pub name: HostName,
    pub bytes: usize,
    /// For a constant, a function that stores its value at the address that it is given.
    pub initialiser: Option<usize>,
}

/// How code at the end of the source names a function or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostName {
    pub qualified: String,
    /// Whether access control hides it there.
    pub private: bool,
}

/// A function's identity, which is the same in every file. With C linkage it is the linker's name.
pub type Symbol = String;

/// What a load yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Number(Scalar),
    Pointer,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Number(Number),
    Null,
    /// The address of one of the function's locals.
    Local(usize),
    /// The address of a function's local, in its innermost call that is in progress. Only approximations have this.
    Captured(usize, usize),
    /// The address of one of the program's globals.
    Global(usize),
    Load(Kind, Box<Expr>),
    /// Evaluates `value`, then `address`, and yields the address.
    Store {
        address: Box<Expr>,
        value: Box<Expr>,
    },
    /// The address `index` times `bytes` beyond `base`.
    Offset {
        base: Box<Expr>,
        index: Box<Expr>,
        bytes: i64,
    },
    Negate(Box<Expr>),
    /// Both operands have one type. Pointers may be compared.
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// A pointer converts to `Bool`.
    Convert(Scalar, Box<Expr>),
    /// A function of `<math.h>`, named as for doubles, whose operands and result have one type.
    Math(&'static str, Vec<Expr>),
    /// Evaluates only the side that the condition picks.
    Choose(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Evaluates each in turn, and yields the last.
    Sequence(Vec<Expr>),
    /// The same, where compilers differ in the order.
    Unsequenced(Vec<Expr>),
    Call(usize, Vec<Expr>),
    /// A call that is not followed: a function's symbol, if that is known, and the operands, each with whether it may
    /// write through that. Only approximations have this.
    Foreign(String, Vec<(Expr, bool)>),
    /// Something that this language lacks, and why. It matters only if it is reached.
    Unsupported(String),
}

impl Expr {
    pub fn integer(value: i128) -> Self {
        Self::Number(Number::integer(Scalar::INT, value))
    }

    pub fn truth(value: bool) -> Self {
        Self::Number(Number::truth(value))
    }

    /// Whether evaluating it changes nothing.
    pub fn is_pure(&self) -> bool {
        match self {
            Self::Number(_) | Self::Null | Self::Local(_) | Self::Captured(..) | Self::Global(_) => true,
            Self::Load(_, a) | Self::Negate(a) | Self::Convert(_, a) => a.is_pure(),
            Self::Offset { base: a, index: b, .. } | Self::Binary(_, a, b) => a.is_pure() && b.is_pure(),
            Self::Choose(test, a, b) => test.is_pure() && a.is_pure() && b.is_pure(),
            Self::Math(_, parts) | Self::Sequence(parts) | Self::Unsequenced(parts) => parts.iter().all(Self::is_pure),
            Self::Store { .. } | Self::Call(..) | Self::Foreign(..) | Self::Unsupported(_) => false,
        }
    }

    pub fn load(self, kind: Kind) -> Self {
        Self::Load(kind, self.into())
    }

    pub fn store(self, value: Self) -> Self {
        Self::Store { address: self.into(), value: value.into() }
    }

    pub fn offset(self, index: Self, bytes: i64) -> Self {
        Self::Offset { base: self.into(), index: index.into(), bytes }
    }

    pub fn field(self, offset: usize) -> Self {
        self.offset(Self::integer(1), offset as i64)
    }

    pub fn binary(self, operator: Operator, other: Self) -> Self {
        Self::Binary(operator, self.into(), other.into())
    }

    pub fn convert(self, to: Scalar) -> Self {
        Self::Convert(to, self.into())
    }

    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        Self::Choose(self.into(), then.into(), otherwise.into())
    }
}

#[derive(Clone, Debug)]
pub enum Statement {
    Evaluate(Expr),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Loop(Loop),
    /// Enters at the first case with a label equal to the value, else at the default, and falls through.
    Switch(Expr, Vec<Case>),
    Break,
    Continue,
    Return(Option<Expr>),
}

impl Statement {
    pub fn break_unless(test: Expr) -> Self {
        Self::If(test, Vec::new(), vec![Self::Break])
    }
}

/// Runs `body` and then `step` until one of them breaks. `Continue` goes on to `step`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub body: Vec<Statement>,
    pub step: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// `None` for the default.
    pub label: Option<Number>,
    pub body: Vec<Statement>,
}

/// A statement that leaves the path which an interpreter of trees is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Break,
    Continue,
    Return,
}

/// Why an interpreter does not go on.
pub enum Stop {
    /// Nothing follows: every path has jumped, or met something unsupported.
    Left,
    Failed(String),
}

impl Stop {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed(reason.into())
    }
}

pub type Flow<T> = Result<T, Stop>;

/// Turns "nothing follows" from an error into a result.
pub fn survives<T>(flow: Flow<T>) -> Flow<Option<T>> {
    match flow {
        Err(Stop::Left) => Ok(None),
        other => other.map(Some),
    }
}
