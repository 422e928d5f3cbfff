//! A dry run: the program's code runs in a forked copy of the process. What it prints, counts or overwrites there is lost
//! with the copy, and if it crashes or never returns, the program lives to say so.

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize, Ordering::Relaxed};

use memmap2::MmapOptions;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{SIGKILL, kill};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;

/// How long one call of the program's code may take.
pub const TIMEOUT_SECONDS: usize = 5;

const FAULTS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP];

/// What a watchdog holds in place of a signal, after an exception.
const EXCEPTION: c_int = -1;

/// Set only in a copy, for its signal handler.
static WATCHDOG: AtomicPtr<Watchdog> = AtomicPtr::new(null_mut());

/// Three numbers of the caller's, which say what a call is for.
pub type Label = [usize; 3];

/// What the copy tells its parent as it goes.
pub struct Watchdog {
    /// Odd during a call.
    beat: AtomicUsize,
    label: [AtomicUsize; 3],
    signal: AtomicI32,
    address: AtomicUsize,
}

impl Watchdog {
    /// Runs `call`, which is the program's code and may end in any way.
    pub fn watch(&self, label: Label, call: impl FnOnce()) {
        for (shared, number) in self.label.iter().zip(label) {
            shared.store(number, Relaxed);
        }
        let beat = self.beat.load(Relaxed);
        self.beat.store(beat + 1, Relaxed);
        call();
        self.beat.store(beat + 2, Relaxed);
    }
}

/// How a call failed to return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// It touched memory at this address that it may not.
    Touched(usize),
    /// It raised this other signal.
    Signal(c_int),
    Quit,
    Threw,
    /// It took longer than [`TIMEOUT_SECONDS`].
    Stalled,
    /// It did return, and the copy died later.
    Between,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Finished(Vec<u8>),
    /// In or after the call with this label.
    Failed(Label, Failure),
}

/// Runs `work` in a copy of this process, and waits for it.
pub fn run(work: impl FnOnce(&Watchdog) -> Vec<u8>) -> io::Result<Ending> {
    // A shared mapping of this device is fresh memory that both processes see.
    let zeros = File::options().read(true).write(true).open("/dev/zero")?;
    let shared = MmapOptions::new().len(size_of::<Watchdog>()).map_raw(&zeros)?;
    // SAFETY: the mapping is aligned and large enough, and zeros are valid atomics.
    let watchdog: &Watchdog = unsafe { &*shared.as_ptr().cast() };
    let (reader, writer) = io::pipe()?;
    // SAFETY: the copy has only this thread, and takes no lock of another's but the allocator's, which `fork` resets.
    // If the program's code does, it stalls.
    let copy = match unsafe { libc::fork() } {
        -1 => return Err(io::Error::last_os_error()),
        0 => run_in_copy(watchdog, writer, work),
        copy => Pid::from_raw(copy),
    };
    drop(writer);
    let report = listen(watchdog, reader);
    // The copy has not been reaped if it is still in a call or has the pipe open.
    if !matches!(report, Ok(Some(_))) {
        _ = kill(copy, SIGKILL);
    }
    while waitpid(copy, None) == Err(Errno::EINTR) {}
    let failure = match (report?, watchdog.signal.load(Relaxed)) {
        (Some(report), _) if !report.is_empty() => return Ok(Ending::Finished(report)),
        (None, _) => Failure::Stalled,
        _ if watchdog.beat.load(Relaxed).is_multiple_of(2) => Failure::Between,
        (_, libc::SIGSEGV | libc::SIGBUS) => Failure::Touched(watchdog.address.load(Relaxed)),
        (_, 0 | libc::SIGABRT) => Failure::Quit,
        (_, EXCEPTION) => Failure::Threw,
        (_, signal) => Failure::Signal(signal),
    };
    Ok(Ending::Failed(watchdog.label.each_ref().map(|number| number.load(Relaxed)), failure))
}

/// Ends this process at once if it is a copy, which must not act for the program.
pub fn exit_if_child() {
    if !WATCHDOG.load(Relaxed).is_null() {
        leave();
    }
}

/// Ends this process at once if it is a copy, in which the program's code has just thrown an exception.
pub fn exit_if_child_threw() {
    // SAFETY: a copy's watchdog lasts as long as the copy.
    if let Some(watchdog) = unsafe { WATCHDOG.load(Relaxed).as_ref() } {
        watchdog.signal.store(EXCEPTION, Relaxed);
        leave();
    }
}

/// All that the copy writes, or `None` if it stalls.
fn listen(watchdog: &Watchdog, mut pipe: PipeReader) -> io::Result<Option<Vec<u8>>> {
    let mut beat = 0;
    let mut seconds = 0;
    while seconds < TIMEOUT_SECONDS {
        match poll(&mut [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)], 1000u16) {
            Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
            Ok(0) => {
                let before = std::mem::replace(&mut beat, watchdog.beat.load(Relaxed));
                seconds = if beat == before && beat % 2 == 1 { seconds + 1 } else { 0 };
            }
            Ok(_) => {
                let mut report = Vec::new();
                return pipe.read_to_end(&mut report).map(|_| Some(report));
            }
        }
    }
    Ok(None)
}

/// The life of the copy.
fn run_in_copy(watchdog: &Watchdog, mut pipe: PipeWriter, work: impl FnOnce(&Watchdog) -> Vec<u8>) -> ! {
    WATCHDOG.store(std::ptr::from_ref(watchdog).cast_mut(), Relaxed);
    replace_handlers();
    if silence_files(pipe.as_raw_fd()).is_ok() {
        _ = catch_unwind(AssertUnwindSafe(|| pipe.write_all(&work(watchdog))));
    }
    leave()
}

extern "C" fn leave() -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(0) }
}

/// However the copy ends, it runs none of the program's handlers, leaves no core, and does not outlive its parent.
fn replace_handlers() {
    extern "C" fn on_exit() {
        leave()
    }
    extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the watchdog was set before this handler, and the system passes the signal's details.
        let (watchdog, address) = unsafe { (&*WATCHDOG.load(Relaxed), (*info).si_addr()) };
        watchdog.address.store(address.addr(), Relaxed);
        watchdog.signal.store(signal, Relaxed);
        leave()
    }
    // SAFETY: zeros are valid for both structures, and the handlers only store and exit.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        let mut blocked = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigfillset(&mut blocked);
        for signal in FAULTS.into_iter().chain([libc::SIGABRT]) {
            libc::sigaction(signal, &action, null_mut());
            libc::sigdelset(&mut blocked, signal);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &blocked, null_mut());
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::atexit(on_exit);
    }
}

/// Points every descriptor but `kept` at /dev/null.
fn silence_files(kept: c_int) -> io::Result<()> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    let numbers = fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    for descriptor in numbers.filter(|number| *number != kept).collect::<Vec<c_int>>() {
        // SAFETY: the descriptor stays open for its owner.
        unsafe { libc::dup2(nowhere.as_raw_fd(), descriptor) };
    }
    Ok(())
}
