//! Making a loop's arguments. A mistake in one is reported when the loop runs, with its name.

use std::ffi::{c_char, c_int};

use lop2_loop_abi::lop2_type_ops;

use crate::abi::types::*;
use crate::abi::{BLANK, Flaw, Library, OWN_INDEX, Text, UserType, at_least, while_loops_wait};
use crate::base::{Result, TypeName, limits};
use crate::mesh::layout;

/// A dat as an argument: its own row (`idx` -1, `OP_ID`), the row in slot `idx` of `map`, or those in the first `-idx`.
#[unsafe(no_mangle)]
pub extern "C" fn op_arg_dat(
    dat: op_dat,
    idx: c_int,
    map: op_map,
    dim: c_int,
    r#type: Text<'_>,
    acc: op_access,
) -> op_arg {
    op_opt_arg_dat(1, dat, idx, map, dim, r#type, acc)
}

/// `op_arg_dat`, but inactive if `opt` is 0. Then `dat` and `map` may be NULL, and the kernel must not use its pointer.
#[unsafe(no_mangle)]
pub extern "C" fn op_opt_arg_dat(
    opt: c_int,
    dat: op_dat,
    idx: c_int,
    map: op_map,
    dim: c_int,
    r#type: Text<'_>,
    acc: op_access,
) -> op_arg {
    // It is filled in place, as a result would be copied out through each layer of the boundary.
    let mut arg = op_arg { dat, map, dim, idx, acc, opt: (opt != 0).into(), ..BLANK };
    while_loops_wait("op_arg_dat", |Library { views, arguments, runtime, .. }| {
        arg.r#type = arguments.type_names.spelling(r#type);
        views.fill_addresses(&mut runtime.store, &mut arg)
    });
    arg
}

/// The element's local number (`idx` -1, `OP_ID`), or its local entry in slot `idx` of `map`, as an `int`.
#[unsafe(no_mangle)]
pub extern "C" fn op_arg_idx(idx: c_int, map: op_map) -> op_arg {
    let mut arg = op_arg { map, idx, ..OWN_INDEX };
    while_loops_wait("op_arg_idx", |Library { views, runtime, .. }| views.fill_addresses(&mut runtime.store, &mut arg));
    arg
}

/// `dim` values of `size` bytes at `data`, as an argument. NULL makes it inactive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_gbl_char(
    data: *mut c_char,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    acc: op_access,
) -> op_arg {
    // SAFETY: the program keeps the variable until its loop has run.
    unsafe { op_opt_arg_gbl_char(1, data, dim, r#type, size, acc) }
}

/// `op_arg_gbl_char`, but inactive if `opt` is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_opt_arg_gbl_char(
    opt: c_int,
    data: *mut c_char,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    acc: op_access,
) -> op_arg {
    let opt = (opt != 0 && !data.is_null()).into();
    let mut arg = op_arg { data, dim, acc, argtype: OP_ARG_GBL, opt, ..BLANK };
    while_loops_wait("op_arg_gbl", |Library { arguments, .. }| {
        arguments.globals_made += 1;
        arg.r#type = arguments.type_names.spelling(r#type);
        match global_bytes(dim, size) {
            Ok(bytes) => arg.size = bytes as c_int,
            // SAFETY: the library keeps the type string.
            Err(error) => unsafe { arguments.flaws.mark(&mut arg, Flaw::fatal(error)) },
        }
        Ok(())
    });
    arg
}

fn global_bytes(dim: c_int, size: c_int) -> Result<usize> {
    let bytes = layout::extent(dim.max(0) as usize, at_least(1, size, "the size of the global's values")?);
    limits::at_most(limits::ROW_BYTES, bytes, "the global's size in bytes")
}

/// Values that the kernel writes along with the `OP_MIN` or `OP_MAX` argument at position `ref`, counted from 0. After
/// the loop they are those of the winning element, on every rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn op_arg_info_char(
    data: *mut c_char,
    dim: c_int,
    r#type: Text<'_>,
    size: c_int,
    r#ref: c_int,
) -> op_arg {
    // SAFETY: the program keeps the variable until its loop has run.
    op_arg { argtype: OP_ARG_INFO, ..unsafe { op_arg_gbl_char(data, dim, r#type, size, r#ref) } }
}

/// For the C++ layer: says how to reduce values of the program's own type. Only the first call for a type counts.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_declare_type(r#type: Text<'_>, size: c_int, ops: lop2_type_ops) {
    while_loops_wait("op_arg_gbl", |library| {
        let spelling = r#type.to_str();
        let size = at_least(1, size, "the size of a value")?;
        library.arguments.user_types.declare(TypeName::parse(&spelling).name, size, UserType(ops));
        Ok(())
    });
}
