//! `op_lib_core.h`.

pub mod arguments;
pub mod declarations;
pub mod life_cycle;
pub mod memory;
pub mod residency;
pub mod results;
pub mod timing;
pub mod type_checks;
