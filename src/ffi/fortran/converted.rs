//! Whether a loop runs the kernel that `lop2 translate` converted, or the Fortran one.

use std::ffi::c_char;

use super::super::boundary::{text, with_library};
use super::super::core::fallback::Fallback;

/// Asked once for each call in the source. `obstacle` says where and why the kernel was not converted, or is NULL.
/// `OP_WHITELIST` may list the loop, by upstream's name for it, or its kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_admit(
    name: *const c_char,
    kernel: *const c_char,
    obstacle: *const c_char,
) -> bool {
    with_library("op_par_loop", |library| {
        // SAFETY: translated code passes strings or NULL.
        let [name, kernel, obstacle] = [name, kernel, obstacle].map(|string| unsafe { text(string) });
        let (fallback, runtime) = (&mut library.fallback, &mut library.runtime);
        let reason = match &*obstacle {
            "" if fallback.allows(runtime, &name)? || fallback.allows(runtime, &kernel)? => return Ok(true),
            "" => format!("OP_WHITELIST does not list {name}"),
            obstacle => obstacle.into(),
        };
        let message = format!("kernel {kernel:?} falls back to Fortran on the host: {reason}");
        Fallback::report(runtime, &message, &message).map(|()| false)
    })
}
