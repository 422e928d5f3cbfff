//! The error boundary. OP2's calls cannot return an error, so one that reaches here stops all ranks.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::ranks;
use crate::base::{Error, Result, caught, limits};
use crate::sys::reentry::{inside, is_inside};

/// The address of the `&str` that names the call which holds the library.
static RUNNING_CALL: AtomicPtr<&str> = AtomicPtr::new(std::ptr::null_mut());

/// Locks a global. A panic ends the process, so none is ever seen poisoned for long.
pub fn lock<T>(global: &Mutex<T>) -> MutexGuard<'_, T> {
    global.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the body of the C function `call`. An error or a panic stops all ranks.
pub fn boundary<T>(call: &str, body: impl FnOnce() -> Result<T>) -> T {
    caught(body).unwrap_or_else(|error| ranks::stop(&error.within(call)))
}

/// Runs a step of the loop `name`, which is empty if it is not known, and names that in any error.
pub fn in_loop<T>(name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    limits::check_name("the loop's name", name)?;
    caught(step).map_err(|error| if name.is_empty() { error } else { error.within(format_args!("loop {name:?}")) })
}

/// Runs `work` as the call that holds the library.
#[inline]
pub fn as_running_call<T>(call: &&str, work: impl FnOnce() -> T) -> T {
    RUNNING_CALL.store(std::ptr::from_ref(call).cast_mut().cast(), Relaxed);
    inside(work)
}

/// Names the call that this thread is working for, in an error that cannot be returned to it.
pub fn within_running_call(error: Error) -> Error {
    // SAFETY: a thread is inside only while the call that stored the address is running.
    let call = if is_inside() { unsafe { RUNNING_CALL.load(Relaxed).as_ref() } } else { None };
    match call {
        Some(call) => error.within(call),
        None => error,
    }
}
