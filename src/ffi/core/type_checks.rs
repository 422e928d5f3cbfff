//! What the C++ layer asks when a type string, a dat or a dim does not fit the pointer beside it.

use std::ffi::{c_int, c_void};

use crate::abi::types::{op_arg, op_dat};
use crate::abi::{Flaw, Library, Text, at_least, boundary, severity_of_type, tolerate, while_loops_wait, with_library};
use crate::base::{Error, Result, TypeName, ensure};
use crate::upstream::known_faults::note_named_constant;

/// The mistake, unless `given` is a spelling of `actual`, which is empty for a type without a fixed string.
fn mistyped(object: &str, given: &str, actual: &str) -> Option<String> {
    let holds = if actual.is_empty() { "another type" } else { actual };
    let differs = actual.is_empty() || TypeName::parse(given).name != actual;
    differs.then(|| format!("the type is given as {given:?}, but {object} holds {holds}"))
}

fn array_of(name: &str) -> String {
    if name.is_empty() { "the variable".to_owned() } else { format!("the array of {name:?}") }
}

/// For the C++ layer: stops unless the type string `given`, for the object `name`, is a spelling of `actual`.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_check_type(call: Text<'_>, name: Text<'_>, given: Text<'_>, actual: Text<'_>) {
    let [call, name, given, actual] = [call, name, given, actual].map(Text::to_str);
    let Some(mistake) = mistyped(&array_of(&name), &given, &actual) else { return };
    // Upstream ignores a temporary dat's pointer but for its size, and stops at the others.
    if call == "op_decl_dat_temp" { tolerate(&call, mistake) } else { boundary(&call, || Err(Error::new(mistake))) }
}

/// For the C++ layer: the same for a global or an info, whose loop then reports the mistake.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_check_global(arg: *mut op_arg, given: Text<'_>, actual: Text<'_>) {
    let [given, actual] = [given, actual].map(Text::to_str);
    // SAFETY: the C++ layer passes an argument that it has just made.
    let arg = unsafe { &mut *arg };
    let Some(mistake) = mistyped("the global", &given, &actual) else { return };
    let severity = severity_of_type(&given, arg.size.checked_div(arg.dim).unwrap_or(0) as usize);
    while_loops_wait("op_arg_gbl", |library| {
        // SAFETY: the library keeps the type string.
        unsafe { library.arguments.flaws.mark(arg, Flaw { severity, mistake }) };
        Ok(())
    });
}

/// For the C++ layer: checks a constant's dim and address. `name` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_check_const(name: Text<'_>, dim: c_int, data: *const c_void) {
    if !name.as_ptr().is_null() {
        note_named_constant();
    }
    let check = || -> Result<()> {
        at_least(1, dim, "its dim")?;
        ensure!(!data.is_null(), "its data is NULL");
        Ok(())
    };
    if let Err(error) = check() {
        let name = name.to_str();
        let object = if name.is_empty() { "a constant".to_owned() } else { format!("constant {name:?}") };
        tolerate("op_decl_const", error.within(object).to_string());
    }
}

/// For the C++ layer: checks that a dat can be fetched into numbers of `size` bytes, which are `real` or whole.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_check_fetch(call: Text<'_>, dat: op_dat, size: usize, real: bool) {
    let words = |bytes: usize, real: bool| match (bytes, real) {
        (8, true) => "double".to_owned(),
        (4, true) => "float".to_owned(),
        _ => format!("{bytes}-byte {}", if real { "real" } else { "int" }),
    };
    with_library(&call.to_str(), |Library { views, runtime, .. }| {
        let dat = views.named_dat(&mut runtime.store, dat).map(|dat| &runtime.store.mesh[dat])?;
        let held = dat.shape.scalar();
        let Some(held) = held.filter(|held| (held.bytes(), held.is_real()) != (size, real)) else { return Ok(()) };
        let values = words(held.bytes(), held.is_real());
        let array = words(size, real);
        let mistake = format!("dat {:?} holds {values}, but the array holds {array}", dat.name);
        ensure!(size >= held.bytes(), "{mistake}");
        runtime.context.notices.tolerate(mistake)
    });
}
