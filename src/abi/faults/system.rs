//! The signal functions that the program would have called without the library's stand-ins.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{transmute, zeroed};
use std::ptr::null;
use std::sync::OnceLock;

use libc::{sighandler_t, sigset_t};

use crate::sys::loader::loaded_function;

type Sigaction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;
pub type Signal = unsafe extern "C" fn(c_int, sighandler_t) -> sighandler_t;
type Sigmask = unsafe extern "C" fn(c_int, *const sigset_t, *mut sigset_t) -> c_int;

/// Linux numbers its signals from 1 to this.
pub const LAST_SIGNAL: c_int = 64;

pub struct System {
    pub sigaction: Sigaction,
    pub signal: Signal,
    pub sysv_signal: Signal,
    pub pthread_sigmask: Sigmask,
}

/// They are all looked up at the first call, which is never a handler's, since a call must have installed that.
pub fn system() -> &'static System {
    static SYSTEM: OnceLock<System> = OnceLock::new();
    unsafe extern "C" {
        fn __sigaction(signal: c_int, action: *const libc::sigaction, previous: *mut libc::sigaction) -> c_int;
        fn bsd_signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
        fn sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t;
    }
    // SAFETY: these are the functions' types. If we were loaded after the C library, none is next, and it has aliases.
    SYSTEM.get_or_init(|| unsafe {
        let next = |name: &CStr| libc::dlsym(libc::RTLD_NEXT, name.as_ptr());
        let next_signal = |name| transmute::<*mut c_void, Option<Signal>>(next(name));
        System {
            sigaction: transmute::<*mut c_void, Option<Sigaction>>(next(c"sigaction")).unwrap_or(__sigaction),
            signal: next_signal(c"signal").unwrap_or(bsd_signal),
            sysv_signal: next_signal(c"__sysv_signal").unwrap_or(sysv_signal),
            pthread_sigmask: transmute::<*mut c_void, Option<Sigmask>>(next(c"pthread_sigmask"))
                .unwrap_or(kernels_sigmask),
        }
    })
}

/// `pthread_sigmask` has no alias.
unsafe extern "C" fn kernels_sigmask(how: c_int, set: *const sigset_t, previous: *mut sigset_t) -> c_int {
    // SAFETY: the caller passes sets or NULL, and the kernel's sets are their first bits.
    unsafe {
        let status = libc::syscall(libc::SYS_rt_sigprocmask, how, set, previous, LAST_SIGNAL as usize / 8);
        if status == 0 { 0 } else { *libc::__errno_location() }
    }
}

/// Whether the program's calls reach the stand-ins. They do not if the library was loaded after the C library.
pub fn is_stood_in_for() -> bool {
    loaded_function(c"sigaction") != Some(system().sigaction as *mut c_void)
}

/// The action that the system has for `signal`. It is the default if there is no such signal.
pub fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are the default action, and the call only reads the present one.
    unsafe {
        let mut action = zeroed();
        (system().sigaction)(signal, null(), &mut action);
        action
    }
}
