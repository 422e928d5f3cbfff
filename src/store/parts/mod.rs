//! The parts of a store. Each holds one idea, and borrows what it needs of the others.

pub mod exchanges;
pub mod mirrors;
