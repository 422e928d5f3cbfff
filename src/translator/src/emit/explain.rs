//! What `--explain` and the translator's notes say of each call.

use super::spec::Bodies;
use crate::Report;
use crate::description::{Access, Arg, Kernel, Location, Loop, Param, Role};
use crate::usage::{Change, Reading, Usage, describe};

pub fn untranslated(location: &Location, reason: &str) -> Report {
    Report {
        call: location.to_string(),
        cpu: format!("untranslated: {reason}"),
        serial_reason: Some(reason.into()),
        host_reason: Some(reason.into()),
        ..Report::default()
    }
}

/// `all` are the file's loops, among which this call may have other kernels and patterns.
pub fn translated(kernel: &Kernel, par_loop: &Loop, bodies: &Bodies, all: &[Loop]) -> Report {
    let params = &kernel.params[..kernel.params.len() - kernel.callee.captures().len()];
    let args = || std::iter::zip(&par_loop.args, params).zip(&kernel.usages);
    let in_turn = args().find_map(|((arg, param), usage)| why_in_turn(arg, param, usage, &par_loop.args));
    let in_turn = in_turn.filter(|_| kernel.serial.is_none());

    let on_this_line = || all.iter().filter(|other| other.location == par_loop.location);
    let mut at_run_time = Vec::new();
    if par_loop.is_by_pointer && on_this_line().any(|other| other.is_by_pointer && other.kernel != par_loop.kernel) {
        at_run_time.push("this is one of several kernels that the call may get".to_owned());
    }
    if let patterns @ 2.. = on_this_line().filter(|other| other.kernel == par_loop.kernel).count() {
        at_run_time.push(format!("its arguments take one of {patterns} forms, and with any other it runs scalar"));
    }
    for (param, dim) in std::iter::zip(params, &bodies.lanes_dims).filter_map(|(param, dim)| Some((param, (*dim)?))) {
        at_run_time.push(format!("lanes take `{}` to have dim {dim}", param.name));
    }
    let in_order = args().filter(|((arg, _), usage)| may_need_order(arg, usage) && kernel.serial.is_none());
    at_run_time.extend(in_order.map(|((_, param), _)| {
        format!("it runs on one CPU thread if elements meet at a row of `{}`, which is not OP_RW", param.name)
    }));

    Report {
        call: format!("{}: {}", par_loop.location, kernel.name),
        cpu: in_turn.as_ref().map_or(bodies.explanation.clone(), |reason| format!("scalar, on one thread: {reason}")),
        host_reason: kernel.device.as_ref().err().cloned().or(in_turn.clone()),
        serial_reason: kernel.serial.clone().or(in_turn),
        usage: Some(describe(&kernel.usages, params)),
        at_run_time,
    }
}

/// Whether other results depend on which elements have changed an argument so far.
fn leaks(usage: &Usage, args: &[Arg]) -> bool {
    let is_info = |follower: &usize| matches!(args[*follower].role, Some(Role::Info(_))) || args[*follower].optional;
    usage.reading == Reading::Changing || !usage.followers.iter().all(is_info)
}

/// Why the library will run the elements one after another for the sake of a global, as docs/kernels.md has it.
fn why_in_turn(arg: &Arg, param: &Param, usage: &Usage, args: &[Arg]) -> Option<String> {
    let Some(Role::Global(Some(declared))) = arg.role.filter(|_| !arg.optional) else { return None };
    let name = &param.name;
    let is_parallel = match (declared, usage.change) {
        (_, Change::None) => true,
        (Access::ReadWrite, _) => {
            return Some(format!("`{name}` is an OP_RW global; pass it as OP_INC, OP_MIN or OP_MAX, or as OP_WORK"));
        }
        (Access::Work, _) if usage.assigns_first => true,
        (Access::Increment | Access::Min | Access::Max, _) if param.op2_type.is_none() => true,
        (Access::Write | Access::Work, Change::Assigns) | (_, Change::Lowers | Change::Raises | Change::Flags(_)) => {
            !leaks(usage, args)
        }
        (_, Change::Adds) => usage.reading == Reading::None && !leaks(usage, args),
        _ => false,
    };
    let remedy = "make it a plain sum, minimum or maximum, with op_arg_info for what goes with one";
    (!is_parallel).then(|| format!("it does more with `{name}` than {declared} allows; {remedy}"))
}

/// Whether a kernel does something through a map that depends on the order of elements, and that its call does not declare.
fn may_need_order(arg: &Arg, usage: &Usage) -> bool {
    arg.indirect == Some(true)
        && match arg.role {
            Some(Role::Dat(Some(Access::Read | Access::Increment))) => {
                matches!(usage.change, Change::Assigns | Change::Updates) || usage.reading == Reading::Changing
            }
            Some(Role::Dat(Some(Access::Write))) => usage.change == Change::Updates && !usage.assigns_first,
            _ => false,
        }
}
