//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod emit;
mod gather;
mod known;
mod operator;
mod program;
mod record;
mod shape;
mod team;
mod walk;
mod workspace;

pub use emit::loop_source;
pub use gather::{Gather, GatherProgram};
pub use known::{Image, Item, Known, Pointer, Subject, TableStorage};
pub use operator::{OperatorProgram, plan_image};
pub use program::{Launch, LoopProgram, ReductionMode};
pub use shape::Schedule;
pub use team::Team;
