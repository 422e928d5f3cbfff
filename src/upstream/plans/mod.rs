//! `lop2/plan_abi.h`: the plans that upstream's generated code runs its loops by.

mod cache;
mod request;
mod staged;
pub mod types;
mod view;

use std::ffi::{c_char, c_int};

use super::protocol::OP_STAGE_ALL;
use crate::abi::convert::text;
use crate::abi::library::with_library;
use crate::abi::types::{op_arg, op_set};
use crate::base::Error;
use request::Call;
use types::op_plan;

pub use cache::Plans;

/// The number of plans that are kept.
#[unsafe(no_mangle)]
pub static mut OP_plan_index: c_int = 0;
/// The seconds spent on making plans.
#[unsafe(no_mangle)]
pub static mut OP_plan_time: f64 = 0.0;

/// The plan of the loop `name`, which is made once and stays where it is until the mesh is renumbered or `op_exit`.
/// `inds` numbers the arguments' `ninds` indirect dats, with -1 for other arguments. Vector arguments come expanded.
/// A block has at most `part_size` elements; 0 has that chosen. Unless `upload` is 0, the tables go to the GPU, if there
/// is one. Above diagnostics level 0, a new plan is checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get_stage_upload(
    name: *const c_char,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
    staging: c_int,
    upload: c_int,
) -> *mut op_plan {
    with_library("op_plan_get", |library| {
        let upload = upload != 0 && library.runtime.context.device().is_some();
        // SAFETY: the program passes a string, and that many arguments and numbers.
        let (name, lists) = unsafe { (text(name), request::lists(nargs, args, inds)) };
        library.in_loop(&name, |library| {
            let (args, inds) = lists?;
            let part_size = library.kernel_table.faults.plan(&mut library.runtime, args, part_size)?;
            library.plan(&Call { name: &name, set, part_size, args, ninds, inds, staging, upload })
        })
    })
}

/// `op_plan_get_stage_upload`, with the upload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get_stage(
    name: *const c_char,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
    staging: c_int,
) -> *mut op_plan {
    // SAFETY: the program passes a string, and that many arguments and numbers.
    unsafe { op_plan_get_stage_upload(name, set, part_size, nargs, args, ninds, inds, staging, 1) }
}

/// `op_plan_get_stage`, with `OP_STAGE_ALL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get(
    name: *const c_char,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
) -> *mut op_plan {
    // SAFETY: the program passes a string, and that many arguments and numbers.
    unsafe { op_plan_get_stage(name, set, part_size, nargs, args, ninds, inds, OP_STAGE_ALL) }
}

/// Checks a copy of a plan, on the host or the GPU, against the mesh, and stops at a fault. The plan knows its staged
/// dats, so the other parameters are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_check(plan: op_plan, _ninds: c_int, _inds: *mut c_int) {
    // SAFETY: the program has left each table where it was, or put in a copy.
    with_library("op_plan_check", |library| unsafe { library.check_plan(&plan) });
}

/// The rows of an argument's dat, halos included; 0 if it is inactive or has no dat.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getSetSizeFromOpArg(arg: *mut op_arg) -> c_int {
    with_library("getSetSizeFromOpArg", |library| {
        // SAFETY: the program passes an argument.
        let arg = unsafe { arg.as_ref() }.ok_or_else(|| Error::new("the argument is NULL"))?;
        if arg.opt == 0 || arg.dat.is_null() {
            return Ok(0);
        }
        let dat = library.dat(arg.dat)?;
        let mesh = &library.runtime.store.mesh;
        Ok(mesh[mesh[mesh.holder(dat)].set].sizes.total() as c_int)
    })
}
