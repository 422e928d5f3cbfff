//! Mistakes that are found while an argument is made, and kept until its loop runs, whose name the message then has.
//!
//! `op_arg` has no field to spare. A flawed one gets a type string of its own, with the usual text, and is known by that
//! string's address. So it never passes for a call that has been checked already, and sound ones cost nothing.

use std::ffi::{CStr, CString};

use crate::abi::types::op_arg;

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
