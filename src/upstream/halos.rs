//! Exchanging one dat's halo by hand.

use std::ffi::c_int;

use lop2_loop_abi::OP_ARG_DAT;

use super::protocol::op_mpi_wait_all;
use crate::abi::types::op_arg;
use crate::abi::{Library, access, with_library};
use crate::base::Error;
use crate::store::{Place, exchange};

/// # Safety
/// `arg` is NULL or an argument.
unsafe fn exchange_halo(call: &str, arg: *mut op_arg, exec_flag: c_int, place: Place) {
    with_library(call, |Library { views, runtime, .. }| {
        // SAFETY: the caller vouches for the argument.
        let arg = unsafe { arg.as_mut() }.ok_or_else(|| Error::new("the argument is NULL"))?;
        let needed = arg.idx != -1 || exec_flag != 0;
        views.ensure_halos(&mut runtime.store)?;
        if arg.opt == 0 || arg.argtype != OP_ARG_DAT {
            return Ok(());
        }
        let dat = views.dat(&mut runtime.store, arg.dat)?;
        if access(arg)?.reads() && needed {
            arg.sent = exchange::refresh(&mut runtime.store, dat, place)?.into();
        }
        Ok(())
    });
}

/// Collective. Starts the exchange of a dirty dat that `arg` reads: through a map, or directly if `exec_flag` is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_exchange_halo(arg: *mut op_arg, exec_flag: c_int) {
    // SAFETY: the program passes an argument.
    unsafe { exchange_halo("op_exchange_halo", arg, exec_flag, Place::Host) };
}

/// `op_exchange_halo`, for the GPU's copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_exchange_halo_cuda(arg: *mut op_arg, exec_flag: c_int) {
    // SAFETY: the program passes an argument.
    unsafe { exchange_halo("op_exchange_halo_cuda", arg, exec_flag, Place::Device) };
}

/// Completes the exchange that `op_exchange_halo` started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_wait_all(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { op_mpi_wait_all(1, arg) };
}

/// Completes the exchange that `op_exchange_halo_cuda` started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_wait_all_cuda(arg: *mut op_arg) {
    // SAFETY: the program passes an argument.
    unsafe { op_mpi_wait_all(1, arg) };
}
