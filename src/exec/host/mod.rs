//! Runs steps on the CPU.

mod loops;
pub mod operators;
mod walk;

pub use loops::HostExecutor;
