//! The initialisers that tell the library of a loop's bodies, and of what they assume.

use std::collections::BTreeSet;

use lop2_loop_abi as abi;
use lop2_loop_abi::{OP_ARG_DAT, OP_ARG_GBL, OP_ARG_IDX, OP_ARG_INFO};

use crate::abi::{enumerator, flags, initialiser, or_null, or_unknown, string_or_null};
use crate::call::{Access, Loop, Role};
use crate::description::{Capture, KernelInfo};
use crate::plan::{Bodies, KernelPlan, Reproducible};
use crate::spell;
use crate::usage::{Change, Reading, Usage};

pub fn of_arg(kernel: &KernelInfo, bodies: &Bodies, position: usize) -> String {
    let arg = &bodies.args[position];
    let param = &kernel.params[position];
    let lanes = bodies.traced.as_ref().ok();
    let (kind, access) = match arg.role {
        Some(Role::Global(access)) => (Some(OP_ARG_GBL), or_unknown(access.map(Access::code))),
        Some(Role::Dat(access)) => (Some(OP_ARG_DAT), or_unknown(access.map(Access::code))),
        Some(Role::Index) => (Some(OP_ARG_IDX), or_unknown(None::<usize>)),
        Some(Role::Info(followed)) => (Some(OP_ARG_INFO), or_unknown(followed)),
        None => (None, or_unknown(None::<usize>)),
    };
    let number = param.numbers.map(|(scalar, _)| scalar);
    let spec = initialiser!(lop2_arg_spec {
        kind: or_unknown(kind),
        access: access,
        dim: or_unknown(arg.dim),
        value_bytes: if param.value_type == "void" { "0".into() } else { format!("sizeof(value{position})") },
        number_type: string_or_null(number.map(spell::scalar)),
        number_bytes: number.map_or(0, |scalar| scalar.bytes()),
        indirect: or_unknown(arg.indirect.map(usize::from)),
        slots: or_unknown(arg.slots),
        optional: arg.optional,
        same_entry_as: arg.same_entry_as,
        same_dat_as: arg.same_dat_as,
        lanes_dim: lanes.and_then(|plan| plan.operands[position].inferred_dim()).unwrap_or(0),
        in_order: lanes.is_some_and(|plan| plan.is_in_order(position)),
        extent_bytes: or_unknown(bodies.extents[position].filter(|&bytes| i32::try_from(bytes).is_ok())),
        usage: of_usage(&kernel.usages[position]),
    });
    format!("// {}\n  {spec}", param.name)
}

fn of_usage(usage: &Usage) -> String {
    let flag = match usage.change {
        Change::Flags(number) if number.scalar.is_floating() => number.as_real().to_bits(),
        Change::Flags(number) => number.as_integer() as u64,
        _ => 0,
    };
    // A follower that has no bit counts as any other result that depends on the values.
    let followers =
        usage.followers.iter().try_fold(0, |bits, position| Some(bits | 1u64.checked_shl(*position as u32)?));
    initialiser!(Usage {
        change: of_change(usage.change),
        reading: enumerator(if followers.is_some() { usage.reading } else { Reading::Changing }),
        assigns_first: usage.assigns_first,
        resembles: of_change(usage.resembles),
        followers: format!("{:#x}u", followers.unwrap_or(0)),
        flag: format!("{flag:#x}u"),
    })
}

fn of_change(change: Change) -> String {
    enumerator(match change {
        Change::None => abi::Change::None,
        Change::Adds => abi::Change::Adds,
        Change::Lowers => abi::Change::Lowers,
        Change::Raises => abi::Change::Raises,
        Change::Flags(_) => abi::Change::Flags,
        Change::Assigns => abi::Change::Assigns,
        Change::Updates => abi::Change::Updates,
        Change::Unseen => abi::Change::Unseen,
    })
}

pub fn of_capture(capture: &Capture) -> String {
    initialiser!(lop2_capture {
        name: string_or_null(capture.name.as_ref()),
        closure_offset: match capture.closure_offset {
            Some(offset) if capture.name.is_some() => format!("LOP2_WITH_CLANG({offset})"),
            offset => or_unknown(offset),
        },
        closure_bytes: capture.closure_bytes,
        by_address: capture.by_address,
        object_bytes: capture.object_bytes,
        offset: capture.offset,
        is_reference: capture.is_reference,
        bytes: capture.bytes,
    })
}

