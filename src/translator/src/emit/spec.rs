//! The initialisers of `lop2_loop_spec` and `lop2_arg_spec`. Fields stand in the order that `lop2/loop_abi.h` has them.

use super::{spell, usage};
use crate::description::{Arg, Capture, Kernel, Loop, Param, Role};
use crate::lanes::Plan;
use crate::summary::Signs;
use crate::usage::Usage;

/// What was emitted for one pattern of arguments.
pub struct Bodies {
    pub has_scalar: bool,
    /// The number of candidates, as C++.
    pub candidates: Option<String>,
    /// Why it has no lanes, if so.
    pub scalar_reason: Option<String>,
    /// The body for reproducible loops.
    pub steady: Option<&'static str>,
    pub steady_in_lanes: bool,
    /// For each argument whose dim is not known, the one that lanes need.
    pub lanes_dims: Vec<Option<usize>>,
    pub explanation: String,
}

fn string_or_null(text: Option<&str>) -> String {
    text.map_or("nullptr".into(), spell::string)
}

pub fn of_arg(position: usize, arg: &Arg, param: &Param, usage: &Usage, lanes: Option<&Plan>) -> String {
    let known = |value: Option<usize>| value.map_or("LOP2_UNKNOWN".into(), |value| value.to_string());
    let (kind, access, comment) = match arg.role {
        Some(Role::Global(access)) => (Some(0), access.map(|it| it as usize), "global"),
        Some(Role::Dat(access)) => (Some(1), access.map(|it| it as usize), "dat"),
        Some(Role::Index) => (Some(2), None, "index"),
        Some(Role::Info(followed)) => (Some(3), followed, "info"),
        None => (None, None, "unknown"),
    };
    let value_bytes = if param.value_type == "void" { "0".into() } else { format!("sizeof(value{position})") };
    let number = param.numbers.map(|(scalar, _)| scalar);
    let fields = [
        known(kind),
        known(access),
        known(arg.dim),
        value_bytes,
        string_or_null(number.map(spell::scalar)),
        number.map_or(0, |scalar| scalar.bytes()).to_string(),
        known(arg.indirect.map(usize::from)),
        known(arg.slots),
        usize::from(arg.optional).to_string(),
        arg.same_entry_as.to_string(),
        arg.same_dat_as.to_string(),
        lanes.and_then(|plan| plan.operands[position].inferred_dim()).unwrap_or(0).to_string(),
        usize::from(lanes.is_some_and(|plan| plan.is_in_order(position))).to_string(),
        usage::initialiser(usage),
    ];
    format!("  {{{}}}, // {comment} {}\n", spell::list(fields), param.name)
}

pub fn of_capture(capture: &Capture) -> String {
    let closure_offset = match (capture.closure_offset, &capture.name) {
        (Some(offset), None) => offset.to_string(),
        (Some(offset), Some(_)) => format!("LOP2_WITH_CLANG({offset})"),
        (None, _) => "LOP2_UNKNOWN".into(),
    };
    let fields = [
        string_or_null(capture.name.as_deref()),
        closure_offset,
        capture.closure_bytes.to_string(),
        usize::from(capture.by_address).to_string(),
        capture.object_bytes.to_string(),
        capture.offset.to_string(),
        usize::from(capture.is_reference).to_string(),
        capture.bytes.to_string(),
    ];
    format!("{{{}}}", spell::list(fields))
}

/// The line that a call tells the library.
pub fn line(call: u32, name: u32) -> String {
    if call == name { call.to_string() } else { format!("LOP2_LINE({call}, {name})") }
}

fn signs(Signs { prints, throws, compares_addresses, looks }: Signs) -> String {
    let flags = [
        (prints, "LOP2_PRINTS"),
        (throws, "LOP2_THROWS"),
        (compares_addresses, "LOP2_COMPARES_ADDRESSES"),
        (looks, "LOP2_LOOKS"),
    ];
    let names: Vec<&str> = flags.into_iter().filter_map(|(is_set, name)| is_set.then_some(name)).collect();
    if names.is_empty() { "0".into() } else { names.join(" | ") }
}

pub fn of_loop(namespace: &str, pattern: usize, kernel: &Kernel, par_loop: &Loop, bodies: &Bodies) -> String {
    let of_kernel = |has: bool, name: &str| if has { format!("{namespace}::{name}") } else { "nullptr".into() };
    let of_pattern = |has: bool, name: &str| of_kernel(has, &format!("pattern{pattern}::{name}"));
    let constants = kernel.device.as_ref().map_or(0, |device| device.constants.len());
    let (address, unit) = match kernel.callee.is_anonymous() {
        true => ("nullptr".into(), "&lop2::this_unit"),
        false => (format!("reinterpret_cast<const void *>({namespace}::kernel)"), "nullptr"),
    };
    let captures = kernel.callee.captures().len();
    let fields = [
        ("kernel", address),
        ("name", spell::string(&kernel.name)),
        ("file", spell::string(&par_loop.location.file)),
        ("line", line(par_loop.location.line, par_loop.name_line)),
        ("loop_name", string_or_null(par_loop.name.as_deref())),
        ("nargs", par_loop.args.len().to_string()),
        ("args", of_pattern(!par_loop.args.is_empty(), "arg_specs")),
        ("scalar", of_pattern(bodies.has_scalar, "scalar")),
        ("lanes", of_pattern(bodies.scalar_reason.is_none(), "lanes")),
        ("ncandidates", bodies.candidates.clone().unwrap_or("0".into())),
        ("candidates", of_pattern(bodies.candidates.is_some(), "candidates")),
        ("scalar_reason", string_or_null(bodies.scalar_reason.as_deref())),
        ("serial_reason", string_or_null(kernel.serial.as_deref())),
        ("device_source", of_kernel(kernel.device.is_ok(), "device_source")),
        ("device_facts", of_kernel(kernel.device.is_ok(), "device_facts")),
        ("host_reason", string_or_null(kernel.device.as_ref().err().map(String::as_str))),
        ("nconstants", constants.to_string()),
        ("constants", of_kernel(constants > 0, "constants")),
        ("unit", unit.into()),
        ("steady", of_pattern(bodies.steady.is_some(), bodies.steady.unwrap_or_default())),
        ("steady_in_lanes", usize::from(bodies.steady_in_lanes).to_string()),
        ("nrelies_on", kernel.relies_on.len().to_string()),
        ("relies_on", of_kernel(!kernel.relies_on.is_empty(), "relies_on")),
        ("ncaptures", captures.to_string()),
        ("captures", of_kernel(captures > 0, "captures")),
        ("signs", signs(kernel.signs)),
    ];
    let lines: String = fields.iter().map(|(name, value)| format!("      {value}, // {name}\n")).collect();
    format!("    {{\n{lines}    }},\n")
}
