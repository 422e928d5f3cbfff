//! From tasks to steps: in what order, and side by side with what, a task's elements may run.

mod by_target;
mod chain;
mod colour;
mod declared;
mod deferral;
mod device;
mod edited_maps;
mod exchanges;
mod fronts;
mod fusion;
mod levels;
pub mod operator;
mod ordered;
mod pieces;
mod queues;
mod scheduler;
mod step;
mod threads;

pub use by_target::ByTarget;
pub use chain::ChainPlan;
pub use colour::colour;
pub use declared::Declared;
pub use deferral::{Addition, Deferral, Handling};
pub use device::{DevicePlan, Wave, colour_elements, colour_tiles};
pub(crate) use edited_maps::follow_map_edits;
pub use exchanges::plan_sends;
pub use fronts::{Fronts, Instruction, Records, Round};
pub use fusion::{Destination, FusionPlan, InverseMap, KernelPlan, Placement};
#[cfg(test)]
pub use levels::key;
pub use levels::{LevelPlan, Stage};
pub use ordered::{LevelsKey, OrderedPlan, PiecePlan, Sequence, contested_reads};
pub use pieces::{LANES, PIECE, Pieces};
pub use queues::{Increment, Queues};
pub use scheduler::Scheduler;
pub use step::{ChainStep, HostPlan, LoopPlan, LoopStep, OperatorStep, Step};
pub use threads::ThreadPlan;
