//! Notices, and the warnings of `LOP2_LENIENT`. Each is printed once for the whole job.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::Runtime;
use crate::base::{Error, Result, limits};
use crate::sys::console;

#[derive(Default)]
pub struct Notices {
    /// What the root has printed. On other ranks, the warnings that they would have.
    given: BTreeSet<String>,
    /// The mistakes that have been let pass, until a caller says where they were made.
    tolerated: Vec<String>,
}

impl Notices {
    /// Whether the message is new, and there was room for it.
    fn keep(&mut self, message: &str) -> bool {
        self.given.len() < limits::NOTICES && !self.given.contains(message) && self.given.insert(message.to_owned())
    }

    fn print(&mut self, message: &str, origin: &str) {
        if self.keep(message) {
            console::notice(format_args!("{origin}{message}"));
            if self.given.len() == limits::NOTICES {
                console::notice("further warnings and notices are not shown");
            }
        }
    }
}

impl Runtime {
    /// Prints a message from the root, once however often it arises.
    pub fn notice(&mut self, message: String) {
        if self.comm.is_root() {
            self.notices.print(&message, "");
        }
    }

    /// Stops at a mistake that upstream lets pass and that endangers no memory. Under `LOP2_LENIENT` it becomes a warning
    /// instead, at the next [`Self::warn_of_tolerated`].
    pub fn tolerate(&mut self, mistake: String) -> Result<()> {
        if !self.options.lenient {
            return Err(Error::new(mistake + " (LOP2_LENIENT=1 makes this a warning)"));
        }
        self.notices.tolerated.push(mistake);
        Ok(())
    }

    /// Whether any mistake awaits its warning.
    pub fn has_tolerated(&self) -> bool {
        !self.notices.tolerated.is_empty()
    }

    /// Drops the mistakes that have just been tolerated, as they have had their warning.
    pub fn forget_tolerated(&mut self) {
        self.notices.tolerated.clear();
    }

    /// Warns of the mistakes that have just been tolerated, which were made in `place`.
    pub fn warn_of_tolerated(&mut self, place: impl Display) {
        for mistake in std::mem::take(&mut self.notices.tolerated) {
            self.warn(&format!("{place}: {mistake}"));
        }
    }

    /// Prints a warning, once. One that the root does not share waits for [`Self::gather_warnings`].
    pub fn warn(&mut self, message: &str) {
        let warning = format!("warning: {message}");
        if self.comm.is_root() { self.notices.print(&warning, "") } else { _ = self.notices.keep(&warning) }
    }

    /// Collective. Has the root print the warnings that only other ranks have had.
    pub(super) fn gather_warnings(&mut self) {
        let mine = self.notices.given.iter().filter(|_| !self.comm.is_root());
        let lines: String = mine.map(|warning| format!("{warning}\n")).collect();
        for (rank, lines) in self.comm.gather(lines.as_bytes()) {
            let origin = format!("rank {}: ", rank.0);
            String::from_utf8_lossy(&lines).lines().for_each(|warning| self.notices.print(warning, &origin));
        }
    }
}
