//! What a new argument starts from, and what the library keeps of it, since `op_arg` has no field to spare.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};

use lop2_loop_abi::{OP_ARG_DAT, OP_ARG_IDX};

use super::type_names::TypeNames;
use super::user_types::UserTypes;
use crate::abi::types::{OP_READ, op_arg, op_arg_type};

/// An active, direct argument without a dat.
pub const BLANK: op_arg = op_arg {
    index: -1,
    dat: null_mut(),
    map: null_mut(),
    dim: 1,
    idx: -1,
    size: -1,
    data: null_mut(),
    data_d: null_mut(),
    map_data: null_mut(),
    map_data_d: null_mut(),
    r#type: null(),
    acc: OP_READ,
    argtype: OP_ARG_DAT,
    sent: 0,
    opt: 1,
};

/// `op_arg_idx(-1, OP_ID)`.
pub const OWN_INDEX: op_arg =
    op_arg { size: size_of::<c_int>() as c_int, r#type: c"int".as_ptr(), argtype: OP_ARG_IDX, ..BLANK };

#[derive(Default)]
pub struct Arguments {
    pub type_names: TypeNames,
    pub user_types: UserTypes,
    pub flaws: Flaws,
    /// How many globals have been made. When it grows, the last loop is over, and its variables may be gone.
    pub globals_made: u64,
}

impl op_arg {
    /// Whether it is active, and of this `argtype`.
    pub fn is_active(&self, argtype: op_arg_type) -> bool {
        self.argtype == argtype && self.opt != 0
    }
}

/// What `LOP2_LENIENT` makes of a mistake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Harmless,
    /// A warning if the library runs the loop, as it checks the kernel's parameters. Generated code believes the string.
    TypeTooWide,
    Fatal,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Flaw {
    pub severity: Severity,
    pub mistake: String,
}

impl Flaw {
    pub fn fatal(mistake: impl ToString) -> Self {
        Self { severity: Severity::Fatal, mistake: mistake.to_string() }
    }
}

/// Mistakes that are found while an argument is made, and kept until its loop runs, whose name the message then has.
///
/// A flawed argument gets a type string of its own, with the usual text, and is known by that string's address. So it
/// never passes for a call that has been checked already, and sound ones cost nothing.
#[derive(Default)]
pub struct Flaws(Vec<(CString, Flaw)>);

impl Flaws {
    /// Marks an argument, unless it has a fatal flaw already.
    ///
    /// # Safety
    /// Its type is a string.
    pub unsafe fn mark(&mut self, arg: &mut op_arg, flaw: Flaw) {
        let flaw = self.of(arg).filter(|earlier| earlier.severity == Severity::Fatal).cloned().unwrap_or(flaw);
        // SAFETY: the caller vouches for the string.
        let entry = (unsafe { CStr::from_ptr(arg.r#type) }.to_owned(), flaw);
        let place = self.0.iter().position(|known| *known == entry).unwrap_or_else(|| {
            self.0.push(entry);
            self.0.len() - 1
        });
        arg.r#type = self.0[place].0.as_ptr();
    }

    pub fn of(&self, arg: &op_arg) -> Option<&Flaw> {
        self.0.iter().find(|(spelling, _)| spelling.as_ptr() == arg.r#type).map(|(_, flaw)| flaw)
    }
}
