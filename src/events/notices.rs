//! Notices, and the warnings of `LOP2_LENIENT`. Each is printed once for the whole job.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Display;

use crate::base::{Error, Result, limits};
use crate::comm::Comm;
use crate::sys::console;

pub struct Notices {
    is_root: bool,
    is_lenient: bool,
    /// What the root has printed. On other ranks, the warnings that they would have.
    given: RefCell<BTreeSet<String>>,
    /// The mistakes that have been let pass, until a caller says where they were made.
    tolerated: RefCell<Vec<String>>,
}

impl Notices {
    /// `is_lenient` is `LOP2_LENIENT`.
    pub fn new(comm: &dyn Comm, is_lenient: bool) -> Self {
        Self { is_root: comm.is_root(), is_lenient, given: RefCell::default(), tolerated: RefCell::default() }
    }

    /// Prints a message from the root, once however often it arises.
    pub fn notice(&self, message: String) {
        if self.is_root {
            self.print(&message, "");
        }
    }

    /// Prints a warning, once. One that the root does not share waits for [`Self::gather_warnings`].
    pub fn warn(&self, message: &str) {
        let warning = format!("warning: {message}");
        if self.is_root {
            self.print(&warning, "");
        } else {
            self.keep(&warning);
        }
    }

    /// Stops at a mistake that upstream lets pass and that endangers no memory. Under `LOP2_LENIENT` it becomes a warning
    /// instead, at the next [`Self::warn_of_tolerated`].
    pub fn tolerate(&self, mistake: String) -> Result<()> {
        if !self.is_lenient {
            return Err(Error::new(mistake + " (LOP2_LENIENT=1 makes this a warning)"));
        }
        self.tolerated.borrow_mut().push(mistake);
        Ok(())
    }

    /// The same, for an error that has its own exit status.
    pub fn tolerate_error(&self, error: Error) -> Result<()> {
        self.tolerate(error.to_string()).map_err(|refusal| refusal.with_status(error.status()))
    }

    pub fn has_tolerated(&self) -> bool {
        !self.tolerated.borrow().is_empty()
    }

    /// Drops the mistakes that have just been tolerated, as they have had their warning.
    pub fn forget_tolerated(&self) {
        self.tolerated.borrow_mut().clear();
    }

    /// Warns of the mistakes that have just been tolerated, which were made in `place`.
    pub fn warn_of_tolerated(&self, place: impl Display) {
        for mistake in self.tolerated.take() {
            self.warn(&format!("{place}: {mistake}"));
        }
    }

    /// Collective. Has the root print the warnings that only other ranks have had.
    pub fn gather_warnings(&self, comm: &dyn Comm) {
        let lines: String = self.given.borrow().iter().filter(|_| !self.is_root).map(|it| format!("{it}\n")).collect();
        for (rank, lines) in comm.gather(lines.as_bytes()) {
            let origin = format!("rank {}: ", rank.0);
            for warning in String::from_utf8_lossy(&lines).lines() {
                self.print(warning, &origin);
            }
        }
    }

    /// Whether the message is new, and within the limit.
    fn keep(&self, message: &str) -> bool {
        let mut given = self.given.borrow_mut();
        given.len() < limits::NOTICES && !given.contains(message) && given.insert(message.to_owned())
    }

    fn print(&self, message: &str, origin: &str) {
        if self.keep(message) {
            console::notice(format_args!("{origin}{message}"));
            if self.given.borrow().len() == limits::NOTICES {
                console::notice("further warnings and notices are not shown");
            }
        }
    }
}
