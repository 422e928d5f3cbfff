//! `lop2/device_abi.h`: what upstream's generated GPU code needs from the library.

mod arrays;
mod compiling;
mod copies;
mod jit;
mod shrink;
mod specialised;

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::abi::boundary::boundary;
use crate::abi::convert::{arguments, array, at_least, text};
use crate::abi::library::{Library, with_library};
use crate::abi::types::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_INFO, OP_INC, op_arg};
use crate::base::{Error, Result, bail};
use crate::device::Device;
use crate::runtime::Runtime;
use crate::task::Arg;
use copies::Copies;

/// The host's side of the values that a `cuda` loop reads.
#[unsafe(no_mangle)]
pub static mut OP_consts_h: *mut c_char = null_mut();
/// The GPU's side of them.
#[unsafe(no_mangle)]
pub static mut OP_consts_d: *mut c_char = null_mut();
/// The host's side of a `cuda` loop's partial reductions.
#[unsafe(no_mangle)]
pub static mut OP_reduct_h: *mut c_char = null_mut();
/// The GPU's side of them.
#[unsafe(no_mangle)]
pub static mut OP_reduct_d: *mut c_char = null_mut();

static USES_JIT: AtomicBool = AtomicBool::new(false);

/// The buffers and kernels that generated code borrows.
#[derive(Default)]
pub struct DeviceScratch {
    constants: arrays::Twin,
    reductions: arrays::Twin,
    atomic_sums: bool,
    globals: copies::Store,
    jit: Option<jit::Jit>,
    compiling: compiling::Compiling,
}

impl DeviceScratch {
    /// Starts compiling what `c_cuda` loops will need, if the program has any.
    pub fn start(&mut self, runtime: &Runtime) {
        if let Some(device) = runtime.context.device().filter(|_| USES_JIT.load(Relaxed)) {
            // Without a compiler, the host does this kernel's work.
            _ = self.compiling.start(device, &runtime.context.options, shrink::source());
        }
    }

    /// Waits for the compiler, as the process must before it exits.
    pub fn stop_background_work(&mut self) {
        self.compiling.finish();
    }
}

impl Drop for DeviceScratch {
    fn drop(&mut self) {
        // SAFETY: the library is locked.
        unsafe { [OP_consts_h, OP_consts_d, OP_reduct_h, OP_reduct_d] = [null_mut(); 4] };
    }
}

fn device_of(runtime: &Runtime) -> Result<&dyn Device> {
    let advice = "this rank has no GPU; link generated GPU code with -lop2_cuda, -lop2_hip or their MPI forms";
    runtime.context.device().ok_or_else(|| Error::new(advice))
}

/// Runs a call that takes a size.
fn with_bytes(call: &str, bytes: c_int, body: impl FnOnce(&mut DeviceScratch, &dyn Device, usize) -> Result<()>) {
    with_library(call, |library| {
        body(&mut library.device_scratch, device_of(&library.runtime)?, at_least(0, bytes, "the size")?)
    });
}

/// Makes `OP_consts_h` and `OP_consts_d` at least this long. They may move and lose their contents.
#[unsafe(no_mangle)]
pub extern "C" fn reallocConstArrays(consts_bytes: c_int) {
    with_bytes("reallocConstArrays", consts_bytes, |scratch, device, bytes| {
        let addresses = scratch.constants.reserve(device, bytes, arrays::Use::ByEveryThread)?;
        // SAFETY: the library is locked.
        unsafe { [OP_consts_h, OP_consts_d] = addresses };
        Ok(())
    });
}

/// Makes `OP_reduct_h` and `OP_reduct_d` at least this long. They may move and lose their contents.
#[unsafe(no_mangle)]
pub extern "C" fn reallocReductArrays(reduct_bytes: c_int) {
    with_bytes("reallocReductArrays", reduct_bytes, |scratch, device, bytes| {
        let addresses = scratch.reductions.reserve(device, bytes, arrays::Use::OncePerBlock)?;
        // SAFETY: the library is locked.
        unsafe { [OP_reduct_h, OP_reduct_d] = addresses };
        Ok(())
    });
}

/// Copies the start of `OP_consts_h` to `OP_consts_d`, for the kernels launched after it.
#[unsafe(no_mangle)]
pub extern "C" fn mvConstArraysToDevice(consts_bytes: c_int) {
    with_bytes("mvConstArraysToDevice", consts_bytes, |scratch, device, bytes| scratch.constants.upload(device, bytes));
}

