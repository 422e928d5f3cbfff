//! `LOP2_PROFILE`: a record of each launch, and of the library's other work.
//!
//! A `trace` folds the stream of events into `tracks` of records. The `profiler` adds what the stream does not tell: what
//! was launched, its counts, and the machine. The `writer` saves it all, whenever and however the program ends.

mod chains;
mod counting;
mod executor;
mod floor;
pub mod format;
mod job;
mod parts;
mod profiler;
mod replay;
mod series;
#[cfg(test)]
mod tests;
mod trace;
mod tracks;
mod writer;

pub(crate) use executor::Profiled;
pub(crate) use job::share_settings;
pub(crate) use profiler::{Launch, Profiler, SharedProfiler};
pub(crate) use writer::ProfileWriter;
