//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod gather;
mod known;
mod launch;
mod long_record;
mod operator;
mod shape;
mod team;
mod walk;
mod workspace;

pub use gather::{Gather, GatherProgram};
pub use known::{Image, Item, Known, Place, Pointer, Subject};
pub use launch::{Launch, LoopProgram, OrderedTotal, ReductionMode};
pub use operator::{OperatorProgram, plan_image};
pub use shape::{Schedule, Shape};
pub use team::Team;
pub use workspace::Workspace;
