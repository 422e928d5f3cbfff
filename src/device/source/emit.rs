//! Writes the device kernel that runs a user's kernel over elements: one thread for an element, on rows in registers.

use super::launch::{LoopProgram, VALUES_ALIGNMENT};
use super::walk;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Field, Rule};

/// Constant memory holds 64 KiB.
const LARGEST_CONSTANTS: usize = 60 << 10;

pub fn program(program: &LoopProgram, kernel_source: &str, constants_bytes: usize) -> String {
    let space = if constants_bytes <= LARGEST_CONSTANTS { "__constant__" } else { "__device__" };
    let mut lines = vec![
        layout::DEVICE_SOURCE.to_owned(),
        format!("namespace lop2 {{ constexpr unsigned THREADS = {}; }}", program.shape.threads),
        include_str!("loop.cuh").to_owned(),
        format!("#define LOP2_CONSTANT {space}\n{kernel_source}"),
        "#line 1 \"lop2-loop.cu\"".to_owned(),
    ];
    if constants_bytes > 0 {
        lines.push(format!("static_assert(sizeof lop2_constants >= {constants_bytes});"));
    }
    lines.push("namespace lop2 {".to_owned());
    lines.extend(record(program));
    lines.extend(parameter(program));
    lines.extend(walk::run(program));
    lines.push("} // namespace lop2\nLOP2_ENTRY(lop2::THREADS, lop2::Parameter) { lop2::run(p); }\n".to_owned());
    lines.join("\n")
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
    lines.push("  __device__ void fold(const Record &other, const Record &start) {".to_owned());
    lines.extend(program.record.folded().filter_map(|field| fold(program, field)));
    lines.push(format!("  }}\n}};\nstatic_assert(sizeof(Record) == {});", program.record_bytes));
    lines
}

/// Whether the value `a` beats `b`.
pub(super) fn beats(rule: Rule, a: &str, b: &str) -> String {
    if rule == Rule::Min { format!("{a} < {b}") } else { format!("{b} < {a}") }
}

fn fold(program: &LoopProgram, field: &Field) -> Option<String> {
    let at = field.position;
    let (mine, theirs) = (format!("a{at}[c]"), format!("other.a{at}[c]"));
    let step = match field.rule {
        Rule::Sum => format!("accumulate({mine}, {theirs});"),
        Rule::Written => format!("if (!same_bits({theirs}, start.a{at}[c])) {mine} = {theirs};"),
        Rule::Min | Rule::Max if program.record.followers(field).next().is_none() => {
            format!("if ({}) {mine} = {theirs};", beats(field.rule, &theirs, &mine))
        }
        Rule::Min | Rule::Max => {
            // A tie goes to the lower element, as in a sequential loop.
            let tie = format!("!({}) && other.winner{at}[c] < winner{at}[c]", beats(field.rule, &mine, &theirs));
            let take = |info: &Field| format!(" take_payload<{}>(a{1}, other.a{1}, c);", field.dim, info.position);
            let payloads: String = program.record.followers(field).map(take).collect();
            let wins = beats(field.rule, &theirs, &mine);
            format!("if ({wins} || ({tie})) {{ {mine} = {theirs}; winner{at}[c] = other.winner{at}[c];{payloads} }}")
        }
        Rule::Follows(_) | Rule::Private => return None,
    };
    Some(format!("    for (int c = 0; c < {}; ++c) {step}", field.dim))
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
    lines.extend(
        program.pattern.dats().map(|(at, arg)| format!("  Table<lop2_arg{at}_t, {}, {}> table{at};", arg.dim, arg.soa)),
    );
    lines.push(format!(
        "  {aligned} {};\n}};",
        if program.has_inline_values() { "Values values" } else { "Values *values" }
    ));
    lines
}
