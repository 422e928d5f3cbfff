//! What a kernel does with a parameter.

use lop2_loop_abi::Reading;

use super::Arg;
use crate::base::Access;

/// How a kernel may change an argument. `lop2_usage` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    Adds,
    Lowers,
    Raises,
    /// The bits of the number.
    Flags(u64),
    Assigns,
    Updates,
    Unseen,
    /// Only its type is known, which lets it write.
    Unread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub change: Change,
    pub reading: Reading,
    /// Whether each load of a value that it changes follows a store that may have covered it.
    pub assigns_first: bool,
    /// A reduction that its update behaves like, though that is not proved.
    pub resembles: Option<Access>,
    /// A bit for each parameter that it sets along with a new minimum or maximum of this one.
    pub followers: u64,
}

impl Usage {
    /// What a parameter's type shows.
    pub fn of_type(is_const: bool) -> Self {
        let change = if is_const { Change::None } else { Change::Unread };
        Self { change, reading: Reading::Fixed, assigns_first: true, resembles: None, followers: 0 }
    }

    /// Whether other results depend on which elements have changed the argument so far.
    pub(super) fn leaks(self) -> bool {
        self.reading == Reading::Changing || self.followers != 0
    }

    /// Whether it needs the values for no more than its change.
    pub(super) fn is_blind(self) -> bool {
        self.reading == Reading::None && self.followers == 0
    }

    pub(super) fn only_assigns(self) -> bool {
        matches!(self.change, Change::Flags(_) | Change::Assigns) && self.is_blind()
    }

    /// Whether it reads what it changes only after it has assigned to it, as far as can be told.
    pub(super) fn starts_afresh(self) -> bool {
        self.assigns_first || matches!(self.change, Change::Flags(_) | Change::Assigns) && !self.leaks()
    }

    /// The same, without the followers that are infos of the argument at `position`, or switched off.
    pub(super) fn without_infos(mut self, position: usize, args: &[Arg]) -> Self {
        for (other, arg) in args.iter().enumerate().take(u64::BITS as usize) {
            if matches!(*arg, Arg::Info(_, leader) if leader == position) || matches!(arg, Arg::Inactive(_)) {
                self.followers &= !(1 << other);
            }
        }
        self
    }

    pub(super) fn deed(self) -> &'static str {
        match self.change {
            _ if self.leaks() => "uses what earlier elements have left in it",
            Change::None => "reads it",
            Change::Adds | Change::Lowers | Change::Raises if self.reading != Reading::None => "reads it too",
            Change::Adds => "adds to it",
            Change::Lowers => "takes a minimum in it",
            Change::Raises => "takes a maximum in it",
            Change::Flags(_) | Change::Assigns => "assigns to it",
            Change::Updates => "changes it in another way",
            Change::Unseen => "hands it to code that the translator cannot follow",
            Change::Unread => "writes it",
        }
    }
}
