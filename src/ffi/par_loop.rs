//! `op_par_loop`.

use std::ffi::c_int;

use lop2_loop_abi::lop2_call;

use super::loops::exceptions::FOR_THE_CALLER;
use crate::abi::loop_call::{self, Given};
use crate::abi::types::{op_arg, op_set};
use crate::abi::{in_loop, loop_args, registry, text, waiting, while_loops_wait};
use crate::base::Result;
use crate::runtime::Runtime;
use crate::task::{Callee, CompileStage, LoopCall};

/// For `op_seq.h`. Collective. Runs a loop, in its translated form if it has one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_par_loop(call: *const lop2_call, set: op_set, nargs: c_int, args: *const op_arg) {
    // SAFETY: `op_seq.h` passes a call and that many arguments, whose globals outlive it.
    while_loops_wait("op_par_loop", |library| unsafe {
        let call = &*call;
        let name = text(call.name);
        in_loop(&name, || {
            // A function's closure is its address.
            let callee = Callee::new(call, 1)?;
            let given = Given { call, callee, is_fortran: false, name: &name, set, args: loop_args(args, nargs)? };
            let call = loop_call::convert(library, &given)?;
            run(&mut library.runtime, call)
        })
    });
}

/// Runs a call, and leaves its kernel's exception for the header to throw.
#[inline]
pub(super) fn run(runtime: &mut Runtime, call: LoopCall<'_>) -> Result<()> {
    if call.checked.on_device && runtime.awaits(CompileStage::FirstLoop) {
        runtime.precompile(&registry(), CompileStage::FirstLoop)?;
    }
    if let Some(thrown) = runtime.run_loop(call)? {
        waiting::leave_by_exception();
        FOR_THE_CALLER.set(thrown.handle);
    }
    Ok(())
}
