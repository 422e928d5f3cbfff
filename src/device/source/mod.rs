//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod gather;
mod launch;
mod long_record;
mod operator;
mod pack;
mod shape;
mod walk;
mod workspace;

pub use gather::{Gather, GatherProgram};
pub use launch::{Launch, LoopProgram, OrderedTotal, Outcome, Table, Tile};
pub use operator::{OperatorProgram, Phase, plan_image};
pub use pack::{PackSegment, pack_launches, pack_source};
pub use shape::{Schedule, Shape};
pub use workspace::Workspace;

/// The threads in most blocks.
pub const BLOCK_THREADS: usize = 128;