/// Waits for the kernels launched so far, and copies the start of `OP_consts_d` to `OP_consts_h`.
#[unsafe(no_mangle)]
pub extern "C" fn mvConstArraysToHost(consts_bytes: c_int) {
    with_bytes("mvConstArraysToHost", consts_bytes, |scratch, device, bytes| scratch.constants.download(device, bytes));
}

/// Copies the start of `OP_reduct_h` to `OP_reduct_d`, for the kernels launched after it.
#[unsafe(no_mangle)]
pub extern "C" fn mvReductArraysToDevice(reduct_bytes: c_int) {
    with_bytes("mvReductArraysToDevice", reduct_bytes, |scratch, device, bytes| {
        scratch.reductions.upload(device, bytes)
    });
}

/// Waits for the kernels launched so far, and copies the start of `OP_reduct_d` to `OP_reduct_h`.
#[unsafe(no_mangle)]
pub extern "C" fn mvReductArraysToHost(reduct_bytes: c_int) {
    with_bytes("mvReductArraysToHost", reduct_bytes, |scratch, device, bytes| {
        scratch.reductions.download(device, bytes)
    });
}

/// The globals and infos among `args`, each in its place.
///
/// # Safety
/// `args` is an array of `nargs` arguments, whose globals outlive the result.
unsafe fn globals_of(library: &mut Library, args: *const op_arg, nargs: c_int) -> Result<Vec<Arg>> {
    let decode = |(position, arg): (usize, &op_arg)| match arg.argtype {
        OP_ARG_GBL | OP_ARG_INFO => {
            // SAFETY: the caller vouches for the arguments.
            unsafe { library.decode(arg) }.map_err(|e| e.within(format_args!("argument {position}")))
        }
        _ => Ok(Arg::Inactive(0)),
    };
    // SAFETY: as above.
    unsafe { arguments(args, nargs) }?.iter().enumerate().map(decode).collect()
}

/// Says whether the loops that follow add to their `OP_INC` globals atomically, and so need only one copy of each.
#[unsafe(no_mangle)]
pub extern "C" fn setGblIncAtomic(enable: bool) {
    with_library("setGblIncAtomic", |library| {
        library.device_scratch.atomic_sums = enable;
        Ok(())
    });
}

/// The most blocks for which the threads' copies of reductions fit in `OP_CUDA_REDUCTIONS_MIB`, and at least 1. A loop
/// that increments through a map has no limit: its generated kernel goes wrong if a thread takes a second element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getBlockLimit(
    args: *mut op_arg,
    nargs: c_int,
    block_size: c_int,
    name: *const c_char,
) -> c_int {
    let limit = |library: &mut Library| {
        let increments = |arg: &op_arg| arg.opt != 0 && arg.argtype == OP_ARG_DAT && arg.idx != -1 && arg.acc == OP_INC;
        // SAFETY: the program passes that many arguments.
        let (globals, all) = unsafe { (globals_of(library, args, nargs)?, arguments(args, nargs)?) };
        let block = Copies::new(&globals, at_least(1, block_size, "block_size")?, library.device_scratch.atomic_sums)?;
        let budget =
            usize::try_from(library.runtime.store.flags.reductions_mib).ok().filter(|_| !all.iter().any(increments));
        let blocks = budget.and_then(|mib| (mib << 20).checked_div(block.reduction_bytes()));
        Ok(blocks.and_then(|blocks| c_int::try_from(blocks.max(1)).ok()).unwrap_or(c_int::MAX))
    };
    with_library("getBlockLimit", |library| {
        // SAFETY: the program passes a string.
        limit(library).map_err(|error: Error| error.within(format_args!("loop {:?}", unsafe { text(name) })))
    })
}

