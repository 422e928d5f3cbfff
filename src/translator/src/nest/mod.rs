//! A kernel as one nest of loops, for what depends on the loops within an element.
//!
//! Helpers are inlined (`build`), scalar variables become values that are assigned once (`values`), and a loop whose
//! iterations can be counted becomes a `For` (`control`). Integers and addresses are also known as polynomials, from
//! which `independence` tells whether a loop's iterations may run at once, and `counts` what the loops depend on.

mod build;
mod control;
mod counts;
mod definite;
mod extent;
mod independence;
mod polynomial;
mod prune;
mod statement;
mod values;

pub use build::{contents, of};
pub use counts::Inputs;
pub use definite::definite_stores;
pub use independence::{Guard, conflicts, independence};
pub use polynomial::Polynomial;
pub use statement::{Access, For, Nest, Statement, accesses, all, assignments, has_exit, loop_counts, variables};
pub use values::{Object, Op, Value, Values};
