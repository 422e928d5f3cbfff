//! Why a call leaves the fast path, and what its user can change.

use std::fmt;

use crate::sys::objects::heap;

/// A reason to run on one thread, or on the CPU of a GPU build.
#[derive(Clone, Debug)]
pub enum Slow {
    /// Found by the translator, which adds its own remedy.
    Translator(String),
    NotTranslated,
    /// The kernel calls into a file that is not the one that was read.
    Relinked,
    /// The kernel reads a variable that the call has it write as a global.
    ReadsOwnResult,
    /// The call's compiler keeps a lambda's captures where they cannot be found.
    LostCaptures,
    /// The global at this position is `OP_RW`.
    CarriedGlobal(usize),
    /// The global at this position has the program's own type, and the kernel takes it as another.
    RetypedReduction(usize),
    /// Nothing bounds the table behind the pointer of this name.
    UnboundedTable(String),
    /// A kernel's automatic or variable-length arrays may not fit a GPU's thread.
    LongLocalArrays,
    /// No device can take these arguments.
    Launch(&'static str),
}

impl fmt::Display for Slow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Translator(reason) => formatter.write_str(reason),
            Self::Launch(reason) => formatter.write_str(reason),
            Self::NotTranslated => formatter.write_str(
                "its file is not translated; name that in the same `lop2 translate` command as the others, and compile \
                 the output in its place",
            ),
            Self::Relinked => formatter.write_str(
                "it calls into a file that is not linked as it was translated; translate all the files in one command, \
                 and compile each output",
            ),
            Self::LongLocalArrays => {
                formatter.write_str("its local arrays may be too long for a GPU's thread; keep them in a dat")
            }
            Self::ReadsOwnResult => {
                formatter.write_str("it reads a variable that the loop writes; give the result a variable of its own")
            }
            Self::LostCaptures => formatter.write_str(
                "its captured values cannot be found in this compiler's layout; pass them with op_arg_gbl, or compile \
                 with GCC or Clang",
            ),
            Self::UnboundedTable(name) => {
                let remedy = match heap::is_watched() {
                    true => "allocate it with new or malloc, or set the pointer to NULL while it is not in use",
                    false => "link its file into the executable itself, without a sanitizer or a malloc of its own",
                };
                write!(
                    formatter,
                    "the length of its table `{name}` cannot be found; make it a std::vector, or {remedy}"
                )
            }
            Self::CarriedGlobal(position) => write!(
                formatter,
                "argument {position} is an OP_RW global, so its elements run in turn; pass it as OP_INC, OP_MIN or OP_MAX \
                 if it is a reduction, or as OP_WORK if it is scratch space"
            ),
            Self::RetypedReduction(position) => write!(
                formatter,
                "argument {position} reduces the program's own type, which the kernel takes as another; give the \
                 parameter that type"
            ),
        }
    }
}
