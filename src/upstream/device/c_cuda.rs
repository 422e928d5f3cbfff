//! The calls of `c_cuda` and `c_hip` loops.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use lop2_loop_abi::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_INFO};

use super::copies::{Copies, Placed, end_of};
use super::jit::Jit;
use super::shrink::{self, Shrinker};
use super::specialised::lop2_jit_kernel;
use super::support::device_of;
use crate::abi::types::{OP_INC, op_arg};
use crate::abi::{Library, Text, at_least, loop_args, with_library};
use crate::base::{Error, Result, bail, ensure};
use crate::context::Context;
use crate::device::{Buffer, Device, Grid, Memory, OpenDevice};
use crate::pattern::Rule;
use crate::task::Arg;

static USES_JIT: AtomicBool = AtomicBool::new(false);

/// The buffers and kernels that such loops borrow.
#[derive(Default)]
struct Scratch {
    atomic_sums: bool,
    globals: GlobalsBuffer,
    jit: Option<Jit>,
}

/// Starts compiling what `c_cuda` loops will need, if the program has any.
pub fn start(context: &Context) {
    // Without a compiler, the host does this kernel's work.
    if USES_JIT.load(Relaxed)
        && let Some(Ok(mut builder)) = context.open_device.as_ref().map(OpenDevice::builder)
    {
        builder.start(shrink::source());
    }
}

/// The globals and infos among `args`, each in its place.
///
/// # Safety
/// `args` is an array of `nargs` arguments, whose globals outlive the result.
unsafe fn globals_of(library: &mut Library, args: *const op_arg, nargs: c_int) -> Result<Vec<Arg>> {
    let decode = |(position, arg): (usize, &op_arg)| match arg.argtype {
        OP_ARG_GBL | OP_ARG_INFO => {
            // SAFETY: the caller vouches for the arguments.
            unsafe { library.decoder("").decode(arg) }.map_err(|e| e.within(format_args!("argument {position}")))
        }
        _ => Ok(Arg::Inactive(0)),
    };
    // SAFETY: as above.
    unsafe { loop_args(args, nargs) }?.iter().enumerate().map(decode).collect()
}

/// Says whether the loops that follow add to their `OP_INC` globals atomically, and so need only one copy of each.
#[unsafe(no_mangle)]
pub extern "C" fn setGblIncAtomic(enable: bool) {
    with_library("setGblIncAtomic", |library| {
        library.extensions.get::<Scratch>().atomic_sums = enable;
        Ok(())
    });
}

/// The most blocks for which the threads' copies of reductions fit in `OP_CUDA_REDUCTIONS_MIB`, and at least 1. A loop
/// that increments through a map has no limit: its generated kernel goes wrong if a thread takes a second element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn getBlockLimit(args: *mut op_arg, nargs: c_int, block_size: c_int, name: Text<'_>) -> c_int {
    let limit = |library: &mut Library| {
        let increments = |arg: &op_arg| arg.opt != 0 && arg.argtype == OP_ARG_DAT && arg.idx != -1 && arg.acc == OP_INC;
        // SAFETY: the program passes that many arguments.
        let globals = unsafe { globals_of(library, args, nargs) }?;
        // SAFETY: as above.
        let all = unsafe { loop_args(args, nargs) }?;
        let block = Copies::new(
            &globals,
            at_least(1, block_size, "block_size")?,
            library.extensions.get::<Scratch>().atomic_sums,
        )?;
        let budget =
            usize::try_from(library.runtime.store.flags.reductions_mib).ok().filter(|_| !all.iter().any(increments));
        let blocks = budget.and_then(|mib| (mib << 20).checked_div(block.reduction_bytes()));
        Ok(blocks.and_then(|blocks| c_int::try_from(blocks.max(1)).ok()).unwrap_or(c_int::MAX))
    };
    with_library("getBlockLimit", |library| {
        limit(library).map_err(|error: Error| error.within(format_args!("loop {:?}", name.to_str())))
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
        let scratch = library.extensions.get::<Scratch>();
        let copies = Copies::new(&globals, at_least(0, max_threads, "max_threads")?, scratch.atomic_sums)?;
        for (position, address) in scratch.globals.prepare(&*device_of(&library.runtime)?.driver, &copies)? {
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
        let scratch = library.extensions.get::<Scratch>();
        let runtime = &library.runtime;
        let device = device_of(runtime)?;
        let used = at_least(0, nthreads, "nthreads")?;
        let copies = Copies::new(&globals, at_least(used, max_threads, "max_threads")?, scratch.atomic_sums)?;
        scratch.globals.collect(device, &copies, used).map(|()| false)
    })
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
    with_library("lop2_jit_launch", |Library { extensions, runtime, .. }| {
        let grid =
            Grid { blocks: at_least(1, blocks, "blocks")?, block_threads: at_least(1, block_size, "block_size")? };
        let Scratch { globals, jit, .. } = extensions.get();
        let jit = match jit {
            Some(jit) => jit,
            none => none.insert(Jit::new()?),
        };
        // SAFETY: the header passes a kernel, and the addresses of that kernel's arguments.
        unsafe {
            let Some(compiled) = jit.specialise(runtime, &*kernel, globals.threads)? else {
                return Ok(false);
            };
            compiled.launch_with(grid, arguments).map(|()| true)
        }
    })
}

