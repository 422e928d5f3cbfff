//! The bytes of a global argument.

use std::cell::Cell;
use std::ops::{Deref, Range};
use std::rc::Rc;

/// A copy is aligned as the variable is, up to this.
const ALIGNMENT: usize = 64;

/// One of the program's variables, or a copy of one.
///
/// A result must go to the variable itself. So must a kernel that is not known to stay within it, since programs
/// understate dims, and upstream lets that pass.
#[derive(Clone, Debug)]
pub struct Variable {
    bytes: *const [Cell<u8>],
    /// What holds those, if they are a copy.
    _copy: Option<Rc<[Cell<u8>]>>,
}

impl Variable {
    /// The variable at `address`.
    ///
    /// # Safety
    /// It has `len` bytes whenever they are read or written through the result or its clones.
    pub unsafe fn lent(address: *const u8, len: usize) -> Self {
        Self { bytes: std::ptr::slice_from_raw_parts(address.cast(), len), _copy: None }
    }

    pub fn copy(&self) -> Self {
        let block: Rc<[Cell<u8>]> = (0..self.len() + ALIGNMENT).map(|_| Cell::new(0)).collect();
        let start = self.bytes.addr().wrapping_sub(block.as_ptr().addr()) % ALIGNMENT;
        let bytes = &block[start..][..self.len()];
        for (copy, original) in bytes.iter().zip(self.iter()) {
            copy.set(original.get());
        }
        Self { bytes, _copy: Some(block) }
    }

    /// Where it is, which may be asked after the variable has gone.
    pub fn addresses(&self) -> Range<usize> {
        self.bytes.addr()..self.bytes.addr() + self.bytes.len()
    }
}

impl Deref for Variable {
    type Target = [Cell<u8>];

    fn deref(&self) -> &[Cell<u8>] {
        // SAFETY: it holds its copy, and whoever has lent a variable vouches for that.
        unsafe { &*self.bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_outlives_its_variable_and_is_aligned_alike() {
        let mut values = vec![1u8, 2, 3, 4];
        // SAFETY: it is used only while the vector is there.
        let lent = unsafe { Variable::lent(values.as_mut_ptr().add(1), 3) };
        let copy = lent.copy();
        lent[0].set(9);
        assert_eq!(values[1], 9);
        drop(values);
        assert_eq!(Vec::from_iter(copy.iter().map(Cell::get)), [2, 3, 4]);
        assert_eq!(copy.addresses().start % ALIGNMENT, lent.addresses().start % ALIGNMENT);
    }
}
