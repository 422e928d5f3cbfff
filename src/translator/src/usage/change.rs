//! What a kernel does with a parameter, and how `--explain` says that.

use std::collections::{BTreeMap, BTreeSet};

use lop2_loop_abi::Reading;
use serde::{Deserialize, Serialize};

use crate::call::Param;
use crate::number::Number;
use crate::tree::Symbol;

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

/// The functions of other files, each with what it does through each parameter.
pub type Helpers = BTreeMap<Symbol, Vec<Usage>>;

impl Change {
    /// What doing both amounts to.
    pub fn and(self, other: Self) -> Self {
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
    pub fn unseen() -> Self {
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
