//! Runs rounds on the program's own OpenMP team.
//!
//! That team's threads spin for milliseconds after each region, on the CPUs that our workers need, and ours on theirs.
//! One team for both has no such cost. `GOMP_parallel` is the entry that GCC's, LLVM's and Intel's runtimes all have.

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::mem::zeroed;
use std::sync::{Mutex, PoisonError};
use std::thread::ThreadId;
use std::{io, thread};

use memmap2::{MmapMut, MmapOptions};

use super::work::{Progress, Work};
use crate::sys::fork::Process;
use crate::sys::loader::{function, loaded_function};
use crate::sys::{float, threads};

type Query = extern "C" fn() -> c_int;
type Parallel = unsafe extern "C" fn(unsafe extern "C" fn(*mut c_void), *mut c_void, threads: c_uint, flags: c_uint);

pub struct OpenMp {
    parallel: Parallel,
    thread_number: Query,
    team_size: Query,
    max_threads: Query,
    level: Query,
}

impl OpenMp {
    /// The one that is loaded, unless a sanitizer is too: those lose track of a thread that changes its stack.
    pub fn find() -> Option<Self> {
        if [c"__tsan_init", c"__asan_init"].into_iter().any(|name| loaded_function(name).is_some()) {
            return None;
        }
        // SAFETY: these are the functions' signatures in the OpenMP standard, and in libgomp's ABI.
        unsafe {
            Some(Self {
                parallel: function(c"GOMP_parallel")?,
                thread_number: function(c"omp_get_thread_num")?,
                team_size: function(c"omp_get_num_threads")?,
                max_threads: function(c"omp_get_max_threads")?,
                level: function(c"omp_get_level")?,
            })
        }
    }

    /// Whether a region that started here would have that many threads, at least.
    fn can_supply(&self, threads: usize) -> bool {
        (self.level)() == 0 && (self.max_threads)() as usize >= threads
    }

    /// Calls `work` with each thread's number and the size of the team. That is the program's usual size, since a runtime
    /// starts or ends threads whenever the size changes.
    fn region(&self, work: &(dyn Fn(usize, usize) + Sync)) {
        unsafe extern "C" fn start(work: *mut c_void) {
            // SAFETY: this is the address of `each`, which lasts until the region has ended.
            unsafe { (*work.cast::<&(dyn Fn() + Sync)>())() };
        }
        let each: &(dyn Fn() + Sync) = &|| work((self.thread_number)() as usize, (self.team_size)() as usize);
        // SAFETY: `start` takes that address. No count and no flags ask for what `#pragma omp parallel` does.
        unsafe { (self.parallel)(start, (&raw const each).cast_mut().cast(), 0, 0) };
    }

    /// Ends the threads of a team that only we have started, where the runtime can.
    fn end_threads(&self) {
        const SOFT: c_int = 1;
        // SAFETY: that is the function's signature in the OpenMP standard.
        if let Some(pause) = unsafe { function::<extern "C" fn(c_int) -> c_int>(c"omp_pause_resource_all") } {
            pause(SOFT);
        }
    }
}

/// The program's team, in the place of the pool's workers.
pub struct OpenMpTeam {
    runtime: OpenMp,
    /// For each share but the first, which the caller runs on its own stack.
    stacks: Vec<Mutex<Stack>>,
    /// Each thread that starts regions has a team of its own, and a forked process has lost its parent's.
    master: (Process, ThreadId),
}

impl OpenMpTeam {
    /// The caller's team, if that can run `shares` side by side, and has one of the threads in `competitors`.
    pub fn among(competitors: &[libc::pid_t], shares: usize, stack_bytes: usize) -> Option<Self> {
        let runtime = OpenMp::find().filter(|runtime| runtime.can_supply(shares))?;
        let existing = threads::of_the_process();
        let members = Mutex::new(Vec::new());
        runtime.region(&|number, _| {
            members.lock().unwrap_or_else(PoisonError::into_inner).extend((number > 0).then(threads::own_id));
        });
        let members = members.into_inner().unwrap_or_else(PoisonError::into_inner);
        if !members.iter().any(|member| existing.contains(member)) {
            runtime.end_threads();
        }
        if !members.iter().any(|member| competitors.contains(member)) {
            return None;
        }
        let stacks = (1..shares).map(|_| Stack::new(stack_bytes).ok().map(Mutex::new)).collect::<Option<_>>()?;
        Some(Self { runtime, stacks, master: (Process::current(), thread::current().id()) })
    }

