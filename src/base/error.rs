//! The one error type. OP2's calls have no error channel, so an error is a sentence for the user and an exit status.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The result of anything that bad input or the machine can stop.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, naming the object and the value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    status: u8,
    /// Whether the message names its call already.
    is_complete: bool,
}

impl Error {
    /// An error that ends the program with status 1.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1, is_complete: false }
    }

    /// Sets the exit status, where upstream's is part of its interface.
    pub(crate) fn with_status(self, status: u8) -> Self {
        Self { status, ..self }
    }

    /// Says where the error arose.
    pub fn within(self, place: impl fmt::Display) -> Self {
        if self.is_complete { self } else { Self { message: format!("{place}: {}", self.message), ..self } }
    }

    /// Says that it is an earlier `call`'s, and not of the one during which it has come to light.
    pub(crate) fn of_call(self, call: impl fmt::Display) -> Self {
        Self { is_complete: true, ..self.within(call) }
    }

    /// Unwinds to the C boundary, from a call that has no way to return an error.
    pub(crate) fn raise(self) -> ! {
        std::panic::resume_unwind(Box::new(self))
    }

    /// Reports an error that was raised, or a caught panic, which is always our fault.
    pub(crate) fn from_panic(panic: &(dyn Any + Send)) -> Self {
        if let Some(raised) = panic.downcast_ref::<Self>() {
            return raised.clone();
        }
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        Self::new(format!("a bug in lop2, please report it: {}", text.unwrap_or("a panic without a message")))
    }

    /// The status that the program ends with.
    pub fn status(&self) -> u8 {
        self.status
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Runs `body`, and returns a panic or a raised error as any other.
pub fn caught<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// Returns a formatted [`Error`].
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::base::Error::new(format!($($message)*))) };
}

/// Returns a formatted [`Error`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            $crate::base::bail!($($message)*);
        }
    };
}

pub use {bail, ensure};
