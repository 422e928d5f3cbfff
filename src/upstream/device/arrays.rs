//! An array on the host with a twin on the device, as `cuda` loops use for their globals.

use std::ffi::c_char;

use crate::base::{Result, ensure};
use crate::device::{Buffer, Device, Memory};
use crate::sys::HostBuffer;

/// Up to this size, reaching across the bus costs kernels less than two copies would.
const LARGEST_MAPPED: usize = 4096;

/// How often kernels touch the array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    ByEveryThread,
    OncePerBlock,
}

#[derive(Default)]
pub(super) struct Twin {
    host: Option<HostBuffer>,
    on_device: Option<Box<dyn Buffer>>,
    mapped: Option<Box<dyn Buffer>>,
    /// Which of the two is the twin at present.
    is_mapped: bool,
}

impl Twin {
    /// Makes room, and returns the addresses for the host and for kernels.
    pub fn reserve(&mut self, device: &dyn Device, bytes: usize, usage: Use) -> Result<[*mut c_char; 2]> {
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

    pub fn upload(&mut self, device: &dyn Device, bytes: usize) -> Result<()> {
        self.copy(device, bytes, |twin, host| twin.queue_write(0, host))
    }

    pub fn download(&mut self, device: &dyn Device, bytes: usize) -> Result<()> {
        self.copy(device, bytes, |twin, host| twin.read(0, host))
    }

    fn copy(
        &mut self,
        device: &dyn Device,
        bytes: usize,
        copy: impl FnOnce(&dyn Buffer, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let twin = if self.is_mapped { &self.mapped } else { &self.on_device }.as_deref();
        let room = twin.map_or(0, Buffer::bytes);
        ensure!(bytes <= room, "the size is {bytes}, but the arrays have room for {room} bytes");
        if self.is_mapped {
            device.synchronize()?;
        }
        twin.zip(self.host.as_mut()).map_or(Ok(()), |(twin, host)| copy(twin, &mut host.values_mut()[..bytes]))
    }
}
