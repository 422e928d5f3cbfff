//! Turning the extract's functions into trees.
//!
//! The extract has no macros, so an operator is simply the text between its operands. What cannot be lowered becomes
//! `Expr::Unsupported`, which matters only if a kernel reaches it.

mod expr;
mod function;
mod init;
mod shape;
mod stmt;

pub use function::{FAILED_ASSERTION, Lowering, original_name};
pub use shape::Shape;
pub use stmt::VARIABLE_CAPACITY;
