//! Device code, and the parameters that it takes. Helpers are real files beside this one; only what depends on a
//! loop's pattern is generated.

mod body;
mod emit;
mod fused;
mod held;
mod joined;
mod known;
mod names;
mod operator;
mod program;
mod record;
mod shape;
mod staged;
mod team;
#[cfg(test)]
mod tests;
mod visit;
mod walk;
mod workspace;

pub use emit::{fused_source, loop_source};
pub use known::{Image, Item, Known, Pointer, Subject, TableStorage};
pub use names::symbols;
pub use operator::{OperatorProgram, plan_image};
pub use program::{Launch, LoopProgram, OrderedTotal, ReductionMode};
pub use shape::Schedule;
pub use staged::{Staged, StagedProgram};
pub use team::Team;
