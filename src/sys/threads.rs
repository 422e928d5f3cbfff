//! The threads that the library starts. They leave signals to the program, and a forked process never waits for them.

use std::io;
use std::thread::{self, JoinHandle};

use nix::sys::resource::{Resource, getrlimit};

use super::float::StandardMode;
use super::fork::Process;
use super::signals::SignalsBlocked;

/// Kernels keep large local arrays, so a thread gets this much unless the user asks for less.
const USUAL_STACK: usize = 64 << 20;

/// A running thread. Dropping it waits for its end.
pub struct Thread {
    handle: Option<JoinHandle<()>>,
    process: Process,
}

impl Thread {
    /// Starts `work`, in the standard floating-point mode.
    pub fn start(name: &str, stack_bytes: usize, work: impl FnOnce() + Send + 'static) -> io::Result<Self> {
        let _inherited = (SignalsBlocked::new(), StandardMode::enter());
        let process = Process::current();
        let handle = thread::Builder::new().name(name.to_owned()).stack_size(stack_bytes).spawn(work)?;
        Ok(Self { handle: Some(handle), process })
    }

    pub fn unpark(&self) {
        if let Some(handle) = &self.handle {
            handle.thread().unpark();
        }
    }

    /// Whether it has ended, or is another process's.
    pub fn is_gone(&self) -> bool {
        !self.process.is_current() || self.handle.as_ref().is_none_or(JoinHandle::is_finished)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        match self.handle.take() {
            Some(handle) if self.process.is_current() => _ = handle.join(),
            // The C library has freed what stood for the parent's thread, so even detaching it would be wrong.
            inherited => std::mem::forget(inherited),
        }
    }
}

/// The system's id for the calling thread.
pub fn own_id() -> libc::pid_t {
    nix::unistd::gettid().as_raw()
}

/// The ids of all the threads of this process, as far as the system tells.
pub fn of_the_process() -> Vec<libc::pid_t> {
    let entries = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Whether one of those is on a CPU, or waits for one.
pub fn is_running(thread: libc::pid_t) -> bool {
    let status = std::fs::read_to_string(format!("/proc/self/task/{thread}/stat")).unwrap_or_default();
    // The state follows the thread's name, which may hold anything.
    status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R'))
}

/// The stack for each of `threads` that run kernels, given what `OMP_STACKSIZE` has `asked` for.
///
/// A kernel that fits the main thread's stack must fit theirs, as it may run on either.
pub fn kernel_stack_bytes(asked: Option<usize>, threads: usize) -> usize {
    let like_the_main_thread = limit(Resource::RLIMIT_STACK).min(memory_for_stacks() / threads);
    asked.unwrap_or(USUAL_STACK).max(like_the_main_thread)
}

/// What all stacks may reserve when `ulimit -s` sets no useful bound. They could never use more than the machine has.
fn memory_for_stacks() -> usize {
    // SAFETY: the calls have no preconditions.
    let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    // Where reserving counts as using, the program needs most of the memory, and so do the machine's other ranks.
    let is_strict = std::fs::read("/proc/sys/vm/overcommit_memory").is_ok_and(|policy| policy.starts_with(b"2"));
    let of_the_machine = if is_strict { memory / 64 } else { memory };
    of_the_machine.min(limit(Resource::RLIMIT_AS).min(limit(Resource::RLIMIT_DATA)) / 8)
}

fn limit(resource: Resource) -> usize {
    getrlimit(resource).map_or(usize::MAX, |(soft, _)| soft.try_into().unwrap_or(usize::MAX))
}
