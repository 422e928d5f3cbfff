//! Device memory that only makes loops faster. It has a budget, and gives way when a dat or a map needs the room.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use crate::base::Result;
use crate::device::{Buffer, Device, Memory};

/// Of the mesh's memory, which is a copy on the host and one on the device, in percent.
const BUDGET: usize = 30;
/// This much more is lost in what a process takes to use a GPU at all.
const UNNOTICED_BYTES: usize = 16 << 20;

/// A buffer that may be taken away between chains. [`Dispensables::are_reclaimed`] tells when all have been.
pub struct Dispensable(RefCell<Option<Box<dyn Buffer>>>);

impl Dispensable {
    pub fn with<T>(&self, work: impl FnOnce(&dyn Buffer) -> T) -> T {
        work(self.0.borrow().as_deref().expect("no reclaimed buffer is used"))
    }

    pub fn address(&self) -> u64 {
        self.with(|buffer| buffer.address())
    }

    pub fn bytes(&self) -> usize {
        self.0.borrow().as_ref().map_or(0, |buffer| buffer.bytes())
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.with(|buffer| buffer.write(offset, bytes))
    }

    /// Trades its memory for another buffer's of the same size.
    pub(super) fn swap(&self, other: &mut Box<dyn Buffer>) {
        assert_eq!(self.bytes(), other.bytes(), "a second copy is as large as the first");
        if let Some(buffer) = &mut *self.0.borrow_mut() {
            std::mem::swap(buffer, other);
        }
    }
}

#[derive(Default)]
pub(super) struct Dispensables {
    granted: RefCell<Vec<Weak<Dispensable>>>,
    are_reclaimed: Cell<bool>,
}

impl Dispensables {
    /// Zeros, if the device has room, and so has the budget of a mesh that takes `mesh_bytes` there.
    pub fn allocate(&self, device: &dyn Device, bytes: usize, mesh_bytes: usize) -> Option<Rc<Dispensable>> {
        let mut granted = self.granted.borrow_mut();
        granted.retain(|buffer| buffer.strong_count() > 0);
        let in_use: usize = granted.iter().filter_map(Weak::upgrade).map(|buffer| buffer.bytes()).sum();
        let is_in_budget = in_use + bytes <= 2 * mesh_bytes / 100 * BUDGET + UNNOTICED_BYTES;
        // They leave at least as much as they take, for the program's own buffers and for other processes.
        if self.are_reclaimed() || !is_in_budget || device.free_bytes().ok()? < in_use + 2 * bytes {
            return None;
        }
        let buffer = device.allocate(bytes, Memory::Device).ok()?;
        buffer.clear().ok()?;
        let buffer = Rc::new(Dispensable(RefCell::new(Some(buffer))));
        granted.push(Rc::downgrade(&buffer));
        Some(buffer)
    }

    /// Frees them all, and grants no more.
    pub fn reclaim(&self) {
        self.are_reclaimed.set(true);
        for buffer in self.granted.take().iter().filter_map(Weak::upgrade) {
            buffer.0.take();
        }
    }

    pub fn are_reclaimed(&self) -> bool {
        self.are_reclaimed.get()
    }
}

/// A new epoch's tables need the room, and chains may not notice it until later.
impl Drop for Dispensables {
    fn drop(&mut self) {
        self.reclaim();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Emulated;

    #[test]
    fn buffers_keep_to_their_budget_and_give_way() {
        let device = Emulated::default();
        let all = Dispensables::default();
        let allocate = |bytes| all.allocate(&device, bytes, 1000);
        let first = allocate(UNNOTICED_BYTES + 500).unwrap();
        assert!(allocate(101).is_none());
        let second = allocate(100).unwrap();
        drop(first);
        assert!(allocate(101).is_some(), "one that is dropped leaves its share");
        all.reclaim();
        assert!(second.bytes() == 0 && allocate(1).is_none());
    }
}
