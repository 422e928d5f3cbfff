//! A stack for kernels, on a thread whose own may be too small.

use std::io;
use std::mem::zeroed;

use memmap2::{MmapMut, MmapOptions};

/// What a frame must exceed to jump the guard, as on Linux's main thread.
const GUARD_BYTES: usize = 1 << 20;

pub struct Stack(MmapMut);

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
