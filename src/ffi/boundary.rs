//! The one way into the library, and the one way out on an error.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::core::types::{op_arg, op_dat};
use super::library::Library;
use super::ranks;
use crate::base::{DatId, Error, Result, ensure, limits};
use crate::mesh::layout;
use crate::sys::float::StandardMode;

static LIBRARY: Mutex<Option<Box<Library>>> = Mutex::new(None);
/// The address of the `&str` that names the call which holds the library.
static RUNNING_CALL: AtomicPtr<&str> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    /// Whether this thread holds the library, or is running a kernel for one that does.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Locks a global. A panic ends the process, so none is ever seen poisoned for long.
pub fn lock<T>(global: &Mutex<T>) -> MutexGuard<'_, T> {
    global.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs the body of the C function `call`. An error or a panic stops all ranks.
pub fn boundary<T>(call: &str, body: impl FnOnce() -> Result<T>) -> T {
    caught(body).unwrap_or_else(|error| ranks::stop(&error.within(call)))
}

/// Runs `body`, and returns a panic or a raised error as any other.
pub fn caught<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// Runs `work` as part of the library, where a call back into it would wait for ever.
pub fn inside<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            INSIDE.set(self.0);
        }
    }
    let _restore = Restore(INSIDE.replace(true));
    work()
}

/// Runs a call that may come before `op_init` or after `op_exit`.
pub fn with_slot<T>(call: &str, body: impl FnOnce(&mut Option<Box<Library>>) -> Result<T>) -> T {
    boundary(call, || {
        ensure!(!INSIDE.get(), "a kernel may not call this");
        let mut slot = lock(&LIBRARY);
        RUNNING_CALL.store((&raw const call).cast_mut().cast(), Relaxed);
        inside(|| body(&mut slot))
    })
}

/// Names the call that this thread is working for, in an error that cannot be returned to it.
pub fn within_running_call(error: Error) -> Error {
    // SAFETY: a thread is inside only while the call that stored the address is running.
    let call = INSIDE.get().then(|| unsafe { RUNNING_CALL.load(Relaxed).as_ref() }).flatten();
    call.into_iter().fold(error, Error::within)
}

/// Runs a call that needs `op_init` first.
pub fn with_library<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let library = slot.as_mut().ok_or_else(|| Error::new("called before op_init or after op_exit"))?;
        library.runtime.check_process()?;
        library.call(call, body)
    })
}

/// Runs a collective call, once all ranks are known to be in it, with the same declarations.
pub fn collectively<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| library.runtime.meet(call).and_then(|()| body(library)))
}

/// The same for a call that goes through all sets, maps and dats, which must match one for one.
pub fn with_whole_mesh<T>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| {
        library.absorb_everything()?;
        library.runtime.meet_to_move(call, Default::default())?;
        library.compare_edited_maps()?;
        body(library)
    })
}

/// The same for a call to which all ranks must give the same dat.
pub fn with_shared_dat<T>(call: &str, dat: op_dat, body: impl FnOnce(&mut Library, DatId) -> Result<T>) -> T {
    let _mode = StandardMode::enter();
    with_library(call, |library| {
        let dat = library.named_dat(dat)?;
        library.runtime.meet_about(call, dat)?;
        library.compare_edited_maps()?;
        body(library, dat)
    })
}

/// Stops at a mistake that upstream lets pass, or only warns of it under `LOP2_LENIENT`.
pub fn tolerate(call: &str, mistake: String) {
    with_slot(call, |slot| match slot {
        Some(library) => library.call(call, |library| library.runtime.tolerate(mistake)),
        None => Err(Error::new(mistake)),
    });
}

/// Runs a call that has nothing to do before `op_init` or after `op_exit`.
pub fn if_running<T: Default>(call: &str, body: impl FnOnce(&mut Library) -> Result<T>) -> T {
    with_slot(call, |slot| {
        let Some(library) = slot else { return Ok(T::default()) };
        library.runtime.check_process()?;
        library.call(call, body)
    })
}

/// Works on the library as the program ends, if it is running in this process and no call is using it.
pub fn if_free<T>(work: impl FnOnce(&mut Library) -> T) -> Option<T> {
    let mut slot = LIBRARY.try_lock().ok()?;
    slot.as_mut().filter(|library| !library.runtime.is_forked()).map(|library| work(library))
}

/// Whether this thread is in one of the library's calls, or in a kernel.
pub fn is_inside() -> bool {
    INSIDE.get()
}

/// A C string's text; NULL is empty.
///
/// # Safety
/// `string` is NULL, or ends in NUL and outlives `'a`.
pub unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller vouches for the string.
    if string.is_null() { Cow::Borrowed("") } else { unsafe { CStr::from_ptr(string) }.to_string_lossy() }
}

/// A C string as the name of a new object.
///
/// # Safety
/// As for [`text`].
pub unsafe fn name<'a>(string: *const c_char) -> Result<Cow<'a, str>> {
    // SAFETY: the caller vouches for the string.
    let name = unsafe { text(string) };
    limits::check_name("the name", &name).map(|()| name)
}

/// A C string as a file's name.
///
/// # Safety
/// As for [`text`].
pub unsafe fn path<'a>(string: *const c_char) -> Result<&'a std::path::Path> {
    use std::os::unix::ffi::OsStrExt;
    ensure!(!string.is_null(), "the file's name is NULL");
    // SAFETY: the caller vouches for the string.
    Ok(std::ffi::OsStr::from_bytes(unsafe { CStr::from_ptr(string) }.to_bytes()).as_ref())
}

/// A C array of `rows` rows of `width` items, which may be NULL if there are none.
///
/// # Safety
/// `start` is NULL, or valid for that many items for `'a`.
pub unsafe fn array<'a, T>(start: *const T, rows: usize, width: usize, what: &str) -> Result<&'a [T]> {
    let len = layout::extent(rows, width);
    ensure!(len == 0 || !start.is_null(), "{what} is NULL");
    // SAFETY: the caller vouches for the array.
    Ok(if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } })
}

/// A loop's arguments.
///
/// # Safety
/// `args` is NULL, or an array of `nargs` for `'a`.
pub unsafe fn arguments<'a>(args: *const op_arg, nargs: c_int) -> Result<&'a [op_arg]> {
    let count = between(0, limits::ARGUMENTS, nargs, "the number of arguments")?;
    // SAFETY: the caller vouches for the array.
    unsafe { array(args, count, 1, "the array of arguments") }
}

/// Room for `len` bytes of output, which may be NULL if that is none.
///
/// # Safety
/// `start` is NULL, or valid for writing that many bytes for `'a`.
pub unsafe fn output<'a>(start: *mut c_char, len: usize) -> Result<&'a mut [u8]> {
    ensure!(len == 0 || !start.is_null(), "the array to fill is NULL");
    // SAFETY: the caller vouches for the array.
    Ok(if len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(start.cast(), len) } })
}

/// A count that must be at least `least`.
pub fn at_least(least: usize, value: c_int, what: &str) -> Result<usize> {
    let count = usize::try_from(value).ok().filter(|&count| count >= least);
    count.ok_or_else(|| Error::new(format!("{what} is {value}, but must be at least {least}")))
}

/// A count that must be at least `least`, and at most `limit`.
pub fn between(least: usize, limit: usize, value: c_int, what: &str) -> Result<usize> {
    limits::at_most(limit, at_least(least, value, what)?, what)
}
