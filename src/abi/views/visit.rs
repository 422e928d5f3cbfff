//! A *visit*: the program takes an array from a sealed handle.
//!
//! That may be on any thread, and even in a kernel, while the library is locked. So each call leaves behind all that is
//! needed to make the array current, and the next one collects the result.

use std::sync::Mutex;

use crate::abi::boundary::boundary;
use crate::abi::faults::{self, hold};
use crate::device::Buffer;
use crate::mesh::layout::DeviceLayout;
use crate::store::fingerprint;

/// An array that something else was made from, or is a copy of.
pub struct Array {
    pub host: *mut [u8],
    pub device: Option<(*const dyn Buffer, DeviceLayout)>,
    /// Whether only the device's copy is current.
    pub is_stale: bool,
}

// SAFETY: the library withdraws an array before it uses either copy, and devices take copies from any thread.
unsafe impl Send for Array {}

#[derive(Default)]
struct State {
    offered: Option<Array>,
    /// Of the array, as the program found it.
    fingerprint: Option<u64>,
}

/// Shared by the handles that show one array.
#[derive(Default)]
pub struct Visit(Mutex<State>);

impl Visit {
    /// Says what a visit needs to do.
    ///
    /// # Safety
    /// Both copies last, and the library leaves them alone, until `withdraw` or until no handle is sealed with this.
    pub unsafe fn offer(&self, array: Array) {
        let mut state = hold(&self.0);
        if state.fingerprint.is_none() {
            state.offered = Some(array);
        }
    }

    /// Takes the offer back. If there has been a visit, returns the fingerprint that the array had then.
    pub fn withdraw(&self) -> Option<u64> {
        std::mem::take(&mut *hold(&self.0)).fingerprint
    }

    /// Makes the array current, and returns whether both copies were equal at this visit or an earlier one. The program
    /// itself may know that `device_is_newer`.
    pub fn receive(&self, device_is_newer: bool) -> bool {
        let mut state = hold(&self.0);
        if let Some(array) = state.offered.take() {
            state.fingerprint = Some(array.prepare(device_is_newer));
        }
        state.fingerprint.is_some()
    }
}

impl Array {
    fn prepare(self, device_is_newer: bool) -> u64 {
        let host = self.host;
        if self.device.is_some() && (self.is_stale || device_is_newer) {
            faults::with_ample_stack(move || self.fetch());
        }
        // SAFETY: whoever offered the array vouches for it.
        fingerprint(unsafe { &*host })
    }

    fn fetch(self) {
        let Some((device, layout)) = self.device else { return };
        // SAFETY: whoever offered the array vouches for it.
        let host = unsafe { &mut *self.host };
        // SAFETY: and for its copy.
        let device = unsafe { &*device };
        boundary("reading dat->data", || layout.to_host(host, |offset, piece| device.read(offset, piece)));
    }
}
