//! Running out of memory in any of the library's own tables. Rust would abort, and this stops with a message instead.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::faults::Undisturbed;
use super::{boundary, ranks};
use crate::sys::{console, heap};

/// Untouched memory, whose release leaves enough to write the message.
static SPARE: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
const SPARE_BYTES: usize = 1 << 20;

/// Sets the spare memory aside, or gives it back.
pub fn hold_spare(hold: bool) {
    // SAFETY: the pointer is NULL or from `malloc`, and the swap hands it to one caller only.
    unsafe { libc::free(SPARE.swap(if hold { libc::malloc(SPARE_BYTES) } else { std::ptr::null_mut() }, Relaxed)) };
}

/// Stops all ranks for want of `bytes`.
pub fn run_out(bytes: usize) -> ! {
    thread_local!(static RAN_OUT: Cell<bool> = const { Cell::new(false) });
    hold_spare(false);
    if RAN_OUT.replace(true) {
        console::complain("lop2: out of host memory\n");
        // SAFETY: the call has no preconditions.
        unsafe { libc::_exit(1) };
    }
    ranks::stop(&boundary::within_running_call(heap::shortage(bytes)))
}

/// A program has one allocator, so tests that bring their own build without this.
#[cfg_attr(feature = "allocator", global_allocator)]
#[cfg_attr(not(feature = "allocator"), allow(dead_code, reason = "it is not the allocator then"))]
static HEAP: Heap = Heap;

struct Heap;

#[inline]
fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    #[cold]
    fn refused(bytes: usize) {
        if heap::may_refuse() { hold_spare(false) } else { run_out(bytes) }
    }
    if block.is_null() {
        refused(bytes);
    }
    block
}

/// A handler that looks at a dat has it fetched, which may allocate, so it must not interrupt the allocator.
#[inline]
fn undisturbed<T>(work: impl FnOnce() -> T) -> T {
    let _undisturbed = Undisturbed::begin();
    work()
}

// SAFETY: the system's allocator does all the work, and stopping does not unwind.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        granted(undisturbed(|| unsafe { System.alloc(layout) }), layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        granted(undisturbed(|| unsafe { System.alloc_zeroed(layout) }), layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        granted(undisturbed(|| unsafe { System.realloc(block, layout, bytes) }), bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        undisturbed(|| unsafe { System.dealloc(block, layout) });
    }
}
