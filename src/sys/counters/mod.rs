//! Hardware counters: what any source of them offers, and the CPU's.

mod events;
mod perf;
mod pfm;

use std::sync::Arc;

use super::Gate;
use crate::base::Result;
#[cfg(fuzzing)]
pub use events::encode;
pub use perf::Perf;

/// The names that mean the same on every processor.
pub const PORTABLE: [&str; 7] =
    ["instructions", "cycles", "branches", "memory-reads", "memory-writes", "cache-misses", "stalls"];

/// Something that a source can count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The vendor's name for it.
    pub name: String,
    /// Whether it is a rate or a share, and so does not add up over launches.
    pub is_rate: bool,
}

/// The threads that work for a loop on the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// The caller, and those that pass the meter's gate.
    Gated,
    /// All of the process's.
    All,
}

/// One processor's counters.
pub trait Source {
    /// The vendor's name for a portable one, or for its own.
    fn spell(&self, name: &str) -> String;
    /// The event that the vendor calls `name`, or why it cannot be counted here.
    fn find(&self, name: &str) -> Result<Event>;
    /// The names to try for a list of what can be counted, beside the portable ones.
    fn own_names(&self) -> Vec<String>;
    /// Says what other names it takes, if any.
    fn further_names(&self) -> Option<String> {
        None
    }
    /// A meter for events that were found. Only one meter of a source may be counting at a time.
    fn meter(&self, events: &[Event]) -> Result<Box<dyn Meter>>;
}

/// Counts some events, of which the hardware may take only a few at once.
pub trait Meter {
    /// How often the work must run for all of them.
    fn passes(&self) -> usize;
    /// Starts counting. Passes come in order.
    fn start(&mut self, pass: usize, threads: Threads) -> Result<()>;
    /// Ends the pass.
    fn stop(&mut self) -> Result<()>;
    /// Each event's count over the passes that have just run; `None` if the hardware missed a part of its pass.
    fn take(&mut self) -> Result<Vec<Option<f64>>>;
    /// By which the CPU's threads say when they work.
    fn gate(&self) -> Option<Arc<dyn Gate>> {
        None
    }
}

/// The vendor's name for `name` in a list that follows [`PORTABLE`], or else `name` itself.
pub(crate) fn spelled(name: &str, vendors: [&str; PORTABLE.len()]) -> String {
    let portable = name.replace('_', "-");
    PORTABLE.iter().position(|known| *known == portable).map_or(name, |place| vendors[place]).to_owned()
}