/// The device's memory for the copies of globals, which all loops use in turn.
#[derive(Default)]
struct GlobalsBuffer {
    buffer: Option<Box<dyn Buffer>>,
    /// How many threads the present loop has copies for.
    pub threads: usize,
    /// `Some(None)` if there is no compiler for it.
    shrinker: Option<Option<Shrinker>>,
}

impl GlobalsBuffer {
    /// Reserves the memory, fills what threads share, and returns each global's position and address.
    pub fn prepare(&mut self, device: &dyn Device, copies: &Copies<'_>) -> Result<Vec<(usize, u64)>> {
        self.threads = copies.threads;
        let buffer = device.reserve(&mut self.buffer, copies.bytes(), Memory::Device)?;
        if !copies.shared.is_empty() {
            let mut image = vec![0; end_of(&copies.shared)];
            for placed in &copies.shared {
                placed.variable.load(&mut image[placed.field.bytes.clone()]);
            }
            buffer.queue_write(0, &image)?;
        }
        let address = |Placed { field, .. }: &Placed<'_>| (field.position, buffer.address() + field.bytes.start as u64);
        Ok(copies.shared.iter().chain(&copies.private).map(address).collect())
    }

    /// Brings what the first `used` threads have made to the variables.
    pub fn collect(&mut self, device: &OpenDevice, copies: &Copies<'_>, used: usize) -> Result<()> {
        let mut written = copies.shared.iter().filter(|placed| placed.field.rule == Rule::Written).peekable();
        let reduces = used > 0 && copies.leaders().next().is_some();
        if written.peek().is_none() && !reduces {
            return Ok(());
        }
        let Some(buffer) = self.buffer.as_deref() else { bail!("prepareDeviceGbls has not been called") };
        let prepared = self.threads;
        let asked = copies.threads;
        ensure!(prepared == asked, "max_threads is {asked}, but was {prepared} for prepareDeviceGbls");
        ensure!(copies.bytes() <= buffer.bytes(), "the arguments are not those of prepareDeviceGbls");
        for Placed { field, variable } in written {
            let mut values = vec![0; field.bytes.len()];
            buffer.read(field.bytes.start, &mut values)?;
            variable.store(&values);
        }
        if !reduces {
            return Ok(());
        }
        if shrink::suits(copies) {
            let load = || Shrinker::new(device).inspect_err(shrink::note_host_fallback).ok();
            if let Some(shrinker) = self.shrinker.get_or_insert_with(load) {
                let (fewer, image) = shrinker.run(&*device.driver, buffer, copies, used)?;
                fewer.fold(&image, fewer.threads);
                return Ok(());
            }
        }
        let mut image = vec![0; copies.folded().last().map_or(0, |placed| placed.field.bytes.end)];
        buffer.read(0, &mut image).map(|()| copies.fold(&image, used))
    }
}
