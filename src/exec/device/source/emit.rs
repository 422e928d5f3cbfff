//! Writes the device kernel that runs a user's kernel over elements: one thread for an element, on rows in registers.

use super::launch::{LoopProgram, VALUES_ALIGNMENT};
use super::{Team, Workspace, long_record, walk};
use crate::base::Scalar;
use crate::device::UNFUSED;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Field, Kind, Retyped, Rule};
use crate::task::Facts;

/// Constant memory holds 64 KiB.
const LARGEST_CONSTANTS: usize = 60 << 10;

pub fn program(program: &LoopProgram, kernel_source: &str, constants_bytes: usize, facts: &Facts) -> String {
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
        if has_addresses { program.known.source(facts) } else { String::new() },
        kernel_source.to_owned(),
        program.team.as_ref().map_or_else(String::new, Team::source),
        "#line 1 \"lop2-loop.cu\"".to_owned(),
    ];
    if constants_bytes > 0 {
        lines.push(format!("static_assert(sizeof lop2_constants >= {constants_bytes});"));
    }
    lines.push("namespace lop2 {".to_owned());
    lines.extend(program.pattern.0.iter().enumerate().filter_map(retype));
    lines.extend(record(program));
    lines.extend(parameter(program));
    lines.extend(walk::run(program));
    lines.push("} // namespace lop2\nLOP2_ENTRY(lop2::THREADS, lop2::Parameter) { lop2::run(p); }\n".to_owned());
    lines.join("\n")
}

