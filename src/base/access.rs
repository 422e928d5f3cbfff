//! How a kernel uses an argument.

use std::fmt;

/// OP2's access modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Only read.
    Read,
    /// Written before it is read.
    Write,
    /// Read and written.
    ReadWrite,
    /// Added to, in any order.
    Increment,
    /// A global that keeps the smallest value.
    Min,
    /// A global that keeps the largest value.
    Max,
    /// A global that is scratch space.
    Work,
}

impl Access {
    const ALL: [(Self, &str); 7] = [
        (Self::Read, "OP_READ"),
        (Self::Write, "OP_WRITE"),
        (Self::ReadWrite, "OP_RW"),
        (Self::Increment, "OP_INC"),
        (Self::Min, "OP_MIN"),
        (Self::Max, "OP_MAX"),
        (Self::Work, "OP_WORK"),
    ];

    /// Decodes the value of one of the C macros.
    pub fn from_code(code: i32) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).map(|&(access, _)| access)
    }

    /// Whether the kernel needs the values that other ranks have given the argument.
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::ReadWrite)
    }

    /// Whether the kernel may change the argument.
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::ALL[*self as usize].1)
    }
}
