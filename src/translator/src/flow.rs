//! A function's control flow, reduced to what decides whether a loop may wait: its calls, and the memory that it uses.
//!
//! It may have paths that the function never takes, but must have all that it can. What a front end does not
//! understand is an [`Action::Tell`].

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::location::Location;
use crate::tree::Symbol;

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct Flow {
    /// The file that the steps' lines are in.
    pub file: String,
    /// Control passes from each to the next, and returns after the last.
    pub steps: Vec<Step>,
    /// Whether only the `Call`s of flows can reach it. Otherwise `Callers` says who may.
    pub has_known_callers: bool,
}

/// What a file says of who may call the exported functions. By default, any code may.
#[derive(Debug, Default, Hash, Serialize, Deserialize)]
pub struct Callers {
    pub has_main: bool,
    /// Whether its flows know their callers only if the program has the `main` that was read.
    pub relies_on_main: bool,
    /// Whether each of its calls names one of the program's functions, or one of a library that knows none of those.
    pub calls_only_by_name: bool,
    /// The functions that other files must define, beside those that its functions' entries call.
    pub needs: BTreeSet<Symbol>,
    /// Its exported functions that only text with their names can call, with those names.
    pub by_name: BTreeMap<Symbol, String>,
    /// The names of functions that it uses other than in the `Call`s of its flows.
    pub other_uses: BTreeSet<String>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub line: u32,
}

/// Unique within a flow.
pub type Label = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Label(Label),
    /// Control may go to the label, or go on.
    Branch(Label),
    Jump(Label),
    Return,
    /// The process dies, and runs none of the program's handlers.
    Abort,
    Loop(LoopCall),
    /// An operator's application, which may wait like a loop.
    Operator,
    /// A call of the library that runs all waiting loops before it does anything else, and calls none of the program.
    Library,
    /// A call of one of the program's functions.
    Call {
        callee: Symbol,
        /// For messages.
        name: String,
        drops_result: bool,
    },
    /// Reads of pointers and handles may be left out, unless they are `Private`. So may all uses of a `Private`
    /// variable that is no loop's global.
    Read(Memory),
    /// A read that only makes the function's result.
    ReadForResult(Memory),
    /// A store that may leave some of the old value.
    Write(Memory),
    /// The whole value is replaced, or the variable's life ends. A return ends none by itself.
    Overwrite(Memory),
    /// Anything else, as a phrase such as "it calls `printf`". It may run any loops, and use any memory that is not
    /// `Private`. An exception's handler starts with one.
    Tell(String),
}

/// What an access may touch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Memory {
    /// A variable of the function that only its own steps can reach, on the paths that they show.
    Private(Variable),
    /// Any other variable that lives no longer than the function's call.
    Local(Variable),
    /// A variable that outlives calls.
    Static(Variable),
    /// Through a pointer: another pointer.
    Pointer,
    /// Through a pointer: a member of some structure, which may be laid over an array.
    Member,
    /// Through a pointer: anything that is not `Private`.
    Anywhere,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Variable {
    /// Two variables that may share storage have the same one, in all files.
    pub symbol: Symbol,
    /// For messages. It follows from the symbol.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LoopCall {
    pub site: Site,
    /// Its entry among the functions says what it reads. One that is not known may read anything.
    pub kernel: Option<Symbol>,
    /// What else it reads in place when it runs, as a lambda does its captures.
    pub borrows: Vec<Memory>,
    /// The globals that it only reads, with their positions. The flow has no `Read` for these, or for the results.
    pub inputs: Vec<(usize, Memory)>,
    /// The globals that it may change. A call that has others does not wait.
    pub results: Vec<(usize, Memory)>,
}

/// Where a loop's call is, as the library will be told. Several calls may share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// Its first line.
    pub location: Location,
    /// Compilers differ in which of a call's lines they give it.
    pub last_line: u32,
}

impl Action {
    /// Whether its order among others can matter to the loops that run.
    pub fn is_call(&self) -> bool {
        matches!(self, Self::Loop(_) | Self::Operator | Self::Library | Self::Call { .. } | Self::Return)
    }

    pub fn memory_mut(&mut self) -> Vec<&mut Memory> {
        match self {
            Self::Read(memory) | Self::ReadForResult(memory) | Self::Write(memory) | Self::Overwrite(memory) => {
                vec![memory]
            }
            Self::Loop(LoopCall { borrows, inputs, results, .. }) => {
                borrows.iter_mut().chain(inputs.iter_mut().chain(results).map(|(_, memory)| memory)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Memory {
    pub fn is_behind_pointer(&self) -> bool {
        matches!(self, Self::Pointer | Self::Member | Self::Anywhere)
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        let both = [self, other];
        self == other
            || both.iter().any(|it| it.is_behind_pointer()) && !both.iter().any(|it| matches!(it, Self::Private(_)))
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Private(variable) | Self::Local(variable) | Self::Static(variable) => {
                write!(formatter, "`{}`", variable.name)
            }
            Self::Pointer | Self::Member | Self::Anywhere => formatter.write_str("memory behind a pointer"),
        }
    }
}

impl LoopCall {
    pub fn globals(&self) -> impl Iterator<Item = &Memory> {
        self.inputs.iter().chain(&self.results).map(|(_, memory)| memory)
    }
}
