//! A host buffer as several threads and their kernels see it during a loop. A plan keeps their writes apart.

use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::HostBuffer;

/// A word that any thread may read and write, at the cost of an ordinary access.
///
/// # Safety
/// The type is an atomic integer.
pub unsafe trait Word: Sync + Sized {
    /// What it holds.
    type Bits: Copy;
    /// Reads it.
    fn get(&self) -> Self::Bits;
    /// Writes it.
    fn set(&self, bits: Self::Bits);
}

macro_rules! word {
    ($($atomic:ty: $bits:ty),*) => {$(
        // SAFETY: it is one.
        unsafe impl Word for $atomic {
            type Bits = $bits;
            #[inline(always)]
            fn get(&self) -> $bits {
                self.load(Relaxed)
            }
            #[inline(always)]
            fn set(&self, bits: $bits) {
                self.store(bits, Relaxed);
            }
        }
    )*};
}

word!(AtomicU8: u8, AtomicU32: u32, AtomicU64: u64);

impl HostBuffer {
    /// The contents, as the kernels of a running loop have them through [`HostBuffer::as_ptr`]. Like those, it must not
    /// be written while a slice from [`HostBuffer::values`] is in use.
    pub fn shared<W: Word>(&self) -> &[W] {
        let start = self.as_ptr().cast::<W>();
        assert!(start.is_aligned(), "an array is not aligned for its values");
        // SAFETY: the bytes are allocated, initialised and aligned, and any bits are an atomic integer.
        unsafe { std::slice::from_raw_parts(start, self.bytes() / size_of::<W>()) }
    }
}
