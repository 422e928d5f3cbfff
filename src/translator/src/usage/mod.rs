//! What a kernel does with each of its parameters, whatever its calls declare.
//!
//! The kernel's tree is interpreted on symbols (`walk`, `control`, `memory`). One pass finds the parameters that it
//! writes, and any result that depends on the order of evaluation (`order`). Then a pass for each written parameter
//! follows the values that it held through the kernel (`value`), and classifies each store that they reach.

mod control;
mod foreign;
mod memory;
mod order;
mod trial;
mod value;
mod walk;

use std::collections::BTreeSet;

pub use foreign::Helpers;
pub use lop2_loop_abi::Reading;
use memory::Written;
use serde::{Deserialize, Serialize};
use walk::{Subject, Walk};

use crate::description::Param;
use crate::number::Number;
use crate::tree::Program;

/// How a kernel changes a parameter's values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Change {
    #[default]
    None,
    /// It adds terms that do not depend on them.
    Adds,
    /// It takes their minimum with something else.
    Lowers,
    Raises,
    /// It only ever stores this number.
    Flags(Number),
    /// It stores values that do not depend on them.
    Assigns,
    /// It stores some other function of them, or mixes the ways above.
    Updates,
    /// It may do anything, in code that cannot be followed.
    Unseen,
}

/// What a kernel may do with one parameter, on any of its paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Usage {
    pub change: Change,
    pub reading: Reading,
    /// Whether each load of a value that it changes follows a store that may have covered it.
    pub assigns_first: bool,
    /// The parameters that it sets when a new minimum or maximum is found for this one.
    pub followers: BTreeSet<usize>,
    /// For `Change::Updates`, a reduction that trials on numbers could not tell it from.
    pub resembles: Change,
}

/// What the analysis finds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Behaviour {
    /// One for each parameter.
    pub usages: Vec<Usage>,
    /// Why compilers may disagree on the result, as C++ leaves the order of operands to them.
    pub unsequenced: Option<String>,
    /// Whether all of the kernel was followed. If not, whatever it may write is `Unseen`.
    pub is_complete: bool,
}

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

/// Functions of other files are taken to do all that their types allow.
pub fn of_kernel(program: &Program, entry: usize, params: &[Param]) -> Behaviour {
    of_function(program, entry, &Parameter::all(params), &Helpers::new())
}

pub fn of_function(program: &Program, entry: usize, params: &[Parameter], helpers: &Helpers) -> Behaviour {
    let pass = |subject| Walk::run(program, entry, params, helpers, subject);
    let survey = pass(None);
    let usage = |(position, written): (usize, &Written)| {
        if !survey.is_complete {
            let is_read_only = written.is_nothing() && params[position].is_const;
            return if is_read_only { Usage { reading: Reading::Fixed, ..Usage::default() } } else { Usage::unseen() };
        }
        if written.is_nothing() {
            let reading = if survey.loaded.contains(&position) { Reading::Fixed } else { Reading::None };
            return Usage { reading, ..Usage::default() };
        }
        let mut walk = pass(Some(Subject::new(position, &params[position], written.clone())));
        let is_update = walk.subject.as_ref().is_some_and(|it| it.usage.change == Change::Updates);
        let resembles = if is_update { trial::resemblance(&mut walk, position) } else { Change::None };
        let found = walk.subject.filter(|_| walk.is_complete);
        found.map_or_else(Usage::unseen, |subject| Usage { resembles, ..subject.into_usage() })
    };
    Behaviour {
        usages: survey.written.iter().enumerate().map(usage).collect(),
        unsequenced: survey.accesses.conflict,
        is_complete: survey.is_complete,
    }
}

impl Change {
    /// What doing both amounts to.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, it) | (it, Self::None) => it,
            (a, b) if a == b => a,
            (Self::Flags(_) | Self::Assigns, Self::Flags(_) | Self::Assigns) => Self::Assigns,
            (Self::Unseen, Self::Adds | Self::Lowers | Self::Raises)
            | (Self::Adds | Self::Lowers | Self::Raises, Self::Unseen) => Self::Unseen,
            _ => Self::Updates,
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::None => "reads",
            Self::Adds => "adds to",
            Self::Lowers => "takes a minimum in",
            Self::Raises => "takes a maximum in",
            Self::Flags(_) | Self::Assigns => "assigns",
            Self::Updates => "updates",
            Self::Unseen => "may do anything to",
        }
    }
}

impl Usage {
    fn unseen() -> Self {
        Self { change: Change::Unseen, reading: Reading::Fixed, assigns_first: true, ..Self::default() }
    }

    /// Whether terms can be gathered apart from the values that they go to.
    pub fn only_adds(&self) -> bool {
        self.change == Change::Adds && self.reading == Reading::None && self.followers.is_empty()
    }

    fn verb(&self) -> String {
        let is_also_read = self.reading != Reading::None || !self.followers.is_empty();
        match self.change {
            Change::None if !is_also_read => "ignores".into(),
            Change::None | Change::Updates | Change::Unseen => self.change.verb().into(),
            change if is_also_read => format!("reads and {}", change.verb()),
            change => change.verb().into(),
        }
    }
}

/// For `--explain`: "reads x, y; adds to sum".
pub fn describe(usages: &[Usage], params: &[Param]) -> String {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (position, (usage, param)) in std::iter::zip(usages, params).enumerate() {
        let verb = usage.verb();
        let name = if param.name.is_empty() { format!("argument {position}") } else { param.name.clone() };
        match groups.iter_mut().find(|(known, _)| *known == verb) {
            Some((_, names)) => names.push(name),
            None => groups.push((verb, vec![name])),
        }
    }
    let phrases: Vec<String> = groups.iter().map(|(verb, names)| format!("{verb} {}", names.join(", "))).collect();
    phrases.join("; ")
}
