//! Allocation. It works before `op_init`, and plain `free` releases what it returns.

use std::ffi::c_void;

/// `OP2_ALIGNMENT`, doubled for what the legacy translator assumes.
const ALIGNMENT: usize = 128;

/// `malloc`, aligned for SIMD loads.
#[unsafe(no_mangle)]
pub extern "C" fn op_malloc(size: usize) -> *mut c_void {
    let mut block = std::ptr::null_mut();
    // SAFETY: the call writes one pointer, and leaves it NULL on failure.
    unsafe { libc::posix_memalign(&mut block, ALIGNMENT, size) };
    block
}

/// `calloc`, aligned for SIMD loads.
#[unsafe(no_mangle)]
pub extern "C" fn op_calloc(num: usize, size: usize) -> *mut c_void {
    let bytes = num.saturating_mul(size);
    let block = op_malloc(bytes);
    if !block.is_null() {
        // SAFETY: the block has that many bytes.
        unsafe { block.write_bytes(0, bytes) };
    }
    block
}

/// `realloc`, aligned for SIMD loads if memory allows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_realloc(ptr: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the program passes NULL or a block from `malloc`; both blocks have `size` bytes.
    unsafe {
        let resized = libc::realloc(ptr, size);
        let aligned = if resized.addr().is_multiple_of(ALIGNMENT) { std::ptr::null_mut() } else { op_malloc(size) };
        if aligned.is_null() {
            return resized;
        }
        aligned.copy_from_nonoverlapping(resized, size);
        libc::free(resized);
        aligned
    }
}

/// `free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_free(ptr: *mut c_void) {
    // SAFETY: the program passes NULL or a block from `malloc`.
    unsafe { libc::free(ptr) };
}
