//! Globals that are sections with gaps. The loop gets a packed copy of each, and what it changes is copied back.
//!
//! `op_arg` has no field to spare, but a global does not use `sent`. So that has 1 more than the number of its section.

use std::borrow::Cow;
use std::ffi::{c_char, c_int};

use crate::abi::types::{OP_ARG_GBL, OP_ARG_INFO, op_arg};
use crate::abi::{Flaw, Library, Severity, while_loops_wait};

#[derive(Default)]
pub struct Globals {
    sections: Vec<Section>,
    /// The copy for each position. Keeping its address lets a loop find its earlier call.
    copies: Vec<Vec<u64>>,
}

#[derive(PartialEq)]
struct Section {
    /// How many bytes each value lies beyond the first.
    offsets: Vec<isize>,
    /// The argument's type string, before it was marked as unfit for a loop that the program runs itself.
    r#type: *const c_char,
}

/// A global that a loop has a copy of.
pub struct Copied {
    position: usize,
    section: usize,
    before: Vec<u8>,
}

/// The offsets of an array's first `count` elements, given each axis's extent and its step in bytes. `None` if it has fewer.
fn offsets(axes: &[(usize, isize)], count: usize) -> Option<Vec<isize>> {
    let offset = |mut place: usize| {
        let mut offset = 0;
        for (extent, step) in axes {
            offset += (place % extent) as isize * step;
            place /= extent;
        }
        (place == 0).then_some(offset)
    };
    (0..count).map(offset).collect()
}

fn is_active_global(arg: &op_arg) -> bool {
    matches!(arg.argtype, OP_ARG_GBL | OP_ARG_INFO) && arg.opt != 0 && arg.dim > 0 && arg.size > 0
}

pub fn has_gaps(arg: &op_arg) -> bool {
    arg.sent > 0 && is_active_global(arg)
}

/// Takes note of a global that has gaps. It comes with the extent of each of its `axes`, and the address of the `second`
/// element along each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_hold_global(
    arg: &mut op_arg,
    axes: c_int,
    extents: *const c_int,
    second: *const *const c_char,
) {
    if !is_active_global(arg) {
        return;
    }
    while_loops_wait("op_arg_gbl", |Library { arguments, extensions, .. }| {
        if arguments.flaws.of(arg).is_some_and(|flaw| flaw.severity == Severity::Fatal) {
            return Ok(());
        }
        // SAFETY: the module passes an extent and an address for each axis.
        let axis = |axis| unsafe { (*extents.add(axis) as usize, (*second.add(axis)).offset_from(arg.data)) };
        let axes: Vec<_> = (0..axes as usize).map(axis).collect();
        let mistake = match offsets(&axes, arg.dim as usize) {
            Some(offsets) => {
                arg.sent = extensions.get::<Globals>().number(Section { offsets, r#type: arg.r#type }) + 1;
                "its array section has gaps, which only `op_par_loop` can follow; pass a copy of it".into()
            }
            None => format!("its dim is {}, but its array section has fewer values", arg.dim),
        };
        // SAFETY: a new argument has a type string.
        unsafe { arguments.flaws.mark(arg, Flaw::fatal(mistake)) };
        Ok(())
    });
}

impl Section {
    /// Where each of a global's values starts, and their size.
    fn values(&self, arg: &op_arg) -> (impl Iterator<Item = *mut u8>, usize) {
        let first = arg.data.cast::<u8>();
        (self.offsets.iter().map(move |offset| first.wrapping_offset(*offset)), arg.size as usize / self.offsets.len())
    }

    /// # Safety
    /// The global's array exists.
    unsafe fn packed(&self, arg: &op_arg) -> Vec<u8> {
        let (starts, bytes) = self.values(arg);
        let mut packed = Vec::with_capacity(arg.size as usize);
        for start in starts {
            // SAFETY: the caller vouches for the array, and the value is within it.
            packed.extend_from_slice(unsafe { std::slice::from_raw_parts(start, bytes) });
        }
        packed
    }
}

impl Globals {
    fn number(&mut self, section: Section) -> c_int {
        let known = self.sections.iter().position(|known| *known == section);
        known.unwrap_or_else(|| {
            self.sections.push(section);
            self.sections.len() - 1
        }) as c_int
    }

    /// A loop's arguments, with copies for the globals that need them.
    ///
    /// # Safety
    /// The array of each global exists.
    #[inline]
    pub unsafe fn copy_in<'a>(&mut self, given: &'a [op_arg]) -> (Cow<'a, [op_arg]>, Vec<Copied>) {
        let mut args = Cow::Borrowed(given);
        let mut copied = Vec::new();
        for (position, arg) in given.iter().enumerate().filter(|(_, arg)| has_gaps(arg)) {
            let number = arg.sent as usize - 1;
            let Some(section) = self.sections.get(number) else { continue };
            // SAFETY: the caller vouches for the array.
            let before = unsafe { section.packed(arg) };
            self.copies.resize_with(self.copies.len().max(position + 1), Vec::new);
            let copy = &mut self.copies[position];
            copy.resize(before.len().div_ceil(size_of::<u64>()), 0);
            bytemuck::cast_slice_mut(copy)[..before.len()].copy_from_slice(&before);
            args.to_mut()[position] =
                op_arg { data: copy.as_mut_ptr().cast(), r#type: section.r#type, sent: 0, ..*arg };
            copied.push(Copied { position, section: number, before });
        }
        (args, copied)
    }

    /// Stores the values that the loop has changed.
    ///
    /// # Safety
    /// `given` and `copied` are those of `copy_in`, and the arrays still exist.
    pub unsafe fn copy_out(&self, given: &[op_arg], copied: &[Copied]) {
        for Copied { position, section, before } in copied {
            let (starts, bytes) = self.sections[*section].values(&given[*position]);
            let after: &[u8] = bytemuck::cast_slice(&self.copies[*position]);
            for (start, (old, new)) in starts.zip(before.chunks_exact(bytes).zip(after.chunks_exact(bytes))) {
                if old != new {
                    // SAFETY: the caller vouches for the array, and the value is within it.
                    unsafe { start.copy_from_nonoverlapping(new.as_ptr(), bytes) };
                }
            }
        }
    }
}
