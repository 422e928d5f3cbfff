//! The variables that programs and generated code read. The library touches them only while it is locked.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::types::{Double_linked_list, op_kernel, op_map, op_set};

/// The diagnostics level given to `op_init`.
#[unsafe(no_mangle)]
pub static mut OP_diags: c_int = 0;
/// `OP_PART_SIZE`.
#[unsafe(no_mangle)]
pub static mut OP_part_size: c_int = 0;
/// `OP_BLOCK_SIZE`.
#[unsafe(no_mangle)]
pub static mut OP_block_size: c_int = 64;
/// `OP_CACHE_LINE_SIZE`.
#[unsafe(no_mangle)]
pub static mut OP_cache_line_size: c_int = 128;
/// `OP_TEST_FREQ`.
#[unsafe(no_mangle)]
pub static mut OP_mpi_test_frequency: c_int = 1 << 30;
/// `OP_MAPS_BASE_INDEX`. A program may change it between declarations.
#[unsafe(no_mangle)]
pub static mut OP_maps_base_index: c_int = 0;
/// 1 under `OP_AUTO_SOA`.
#[unsafe(no_mangle)]
pub static mut OP_auto_soa: c_int = 0;
/// 1 under `-gpudirect`.
#[unsafe(no_mangle)]
pub static mut OP_gpu_direct: c_int = 0;
/// 1 if this rank has a GPU.
#[unsafe(no_mangle)]
pub static mut OP_hybrid_gpu: c_int = 0;

/// The number of sets.
#[unsafe(no_mangle)]
pub static mut OP_set_index: c_int = 0;
/// The sets, in the order of declaration.
#[unsafe(no_mangle)]
pub static mut OP_set_list: *mut op_set = null_mut();
/// The number of maps.
#[unsafe(no_mangle)]
pub static mut OP_map_index: c_int = 0;
/// The maps, in the order of declaration.
#[unsafe(no_mangle)]
pub static mut OP_map_list: *mut op_map = null_mut();
/// The number of dats ever declared.
#[unsafe(no_mangle)]
pub static mut OP_dat_index: c_int = 0;
/// The dats that exist, in the order of declaration.
#[unsafe(no_mangle)]
pub static mut OP_dat_list: Double_linked_list = Double_linked_list { tqh_first: null_mut(), tqh_last: null_mut() };

/// The length of `OP_kernels`.
#[unsafe(no_mangle)]
pub static mut OP_kern_max: c_int = 0;
/// The timing table of upstream's generated code. `op_timing_realloc` may move it.
#[unsafe(no_mangle)]
pub static mut OP_kernels: *mut op_kernel = null_mut();

/// `OP_maps_base_index`, as 0 or 1.
pub(crate) fn map_base() -> u32 {
    // SAFETY: programs set it on the thread that declares their maps.
    unsafe { OP_maps_base_index }.clamp(0, 1) as u32
}
