//! The arrays on the host, each with a twin on the device, that `cuda` loops use for their globals.

use std::ffi::{c_char, c_int};
use std::ptr::null_mut;

use super::support::device_of;
use crate::abi::{Library, at_least, with_library};
use crate::base::{Result, ensure};
use crate::device::{Buffer, Device, Memory};
use crate::sys::HostBuffer;

/// The host's side of the values that a `cuda` loop reads.
#[unsafe(no_mangle)]
pub static mut OP_consts_h: *mut c_char = null_mut();
/// The GPU's side of them.
#[unsafe(no_mangle)]
pub static mut OP_consts_d: *mut c_char = null_mut();
/// The host's side of a `cuda` loop's partial reductions.
#[unsafe(no_mangle)]
pub static mut OP_reduct_h: *mut c_char = null_mut();
/// The GPU's side of them.
#[unsafe(no_mangle)]
pub static mut OP_reduct_d: *mut c_char = null_mut();

/// Up to this size, reaching across the bus costs kernels less than two copies would.
const LARGEST_MAPPED: usize = 4096;

/// How often kernels touch the array.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    ByEveryThread,
    OncePerBlock,
}

#[derive(Default)]
struct Twin {
    host: Option<HostBuffer>,
    on_device: Option<Box<dyn Buffer>>,
    mapped: Option<Box<dyn Buffer>>,
    /// Which of the two is the twin at present.
    is_mapped: bool,
}

impl Twin {
    /// Makes both at least this long, and returns the addresses for the host and for kernels.
    fn reserve(&mut self, device: &dyn Device, bytes: usize, usage: Use) -> Result<[*mut c_char; 2]> {
        let host = match self.host.take().filter(|host| host.values::<u8>().len() >= bytes) {
            Some(host) => host,
            None => HostBuffer::zeroed(bytes.max(LARGEST_MAPPED))?,
        };
        let host = self.host.insert(host);
        self.is_mapped = usage == Use::OncePerBlock && bytes <= LARGEST_MAPPED;
        let twin = match self.is_mapped {
            true => device.reserve(&mut self.mapped, LARGEST_MAPPED, Memory::Mapped)?,
            false => device.reserve(&mut self.on_device, bytes.max(LARGEST_MAPPED), Memory::Device)?,
        };
        Ok([host.as_ptr().cast(), std::ptr::with_exposed_provenance_mut(twin.address() as usize)])
    }

    fn upload(&mut self, device: &dyn Device, bytes: usize) -> Result<()> {
        self.copy(device, bytes, |twin, host| twin.queue_write(0, host))
    }

    fn download(&mut self, device: &dyn Device, bytes: usize) -> Result<()> {
        self.copy(device, bytes, |twin, host| twin.read(0, host))
    }

    fn copy(
        &mut self,
        device: &dyn Device,
        bytes: usize,
        copy: impl FnOnce(&dyn Buffer, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let twin = if self.is_mapped { &self.mapped } else { &self.on_device }.as_deref();
        let capacity = twin.map_or(0, Buffer::bytes);
        ensure!(bytes <= capacity, "the size is {bytes}, but the arrays have space for {capacity} bytes");
        if self.is_mapped {
            device.synchronize()?;
        }
        twin.zip(self.host.as_mut()).map_or(Ok(()), |(twin, host)| copy(twin, &mut host.values_mut()[..bytes]))
    }
}

#[derive(Default)]
struct Arrays {
    constants: Twin,
    reductions: Twin,
}

impl Drop for Arrays {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { [OP_consts_h, OP_consts_d, OP_reduct_h, OP_reduct_d] = [null_mut(); 4] };
    }
}

/// Runs a call that takes a size.
fn with_bytes(call: &str, bytes: c_int, body: impl FnOnce(&mut Arrays, &dyn Device, usize) -> Result<()>) {
    with_library(call, |Library { extensions, runtime, .. }| {
        body(extensions.get(), &*device_of(runtime)?.driver, at_least(0, bytes, "the size")?)
    });
}

/// Makes `OP_consts_h` and `OP_consts_d` at least this long. They may move and lose their contents.
#[unsafe(no_mangle)]
pub extern "C" fn reallocConstArrays(consts_bytes: c_int) {
    with_bytes("reallocConstArrays", consts_bytes, |arrays, device, bytes| {
        let addresses = arrays.constants.reserve(device, bytes, Use::ByEveryThread)?;
        // SAFETY: the library is locked.
        unsafe { [OP_consts_h, OP_consts_d] = addresses };
        Ok(())
    });
}

/// Makes `OP_reduct_h` and `OP_reduct_d` at least this long. They may move and lose their contents.
#[unsafe(no_mangle)]
pub extern "C" fn reallocReductArrays(reduct_bytes: c_int) {
    with_bytes("reallocReductArrays", reduct_bytes, |arrays, device, bytes| {
        let addresses = arrays.reductions.reserve(device, bytes, Use::OncePerBlock)?;
        // SAFETY: the library is locked.
        unsafe { [OP_reduct_h, OP_reduct_d] = addresses };
        Ok(())
    });
}

/// Copies the start of `OP_consts_h` to `OP_consts_d`, for the kernels launched after it.
#[unsafe(no_mangle)]
pub extern "C" fn mvConstArraysToDevice(consts_bytes: c_int) {
    with_bytes("mvConstArraysToDevice", consts_bytes, |arrays, device, bytes| arrays.constants.upload(device, bytes));
}

/// Waits for the kernels launched so far, and copies the start of `OP_consts_d` to `OP_consts_h`.
#[unsafe(no_mangle)]
pub extern "C" fn mvConstArraysToHost(consts_bytes: c_int) {
    with_bytes("mvConstArraysToHost", consts_bytes, |arrays, device, bytes| arrays.constants.download(device, bytes));
}

/// Copies the start of `OP_reduct_h` to `OP_reduct_d`, for the kernels launched after it.
#[unsafe(no_mangle)]
pub extern "C" fn mvReductArraysToDevice(reduct_bytes: c_int) {
    with_bytes("mvReductArraysToDevice", reduct_bytes, |arrays, device, bytes| arrays.reductions.upload(device, bytes));
}

/// Waits for the kernels launched so far, and copies the start of `OP_reduct_d` to `OP_reduct_h`.
#[unsafe(no_mangle)]
pub extern "C" fn mvReductArraysToHost(reduct_bytes: c_int) {
    with_bytes("mvReductArraysToHost", reduct_bytes, |arrays, device, bytes| arrays.reductions.download(device, bytes));
}
