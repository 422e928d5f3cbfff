//! Where the time goes: a table by loop, the tree of sections that programs mark, and the record of each launch.

mod counting;
pub mod floor;
pub mod format;
pub mod job;
mod journal;
mod loops;
mod output;
mod parts;
mod recorder;
mod sections;
mod series;

pub use counting::{Counting, Counts};
pub use journal::{Journal, Mark};
pub use loops::{LoopId, LoopTimes, Timing, csv_text, timing_csv, timing_table};
pub use output::Output;
pub use recorder::{Facts, KernelId, Recorder, Variant};
pub use sections::Sections;
