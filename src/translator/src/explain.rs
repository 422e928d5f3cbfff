//! What `--explain` and the translator's notes say of each call.

use lop2_loop_abi::BodyKind;

use crate::call::{Access, Arg, Loop, Param, Role};
use crate::description::{KernelInfo, Unconverted, Unit};
use crate::plan::{Bodies, Plan};
use crate::spell;
use crate::usage::{Change, Reading, Usage, describe};
use crate::waiting::Outcome;

/// What became of one `op_par_loop` call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// The call's file, line and kernel.
    pub call: String,
    /// How it runs on a CPU, and why.
    pub cpu: String,
    /// Why it runs on one thread, if so.
    pub serial_reason: Option<String>,
    /// Why it cannot run on a GPU, if so.
    pub host_reason: Option<String>,
    /// What its kernel does with its parameters, if that is known.
    pub usage: Option<String>,
    /// Whether it may wait for later loops, or else why its chain ends there. That may depend on the calls before it.
    pub chain: Vec<String>,
    /// What all this depends on that only a run can show.
    pub at_run_time: Vec<String>,
}

/// In the order of the calls' lines.
pub fn all(unit: &Unit, plan: &Plan) -> Vec<Report> {
    let mut reports = Vec::new();
    for planned in &plan.kernels {
        for &(par_loop, pattern) in &planned.loops {
            let report = translated(planned.kernel, par_loop, &planned.patterns[pattern], &unit.loops);
            reports.push((&par_loop.location, report));
        }
    }
    for (location, reason) in &unit.untranslated {
        reports.push((location, as_it_is(location.to_string(), "untranslated", reason)));
    }
    for Unconverted { location, name, reason } in &unit.unconverted {
        reports.push((location, as_it_is(name.clone(), "as Fortran, on one thread", reason)));
    }
    for (location, report) in &mut reports {
        let outcomes = unit.waiting.outcomes.iter().filter(|(at, _)| at == *location);
        report.chain = in_chains(&outcomes.map(|(_, outcome)| outcome).collect::<Vec<_>>());
    }
    reports.sort_by_key(|(location, _)| (&location.file, location.line));
    reports.dedup();
    reports.into_iter().map(|(_, report)| report).collect()
}

fn in_chains(outcomes: &[&Outcome]) -> Vec<String> {
    let sometimes = if outcomes.len() > 1 { "in some calls, " } else { "" };
    let describe = |outcome: &&Outcome| match outcome {
        Outcome::Ends(reason) => format!("{sometimes}ends here: {reason}"),
        Outcome::Waits { discards, follows_pointers } => {
            let results = if *discards { ", and nothing reads its results" } else { "" };
            let unless = if *follows_pointers { ", unless some file may keep a pointer from dat->data" } else { "" };
            format!("{sometimes}waits{results}{unless}")
        }
    };
    outcomes.iter().map(describe).collect()
}

fn as_it_is(call: String, how: &str, reason: &str) -> Report {
    Report {
        call,
        cpu: format!("{how}: {reason}"),
        serial_reason: Some(reason.into()),
        host_reason: Some(reason.into()),
        ..Report::default()
    }
}

