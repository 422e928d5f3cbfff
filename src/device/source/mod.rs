//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod facts;
mod gather;
mod known;
mod launch;
mod long_record;
mod operator;
mod pack;
mod shape;
mod team;
mod walk;
mod workspace;

pub use facts::{Facts, Parameter, Role, TeamCode, Variable};
pub use gather::{Gather, GatherProgram};
pub use known::{Image, Item, Known, Place, Pointer, Subject};
pub use launch::{Launch, LoopProgram, OrderedTotal, Outcome, Table, Tile};
pub use operator::{OperatorProgram, Phase, plan_image};
pub use pack::{PackSegment, pack_launches, pack_source};
pub use shape::{Schedule, Shape};
pub use team::Team;
pub use workspace::Workspace;

/// The threads in most blocks.
pub const BLOCK_THREADS: usize = 128;
