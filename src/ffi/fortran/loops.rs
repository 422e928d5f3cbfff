//! `op_par_loop_N`.

use std::ffi::{c_int, c_void};
use std::ptr::null;

use lop2_loop_abi::{lop2_call, lop2_fortran_site};
use rustc_hash::FxHashMap;

use super::converted::{self, Conversion};
use super::globals::{self, Globals};
use super::kernel::{self, Closure, MOST_ARGUMENTS, Subroutine};
use crate::abi::loop_call::{self, Given};
use crate::abi::types::{op_arg, op_set};
use crate::abi::{Library, OWN_INDEX, in_loop, loop_args, text, while_loops_wait};
use crate::base::{Error, Result, limits};
use crate::ffi::par_loop::run;
use crate::task::{Callee, LoopCall, Wait};

/// For each argument: neither the size of the kernel's values is known, nor whether it writes them.
static ZEROS: [c_int; MOST_ARGUMENTS] = [0; MOST_ARGUMENTS];

/// Untranslated loops bring no name, so each kernel gets a number at its first call.
#[derive(Default)]
struct KernelNumbers(FxHashMap<usize, usize>);

/// A name for a loop that brings none. It is the same on all ranks, which an address would not be.
fn stand_in_name(library: &mut Library, kernel: Subroutine, set: op_set) -> String {
    let numbers = &mut library.extensions.get::<KernelNumbers>().0;
    let next = numbers.len() + 1;
    let number = *numbers.entry(kernel as usize).or_insert(next);
    let set = library.views.sets.id(set).map_or("no set", |set| &library.runtime.store.mesh[set].name);
    format!("kernel {number} on {set}")
}

/// The call that `site` describes, or an untranslated one, with a body that runs `closure`.
fn complete(site: Option<&lop2_call>, closure: &Closure, count: usize) -> lop2_call {
    lop2_call {
        kernel: site.map_or(closure.kernel as *const c_void, |site| site.kernel),
        name: site.map_or(null(), |site| site.name),
        file: site.map_or(null(), |site| site.file),
        line: site.map_or(0, |site| site.line),
        body: kernel::body(count),
        closure: std::ptr::from_ref(closure).cast(),
        value_bytes: site.map_or(ZEROS.as_ptr(), |site| site.value_bytes),
        takes: site.map_or(ZEROS.as_ptr(), |site| site.takes),
        unit: site.map_or(null(), |site| site.unit),
        object: null(),
    }
}

/// # Safety
/// `call` is from [`complete`], and its closure is still there.
unsafe fn callee_of(call: &lop2_call) -> Result<Callee> {
    // SAFETY: the caller vouches for the closure, which has that many words.
    unsafe { Callee::new(call, size_of::<Closure>() / size_of::<usize>()) }
}

/// # Safety
/// As for [`lop2_fortran_par_loop`], where `call` is from [`complete`].
unsafe fn convert<'a>(
    library: &mut Library,
    call: &'a lop2_call,
    name: &'a str,
    set: op_set,
    args: &'a [op_arg],
) -> Result<LoopCall<'a>> {
    // SAFETY: the caller vouches for the call and its arguments.
    unsafe { loop_call::convert(library, &Given { call, callee: callee_of(call)?, is_fortran: true, name, set, args }) }
}

/// # Safety
/// As for [`convert`].
unsafe fn run_as_fortran(
    library: &mut Library,
    call: &lop2_call,
    name: &str,
    set: op_set,
    args: &[op_arg],
) -> Result<()> {
    // SAFETY: the caller vouches for the call and its arguments.
    let call = unsafe { convert(library, call, name, set, args) }?;
    run(&mut library.runtime, call)
}

