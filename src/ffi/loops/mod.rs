//! `lop2/loop_abi.h`: how a program says which back end it is for, and hands over its translated loops.

pub mod automata;
mod device_facts;
pub mod exceptions;
mod spec;
pub mod tables;
pub mod units;

use std::ffi::c_int;

use lop2_loop_abi::lop2_loop_spec;
use lop2_loop_abi::*;

use crate::abi::{Text, announce, array, at_least, boundary, registry};
use crate::base::{Target, bail, ensure};
use crate::task::Key;

/// Says, before `op_init`, what the program needs. Link names, headers and generated code call it from constructors.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce(needs: c_int) {
    announce(needs);
}

/// Hands over loops that were translated for `target`. `abi` is the `LOP2_LOOP_ABI` that they were written for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_register_loops(abi: c_int, target: c_int, loops: *const lop2_loop_spec, count: c_int) {
    boundary("lop2_register_loops", || {
        ensure!(
            abi == LOP2_LOOP_ABI,
            "this program was translated by another version of lop2 (interface {abi}, not {LOP2_LOOP_ABI}): translate it again"
        );
        let target = match target {
            LOP2_TARGET_SEQ => Target::Sequential,
            LOP2_TARGET_OPENMP => Target::Threads,
            LOP2_TARGET_CUDA => Target::Cuda,
            LOP2_TARGET_HIP => Target::Hip,
            other => bail!("{other} is not a target"),
        };
        // SAFETY: translated code passes that many loops, which last as long as the program.
        for given in unsafe { array(loops, at_least(0, count, "count")?, 1, "loops") }? {
            let key = match given.kernel.addr() {
                0 => Key::Line { unit: given.unit.addr(), line: given.line },
                address => Key::Address(address),
            };
            // SAFETY: as above.
            let translated = unsafe { spec::decode(given, target) }?;
            registry().add(key, translated);
        }
        Ok(())
    });
}

/// Says why the translator has left the call at this file and line as it is, and what to change. The library repeats that
/// if the call is made, and no translated kernel fits it.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_left_untranslated(file: Text<'_>, line: c_int, reason: Text<'_>) {
    boundary("before main", || {
        let file = file.to_str();
        let reason = reason.to_str();
        registry().add_untranslated(&file, line, reason.into_owned());
        Ok(())
    });
}

/// Stops a program whose translation is out of date, with this message.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_refuse(message: Text<'_>) {
    boundary("before main", || bail!("{}", message.to_str()))
}
