//! Reducing the globals of a loop that the program has run itself over the ranks.

use std::ffi::c_int;

use lop2_loop_abi::{OP_ARG_GBL, OP_ARG_INFO};

use super::hand_run::{self, communicating};
use crate::abi::types::{OP_MAX, OP_MIN, OP_READ, OP_WORK, op_arg};
use crate::abi::{Library, loop_args, with_library};
use crate::base::Result;

/// The latest loop's infos that are not yet reduced.
#[derive(Default)]
struct PendingInfos {
    pairs: Vec<[op_arg; 2]>,
    /// The count of globals when the loop began. Once another has been made, the infos' variables may be gone.
    globals_made: u64,
}

/// Remembers the infos of a loop that begins.
pub fn note_infos(library: &mut Library, args: &[op_arg]) {
    *library.extensions.get() =
        PendingInfos { pairs: infos_with_leaders(args), globals_made: library.arguments.globals_made };
}

/// Each active info, after the minimum or maximum that it follows. Generated code that expands vector arguments leaves
/// the infos' positions as they were, so where one misses, a loop's only minimum or maximum is meant.
fn infos_with_leaders(args: &[op_arg]) -> Vec<[op_arg; 2]> {
    let leads = |arg: &&op_arg| arg.argtype == OP_ARG_GBL && [OP_MIN, OP_MAX].contains(&arg.acc);
    let only_leader = || args.iter().find(leads).filter(|_| args.iter().filter(leads).count() == 1);
    let pair = |info: &op_arg| Some([*args.get(info.acc as usize).filter(leads).or_else(only_leader)?, *info]);
    args.iter().filter(|arg| arg.is_active(OP_ARG_INFO)).filter_map(pair).collect()
}

/// # Safety
/// `args` is an array of `nargs` arguments, whose globals outlive the call, as do those of the loop that has just run.
unsafe fn reduce(call: &str, args: *mut op_arg, nargs: c_int) {
    with_library(call, |library| {
        // SAFETY: the caller vouches for the arguments.
        let args = unsafe { loop_args(args, nargs) }?;
        if library.runtime.store.comm().size() == 1 {
            return Ok(());
        }
        let given = infos_with_leaders(args);
        let pending = library.extensions.get::<PendingInfos>();
        if pending.globals_made != library.arguments.globals_made {
            pending.pairs.clear();
        }
        let mut globals = Vec::new();
        let is_result = |arg: &&op_arg| arg.is_active(OP_ARG_GBL) && ![OP_READ, OP_WORK].contains(&arg.acc);
        for global in args.iter().filter(is_result) {
            let follows = |[leader, _]: &[op_arg; 2]| (leader.data, leader.acc) == (global.data, global.acc);
            let remembered: Vec<_> = pending.pairs.extract_if(.., |pair| follows(pair)).collect();
            let infos = if given.is_empty() { &remembered } else { &given };
            let acc = globals.len() as c_int;
            globals.push(*global);
            globals.extend(infos.iter().filter(|pair| follows(pair)).map(|[_, info]| op_arg { acc, ..*info }));
        }
        if globals.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller vouches for the globals.
        let decoded =
            globals.iter().map(|arg| unsafe { library.decoder("").decode(arg) }).collect::<Result<Vec<_>>>()?;
        communicating(library, |library| hand_run::reduce(&mut library.runtime, &decoded))
    });
}

/// Collective. Reduces a global over the ranks, in place; any other argument is left alone. A minimum or maximum of the
/// loop that has just run takes its infos along.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_reduce(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { reduce("op_mpi_reduce", arg, 1) };
}

/// Collective. `lop2_reduce` for all of a loop's arguments, in one message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_combined(args: *mut op_arg, nargs: c_int) {
    // SAFETY: the program passes that many arguments.
    unsafe { reduce("op_mpi_reduce_combined", args, nargs) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_double(arg: *mut op_arg, _data: *mut f64) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_float(arg: *mut op_arg, _data: *mut f32) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_int(arg: *mut op_arg, _data: *mut c_int) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}

/// `lop2_reduce`; the second parameter is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_mpi_reduce_bool(arg: *mut op_arg, _data: *mut bool) {
    // SAFETY: the program passes an argument.
    unsafe { lop2_reduce(arg) };
}