/// Hides the kernel's own type for an argument's values, where rows do not consist of those.
fn retype((position, arg): (usize, &ArgPattern)) -> Option<String> {
    let number = match arg.retyped? {
        Retyped::Bytes => return Some(format!("struct lop2_arg{position}_t {{ char bytes[{}]; }};", arg.value_bytes)),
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
    Some(format!("using lop2_arg{position}_t = {number};"))
}

fn workspace(Workspace { workers, bytes, .. }: &Workspace) -> String {
    let sizes =
        format!("constexpr unsigned WORKERS = {workers};\nconstexpr unsigned long long WORKSPACE_BYTES = {bytes};");
    format!("namespace lop2 {{\n{sizes}\n}}\n{}", include_str!("workspace.cuh"))
}

pub(super) fn row_type(position: usize, arg: &ArgPattern) -> String {
    format!("Row<lop2_arg{position}_t, {}>", arg.dim)
}

fn record(program: &LoopProgram) -> Vec<String> {
    if !program.reduces() {
        return Vec::new();
    }
    let mut lines = vec![format!("struct alignas({}) Record {{", program.record_alignment())];
    for field in program.record.folded() {
        lines.push(format!("  alignas({}) lop2_arg{1}_t a{1}[{2}];", field.alignment(), field.position, field.dim));
    }
    lines.extend(program.leaders().map(|leader| format!("  int winner{}[{}];", leader.position, leader.dim)));
    lines.extend(program.sums_in_digits().map(|sum| format!("  Sum sum{}[{}];", sum.position, sum.dim)));
    lines.extend(if program.has_long_record { long_record::methods(program) } else { methods(program) });
    lines.push(format!("}};\nstatic_assert(sizeof(Record) == {});", program.record_bytes));
    lines
}

/// The methods of a record that one thread holds.
fn methods(program: &LoopProgram) -> Vec<String> {
    let mut lines = Vec::new();
    if program.tells_elements_apart() {
        lines.push(
            "  __device__ void take(const Record &other, int element, const Record &start, const Launch &launch) {"
                .into(),
        );
        lines.extend(program.record.folded().filter_map(|field| take(program, field)));
        lines.push("  }".to_owned());
    }
    lines.push("  __device__ void fold(const Record &other, const Record &start, const Launch &launch) {".to_owned());
    lines.extend(program.record.folded().filter_map(|field| fold(program, field)));
    lines.push("  }".to_owned());
    lines
}

/// Whether the value `a` beats `b`.
fn beats(rule: Rule, a: &str, b: &str) -> String {
    if rule == Rule::Min { format!("{a} < {b}") } else { format!("{b} < {a}") }
}

fn fold(program: &LoopProgram, field: &Field) -> Option<String> {
    let at = field.position;
    let mine = format!("a{at}[c]");
    let theirs = format!("other.a{at}[c]");
    let step = match field.rule {
        Rule::Sum if program.is_in_order && field.floating => format!("sum{at}[c].merge(other.sum{at}[c]);"),
        _ if is_leader(program, field) => choose(program, field, &format!("other.winner{at}[c]")),
        Rule::Sum => format!("accumulate({mine}, {theirs});"),
        Rule::Min | Rule::Max => format!("if ({}) {mine} = {theirs};", beats(field.rule, &theirs, &mine)),
        Rule::Written | Rule::Follows(_) | Rule::Private => return None,
    };
    Some(for_each_component(field, &step))
}

fn is_leader(program: &LoopProgram, field: &Field) -> bool {
    program.leaders().any(|leader| leader == field)
}

fn for_each_component(field: &Field, step: &str) -> String {
    format!("    for (int c = 0; c < {}; ++c) {step}", field.dim)
}

/// Folds in what one element has made of the starting record.
fn take(program: &LoopProgram, field: &Field) -> Option<String> {
    let at = field.position;
    let term = format!("other.a{at}[c]");
    let start = format!("start.a{at}[c]");
    let step = match field.rule {
        Rule::Sum if program.is_in_order && field.floating => format!("sum{at}[c].add({term});"),
        _ if !is_leader(program, field) => return fold(program, field),
        Rule::Written => format!("if (!same_bits({term}, {start})) {}", choose(program, field, "element")),
        rule => format!("if ({}) {}", beats(rule, &term, &start), choose(program, field, "element")),
    };
    Some(for_each_component(field, &step))
}

/// Keeps the better of this record's value and the other's, which is from `winner`. A tie goes to the element that was
/// declared first, and of written values the last stays.
fn choose(program: &LoopProgram, field: &Field, winner: &str) -> String {
    let at = field.position;
    let mine = format!("a{at}[c]");
    let theirs = format!("other.a{at}[c]");
    let test = match field.rule {
        Rule::Written => format!("precedes(launch, winner{at}[c], {winner})"),
        rule => format!(
            "{} || (!({}) && precedes(launch, {winner}, winner{at}[c]))",
            beats(rule, &theirs, &mine),
            beats(rule, &mine, &theirs)
        ),
    };
    format!("if ({test}) {}", replace(program, field, winner))
}

/// Takes the other record's value, which is from `winner`, and the infos that go with it.
fn replace(program: &LoopProgram, field: &Field, winner: &str) -> String {
    let payload = |info: &Field| format!(" take_payload<{}>(a{1}, other.a{1}, c);", field.dim, info.position);
    let payloads: String = program.record.followers(field).map(payload).collect();
    format!("{{ a{0}[c] = other.a{0}[c]; winner{0}[c] = {winner};{payloads} }}", field.position)
}

/// The map columns that the loop reads, as the position and slot of the first argument to use each.
pub(super) fn columns(program: &LoopProgram) -> impl Iterator<Item = (usize, usize)> {
    let firsts =
        program.pattern.0.iter().enumerate().filter(|(position, arg)| arg.indirect && arg.same_entry_as == *position);
    firsts.flat_map(|(position, arg)| (0..arg.rows()).map(move |slot| (position, slot)))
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
        format!("  Table<lop2_arg{at}_t, {}, {}> table{at};", arg.dim, arg.soa && !program.stages(at))
    }));
    lines.push(format!(
        "  {aligned} {};\n}};",
        if program.has_inline_values() { "Values values" } else { "Values *values" }
    ));
    lines
}
