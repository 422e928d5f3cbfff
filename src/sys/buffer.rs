//! Host memory for dats and maps: aligned, zeroed, and at a fixed address that C may hold.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;

use bytemuck::Pod;
use memmap2::{Advice, MmapMut, MmapRaw};

use super::heap::{self, MAPPED_FROM};
use crate::base::Result;

/// The strictest alignment that any generated code assumes.
const ALIGNMENT: usize = 128;
/// Arrays that start at the same place in a huge page fight over cache sets, so each starts a few of these steps in.
const STAGGER: usize = 4096 + 3 * ALIGNMENT;

enum Origin {
    Heap(Layout),
    Mapped { _mapping: MmapRaw, capacity: usize },
    Malloc,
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
    pub fn zeroed(len: usize) -> Result<Self> {
        let buffer = if len < MAPPED_FROM { Self::on_heap(len) } else { Self::mapped(len) };
        buffer.ok_or_else(|| heap::out_of_memory(len))
    }

    /// The same, high in the address space: no address that is reckoned back from it by whole rows is NULL.
    pub fn far_from_null(len: usize) -> Result<Self> {
        Self::mapped(len).ok_or_else(|| heap::out_of_memory(len))
    }

    /// Allocates `len` zero bytes that a program may pass to `free` or `realloc`. Such a block cannot be staggered by
    /// starting further in, so large ones take turns at several alignments, and `turn` counts the calls.
    pub fn freeable(len: usize, turn: usize) -> Result<Self> {
        const ALIGNMENTS: usize = 6;
        let is_large = len >= MAPPED_FROM;
        let alignment = if is_large { ALIGNMENT << (turn % ALIGNMENTS) } else { ALIGNMENT };
        let bytes = len.max(1).checked_next_multiple_of(ALIGNMENT).ok_or_else(|| heap::out_of_memory(len))?;
        let mut block = std::ptr::null_mut();
        // SAFETY: the call writes one pointer, and leaves it NULL on failure.
        unsafe { libc::posix_memalign(&mut block, alignment, bytes) };
        let start = NonNull::new(block.cast::<u8>()).ok_or_else(|| heap::out_of_memory(len))?;
        // SAFETY: the block has `len` bytes, of which `fresh` is a part.
        unsafe {
            let fresh = if is_large { renew_pages(start, len) } else { 0..0 };
            start.write_bytes(0, fresh.start);
            start.add(fresh.end).write_bytes(0, len - fresh.end);
        }
        Ok(Self { start, len, origin: Origin::Malloc })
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
        let mapping = MmapRaw::from(MmapMut::map_anon(len.checked_add(STEPS * STAGGER)?).ok()?);
        // The advice only affects speed.
        _ = mapping.advise(Advice::HugePage);
        let base = mapping.as_mut_ptr();
        let start = NonNull::new(base.wrapping_add((base.addr() >> 21) % STEPS * STAGGER))?;
        Some(Self { start, len, origin: Origin::Mapped { _mapping: mapping, capacity: len } })
    }

    pub fn is_lent(&self) -> bool {
        matches!(self.origin, Origin::Lent)
    }

    /// Whether a program may take the memory, and free it.
    pub fn may_be_freed(&self) -> bool {
        matches!(self.origin, Origin::Malloc | Origin::Lent)
    }

    /// Whether the memory is the library's, and still has its size: a program may `realloc` it in place.
    pub fn may_be_reused(&self) -> bool {
        match self.origin {
            // SAFETY: the block is one of `malloc`'s.
            Origin::Malloc => self.len <= unsafe { libc::malloc_usable_size(self.as_ptr().cast()) },
            Origin::Heap(_) | Origin::Mapped { .. } => true,
            Origin::Lent => false,
        }
    }