/// Runs the converted kernel of a call, or else the Fortran one, which never waits.
///
/// # Safety
/// As for [`lop2_fortran_par_loop`], where `fortran` is the call that its site describes.
unsafe fn run_converted(
    library: &mut Library,
    conversion: &Conversion,
    mut fortran: lop2_call,
    name: &str,
    set: op_set,
    args: &[op_arg],
    has_copies: bool,
) -> Result<()> {
    // A rank that runs as Fortran has the index too, as all ranks' arguments must match.
    let with_index: Vec<op_arg>;
    let args = if conversion.hands_over() {
        with_index = [args, &[OWN_INDEX]].concat();
        &with_index
    } else {
        args
    };
    conversion.make_way_for(library, fortran.kernel, args)?;
    // SAFETY: the caller vouches for the call and its arguments. The key of a converted kernel is its address.
    unsafe {
        if let Some(reason) = conversion.prepare(&library.runtime.context.options, args) {
            converted::fall_back(&library.runtime.context.notices, &mut fortran, &reason)?;
            return run_as_fortran(library, &fortran, name, set, args);
        }
        // Threads may run a call's own body, so that is the converted kernel too, unless the Fortran one allows for them.
        let closure =
            Closure { kernel: std::mem::transmute::<*const c_void, Subroutine>(fortran.kernel), first_index: 0 };
        let converted = complete(Some(&fortran), &closure, args.len());
        let call = if conversion.0.is_reentrant { fortran } else { converted };
        if conversion.hands_over() {
            library.run_waiting()?;
        }
        let mut call = convert(library, &call, name, set, args)?;
        // The copy of a section with gaps lasts only for the call.
        if has_copies {
            call.wait = Wait::No;
        } else if call.wait != Wait::No && call.is_plain() {
            // The Fortran kernel would read the program's variables, and not their copies.
            call.callee = callee_of(&converted)?;
        }
        let state = library.extensions.get();
        call.conversion =
            Some(conversion.for_call(state, &library.runtime.store, &call.checked, callee_of(&fortran)?)?);
        run(&mut library.runtime, call)
    }
}

/// The checks that all languages share count arguments as C does, which a Fortran programmer needs to be told.
fn with_numbering(error: Error) -> Error {
    if error.to_string().starts_with("argument ") { error.within("counting from 0") } else { error }
}

/// Collective. Runs a loop. `site`, which may be NULL, has the key of a translated loop, a name, a place, and the sizes
/// of the kernel's values. Where no translated loop fits, `kernel` runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_fortran_par_loop(
    site: *const lop2_fortran_site,
    kernel: Option<Subroutine>,
    set: op_set,
    nargs: c_int,
    args: *const op_arg,
) {
    if site.is_null() {
        super::unread::announce();
    }
    while_loops_wait("op_par_loop", |library| {
        let kernel = kernel.ok_or_else(|| Error::new("the kernel is NULL"))?;
        // SAFETY: the module passes a site or NULL, and that many arguments, whose globals outlive the call.
        unsafe {
            let site = site.as_ref();
            let name = match site {
                Some(site) => text(site.call.name),
                None => stand_in_name(library, kernel, set).into(),
            };
            in_loop(&name, || {
                let args = loop_args(args, nargs)?;
                limits::at_most(MOST_ARGUMENTS, args.len(), "the number of arguments")?;
                // The queue would not know where the copy of a section has come from.
                if library.runtime.queue.has_results() && args.iter().any(globals::has_gaps) {
                    library.run_waiting()?;
                }
                let (packed, copied) = library.extensions.get::<Globals>().copy_in(args);
                let closure = Closure { kernel, first_index: 1 };
                let call = complete(site.map(|site| &site.call), &closure, args.len());
                match site.and_then(|site| site.conversion.as_ref()).filter(|_| !call.kernel.is_null()) {
                    Some(conversion) => {
                        run_converted(library, &Conversion(*conversion), call, &name, set, &packed, !copied.is_empty())
                    }
                    None => run_as_fortran(library, &call, &name, set, &packed),
                }
                .map_err(with_numbering)?;
                if !copied.is_empty() {
                    library.extensions.get::<Globals>().copy_out(args, &copied);
                }
                Ok(())
            })
        }
    });
}

/// Defines `op_par_loop_N` for each count. Every step brings a new `arg`, which hygiene keeps apart from the others.
macro_rules! par_loops {
    ([$($arg:ident)*]) => {};
    ([$($arg:ident)*] $count:literal $($later:literal)*) => {
        const _: () = {
            #[unsafe(export_name = concat!("op_par_loop_", $count))]
            unsafe extern "C" fn par_loop(kernel: Option<Subroutine>, set: op_set, $($arg: *const op_arg),*) {
                // SAFETY: the module passes each argument by reference.
                unsafe { lop2_fortran_par_loop(null(), kernel, set, $count, [$(*$arg),*].as_ptr()) }
            }
        };
        par_loops!([$($arg)* arg] $($later)*);
    };
}

par_loops!([arg]
    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39
    40 41 42 43
);
