//! Local arrays whose lengths are known only when a loop is called. A device's kernel is compiled with capacity for them.

use std::ffi::c_void;
use std::fmt::Write;
use std::ptr::null;

use lop2_loop_abi::{device_source, lop2_measure};
use rustc_hash::FxHashMap;

use super::slow::Slow;
use super::{Arg, DeviceCode};
use crate::base::Access;

/// Of all a kernel's arrays. A thread of a GPU has 512 KiB, of which its other locals may take half.
const MOST_VALUES: usize = 24 << 10;

/// How to find the lengths of a C++ kernel's arrays.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    count: usize,
    function: lop2_measure,
}

impl Measure {
    /// # Safety
    /// `function` is as `lop2_measure` describes it, for a kernel with `count` such arrays.
    pub unsafe fn new(count: usize, function: lop2_measure) -> Self {
        Self { count, function }
    }

    /// For a call of its kernel, whose tables have been found readable.
    pub(super) fn lengths(self, args: &[Arg]) -> Result<Vec<usize>, Slow> {
        let Some(function) = self.function else { return Ok(Vec::new()) };
        let values = |arg: &Arg| match arg {
            Arg::Global(global, Access::Read) => global.bytes.as_ptr().cast(),
            _ => null(),
        };
        let globals: Vec<*const c_void> = args.iter().map(values).collect();
        let mut lengths = vec![1; self.count];
        // SAFETY: it reads only what the kernel does, and writes `count` lengths.
        let fits = unsafe { function(globals.as_ptr(), lengths.as_mut_ptr()) };
        fits.then(|| lengths.into_iter().map(|length| length as usize).collect()).ok_or(Slow::LongLocalArrays)
    }
}

/// The source for each kernel and its arrays' capacities. It lasts as long as the kernel's own.
#[derive(Default)]
pub struct SizedSources(FxHashMap<(usize, Vec<usize>), &'static str>);

impl SizedSources {
    /// A kernel's code for arrays of these lengths, or why a device cannot have those.
    pub fn for_lengths(&mut self, code: DeviceCode, lengths: &[usize]) -> Result<DeviceCode, Slow> {
        if lengths.is_empty() {
            return Ok(code);
        }
        // Lengths that keep changing then need few compilations.
        let capacities: Vec<usize> = lengths.iter().map(|length| length.next_power_of_two()).collect();
        if capacities.iter().sum::<usize>() > MOST_VALUES {
            return Err(Slow::LongLocalArrays);
        }
        let automatic_bytes = capacities.iter().map(|capacity| capacity.max(&2) * size_of::<f64>()).sum();
        let source = *self.0.entry((code.id, capacities)).or_insert_with_key(|(_, capacities)| {
            let mut source = String::new();
            for (number, capacity) in capacities.iter().enumerate() {
                _ = writeln!(source, "#define {} {capacity}", device_source::capacity(number));
            }
            (source + code.source).leak()
        });
        Ok(DeviceCode { id: source.as_ptr().addr(), source, automatic_bytes, ..code })
    }
}
