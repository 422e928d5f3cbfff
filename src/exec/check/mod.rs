//! `LOP2_CHECK`: gives a loop a dry run in search of bugs in its kernel, before it runs as it otherwise would.
//!
//! The kernel is a black box in any language. It is called for each element (`dry_run`) on copies of its rows
//! (`subject`, `sandbox`), between pages that fault. Then it is called with other values where those must not matter
//! (`access`, `value`), and the whole loop is run in other orders (`order`).

mod access;
mod checker;
mod dry_run;
mod finding;
mod non_finite;
mod order;
mod sandbox;
mod subject;
mod value;

pub use checker::Checker;
