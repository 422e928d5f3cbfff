//! Writes the device kernel that runs a user's kernel over elements: one thread for an element, on rows in registers.

use std::iter::zip;

use lop2_loop_abi::device_source::{ROOT, value_type};

use super::body::row_type;
use super::joined::Fused;
use super::known::Known;
use super::program::{LoopProgram, VALUES_ALIGNMENT};
use super::team::Team;
use super::workspace::Workspace;
use super::{names, record, walk};
use crate::base::Scalar;
use crate::device::UNFUSED;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Kind, Retyped};
use crate::task::DeviceCode;

/// Constant memory holds 64 KiB.
const LARGEST_CONSTANTS: usize = 60 << 10;

pub fn loop_source(program: &LoopProgram, code: &DeviceCode) -> String {
    let team = program.team.as_ref();
    // A team's threads read different entries of a table at once, which constant memory would serve in turn.
    let is_uniform = team.is_none_or(|team| team.size == 1);
    let lines = [
        constant_space(code.constants.len() <= LARGEST_CONSTANTS && is_uniform),
        users_source(code, &program.known, team.is_some()),
        team.map_or_else(String::new, Team::source),
    ];
    around(program, lines.join("\n"))
}

/// The same for a fused program, with the `codes` of its stages.
pub fn fused_source(program: &LoopProgram, codes: &[&DeviceCode]) -> String {
    let Fused { fusion, known } = program.as_fused();
    let bytes: usize = zip(codes, known).map(|(code, known)| code.constants.len() + known.tables_bytes()).sum();
    let mut lines = vec![constant_space(bytes <= LARGEST_CONSTANTS), include_str!("fused.cuh").to_owned()];
    for (number, stage) in fusion.stages.iter().enumerate() {
        let namespace = names::namespace(number);
        lines.push(set_apart(&users_source(codes[number], &known[number], false), &namespace));
        let alias = |(own, position)| format!("using {} = {namespace}::{};", value_type(position), value_type(own));
        lines.extend(stage.args.clone().enumerate().map(alias));
    }
    around(program, lines.join("\n"))
}

fn constant_space(is_constant: bool) -> String {
    format!("#define LOP2_CONSTANT {}", if is_constant { "__constant__" } else { "__device__" })
}

/// What the translator has written, after the values that it is compiled for.
fn users_source(code: &DeviceCode, known: &Known, needs_addresses: bool) -> String {
    let addresses = (needs_addresses || !known.0.is_empty()).then(|| known.source(&code.facts));
    let bytes = code.constants.len();
    let check = (bytes > 0).then(|| format!("static_assert(sizeof lop2_constants >= {bytes});"));
    [addresses.unwrap_or_default(), code.source.to_owned(), check.unwrap_or_default()].join("\n")
}

/// One kernel's `source` in a namespace of its own, so that it can stand beside any other.
fn set_apart(source: &str, namespace: &str) -> String {
    let root = format!("{namespace}_root");
    let defined = source.lines().filter_map(|line| line.strip_prefix("#define LOP2_")?.split([' ', '(']).next());
    let undefinitions: String = defined.map(|name| format!("#undef LOP2_{name}\n")).collect();
    format!(
        "namespace {namespace} {{ namespace {root} {{}} }}\nnamespace {root} = {namespace}::{root};\n\
         #define {ROOT} {root}\nnamespace {namespace} {{\n{source}\n}}\n#undef {ROOT}\n{undefinitions}"
    )
}

/// The whole kernel, given the source of what it calls.
fn around(program: &LoopProgram, called: String) -> String {
    let mut lines = vec![
        layout::DEVICE_SOURCE.to_owned(),
        format!("namespace lop2 {{ constexpr unsigned THREADS = {}; }}", program.shape.threads),
        include_str!("loop.cuh").to_owned(),
        if program.is_in_order { format!("{UNFUSED}\n{}", include_str!("sum.cuh")) } else { String::new() },
        program.workspace.as_ref().map_or_else(String::new, workspace),
        called,
        "#line 1 \"lop2-loop.cu\"".to_owned(),
    ];
    lines.push("namespace lop2 {".to_owned());
    lines.extend(program.pattern.0.iter().enumerate().filter_map(retype));
    lines.extend(record::definition(program));
    lines.extend(parameter(program));
    lines.extend(walk::run(program));
    lines.push("} // namespace lop2\nLOP2_ENTRY(lop2::THREADS, lop2::Parameter) { lop2::run(p); }\n".to_owned());
    lines.join("\n")
}

/// Hides the kernel's own type for an argument's values, where rows do not consist of those.
fn retype((position, arg): (usize, &ArgPattern)) -> Option<String> {
    let value = value_type(position);
    let number = match arg.retyped? {
        Retyped::Bytes => return Some(format!("struct {value} {{ char bytes[{}]; }};", arg.value_bytes)),
        Retyped::Numbers(Scalar::F64) => "double",
        Retyped::Numbers(Scalar::F32) => "float",
        Retyped::Numbers(Scalar::I8) => "signed char",
        Retyped::Numbers(Scalar::I16) => "short",
        Retyped::Numbers(Scalar::I32) => "int",
        Retyped::Numbers(Scalar::I64) => "long long",
        Retyped::Numbers(Scalar::U8) => "unsigned char",
        Retyped::Numbers(Scalar::U16) => "unsigned short",
        Retyped::Numbers(Scalar::U32) => "unsigned",
        Retyped::Numbers(Scalar::U64) => "unsigned long long",
        Retyped::Numbers(Scalar::Bool) => "bool",
    };
    Some(format!("using {value} = {number};"))
}

fn workspace(Workspace { workers, bytes, .. }: &Workspace) -> String {
    let sizes =
        format!("constexpr unsigned WORKERS = {workers};\nconstexpr unsigned long long WORKSPACE_BYTES = {bytes};");
    format!("namespace lop2 {{\n{sizes}\n}}\n{}", include_str!("workspace.cuh"))
}

fn parameter(program: &LoopProgram) -> Vec<String> {
    let aligned = format!("alignas({VALUES_ALIGNMENT})");
    let mut lines = vec![format!("struct {aligned} Values {{")];
    lines.extend(program.reduces().then(|| "  Record start;".to_owned()));
    let input = |&(position, _): &(usize, usize)| {
        format!("  {aligned} {} a{position};", row_type(position, &program.pattern.0[position]))
    };
    lines.extend(program.inputs.iter().map(input));
    lines.push(format!("}};\nstatic_assert(sizeof(Values) == {});", program.values_bytes));
    lines.push("struct Parameter {\n  Launch launch;".to_owned());
    lines.extend(program.pattern.columns().map(|(position, slot)| format!("  const int *column{position}_{slot};")));
    let indices = program.pattern.0.iter().enumerate().filter(|(_, arg)| arg.kind == Kind::Index);
    lines.extend(indices.map(|(position, _)| format!("  const int *numbers{position};")));
    lines.extend(program.fused.iter().flat_map(Fused::visit_lists).map(|(name, ..)| format!("  VisitList {name};")));
    lines.extend(program.pattern.dats().map(|(at, arg)| {
        format!("  Table<{}, {}, {}> table{at};", value_type(at), arg.dim, arg.soa && !program.is_staged(at))
    }));
    lines.extend(
        program.fused.iter().flat_map(Fused::outputs).map(|dat| format!("  decltype(table{dat}) output{dat};")),
    );
    lines.push(format!(
        "  {aligned} {};\n}};",
        if program.has_inline_values() { "Values values" } else { "Values *values" }
    ));
    lines
}
