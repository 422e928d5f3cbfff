//! Picks the best body that is right for a call, and hands it to the runtime.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::ops::Range;

use super::super::boundary::{array, inside};
use super::super::core::types::{op_arg, op_set};
use super::super::library::Library;
use super::registry::{self, Translated};
use super::types::{lop2_binding, lop2_body, lop2_call};
use crate::base::{Error, Result, Target, ensure};
use crate::mesh::Mesh;
use crate::pattern::{ArgPattern, Kind, Pattern};
use crate::runtime::{Arg, Binding, Kernel, Loop};

const _: () = assert!(
    size_of::<Binding>() == size_of::<lop2_binding>()
        && offset_of!(Binding, map) == offset_of!(lop2_binding, map)
        && offset_of!(Binding, map_dim) == offset_of!(lop2_binding, map_dim)
        && offset_of!(Binding, row_bytes) == offset_of!(lop2_binding, row_bytes)
        && offset_of!(Binding, dim) == offset_of!(lop2_binding, dim)
        && offset_of!(Binding, slots) == offset_of!(lop2_binding, slots)
        && offset_of!(Binding, kind) == offset_of!(lop2_binding, kind)
);

/// # Safety
/// The call and its arguments come from `op_seq.h`.
pub unsafe fn run(library: &mut Library, call: &lop2_call, name: &str, set: op_set, args: &[op_arg]) -> Result<()> {
    let set = library.set(set)?;
    library.ensure_halos()?;
    // SAFETY: the caller vouches for the arguments, and for one item of each of the call's arrays for each.
    let (args, value_bytes, takes_vector) = unsafe {
        let [value_bytes, takes_vector] =
            [call.value_bytes, call.takes_vector].map(|items| array(items, args.len(), 1, "a parameter list"));
        (library.decode_loop(set, args)?, value_bytes?, takes_vector?)
    };
    let runtime = &mut library.runtime;
    let pattern = runtime.pattern(&args);
    for (position, shape) in pattern.0.iter().enumerate() {
        let checked = check_parameter(shape, value_bytes[position] as usize, takes_vector[position] != 0);
        checked.map_err(|error| {
            blame(runtime.mesh(), &args[position], error).within(format_args!("argument {position}"))
        })?;
    }

    // SAFETY: the caller vouches for the call.
    let translated = unsafe { registry::find(call, &pattern) };
    let translated = translated.as_deref();
    let target =
        translated.map_or(Target::Sequential, |translated| runtime.options.target.unwrap_or(translated.target));
    if let Some(Translated { place, device_source, .. }) = translated.filter(|_| target.is_device()) {
        let sequential = pattern.is_sequential().then_some("it has an OP_RW global, so its elements run in turn");
        device_source
            .as_ref()
            .err()
            .map(String::as_str)
            .or(sequential)
            .inspect(|why| runtime.notice(format!("{place} runs on the CPU: {why}")));
    }
    let (body, closure) = (best_body(translated, &pattern).or(call.body), call.closure.expose_provenance());
    let body = body.ok_or_else(|| Error::new("the call has no body"))?;
    let body = |bindings: &[Binding], elements: Range<usize>| {
        let closure = std::ptr::with_exposed_provenance::<c_void>(closure);
        // SAFETY: the body was made for this kernel and admits these arguments, which have been checked against the
        // kernel's parameters and the mesh. The runtime keeps threads' writes apart.
        inside(|| unsafe { body(closure, bindings.as_ptr().cast(), elements.start as c_int, elements.end as c_int) });
    };
    let kernel = Kernel {
        body: &body,
        threaded: target != Target::Sequential && translated.is_some_and(|translated| !translated.serial),
        device: translated.filter(|_| target.is_device()).and_then(Translated::device_code),
    };
    runtime.run_loop(&Loop { name, set, args: &args }, &pattern, &kernel)
}

fn best_body(translated: Option<&Translated>, pattern: &Pattern) -> lop2_body {
    // Translated bodies keep globals in registers.
    let translated = translated.filter(|_| !pattern.has_aliased_globals())?;
    translated.lanes.filter(|_| pattern.allows_lanes() && !pattern.is_sequential()).or(translated.scalar)
}

/// Checks that the kernel's parameter stays within what the argument gives it.
fn check_parameter(arg: &ArgPattern, value_bytes: usize, takes_vector: bool) -> Result<()> {
    if arg.kind == Kind::Inactive {
        return Ok(());
    }
    let given = if arg.slots > 0 { "an array of pointers" } else { "one pointer" };
    ensure!(takes_vector == (arg.slots > 0), "it gives the kernel {given}, which is not what the kernel takes");
    // A kernel may take a whole row as one structure.
    let fits = value_bytes <= arg.value_bytes || (value_bytes == arg.row_bytes() && value_bytes > size_of::<f64>());
    ensure!(fits, "its values have {} bytes, but the kernel takes values of {value_bytes}", arg.value_bytes);
    Ok(())
}

fn blame(mesh: &Mesh, arg: &Arg<'_>, error: Error) -> Error {
    match arg.dat() {
        Some(arg) => mesh[arg.dat].blame(error),
        None => error,
    }
}
