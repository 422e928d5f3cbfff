//! OP2's kinds of argument and its access modes. The codes are upstream's.

use std::ffi::c_int;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The kernel only reads the argument.
pub const OP_READ: c_int = 0;
/// The kernel writes the argument before it reads it.
pub const OP_WRITE: c_int = 1;
/// The kernel reads and writes the argument.
pub const OP_RW: c_int = 2;
/// The kernel adds to the argument.
pub const OP_INC: c_int = 3;
/// The kernel lowers a global.
pub const OP_MIN: c_int = 4;
/// The kernel raises a global.
pub const OP_MAX: c_int = 5;
/// The kernel uses a global as scratch space.
pub const OP_WORK: c_int = 6;

/// From `op_arg_gbl`.
pub const OP_ARG_GBL: c_int = 0;
/// From `op_arg_dat`.
pub const OP_ARG_DAT: c_int = 1;
/// From `op_arg_idx`.
pub const OP_ARG_IDX: c_int = 2;
/// From `op_arg_info`.
pub const OP_ARG_INFO: c_int = 3;

/// OP2's access modes.
/// cbindgen:ignore
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

/// cbindgen:ignore
impl Access {
    /// In the order of their codes.
    const ALL: [(Self, c_int, &str); 7] = [
        (Self::Read, OP_READ, "OP_READ"),
        (Self::Write, OP_WRITE, "OP_WRITE"),
        (Self::ReadWrite, OP_RW, "OP_RW"),
        (Self::Increment, OP_INC, "OP_INC"),
        (Self::Min, OP_MIN, "OP_MIN"),
        (Self::Max, OP_MAX, "OP_MAX"),
        (Self::Work, OP_WORK, "OP_WORK"),
    ];

    /// Decodes the value of one of the C macros.
    pub fn from_code(code: c_int) -> Option<Self> {
        Self::ALL.get(usize::try_from(code).ok()?).map(|&(access, ..)| access)
    }

    /// The value of its C macro.
    pub fn code(self) -> c_int {
        Self::ALL[self as usize].1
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
        f.write_str(Self::ALL[*self as usize].2)
    }
}
