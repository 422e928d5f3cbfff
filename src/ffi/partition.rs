//! `lop2/partition_abi.h`: partitioning, beyond `op_partition`.

use super::core::declarations::op_partition;
use crate::abi::types::{idx_l_t, op_dat, op_set};
use crate::abi::with_library;

/// Collective. `op_partition("EXTERNAL", ...)`: `partvec` has, as one `int`, the rank for each element of `primary_set`.
#[unsafe(no_mangle)]
pub extern "C" fn op_partition_external(primary_set: op_set, partvec: op_dat) {
    op_partition(c"EXTERNAL".into(), c"".into(), primary_set, std::ptr::null_mut(), partvec);
}

/// Has `op_partition` keep each row's entries on one rank, for the map that was declared with the array `map`.
#[unsafe(no_mangle)]
pub extern "C" fn op_force_part(map: *mut idx_l_t) {
    with_library("op_force_part", |library| library.views.maps.force_part(map.addr()));
}
