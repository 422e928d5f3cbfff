//! `LOP2_PROFILE`: a record of each launch, and of the library's other work.

mod counting;
mod device_times;
mod executor;
mod finish;
pub mod floor;
pub mod format;
pub mod job;
mod journal;
mod output;
mod own_loops;
mod parts;
mod profiler;
mod recorder;
mod replay;
#[cfg(test)]
mod tests;

mod series;

pub use counting::{Counting, Counts};
pub use executor::Profiled;
pub use journal::{Journal, Mark};
pub use output::Output;
pub use profiler::{Profiler, SharedProfiler, share_settings};
pub use recorder::{Facts, KernelId, Recorder, Variant};
