//! Converts a `lop2_loop_spec`.

use std::ffi::{CStr, c_char, c_int};
use std::sync::Arc;

use lop2_loop_abi::{
    self as abi, OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO, lop2_arg_spec, lop2_loop_spec, lop2_pointer,
};

use super::device_facts;
use crate::abi::{array, at_least, text};
use crate::base::{Access, Result, Scalar, Target, TypeName};
use crate::pattern::{Expectation, Kind, Parameter};
use crate::task::{Bodies, Change, Constants, Measure, Pointer, Translated, Usage};

/// # Safety
/// `spec` is as `lop2_loop_spec` describes it.
pub unsafe fn decode(spec: &lop2_loop_spec, target: Target) -> Result<Translated> {
    // SAFETY: the caller vouches for the strings and arrays, which last as long as the program.
    unsafe {
        let optional = |string: *const c_char| (!string.is_null()).then(|| text(string).into_owned());
        let source = (!spec.device_source.is_null()).then(|| CStr::from_ptr(spec.device_source).to_str().ok());
        let args = items(spec.args, spec.nargs, "args")?;
        let candidates = items(spec.candidates, spec.ncandidates, "candidates")?;
        let constants = items(spec.constants, spec.nconstants, "constants")?;
        let constants = Constants::new(constants, |it, offset| pointers(it.pointers, it.npointers, offset));
        Ok(Translated {
            target,
            file: text(spec.file).into_owned(),
            loop_name: optional(spec.loop_name),
            expected: args.iter().map(|arg| expectation(arg, &text(arg.number_type))).collect(),
            bodies: Bodies::new(spec, args, candidates, text(spec.scalar_reason).into_owned()),
            usages: args.iter().map(|arg| usage(&arg.usage)).collect(),
            extents: args.iter().map(|arg| usize::try_from(arg.extent_bytes).ok()).collect(),
            serial_reason: optional(spec.serial_reason),
            effects: spec.effects,
            captures: items(spec.captures, spec.ncaptures, "captures")?,
            relies_on: items(spec.relies_on, spec.nrelies_on, "relies_on")?,
            device_source: source.flatten().ok_or_else(|| text(spec.host_reason).into_owned()),
            measure: spec
                .device_facts
                .as_ref()
                .map(|it| Measure::new(it.narrays as usize, it.measure))
                .unwrap_or_default(),
            facts: Arc::new(device_facts::decode(spec.device_facts, constants.places(), args.len())?),
            constants,
        })
    }
}

/// # Safety
/// There are that many, for as long as the program runs.
unsafe fn items<T>(first: *const T, count: c_int, name: &str) -> Result<&'static [T]> {
    // SAFETY: the caller vouches for them.
    unsafe { array(first, at_least(0, count, name)?, 1, name) }
}

/// The pointers of a value that stands at `offset` in its holder.
///
/// # Safety
/// `first` is an array of `count`, each as `lop2_pointer` describes it.
unsafe fn pointers(first: *const lop2_pointer, count: c_int, offset: usize) -> Vec<Pointer> {
    // SAFETY: the caller vouches for the arrays and the strings.
    let decode = |position: c_int| unsafe {
        let pointer = *first.add(position as usize);
        Pointer {
            name: text(pointer.name).into_owned(),
            offset: offset + pointer.offset,
            extent: pointer.extent,
            value_bytes: pointer.value_bytes.max(1),
            pointers: pointers(pointer.pointers, pointer.npointers, 0),
        }
    };
    (0..count).map(decode).collect()
}

fn expectation(arg: &lop2_arg_spec, number_type: &str) -> Expectation {
    let known = |value: c_int| usize::try_from(value).ok();
    let number = Scalar::identify(TypeName::parse(number_type).name, known(arg.number_bytes).unwrap_or(0));
    Expectation {
        kind: match arg.kind {
            OP_ARG_DAT => Some(Kind::Dat),
            OP_ARG_GBL => Some(Kind::Global),
            OP_ARG_IDX => Some(Kind::Index),
            OP_ARG_INFO => known(arg.access).map(Kind::Info),
            _ => None,
        },
        access: Access::from_code(arg.access),
        dim: known(arg.dim),
        parameter: Parameter { value_bytes: known(arg.value_bytes).unwrap_or(0), number },
        indirect: known(arg.indirect).map(|indirect| indirect != 0),
        slots: known(arg.slots),
        optional: arg.optional,
        same_entry_as: arg.same_entry_as as usize,
        same_dat_as: arg.same_dat_as as usize,
    }
}

fn usage(usage: &abi::Usage) -> Usage {
    Usage {
        change: match usage.change {
            abi::Change::None => Change::None,
            abi::Change::Adds => Change::Adds,
            abi::Change::Lowers => Change::Lowers,
            abi::Change::Raises => Change::Raises,
            abi::Change::Flags => Change::Flags(usage.flag),
            abi::Change::Assigns => Change::Assigns,
            abi::Change::Updates => Change::Updates,
            abi::Change::Unseen => Change::Unseen,
        },
        reading: usage.reading,
        assigns_first: usage.assigns_first,
        resembles: match usage.resembles {
            abi::Change::Adds => Some(Access::Increment),
            abi::Change::Lowers => Some(Access::Min),
            abi::Change::Raises => Some(Access::Max),
            _ => None,
        },
        followers: usage.followers,
    }
}