    /// Takes `len` for its size, and returns false if the memory is known to be too short for that.
    ///
    /// # Safety
    /// Memory that is lent has `len` bytes. One from `freeable` is still a block of `malloc`'s, if perhaps another.
    #[must_use]
    pub unsafe fn set_len(&mut self, len: usize) -> bool {
        let fits = len <= self.len
            || match self.origin {
                Origin::Heap(layout) => len <= layout.size(),
                Origin::Mapped { capacity, .. } => len <= capacity,
                // SAFETY: the caller vouches for the block.
                Origin::Malloc => len <= unsafe { libc::malloc_usable_size(self.as_ptr().cast()) },
                Origin::Lent => true,
            };
        if fits {
            self.len = len;
        }
        fits
    }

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

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        // SAFETY: as for `values`, and `&mut self` excludes other slices.
        bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.len) })
    }
}

/// Replaces the whole pages of a block with untouched ones, which are zeros, and returns where in it they are.
///
/// # Safety
/// The block is the caller's, and holds nothing yet.
unsafe fn renew_pages(start: NonNull<u8>, len: usize) -> Range<usize> {
    // SAFETY: the call has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let first = start.align_offset(page).min(len);
    let bytes = (len - first) / page * page;
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the pages lie within the block. The advice only affects speed, so its result is ignored.
    unsafe {
        let pages = start.add(first).as_ptr().cast();
        if libc::mmap(pages, bytes, protection, flags | libc::MAP_FIXED, -1, 0) == libc::MAP_FAILED {
            return 0..0;
        }
        libc::madvise(pages, bytes, libc::MADV_HUGEPAGE);
    }
    first..first + bytes
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        match self.origin {
            // SAFETY: allocated in `on_heap` with this layout.
            Origin::Heap(layout) => unsafe { dealloc(self.as_ptr(), layout) },
            // SAFETY: allocated in `freeable`.
            Origin::Malloc => unsafe { libc::free(self.as_ptr().cast()) },
            Origin::Mapped { .. } | Origin::Lent => {}
        }
    }
}

/// A buffer that several threads read and write, each in places of its own.
#[derive(Clone, Copy)]
pub struct Shared<'a>(&'a HostBuffer);

impl<'a> Shared<'a> {
    /// # Safety
    /// While this or a copy is in use, no thread touches bytes that another may be writing, and nothing that it writes is
    /// read through [`HostBuffer::values`].
    pub unsafe fn new(buffer: &'a HostBuffer) -> Self {
        Self(buffer)
    }

    /// The address of the first byte, for a kernel.
    pub fn address(self) -> usize {
        self.0.as_ptr().expose_provenance()
    }

    /// The contents, for the calling thread.
    #[inline]
    pub fn cells<T: Pod>(self) -> &'a [Cell<T>] {
        let start = self.0.as_ptr().cast::<Cell<T>>();
        assert!(start.is_aligned(), "an array is not aligned for its values");
        // SAFETY: the bytes are allocated, initialised and aligned, and `new`'s caller keeps threads apart.
        unsafe { std::slice::from_raw_parts(start, self.0.bytes() / size_of::<T>()) }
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
    fn freeable_buffers_are_zero_in_used_memory_and_survive_realloc() {
        for (turn, len) in [0, 24, 24, MAPPED_FROM + 8, MAPPED_FROM + 8, MAPPED_FROM + 8].into_iter().enumerate() {
            let mut buffer = HostBuffer::freeable(len, turn).unwrap();
            assert_eq!(buffer.as_ptr().addr() % ALIGNMENT, 0);
            assert!(buffer.values::<u8>().iter().all(|&byte| byte == 0));
            buffer.values_mut().fill(7u8);
            // SAFETY: the block is from `malloc`, and is not used again.
            unsafe {
                let longer = libc::realloc(std::mem::ManuallyDrop::new(buffer).as_ptr().cast(), 2 * len + 1);
                assert!(std::slice::from_raw_parts(longer.cast::<u8>(), len).iter().all(|&byte| byte == 7));
                libc::free(longer);
            }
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
