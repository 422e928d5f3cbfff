//! Globals that a loop cannot use where they lie: sections with gaps, and the values of array expressions.
//!
//! The loop gets a packed copy of each, and what it changes is copied back. A section is known by its strides. An
//! expression cannot be told from an allocatable array, but the compiler frees its values before the loop starts. So the
//! values of any array on the heap that is only read are saved when its argument is made, for the next loop.
//!
//! `op_arg` has no field to spare, so two that a global does not use hold the marks: `sent` has 1 more than the number
//! of its section, and `index` has the ticket of its saved values. Tickets are below -1, and assignment drops them.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ffi::{c_char, c_int};
use std::ops::Range;

use super::super::boundary::with_library;
use super::super::core::types::{OP_ARG_GBL, OP_ARG_INFO, OP_READ, op_arg};
use super::super::library::flaws::{Flaw, Severity};
use super::addresses;
use super::kernel::MOST_ARGUMENTS;

#[derive(Default)]
pub struct Globals {
    sections: Vec<Section>,
    /// Of the latest arguments since the last loop, each with its ticket.
    saved: VecDeque<(c_int, Vec<u8>)>,
    tickets: u16,
    outside_the_heap: Option<Vec<Range<usize>>>,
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

fn is_read(arg: &op_arg) -> bool {
    arg.argtype == OP_ARG_GBL && arg.acc == OP_READ
}

/// Takes note of a global that is an array. If it has gaps, it comes with the extent of each of its `axes`, and the
/// address of the `second` element along each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_hold_global(
    arg: &mut op_arg,
    axes: c_int,
    extents: *const c_int,
    second: *const *const c_char,
) {
    if !is_active_global(arg) || (axes == 0 && !is_read(arg)) {
        return;
    }
    with_library("op_arg_gbl", |library| {
        let globals = &mut library.fortran.globals;
        if axes > 0 && library.flaws.of(arg).is_none_or(|flaw| flaw.severity != Severity::Fatal) {
            // SAFETY: the module passes an extent and an address for each axis.
            let axis = |axis| unsafe { (*extents.add(axis) as usize, (*second.add(axis)).offset_from(arg.data)) };
            let axes: Vec<_> = (0..axes as usize).map(axis).collect();
            let Some(offsets) = offsets(&axes, arg.dim as usize) else {
                let mistake = format!("its dim is {}, but its array section has fewer values", arg.dim);
                // SAFETY: a new argument has a type string.
                unsafe { library.flaws.mark(arg, Flaw::fatal(mistake)) };
                return Ok(());
            };
            arg.sent = globals.number(Section { offsets, r#type: arg.r#type }) + 1;
            let mistake = "its array section has gaps, which only `op_par_loop` can follow; pass a copy of it";
            // SAFETY: as above.
            unsafe { library.flaws.mark(arg, Flaw::fatal(mistake)) };
        }
        if is_read(arg) && globals.is_on_the_heap(arg.data) {
            // SAFETY: the array exists until the function that makes the argument returns.
            arg.index = unsafe { globals.save(arg) };
        }
        Ok(())
    });
}

impl Globals {
    fn number(&mut self, section: Section) -> c_int {
        let known = self.sections.iter().position(|known| *known == section);
        known.unwrap_or_else(|| {
            self.sections.push(section);
            self.sections.len() - 1
        }) as c_int
    }

    fn section(&self, arg: &op_arg) -> Option<&Section> {
        self.sections.get(usize::try_from(arg.sent - 1).ok()?)
    }

    fn is_on_the_heap(&mut self, data: *const c_char) -> bool {
        let ranges = self.outside_the_heap.get_or_insert_with(addresses::outside_the_heap);
        !ranges.iter().any(|range| range.contains(&data.addr()))
    }

    /// Where each unbroken run of a global's bytes starts, and their length.
    fn runs(&self, arg: &op_arg) -> (impl Iterator<Item = *mut u8>, usize) {
        let offsets = self.section(arg).map_or(&[0][..], |section| &section.offsets);
        let first = arg.data.cast::<u8>();
        (offsets.iter().map(move |offset| first.wrapping_offset(*offset)), arg.size as usize / offsets.len())
    }

    /// # Safety
    /// The global's array exists.
    unsafe fn packed(&self, arg: &op_arg) -> Vec<u8> {
        let (starts, bytes) = self.runs(arg);
        let mut values = Vec::with_capacity(arg.size as usize);
        for start in starts {
            // SAFETY: the caller vouches for the array, and the run is within it.
            values.extend_from_slice(unsafe { std::slice::from_raw_parts(start, bytes) });
        }
        values
    }

    /// Returns the ticket.
    ///
    /// # Safety
    /// The global's array exists.
    unsafe fn save(&mut self, arg: &op_arg) -> c_int {
        // A program that runs its loops itself never collects them.
        if self.saved.len() == MOST_ARGUMENTS {
            self.saved.pop_front();
        }
        self.tickets = self.tickets.wrapping_add(1);
        let ticket = -2 - c_int::from(self.tickets);
        // SAFETY: the caller vouches for the array.
        self.saved.push_back((ticket, unsafe { self.packed(arg) }));
        ticket
    }

    /// The values that were saved for one of `args`. What the loop also writes is no expression, and stays one variable.
    fn take_saved(&mut self, arg: &op_arg, args: &[op_arg]) -> Option<Vec<u8>> {
        let place = self.saved.iter().position(|(ticket, _)| *ticket == arg.index)?;
        let bytes = |arg: &op_arg| arg.data.addr()..arg.data.addr() + arg.size as usize;
        let overlaps = |other: &op_arg| bytes(other).start < bytes(arg).end && bytes(arg).start < bytes(other).end;
        let is_written = args.iter().any(|other| is_active_global(other) && !is_read(other) && overlaps(other));
        self.saved.remove(place).filter(|_| !is_written).map(|(_, values)| values)
    }

    /// A loop's arguments, with copies for the globals that need them.
    ///
    /// # Safety
    /// The array of each global exists, unless its values were saved.
    pub unsafe fn copy_in<'a>(&mut self, given: &'a [op_arg]) -> (Cow<'a, [op_arg]>, Vec<Copied>) {
        let mut args = Cow::Borrowed(given);
        let mut copied = Vec::new();
        for (position, arg) in given.iter().enumerate().filter(|(_, arg)| is_active_global(arg)) {
            let saved = self.take_saved(arg, given);
            // SAFETY: the caller vouches for the array.
            let Some(before) = saved.or_else(|| self.section(arg).map(|_| unsafe { self.packed(arg) })) else {
                continue;
            };
            let r#type = self.section(arg).map_or(arg.r#type, |section| section.r#type);
            self.copies.resize_with(self.copies.len().max(position + 1), Vec::new);
            let copy = &mut self.copies[position];
            copy.resize(before.len().div_ceil(size_of::<u64>()), 0);
            bytemuck::cast_slice_mut(copy)[..before.len()].copy_from_slice(&before);
            args.to_mut()[position] = op_arg { data: copy.as_mut_ptr().cast(), r#type, index: -1, sent: 0, ..*arg };
            copied.push(Copied { position, before });
        }
        self.saved.clear();
        (args, copied)
    }

    /// Stores the values that the loop has changed.
    ///
    /// # Safety
    /// `given` and `copied` are those of `copy_in`. A global that a kernel changes is a variable, so it still exists.
    pub unsafe fn copy_out(&self, given: &[op_arg], copied: &[Copied]) {
        for Copied { position, before } in copied {
            let (starts, bytes) = self.runs(&given[*position]);
            let after: &[u8] = bytemuck::cast_slice(&self.copies[*position]);
            for (start, (old, new)) in starts.zip(before.chunks_exact(bytes).zip(after.chunks_exact(bytes))) {
                if old != new {
                    // SAFETY: the caller vouches for the variable, and the run is within it.
                    unsafe { start.copy_from_nonoverlapping(new.as_ptr(), bytes) };
                }
            }
        }
    }
}
