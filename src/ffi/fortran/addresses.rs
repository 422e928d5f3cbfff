//! Which addresses are not the heap's.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;

/// The static data of the program and of its libraries, and this thread's stack.
pub fn outside_the_heap() -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = stack().into_iter().collect();
    // SAFETY: the callback gets the vector that it expects.
    unsafe { libc::dl_iterate_phdr(Some(add_segments), (&raw mut ranges).cast()) };
    ranges
}

unsafe extern "C" fn add_segments(object: *mut libc::dl_phdr_info, _: usize, ranges: *mut c_void) -> c_int {
    // SAFETY: the loader describes an object and its headers, and passes on `outside_the_heap`'s vector.
    let (base, headers, ranges) = unsafe {
        let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
        ((*object).dlpi_addr, headers, &mut *ranges.cast::<Vec<Range<usize>>>())
    };
    for segment in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
        let start = base.wrapping_add(segment.p_vaddr) as usize;
        ranges.push(start..start + segment.p_memsz as usize);
    }
    0
}

/// Without a limit, the main thread's stack is said to reach down to the heap, which may yet grow into that range.
const MOST_STACK_BYTES: usize = 1 << 30;

fn stack() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let mut start = std::ptr::null_mut();
    let mut bytes = 0;
    // SAFETY: the attributes are read and destroyed only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    let end = start.addr() + bytes;
    Some(end - bytes.min(MOST_STACK_BYTES)..end)
}