    pub fn is_available(&self) -> bool {
        self.master.0.is_current()
            && self.master.1 == thread::current().id()
            && self.runtime.can_supply(self.stacks.len() + 1)
    }

    /// Runs a round, and returns whether it has. It does not if the shares `must_overlap`, and it gets too few threads for
    /// that. `own_share` must not panic.
    pub fn run(&self, work: Work, must_overlap: bool, progress: &Progress, own_share: &mut dyn FnMut()) -> bool {
        struct ForTheMaster<'a>(Cell<Option<&'a mut dyn FnMut()>>);
        // SAFETY: only thread 0 uses it, and that is the caller.
        unsafe impl Sync for ForTheMaster<'_> {}
        let own_share = &ForTheMaster(Cell::new(Some(own_share)));
        self.runtime.region(&move |number, size| {
            let own_share = &*own_share;
            // A runtime may give a region fewer threads than it said.
            if must_overlap && size <= self.stacks.len() {
                return;
            }
            for share in (number..=self.stacks.len()).step_by(size) {
                let Some(stack) = share.checked_sub(1).map(|index| &self.stacks[index]) else {
                    if let Some(own_share) = own_share.0.take() {
                        own_share();
                    }
                    continue;
                };
                let programs = float::Snapshot::take();
                stack.lock().unwrap_or_else(PoisonError::into_inner).run(&|| work.run(share, progress));
                programs.restore();
            }
        });
        own_share.0.take().is_none()
    }
}

/// What a frame must exceed to jump the guard, as on Linux's main thread.
const GUARD_BYTES: usize = 1 << 20;

/// A stack for kernels, on a thread whose own may be too small.
struct Stack(MmapMut);

impl Stack {
    pub fn new(bytes: usize) -> io::Result<Self> {
        let mut memory = MmapOptions::new().len(GUARD_BYTES + bytes).stack().map_anon()?;
        // SAFETY: the pages are the first of the mapping, and nothing refers to them.
        match unsafe { libc::mprotect(memory.as_mut_ptr().cast(), GUARD_BYTES, libc::PROT_NONE) } {
            0 => Ok(Self(memory)),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Runs `work` on it. A panic that leaves `work` ends the process.
    pub fn run(&mut self, work: &dyn Fn()) {
        // `makecontext` promises to pass only `int`s.
        extern "C" fn start(high: u32, low: u32) {
            let address = (high as usize) << 32 | low as usize;
            // SAFETY: the halves are those of the address of `work`, whose owner waits until this returns.
            unsafe { (*std::ptr::with_exposed_provenance::<&dyn Fn()>(address))() };
        }
        let address = (&raw const work).expose_provenance();
        // SAFETY: contexts are plain data. The new one has the mapping to itself, and goes back to the caller's at its end.
        unsafe {
            let mut caller: libc::ucontext_t = zeroed();
            let mut callee: libc::ucontext_t = zeroed();
            libc::getcontext(&mut callee);
            callee.uc_stack.ss_sp = self.0.as_mut_ptr().add(GUARD_BYTES).cast();
            callee.uc_stack.ss_size = self.0.len() - GUARD_BYTES;
            callee.uc_link = &raw mut caller;
            let start = std::mem::transmute::<extern "C" fn(u32, u32), extern "C" fn()>(start);
            libc::makecontext(&mut callee, start, 2, (address >> 32) as u32, address as u32);
            libc::swapcontext(&raw mut caller, &callee);
        }
    }
}
