//! A host buffer as the threads of a running loop have it, beside their kernels.

use std::cell::Cell;

use bytemuck::Pod;

use super::HostBuffer;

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
