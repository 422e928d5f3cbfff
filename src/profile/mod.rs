//! Where the time goes: a table by loop, and the tree of sections that programs mark.

pub mod format;
mod loops;
mod sections;

pub use loops::{LoopId, LoopTimes, Timing, csv_text, timing_csv, timing_table};
pub use sections::Sections;
