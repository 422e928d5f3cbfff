//! Lowering a kernel, with all that it calls, to a flat routine.
//!
//! A call is inlined, with its dummy arguments standing for the actual ones, until there are too many (`helper`). So
//! sizes, optional arguments and generics are settled here, and no procedure is ever active twice. Whatever is not
//! understood stops the conversion, and the kernel then runs as Fortran, unless it is on an error path (`hand_over`).

mod allocation;
mod array;
mod automatic;
mod blas;
mod call;
mod callee;
mod constructor;
mod copy;
mod elemental;
mod expression;
mod hand_over;
mod helper;
mod index;
mod inquiry;
mod kernel;
mod local;
mod lowerer;
mod object;
mod order;
mod statement;
mod transformational;
mod unset;
mod variable;

pub use kernel::LoweredKernel;
pub use lowerer::{Lowerer, Parameter};