/// `all` are the file's loops, among which this call may have other kernels and patterns.
fn translated(kernel: &KernelInfo, par_loop: &Loop, bodies: &Bodies, all: &[Loop]) -> Report {
    let params = &kernel.params[..kernel.declared_params];
    let args = || std::iter::zip(&par_loop.args, params).zip(&kernel.usages);
    let in_turn = args().find_map(|((arg, param), usage)| why_in_turn(arg, param, usage, &par_loop.args));
    let in_turn = in_turn.filter(|_| kernel.safety.serial.is_none());

    let on_this_line = || all.iter().filter(|other| other.location == par_loop.location);
    let mut at_run_time = Vec::new();
    if par_loop.is_by_pointer && on_this_line().any(|other| other.is_by_pointer && other.kernel != par_loop.kernel) {
        at_run_time.push("this is one of several kernels that the call may get".to_owned());
    }
    if let patterns @ 2.. = on_this_line().filter(|other| other.kernel == par_loop.kernel).count() {
        at_run_time.push(format!("its arguments take one of {patterns} forms, and with any other it runs scalar"));
    }
    for (param, operand) in params.iter().zip(bodies.lanes().map_or(&[][..], |lanes| &lanes.operands)) {
        at_run_time.extend(operand.inferred_dim().map(|dim| format!("lanes take `{}` to have dim {dim}", param.name)));
    }
    let in_order = args().filter(|((arg, _), usage)| may_need_order(arg, usage) && kernel.safety.serial.is_none());
    at_run_time.extend(in_order.map(|((_, param), _)| {
        format!("it runs on one CPU thread if elements meet at a row of `{}`, which is not OP_RW", param.name)
    }));

    Report {
        call: format!("{}: {}", par_loop.location, kernel.name),
        cpu: in_turn
            .as_ref()
            .map_or_else(|| on_the_cpu(kernel, bodies), |reason| format!("scalar, on one thread: {reason}")),
        host_reason: kernel.device.as_ref().err().cloned().or(in_turn.clone()),
        serial_reason: kernel.safety.serial.clone().or(in_turn),
        usage: Some(describe(&kernel.usages, params)),
        chain: Vec::new(),
        at_run_time,
    }
}

fn on_the_cpu(kernel: &KernelInfo, bodies: &Bodies) -> String {
    let candidates = &bodies.choice.candidates;
    match bodies.lanes() {
        lanes if !candidates.is_empty() && (lanes.is_err() || candidates.contains(&BodyKind::Lanes)) => {
            of_candidates(bodies)
        }
        Ok(lanes) => match &lanes.detour {
            Some(reason) => format!("SIMD lanes, but scalar for elements where {reason}"),
            None => "SIMD lanes".into(),
        },
        Err(reason) if kernel.safety.serial.is_some() => format!("scalar, on one thread: {reason}"),
        Err(reason) => format!("scalar: {reason}"),
    }
}

fn of_candidates(Bodies { choice, dense, .. }: &Bodies) -> String {
    let name = |candidate: &BodyKind| match candidate {
        BodyKind::Lanes => "SIMD lanes",
        BodyKind::Vectors => "vectors within an element",
        BodyKind::Scalar => "scalar",
    };
    let mut text = match &choice.candidates[..] {
        [others @ .., last] if !others.is_empty() => {
            format!("{} or {}, whichever times faster", spell::list(others.iter().map(name)), name(last))
        }
        only => only.iter().map(name).collect(),
    };
    let Some(dense) = dense else { return text };
    let case = |case: &Vec<i64>| {
        let numbers: Vec<String> = case.iter().filter(|number| **number > 0).map(i64::to_string).collect();
        numbers.join(" and ")
    };
    if choice.may_look_ahead {
        text += "; prefetching if that times faster";
    }
    if !dense.specialisation.cases.is_empty() {
        text += &format!("; specialised for counts of {}", spell::list(dense.specialisation.cases.iter().map(case)));
    }
    text.extend(dense.detour.as_ref().map(|reason| format!("; scalar for elements where {reason}")));
    text
}

/// Whether other results depend on which elements have changed an argument so far.
fn leaks(usage: &Usage, args: &[Arg]) -> bool {
    let is_info = |follower: &usize| matches!(args[*follower].role, Some(Role::Info(_))) || args[*follower].optional;
    usage.reading == Reading::Changing || !usage.followers.iter().all(is_info)
}

/// Why the library will run the elements one after another for the sake of a global.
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
    let hint = "make it a plain sum, minimum or maximum, with op_arg_info for what goes with one";
    (!is_parallel).then(|| format!("it does more with `{name}` than {declared} allows; {hint}"))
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
