//! Writes the device kernel that runs a user's kernel over elements: one thread for an element, on rows in registers.

use lop2_loop_abi::device_source::value_type;

use super::program::{LoopProgram, VALUES_ALIGNMENT};
use super::record;
use super::team::Team;
use super::walk::{self, columns, row_type};
use super::workspace::Workspace;
use crate::base::Scalar;
use crate::device::UNFUSED;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Kind, Retyped};
use crate::task::DeviceCode;

/// Constant memory holds 64 KiB.
const LARGEST_CONSTANTS: usize = 60 << 10;

pub fn loop_source(program: &LoopProgram, code: &DeviceCode) -> String {
    let constants_bytes = code.constants.len();
    // A team's threads read different entries of a table at once, which constant memory would serve in turn.
    let is_uniform = program.team.as_ref().is_none_or(|team| team.size == 1);
    let space = if constants_bytes <= LARGEST_CONSTANTS && is_uniform { "__constant__" } else { "__device__" };
    let has_addresses = !program.known.0.is_empty() || program.team.is_some();
    let mut lines = vec![
        layout::DEVICE_SOURCE.to_owned(),
        format!("namespace lop2 {{ constexpr unsigned THREADS = {}; }}", program.shape.threads),
        include_str!("loop.cuh").to_owned(),
        if program.is_in_order { format!("{UNFUSED}\n{}", include_str!("sum.cuh")) } else { String::new() },
        program.workspace.as_ref().map_or_else(String::new, workspace),
        format!("#define LOP2_CONSTANT {space}"),
        if has_addresses { program.known.source(&code.facts) } else { String::new() },
        code.source.to_owned(),
        program.team.as_ref().map_or_else(String::new, Team::source),
        "#line 1 \"lop2-loop.cu\"".to_owned(),
    ];
    if constants_bytes > 0 {
        lines.push(format!("static_assert(sizeof lop2_constants >= {constants_bytes});"));
    }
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
    lines.extend(columns(program).map(|(position, slot)| format!("  const int *column{position}_{slot};")));
    let indices = program.pattern.0.iter().enumerate().filter(|(_, arg)| arg.kind == Kind::Index);
    lines.extend(indices.map(|(position, _)| format!("  const int *numbers{position};")));
    lines.extend(program.pattern.dats().map(|(at, arg)| {
        format!("  Table<{}, {}, {}> table{at};", value_type(at), arg.dim, arg.soa && !program.stages(at))
    }));
    lines.push(format!(
        "  {aligned} {};\n}};",
        if program.has_inline_values() { "Values values" } else { "Values *values" }
    ));
    lines
}
