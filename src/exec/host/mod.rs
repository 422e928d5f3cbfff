//! Runs steps on the CPU.

mod fronts;
mod loops;
pub mod operators;
mod shares;
mod walk;

pub use fronts::FrontExecutor;
pub use loops::HostExecutor;