/// Sets `data_d` in each active global and info. Reductions, infos and `OP_WORK` get `max_threads` copies for the caller
/// to fill, with value `d` of thread `t` at `d * max_threads + t`. A single `OP_READ` value gets none, and any other
/// global one copy of its variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prepareDeviceGbls(args: *mut op_arg, nargs: c_int, max_threads: c_int) {
    with_library("prepareDeviceGbls", |library| {
        // SAFETY: the program passes that many arguments.
        let globals = unsafe { globals_of(library, args, nargs) }?;
        let scratch = &mut library.device_scratch;
        let copies = Copies::new(&globals, at_least(0, max_threads, "max_threads")?, scratch.atomic_sums)?;
        for (position, address) in scratch.globals.prepare(device_of(&library.runtime)?, &copies)? {
            // SAFETY: the position is one of the arguments'.
            unsafe { (*args.add(position)).data_d = std::ptr::with_exposed_provenance_mut(address as usize) };
        }
        Ok(())
    });
}

/// Folds the first `nthreads` copies of each reduction into its variable, with the winners' infos, and fetches the other
/// globals that kernels write. It waits for the GPU only if there are any, and returns false: the caller need not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn processDeviceGbls(
    args: *mut op_arg,
    nargs: c_int,
    nthreads: c_int,
    max_threads: c_int,
) -> bool {
    with_library("processDeviceGbls", |library| {
        // SAFETY: the program passes that many arguments.
        let globals = unsafe { globals_of(library, args, nargs) }?;
        let scratch = &mut library.device_scratch;
        let runtime = &library.runtime;
        let device = device_of(runtime)?;
        let used = at_least(0, nthreads, "nthreads")?;
        let copies = Copies::new(&globals, at_least(used, max_threads, "max_threads")?, scratch.atomic_sums)?;
        let compile = || scratch.compiling.build(device, &runtime.context.options, &shrink::source());
        scratch.globals.collect(device, &copies, used, compile).map(|()| false)
    })
}

/// For `op_f2c_helpers.h`: a variable of the program's that a kernel reads.
#[repr(C)]
pub struct lop2_jit_parameter {
    /// Its name in the kernel's source.
    pub name: *const c_char,
    /// The C++ name of its values' type; NULL if that is not arithmetic.
    pub r#type: *const c_char,
    /// The variable.
    pub values: *mut c_void,
    /// Its size.
    pub bytes: usize,
    /// Its number of values if it is an array, else 0.
    pub length: usize,
}

/// For `op_f2c_helpers.h`: a kernel's source. The library knows it by its address.
#[repr(C)]
pub struct lop2_jit_kernel {
    /// The name of its `__global__` function.
    pub name: *const c_char,
    /// The texts that come before its parameters, or NULL.
    pub headers: [*const c_char; 2],
    /// The text that comes after them.
    pub source: *const c_char,
    /// Its parameters.
    pub parameters: *const lop2_jit_parameter,
    /// Their number.
    pub count: usize,
}

/// For `op_f2c_helpers.h`: says, before `op_init`, that the program has `c_cuda` or `c_hip` loops.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_announce_jit() {
    USES_JIT.store(true, Relaxed);
}

/// For `op_f2c_helpers.h`: launches a kernel that is compiled for its parameters' present values. If there is none yet,
/// it returns false, and the caller launches its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_jit_launch(
    kernel: *const lop2_jit_kernel,
    blocks: c_int,
    block_size: c_int,
    arguments: *mut *mut c_void,
) -> bool {
    with_library("lop2_jit_launch", |library| {
        let grid = crate::device::Grid {
            blocks: at_least(1, blocks, "blocks")?,
            block_threads: at_least(1, block_size, "block_size")?,
        };
        // SAFETY: the header passes a kernel, and the addresses of that kernel's arguments.
        unsafe { library.device_scratch.launch_specialised(&library.runtime, &*kernel, grid, arguments) }
    })
}

/// For `extern/rapidhash.h`: a hash that is good within one run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_hash(
    data: *const c_void,
    bytes: usize,
    seed: std::ffi::c_ulonglong,
) -> std::ffi::c_ulonglong {
    // SAFETY: the program passes that many bytes.
    let data = boundary("lop2_hash", || unsafe { array(data.cast::<u8>(), bytes, 1, "data") });
    xxhash_rust::xxh3::xxh3_64_with_seed(data, seed)
}

/// For the GPU headers: reports that a call of the program's to the GPU has failed, and stops all ranks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_gpu_failure(file: *const c_char, line: c_int, message: *const c_char) {
    // SAFETY: the header passes strings.
    let (file, message) = unsafe { (text(file), text(message)) };
    boundary(&format!("{file}:{line}"), || bail!("a GPU call failed: {message}"))
}
