//! Starting and ending, and what a program may ask about its job.

use std::ffi::{c_char, c_int};

use crate::abi::globals::*;
use crate::abi::ranks::{self, Job};
use crate::abi::{
    Library, Text, announced, array, at_least, boundary, heap, if_running, registry, with_library, with_slot,
};
use crate::base::{Options, Rank, Result, ensure};
use crate::ffi::ending;
use crate::runtime::Runtime;
use crate::store::consistency;
use crate::sys::float::{Mode, StandardMode};
use crate::sys::{console, termination};
use crate::task::CompileStage;
use crate::upstream::device::c_cuda;

/// How a program starts the library.
pub(in crate::ffi) struct Start {
    pub argc: c_int,
    pub argv: *mut *mut c_char,
    pub diagnostics: c_int,
    pub soa: bool,
    /// `None` leaves it to what the program has announced.
    pub job: Option<Job>,
}

/// # Safety
/// The arguments are `main`'s, or none.
pub(in crate::ffi) unsafe fn start(call: &str, start: Start) {
    let started_flushing = Mode::current().flushes_to_zero();
    let _mode = StandardMode::enter();
    with_slot(call, |slot| {
        ensure!(slot.is_none(), "the library is already running; call op_exit first");
        heap::hold_spare(true);
        let announced = announced();
        let comm = ranks::join(start.job.unwrap_or_else(|| announced.job()))?;
        // SAFETY: the caller vouches for the arguments.
        let mut options = comm.agree(unsafe { read_options(start.argc, start.argv) })?;
        options.flags.auto_soa |= start.soa || announced.soa;
        options.started_flushing = started_flushing;
        let target = announced.target(registry().most_demanding_target(), options.target);
        let library = slot.insert(Box::new(Library::new(Runtime::new(comm, options, target)?)?));
        // SAFETY: the library is locked.
        unsafe { OP_diags = start.diagnostics };
        publish_options(&library.runtime);
        ending::watch(&library.runtime);
        c_cuda::start(&library.runtime.context);
        library.runtime.precompile(&registry(), CompileStage::Start)
    });
}

/// # Safety
/// The arguments are `main`'s, or none.
unsafe fn read_options(count: c_int, arguments: *mut *mut c_char) -> Result<Options> {
    let mut options = Options::from_environment(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))?;
    options.flags.map_base = map_base();
    let count = if arguments.is_null() { 0 } else { at_least(0, count, "argc")? };
    // SAFETY: the caller vouches for the array, and for the strings in it.
    for argument in unsafe { array(arguments.cast::<Text<'_>>(), count, 1, "argv") }?.iter().skip(1) {
        options.flags.apply_argument(&argument.to_str())?;
    }
    Ok(options)
}

/// Copies the settings to the variables that C reads.
pub(in crate::ffi) fn publish_options(runtime: &Runtime) {
    let flags = &runtime.store.flags;
    // SAFETY: whoever has the runtime has locked the library.
    unsafe {
        [OP_part_size, OP_block_size, OP_cache_line_size, OP_mpi_test_frequency, OP_maps_base_index] =
            [flags.part_size, flags.block_size, flags.cache_line_size, flags.test_frequency, flags.map_base]
                .map(|value| value as c_int);
        [OP_auto_soa, OP_gpu_direct, OP_hybrid_gpu] =
            [flags.auto_soa, flags.gpu_direct, runtime.context.device().is_some()].map(c_int::from);
    }
}

/// Collective. Starts the library, and MPI or a GPU if the program is built for them. Settings are read from `argv`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_init(argc: c_int, argv: *mut *mut c_char, diags: c_int) {
    // SAFETY: the program passes `main`'s arguments.
    unsafe { start("op_init", Start { argc, argv, diagnostics: diags, soa: false, job: None }) };
}

/// `op_init`, with every dat SoA on a GPU if `soa` is not 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_init_soa(argc: c_int, argv: *mut *mut c_char, diags: c_int, soa: c_int) {
    // SAFETY: the program passes `main`'s arguments.
    unsafe { start("op_init_soa", Start { argc, argv, diagnostics: diags, soa: soa != 0, job: None }) };
}

/// Collective. Frees everything and ends MPI. If the program started MPI, that waits until the program ends it or exits.
#[unsafe(no_mangle)]
pub extern "C" fn op_exit() {
    with_slot("op_exit", |slot| {
        // A forked process has nothing of its own to end, and must not end what is its parent's.
        std::mem::forget(slot.take_if(|library| library.runtime.is_forked()));
        if let Some(library) = slot {
            library.run_waiting()?;
        }
        let _mode = StandardMode::enter();
        if let Some(library) = slot {
            library.views.absorb_all_tables(&mut library.runtime.store)?;
            if consistency::check_at_end(&mut library.runtime.store, "op_exit")? {
                library.views.compare_edited_maps(&mut library.runtime.store)?;
            }
            library.runtime.context.synchronize()?;
            ending::write_profile(library)?;
            termination::release();
            *slot = None;
            heap::hold_spare(false);
            ranks::leave()?;
        }
        Ok(())
    });
}

/// 1 on rank 0, and in a program without MPI.
#[unsafe(no_mangle)]
pub extern "C" fn op_is_root() -> c_int {
    (ranks::rank() == Rank::ROOT).into()
}

/// Stores this process's rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_rank(rank: *mut c_int) {
    boundary("op_rank", || {
        ensure!(!rank.is_null(), "the pointer is NULL");
        // SAFETY: the program passes an `int`.
        unsafe { rank.write(ranks::rank().0 as c_int) };
        Ok(())
    });
}

/// Prints a line on rank 0.
#[unsafe(no_mangle)]
pub extern "C" fn op_print(line: Text<'_>) {
    if op_is_root() != 0 {
        console::print(&format!("{}\n", line.to_str()));
    }
}

/// Above diagnostics level 1, lists rank 0's sets, maps and dats.
#[unsafe(no_mangle)]
pub extern "C" fn op_diagnostic_output() {
    with_library("op_diagnostic_output", |library| {
        // SAFETY: the library is locked.
        if unsafe { OP_diags } > 1 && op_is_root() != 0 {
            console::print(&library.runtime.store.mesh.summary());
        }
        Ok(())
    });
}

/// While `disable` is true, each rank keeps its own results of reductions.
#[unsafe(no_mangle)]
pub extern "C" fn op_disable_mpi_reductions(disable: bool) {
    with_library("op_disable_mpi_reductions", |library| {
        library.runtime.recorder.skips_rank_reductions = disable;
        Ok(())
    });
}

/// While `disable` is true, loops from `lop2 translate` run on the CPU. Their dats follow them.
#[unsafe(no_mangle)]
pub extern "C" fn op_disable_device_execution(disable: bool) {
    with_library("op_disable_device_execution", |library| {
        library.runtime.recorder.is_device_disabled = disable;
        Ok(())
    });
}

/// Waits until the GPU, if there is one, has done all that is queued.
#[unsafe(no_mangle)]
pub extern "C" fn deviceSync() {
    if_running("deviceSync", |library| library.runtime.context.synchronize());
}

/// Collective. Waits until every rank has got here.
#[unsafe(no_mangle)]
pub extern "C" fn op_mpi_barrier() {
    with_library("op_mpi_barrier", |library| consistency::sum(&mut library.runtime.store, "op_mpi_barrier", None, 0));
}
