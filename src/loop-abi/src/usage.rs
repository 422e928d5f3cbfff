//! What the translator has found that a kernel does with a parameter.

use std::ffi::c_ulonglong;

use serde::{Deserialize, Serialize};

/// How a kernel may change a parameter's values.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It changes none of the values.
    None,
    /// It adds terms that do not depend on them.
    Adds,
    /// It takes their minimum with something else.
    Lowers,
    /// It takes their maximum with something else.
    Raises,
    /// It only ever stores one number.
    Flags,
    /// It stores values that do not depend on them.
    Assigns,
    /// It stores some other function of them, or mixes the ways above.
    Updates,
    /// It may do anything, in code that the translator cannot follow.
    Unseen,
}

/// Which of a parameter's values a kernel uses for more than its change.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reading {
    /// None.
    #[default]
    None,
    /// Only those that it never changes.
    Fixed,
    /// Also those that it changes, so that it can tell which elements came before.
    Changing,
}

/// What a kernel may do with one parameter, on any of its paths. It holds for any call, whatever that declares.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    /// How it may change the values.
    pub change: Change,
    /// Which of them it reads.
    pub reading: Reading,
    /// Whether each load of a value that it changes follows a store that may have covered it.
    pub assigns_first: bool,
    /// For an update: the sum, minimum or maximum that trials could not tell it from, if any.
    pub resembles: Change,
    /// A bit for each parameter that it sets along with a new minimum or maximum of this one.
    pub followers: c_ulonglong,
    /// If it only ever stores one number, what tells that from others.
    pub flag: c_ulonglong,
}