/// The line that a call tells the library.
fn line(call: u32, name: u32) -> String {
    if call == name { call.to_string() } else { format!("LOP2_LINE({call}, {name})") }
}

/// One for each pattern of a kernel, or for each call of one that the library knows by its line.
pub fn of_loops(planned: &KernelPlan) -> Vec<String> {
    let mut patterns = BTreeSet::new();
    let listed =
        planned.loops.iter().filter(|(_, pattern)| patterns.insert(pattern) || planned.kernel.callee.is_anonymous());
    listed.map(|&(par_loop, pattern)| of_loop(planned, par_loop, pattern)).collect()
}

fn of_loop(KernelPlan { number, kernel, patterns, .. }: &KernelPlan, par_loop: &Loop, pattern: usize) -> String {
    let namespace = format!("lop2_kernel{number}");
    let bodies = &patterns[pattern];
    let of_kernel = |has: bool, name: &str| or_null(has.then(|| format!("{namespace}::{name}")));
    let of_pattern = |has: bool, name: &str| of_kernel(has, &format!("pattern{pattern}::{name}"));
    let is_anonymous = kernel.callee.is_anonymous();
    let constants = kernel.device.as_ref().map_or(0, |device| device.constants.len());
    let captures = kernel.callee.captures().len();
    initialiser!(lop2_loop_spec {
        kernel: or_null((!is_anonymous).then(|| format!("reinterpret_cast<const void *>({namespace}::kernel)"))),
        name: spell::string(&kernel.name),
        file: spell::string(&par_loop.location.file),
        line: line(par_loop.location.line, par_loop.name_line),
        loop_name: string_or_null(par_loop.name.as_ref()),
        nargs: par_loop.args.len(),
        args: of_pattern(!par_loop.args.is_empty(), "arg_specs"),
        scalar: of_pattern(bodies.has_scalar, "scalar"),
        lanes: of_pattern(bodies.lanes().is_ok(), "lanes"),
        ncandidates: number_of_candidates(bodies),
        candidates: of_pattern(!bodies.choice.candidates.is_empty(), "candidates"),
        scalar_reason: string_or_null(bodies.lanes().err()),
        serial_reason: string_or_null(kernel.safety.serial.as_ref()),
        device_source: of_kernel(kernel.device.is_ok(), "device_source"),
        device_facts: of_kernel(kernel.device.is_ok(), "device_facts"),
        host_reason: string_or_null(kernel.device.as_ref().err()),
        nconstants: constants,
        constants: of_kernel(constants > 0, "constants"),
        unit: or_null(is_anonymous.then_some("&lop2::this_unit")),
        reproducible: match bodies.reproducible {
            Some(Reproducible::OwnLanes(_)) => of_pattern(true, "reproducible::lanes"),
            Some(Reproducible::Lanes) => of_pattern(true, "lanes"),
            _ => of_pattern(bodies.reproducible.is_some(), "scalar"),
        },
        reproducible_in_lanes: matches!(bodies.reproducible, Some(Reproducible::Lanes | Reproducible::OwnLanes(_))),
        nrelies_on: kernel.safety.relies_on.len(),
        relies_on: of_kernel(!kernel.safety.relies_on.is_empty(), "relies_on"),
        ncaptures: captures,
        captures: of_kernel(captures > 0, "captures"),
        effects: flags!(
            LOP2_PRINTS if kernel.safety.side_effects.prints,
            LOP2_THROWS if kernel.safety.side_effects.throws,
            LOP2_COMPARES_ADDRESSES if kernel.safety.side_effects.compares_addresses,
            LOP2_USES_HANDLES if kernel.safety.side_effects.uses_handles,
        ),
    })
}

fn number_of_candidates(Bodies { choice, .. }: &Bodies) -> String {
    let count = choice.candidates.len() + usize::from(choice.may_look_ahead);
    if choice.candidates.len() > 1 { format!("lop2::dense::with_same_bits({count})") } else { count.to_string() }
}
