//! The library's arrays that the program has taken off their handles.
//!
//! As with upstream, they are the program's then. It may free one without our knowing, or hang it on a handle again.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use rustc_hash::FxHashMap;

use crate::base::{Result, ensure};
use crate::sys::HostBuffer;

#[derive(Default)]
pub struct Detached(FxHashMap<usize, ManuallyDrop<HostBuffer>>);

impl Detached {
    pub fn keep(&mut self, array: HostBuffer) {
        if !array.is_lent() {
            self.0.insert(array.as_ptr().addr(), ManuallyDrop::new(array));
        }
    }

    /// The library has been given this address again, so the program has freed what was there.
    pub fn forget(&mut self, address: usize) {
        self.0.remove(&address);
    }

    pub fn take(&mut self, address: usize) -> Option<HostBuffer> {
        self.0.remove(&address).map(ManuallyDrop::into_inner)
    }

    /// The array that the program has hung on a handle: one of ours, or else its own. NULL stands for zeros.
    ///
    /// # Safety
    /// One that is not ours has `bytes`, and any lasts as long as the result is used.
    pub unsafe fn adopt(&mut self, start: *mut u8, bytes: usize) -> Result<HostBuffer> {
        let Some(start) = NonNull::new(start) else { return HostBuffer::zeroed(bytes) };
        if let Some(ours) = self.0.get_mut(&start.addr().get()) {
            let had = ours.bytes();
            // SAFETY: the array is still allocated, since the program has hung it there.
            let fits = unsafe { ours.set_len(bytes) };
            ensure!(fits, "it needs {bytes} bytes, but the array that the program has given it has {had}");
        }
        // SAFETY: the caller vouches for the array.
        Ok(self.take(start.addr().get()).unwrap_or_else(|| unsafe { HostBuffer::lent(start, bytes) }))
    }
}
