//! `op_printf`. A function from a C object is not exported from a Rust library, but a jump to it is.

use std::ffi::c_char;

unsafe extern "C" {
    fn lop2_printf(format: *const c_char, ...);
}

/// Prints on the root, like `printf`.
///
/// # Safety
/// As for `printf`.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_printf(format: *const c_char) {
    #[cfg(target_arch = "x86_64")]
    core::arch::naked_asm!("jmp {}", sym lop2_printf);
    #[cfg(not(target_arch = "x86_64"))]
    core::arch::naked_asm!("b {}", sym lop2_printf);
}
