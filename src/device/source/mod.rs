//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod launch;
mod pack;

pub use launch::{Launch, LoopProgram, Outcome, Table};
pub use pack::{PackSegment, pack_launches, pack_source};

/// The threads in a block.
pub const BLOCK_THREADS: usize = 128;
