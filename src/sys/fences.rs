//! Memory for single rows, where reaching outside a row faults, and so does writing through its read-only address.
//!
//! A fence is a range of guard pages. Pages are far longer than rows, so a row has two places: one starts where a fence
//! ends, and one ends where the next starts. Each place has two addresses, of which one can only be read.

use std::io;
use std::os::fd::AsRawFd;

use nix::sys::memfd::{MFdFlags, memfd_create};

/// How far beyond a row an access is sure to fault. It is a multiple of every page size.
const FENCE: usize = 1 << 16;

/// Which end of a row touches a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Its start.
    Front,
    /// Its end.
    Back,
}

/// Where one row's pages are, as offsets.
struct Slot {
    len: usize,
    capacity: usize,
    readable: usize,
    writable: usize,
}

/// Rows between fences. A forked process shares them with its parent.
pub struct Fences {
    base: *mut u8,
    bytes: usize,
    slots: Vec<Slot>,
}

/// What an address is near.
#[derive(Debug, PartialEq, Eq)]
pub struct Landing {
    pub row: usize,
    /// Whether it is by the row's writable address.
    pub writable: bool,
    /// Its distance from the start of the row.
    pub offset: isize,
}

impl Fences {
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> io::Result<Self> {
        // SAFETY: the call has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let mut bytes = 0;
        let slot = |len: usize| {
            let capacity = (2 * len).max(1).next_multiple_of(page);
            let [readable, writable] = [(); 2].map(|()| {
                bytes += FENCE + capacity + FENCE;
                bytes - FENCE - capacity
            });
            Slot { len, capacity, readable, writable }
        };
        let slots: Vec<Slot> = lengths.into_iter().map(slot).collect();
        let bytes = bytes.max(page);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: an anonymous mapping at an address of the system's choice touches no existing memory.
        let base = mapped(unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) })?;
        let fences = Self { base, bytes, slots };
        fences.map_slots().map(|()| fences)
    }

    fn map_slots(&self) -> io::Result<()> {
        let file = std::fs::File::from(memfd_create(c"lop2-check", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(self.slots.iter().map(|slot| slot.capacity as u64).sum())?;
        let mut start = 0;
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        for slot in &self.slots {
            for (offset, may_write) in [(slot.readable, libc::PROT_NONE), (slot.writable, libc::PROT_WRITE)] {
                let address = self.base.wrapping_add(offset).cast();
                let protection = libc::PROT_READ | may_write;
                // SAFETY: this replaces a part of our own mapping, which nothing has used.
                mapped(unsafe { libc::mmap(address, slot.capacity, protection, flags, file.as_raw_fd(), start) })?;
            }
            start += slot.capacity as libc::off_t;
        }
        Ok(())
    }

    /// The addresses that all of it takes. Offsets count from their start.
    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.base.expose_provenance()..self.base.addr() + self.bytes
    }

    /// Where a row starts.
    pub fn offset(&self, row: usize, side: Side, writable: bool) -> usize {
        let slot = &self.slots[row];
        (if writable { slot.writable } else { slot.readable })
            + if side == Side::Back { slot.capacity - slot.len } else { 0 }
    }

    fn place(&mut self, row: usize, side: Side) -> &mut [u8] {
        // SAFETY: the place is mapped for writing, and `&mut self` excludes other slices of it.
        unsafe { std::slice::from_raw_parts_mut(self.base.add(self.offset(row, side, true)), self.slots[row].len) }
    }

    pub fn store(&mut self, row: usize, side: Side, values: &[u8]) {
        self.place(row, side).copy_from_slice(values);
    }

    pub fn store_on_both_sides(&mut self, row: usize, values: &[u8]) {
        self.store(row, Side::Front, values);
        self.store(row, Side::Back, values);
    }

    pub fn load(&mut self, row: usize, side: Side, values: &mut [u8]) {
        values.copy_from_slice(self.place(row, side));
    }

    /// The row that an access to `address` was probably meant for, while rows were on this side.
    pub fn landing(&self, address: usize, side: Side) -> Option<Landing> {
        let offset = address.checked_sub(self.base.addr()).filter(|offset| *offset < self.bytes)?;
        let row = self.slots.iter().position(|slot| offset < slot.writable + slot.capacity + FENCE)?;
        let writable = offset >= self.slots[row].writable - FENCE;
        Some(Landing { row, writable, offset: offset as isize - self.offset(row, side, writable) as isize })
    }
}

/// The result of `mmap`.
fn mapped(start: *mut libc::c_void) -> io::Result<*mut u8> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

impl Drop for Fences {
    fn drop(&mut self) {
        // SAFETY: mapped in `new` with this size.
        unsafe { libc::munmap(self.base.cast(), self.bytes) };
    }
}
