//! `lop2/plan_abi.h`: the plans that upstream's generated code runs its loops by.

mod cache;
mod request;
mod staged;
pub mod types;
mod view;

use std::ffi::c_int;

use super::known_faults::KnownFaults;
use super::protocol::OP_STAGE_ALL;
use crate::abi::types::{op_arg, op_set};
use crate::abi::{Library, Text, array, in_loop, loop_args, with_library};
use crate::base::Error;
use cache::{Plans, plan};
use request::Call;
use types::op_plan;

/// The plan of the loop `name`, which is made once and stays where it is until the mesh is renumbered or `op_exit`.
/// `inds` numbers the arguments' `ninds` indirect dats, with -1 for other arguments. Vector arguments come expanded.
/// A block has at most `part_size` elements; 0 has that chosen. Unless `upload` is 0, the tables go to the GPU, if there
/// is one. Above diagnostics level 0, a new plan is checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get_stage_upload(
    name: Text<'_>,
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
        let name = name.to_str();
        in_loop(&name, || {
            // SAFETY: the program passes that many arguments and numbers.
            let args = unsafe { loop_args(args, nargs) }?;
            // SAFETY: as above.
            let inds = unsafe { array(inds, args.len(), 1, "inds") }?;
            let part_size = library.extensions.get::<KnownFaults>().plan(&library.runtime.store, args, part_size)?;
            plan(library, &Call { name: &name, set, part_size, args, ninds, inds, staging, upload })
        })
    })
}

/// `op_plan_get_stage_upload`, with the upload.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get_stage(
    name: Text<'_>,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
    staging: c_int,
) -> *mut op_plan {
    // SAFETY: the program passes that many arguments and numbers.
    unsafe { op_plan_get_stage_upload(name, set, part_size, nargs, args, ninds, inds, staging, 1) }
}

/// `op_plan_get_stage`, with `OP_STAGE_ALL`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_get(
    name: Text<'_>,
    set: op_set,
    part_size: c_int,
    nargs: c_int,
    args: *mut op_arg,
    ninds: c_int,
    inds: *mut c_int,
) -> *mut op_plan {
    // SAFETY: the program passes that many arguments and numbers.
    unsafe { op_plan_get_stage(name, set, part_size, nargs, args, ninds, inds, OP_STAGE_ALL) }
}

/// Checks a copy of a plan, on the host or the GPU, against the mesh, and stops at a fault. The plan knows its staged
/// dats, so the other parameters are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_plan_check(plan: op_plan, _ninds: c_int, _inds: *mut c_int) {
    // SAFETY: the program has left each table where it was, or put in a copy.
    with_library("op_plan_check", |Library { extensions, runtime, .. }| unsafe {
        extensions.get::<Plans>().check(&runtime.store, &plan)
    });
}

/// The rows of an argument's dat, halos included; 0 if it is inactive or has no dat.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getSetSizeFromOpArg(arg: *mut op_arg) -> c_int {
    with_library("getSetSizeFromOpArg", |Library { views, runtime, .. }| {
        // SAFETY: the program passes an argument.
        let arg = unsafe { arg.as_ref() }.ok_or_else(|| Error::new("the argument is NULL"))?;
        if arg.opt == 0 || arg.dat.is_null() {
            return Ok(0);
        }
        let dat = views.dat(&mut runtime.store, arg.dat)?;
        let mesh = &runtime.store.mesh;
        Ok(mesh[mesh[mesh.holder(dat)].set].sizes.total() as c_int)
    })
}
