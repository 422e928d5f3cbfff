//! Memory for work that may run on the host or on a device.

use super::interface::{Buffer, Device, Memory};
use crate::base::Result;
use crate::sys::HostBuffer;

pub enum PlacedBuffer {
    Host(HostBuffer),
    Device(Box<dyn Buffer>),
}

impl PlacedBuffer {
    /// Memory with unspecified contents: on `device`, or without one on the host.
    pub fn new(device: Option<&dyn Device>, bytes: usize) -> Result<Self> {
        match device {
            Some(device) => device.allocate(bytes, Memory::Device).map(Self::Device),
            None => HostBuffer::zeroed(bytes).map(Self::Host),
        }
    }

    /// Copies from the host. A device's copy takes its place in the queue.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Host(buffer) => buffer.values_mut()[offset..][..bytes.len()].copy_from_slice(bytes),
            Self::Device(_) if bytes.is_empty() => {}
            Self::Device(buffer) => buffer.queue_write(offset, bytes)?,
        }
        Ok(())
    }

    /// One that was made for the host.
    pub fn on_host(&self) -> &HostBuffer {
        let Self::Host(buffer) = self else { unreachable!("the host was given a device's buffer") };
        buffer
    }

    pub fn on_host_mut(&mut self) -> &mut [u8] {
        let Self::Host(buffer) = self else { unreachable!("the host was given a device's buffer") };
        buffer.values_mut()
    }

    /// The address of one that was made for a device.
    pub fn on_device(&self) -> u64 {
        let Self::Device(buffer) = self else { unreachable!("a device was given the host's buffer") };
        buffer.address()
    }
}
