//! Local arrays whose lengths are known only when a loop is called. A device's kernel is compiled with room for them.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::ptr::null;

use lop2_loop_abi::{device_source, lop2_measure};
use rustc_hash::FxHashMap;

use super::slow::Slow;
use crate::base::Access;
use crate::runtime::{Arg, DeviceCode};

/// Of all a kernel's arrays. A thread of a GPU has 512 KiB, of which its other locals may take half.
const MOST_VALUES: usize = 24 << 10;

/// How to find the lengths of a C++ kernel's arrays.
#[derive(Clone, Copy, Default)]
pub(crate) struct Measure {
    pub count: c_int,
    pub function: lop2_measure,
}

impl Measure {
    /// # Safety
    /// `args` are those of a call of its kernel, and the kernel's tables can be read.
    pub unsafe fn lengths(self, args: &[Arg<'_>]) -> Result<Vec<usize>, Slow> {
        let Some(function) = self.function else { return Ok(Vec::new()) };
        let values = |arg: &Arg<'_>| match arg {
            Arg::Global(global, Access::Read) => global.bytes.as_ptr().cast(),
            _ => null(),
        };
        let globals: Vec<*const c_void> = args.iter().map(values).collect();
        let mut rooms = vec![1; self.count as usize];
        // SAFETY: the caller vouches for what it reads, and it writes `count` rooms.
        let fits = unsafe { function(globals.as_ptr(), rooms.as_mut_ptr()) };
        fits.then(|| rooms.into_iter().map(|room| room as usize).collect()).ok_or(Slow::LongAutomatics)
    }
}

/// The source for each kernel and its arrays' rooms. It lasts as long as the kernel's own.
#[derive(Default)]
pub(crate) struct Sources(RefCell<FxHashMap<(usize, Vec<usize>), &'static str>>);

impl Sources {
    /// A kernel's code for arrays of these lengths, or why a device cannot have those.
    pub fn with_rooms<'a>(&self, code: DeviceCode<'a>, lengths: &[usize]) -> Result<DeviceCode<'a>, Slow> {
        if lengths.is_empty() {
            return Ok(code);
        }
        // Lengths that keep changing then need few compilations.
        let rooms: Vec<usize> = lengths.iter().map(|length| length.next_power_of_two()).collect();
        if rooms.iter().sum::<usize>() > MOST_VALUES {
            return Err(Slow::LongAutomatics);
        }
        let automatic_bytes = rooms.iter().map(|room| room.max(&2) * size_of::<f64>()).sum();
        let source = *self.0.borrow_mut().entry((code.id, rooms)).or_insert_with_key(|(_, rooms)| {
            let mut source = String::new();
            for (number, room) in rooms.iter().enumerate() {
                _ = writeln!(source, "#define {} {room}", device_source::capacity(number));
            }
            (source + code.source).leak()
        });
        Ok(DeviceCode { id: source.as_ptr().addr(), source, automatic_bytes, ..code })
    }
}
