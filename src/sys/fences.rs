//! Memory for single rows, where reaching outside a row faults, and so does writing through its read-only address.
//!
//! Pages are far longer than rows, so a row has two places: one starts where a fence ends, and one ends where the next
//! starts. Each place has two addresses, of which one can only be read.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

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
struct Pen {
    len: usize,
    room: usize,
    readable: usize,
    writable: usize,
}

/// Rows between fences. A forked process shares them with its parent.
pub struct Fences {
    base: *mut u8,
    bytes: usize,
    pens: Vec<Pen>,
}

/// What an address is near.
#[derive(Debug, PartialEq, Eq)]
pub struct Landing {
    /// The row.
    pub row: usize,
    /// Whether it is by the row's writable address.
    pub writable: bool,
    /// Its distance from the start of the row.
    pub offset: isize,
}

impl Fences {
    /// Makes room for rows of these lengths.
    pub fn new(lengths: impl IntoIterator<Item = usize>) -> io::Result<Self> {
        // SAFETY: the call has no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let mut bytes = 0;
        let pen = |len: usize| {
            let room = (2 * len).max(1).next_multiple_of(page);
            let [readable, writable] = [(); 2].map(|()| {
                bytes += FENCE + room + FENCE;
                bytes - FENCE - room
            });
            Pen { len, room, readable, writable }
        };
        let pens: Vec<Pen> = lengths.into_iter().map(pen).collect();
        let bytes = bytes.max(page);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: an anonymous mapping at an address of the system's choice touches no existing memory.
        let base = mapped(unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) })?;
        let fences = Self { base, bytes, pens };
        fences.open_pens().map(|()| fences)
    }

    fn open_pens(&self) -> io::Result<()> {
        // SAFETY: the name is a string, and a new descriptor has no other owner.
        let file = std::fs::File::from(unsafe {
            match libc::memfd_create(c"lop2-check".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => OwnedFd::from_raw_fd(descriptor),
            }
        });
        file.set_len(self.pens.iter().map(|pen| pen.room as u64).sum())?;
        let mut start = 0;
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        for pen in &self.pens {
            for (offset, may_write) in [(pen.readable, libc::PROT_NONE), (pen.writable, libc::PROT_WRITE)] {
                let address = self.base.wrapping_add(offset).cast();
                let protection = libc::PROT_READ | may_write;
                // SAFETY: this replaces a part of our own mapping, which nothing has used.
                mapped(unsafe { libc::mmap(address, pen.room, protection, flags, file.as_raw_fd(), start) })?;
            }
            start += pen.room as libc::off_t;
        }
        Ok(())
    }

    /// The addresses that all of it takes. Offsets count from their start.
    pub fn addresses(&self) -> std::ops::Range<usize> {
        self.base.expose_provenance()..self.base.addr() + self.bytes
    }

    /// Where a row starts.
    pub fn offset(&self, row: usize, side: Side, writable: bool) -> usize {
        let pen = &self.pens[row];
        (if writable { pen.writable } else { pen.readable }) + if side == Side::Back { pen.room - pen.len } else { 0 }
    }

    fn place(&mut self, row: usize, side: Side) -> &mut [u8] {
        // SAFETY: the place is mapped for writing, and `&mut self` excludes other slices of it.
        unsafe { std::slice::from_raw_parts_mut(self.base.add(self.offset(row, side, true)), self.pens[row].len) }
    }

    /// Sets a row.
    pub fn store(&mut self, row: usize, side: Side, values: &[u8]) {
        self.place(row, side).copy_from_slice(values);
    }

    /// Sets a row in both its places.
    pub fn store_on_both_sides(&mut self, row: usize, values: &[u8]) {
        self.store(row, Side::Front, values);
        self.store(row, Side::Back, values);
    }

    /// Copies a row out.
    pub fn load(&mut self, row: usize, side: Side, values: &mut [u8]) {
        values.copy_from_slice(self.place(row, side));
    }

    /// The row that an access to `address` was probably meant for, while rows were on this side.
    pub fn landing(&self, address: usize, side: Side) -> Option<Landing> {
        let offset = address.checked_sub(self.base.addr()).filter(|offset| *offset < self.bytes)?;
        let row = self.pens.iter().position(|pen| offset < pen.writable + pen.room + FENCE)?;
        let writable = offset >= self.pens[row].writable - FENCE;
        Some(Landing { row, writable, offset: offset as isize - self.offset(row, side, writable) as isize })
    }
}

/// The outcome of `mmap`.
pub(super) fn mapped(start: *mut libc::c_void) -> io::Result<*mut u8> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}

impl Drop for Fences {
    fn drop(&mut self) {
        // SAFETY: mapped in `new` with this size.
        unsafe { libc::munmap(self.base.cast(), self.bytes) };
    }
}
