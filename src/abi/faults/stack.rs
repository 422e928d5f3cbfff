//! A stack that is large enough for a fault's work.

/// Runs `work` for a fault, on a thread of its own if the handler has only the program's small stack for signals.
pub fn with_ample_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // SAFETY: zeros are valid for the structure, which the call fills.
    let is_cramped = unsafe {
        let mut stack: libc::stack_t = std::mem::zeroed();
        libc::sigaltstack(std::ptr::null(), &mut stack) == 0 && stack.ss_flags & libc::SS_ONSTACK != 0
    };
    if is_cramped {
        std::thread::scope(|scope| scope.spawn(work).join()).expect("a copy does not panic")
    } else {
        work()
    }
}
