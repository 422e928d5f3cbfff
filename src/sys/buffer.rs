//! Host memory for dats and maps: aligned, zeroed, and at a fixed address that C may hold.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;

use bytemuck::Pod;

use super::heap;
use crate::base::Result;

/// The strictest alignment that any generated code assumes.
const ALIGNMENT: usize = 128;
/// From this size on, memory comes straight from the system, untouched, so that its first writer decides its NUMA node.
pub(super) const MAPPED_FROM: usize = 1 << 20;
/// Arrays that start at the same place in a huge page fight over cache sets, so each starts a few of these steps in.
const STAGGER: usize = 4096 + 3 * ALIGNMENT;

enum Origin {
    Heap(Layout),
    Mapped { base: *mut libc::c_void, bytes: usize },
    Lent,
}

/// Bytes that the library and the program both use, though never at the same time.
pub struct HostBuffer {
    start: NonNull<u8>,
    len: usize,
    origin: Origin,
}

// SAFETY: a buffer is the only Rust owner of its bytes, like a `Box<[u8]>`.
unsafe impl Send for HostBuffer {}
// SAFETY: shared references only read.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    /// Allocates `len` zero bytes.
    pub fn zeroed(len: usize) -> Result<Self> {
        let buffer = if len < MAPPED_FROM { Self::on_heap(len) } else { Self::mapped(len) };
        buffer.ok_or_else(|| heap::out_of_memory(len))
    }

    /// The same, high in the address space: no address that is reckoned back from it by whole rows is NULL.
    pub fn far_from_null(len: usize) -> Result<Self> {
        Self::mapped(len).ok_or_else(|| heap::out_of_memory(len))
    }

    /// Uses the program's array in place, and never frees it.
    ///
    /// # Safety
    /// `start` is valid for reading and writing `len` bytes for as long as the buffer is used.
    pub unsafe fn lent(start: NonNull<u8>, len: usize) -> Self {
        Self { start, len, origin: Origin::Lent }
    }

    fn on_heap(len: usize) -> Option<Self> {
        // Whole cache lines, so that no two buffers share one.
        let layout = Layout::from_size_align(len.max(1), ALIGNMENT).ok()?.pad_to_align();
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(heap::fallibly(|| unsafe { alloc_zeroed(layout) }))?;
        Some(Self { start, len, origin: Origin::Heap(layout) })
    }

    fn mapped(len: usize) -> Option<Self> {
        const STEPS: usize = 13;
        let bytes = len.checked_add(STEPS * STAGGER)?;
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: an anonymous mapping at an address of the system's choice touches no existing memory.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return None;
        }
        // SAFETY: the range is the mapping just made. The advice only affects speed, so its result is ignored.
        unsafe { libc::madvise(base, bytes, libc::MADV_HUGEPAGE) };
        let start = base.cast::<u8>().wrapping_add((base.addr() >> 21) % STEPS * STAGGER);
        Some(Self { start: NonNull::new(start)?, len, origin: Origin::Mapped { base, bytes } })
    }

    /// Whether the memory is the program's.
    pub fn is_lent(&self) -> bool {
        matches!(self.origin, Origin::Lent)
    }

    /// The size.
    pub fn bytes(&self) -> usize {
        self.len
    }

    /// The address that C reads and writes through.
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The contents, as values of any plain type.
    pub fn values<T: Pod>(&self) -> &[T] {
        // SAFETY: the bytes are allocated and initialised, and C does not run while the slice is in use.
        bytemuck::cast_slice(unsafe { std::slice::from_raw_parts(self.as_ptr(), self.len) })
    }

    /// The contents, for writing.
    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        // SAFETY: as for `values`, and `&mut self` excludes other slices.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) })
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        match self.origin {
            // SAFETY: allocated in `on_heap` with this layout.
            Origin::Heap(layout) => unsafe { dealloc(self.as_ptr(), layout) },
            // SAFETY: mapped in `mapped` with this size.
            Origin::Mapped { base, bytes } => _ = unsafe { libc::munmap(base, bytes) },
            Origin::Lent => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_are_aligned_and_zero() {
        for len in [0, 24, MAPPED_FROM + 8] {
            let buffer = HostBuffer::zeroed(len).unwrap();
            assert_eq!(buffer.as_ptr().addr() % ALIGNMENT, 0);
            assert_eq!(buffer.values::<u8>(), vec![0; len]);
        }
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert_eq!(
            HostBuffer::zeroed(1 << 60).err().unwrap().to_string(),
            format!("out of host memory for {} bytes", 1u64 << 60)
        );
    }
}
