//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod launch;
mod pack;
mod shape;
mod walk;

pub use launch::{Launch, LoopProgram, Outcome, Table, Tile};
pub use pack::{PackSegment, pack_launches, pack_source};
pub use shape::{Schedule, Shape};

/// The threads in most blocks.
pub const BLOCK_THREADS: usize = 128;
