//! The program's variables that a kernel reads, which a device gets as one structure, `lop2_constants`.

use std::cell::Cell;
use std::ops::Range;

use lop2_loop_abi::lop2_constant;

use super::slow::Slow;
use super::tables::{self, Pointer};
use super::{Table, Variable};

/// One kernel's constants. Those without an address are a call's `captured` values.
pub struct Constants {
    all: &'static [lop2_constant],
    /// Those of them all, placed as in `lop2_constants`.
    pointers: Vec<Pointer>,
}

impl Constants {
    /// `pointers_of` gives the pointers in a constant that stands at an offset.
    ///
    /// # Safety
    /// Each is as `lop2_constant` describes it, and the program does not run while a task's tables are in use.
    pub unsafe fn new(
        all: &'static [lop2_constant],
        pointers_of: impl Fn(&lop2_constant, usize) -> Vec<Pointer>,
    ) -> Self {
        Self { all, pointers: placed(all).flat_map(|(constant, offset)| pointers_of(constant, offset)).collect() }
    }

    /// Where each is in `lop2_constants`.
    pub fn places(&self) -> Vec<Range<usize>> {
        placed(self.all).map(|(constant, offset)| offset..offset + constant.bytes).collect()
    }

    /// Whether what the kernel reads may be elsewhere in the next call.
    pub(super) fn have_pointers(&self) -> bool {
        !self.pointers.is_empty()
    }

    /// The addresses that the kernel is known to read: its variables, and what their pointers are at.
    pub(super) fn addresses(&self, captured: &[Variable]) -> impl Iterator<Item = Range<usize>> {
        let named = self.all.iter().map(|it| it.address.addr()..it.address.addr() + it.bytes);
        let holders = placed(self.all).flat_map(|it| std::iter::repeat_n(it, it.0.npointers as usize));
        // Each call may ask, so the pointers are read in place, without a copy of the constants.
        named.chain(self.pointers.iter().zip(holders).filter_map(move |(pointer, (constant, start))| {
            pointer.values_by(|offset| present_address(constant, offset - start, captured))
        }))
    }

    /// Their present values. Without `captured`, as before any call, those that a call brings are zeros.
    pub(super) fn values(&self, captured: &[Variable]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (constant, offset) in placed(self.all) {
            bytes.resize(offset, 0);
            if constant.address.is_null() {
                bytes.extend(captured.get(constant.capture).into_iter().flat_map(|it| it.iter()).map(Cell::get));
                bytes.resize(offset + constant.bytes, 0);
                continue;
            }
            // SAFETY: translated code gives each variable's own address and size.
            bytes.extend(unsafe { std::slice::from_raw_parts(constant.address.cast::<u8>(), constant.bytes) });
        }
        bytes
    }

    /// The same, with the tables that they lead to.
    pub(super) fn values_and_tables(&self, captured: &[Variable]) -> Result<(Vec<u8>, Vec<Table>), Slow> {
        let mut values = self.values(captured);
        // SAFETY: the values have just been read, and whoever made this vouches that the program waits.
        let tables = unsafe { tables::gather(&mut values, &self.pointers) }?;
        Ok((values, tables))
    }
}

/// The pointer at `offset` in a constant. It is NULL in a capture that was not found.
fn present_address(constant: &lop2_constant, offset: usize, captured: &[Variable]) -> usize {
    if constant.address.is_null() {
        let bytes = captured.get(constant.capture).and_then(|bytes| bytes.get(offset..)?.first_chunk());
        return bytes.map_or(0, |bytes| usize::from_ne_bytes(bytes.each_ref().map(Cell::get)));
    }
    // SAFETY: translated code gives each variable's own address, and the offsets of the pointers in it.
    unsafe { constant.address.byte_add(offset).cast::<usize>().read_unaligned() }
}

/// Each constant with its offset in `lop2_constants`.
fn placed(constants: &[lop2_constant]) -> impl Iterator<Item = (&lop2_constant, usize)> {
    constants.iter().scan(0usize, |end, constant| {
        let offset = end.next_multiple_of(constant.align.max(1));
        *end = offset + constant.bytes;
        Some((constant, offset))
    })
}
