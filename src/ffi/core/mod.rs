//! `op_lib_core.h`.

pub mod arguments;
pub mod declarations;
pub mod fallback;
pub mod globals;
pub mod known_faults;
pub mod life_cycle;
pub mod memory;
pub mod protocol;
pub mod results;
pub mod timing;
pub mod type_checks;
pub mod types;
