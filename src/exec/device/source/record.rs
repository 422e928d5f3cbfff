//! Writes a loop's `Record`, which holds its reductions, and the methods that fold one into another.

use lop2_loop_abi::device_source::value_type;

use super::program::LoopProgram;
use crate::pattern::{Field, Rule};

pub fn definition(program: &LoopProgram) -> Vec<String> {
    if !program.reduces() {
        return Vec::new();
    }
    let mut lines = vec![format!("struct alignas({}) Record {{", program.record_alignment())];
    for field in program.record.folded() {
        let value = value_type(field.position);
        lines.push(format!("  alignas({}) {value} a{}[{}];", field.alignment(), field.position, field.dim));
    }
    lines.extend(program.leaders().map(|leader| format!("  int winner{}[{}];", leader.position, leader.dim)));
    lines.extend(program.sums_in_digits().map(|sum| format!("  Sum sum{}[{}];", sum.position, sum.dim)));
    lines.extend(if program.has_long_record { long_methods(program) } else { methods(program) });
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

/// What a long record takes in.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// What workers have made of the starting values.
    Terms,
    /// Other whole records.
    Records,
}

/// The methods of a long record, which a whole block calls to fold many others into it.
fn long_methods(program: &LoopProgram) -> Vec<String> {
    let mut lines = Vec::new();
    for (source, head) in [
        (Source::Terms, "take(Records<Record> from, const int *elements"),
        (Source::Records, "fold(Records<Record> from"),
    ] {
        lines.push(format!("  __device__ void {head}, const Record &start, const Launch &launch) {{"));
        lines.extend(program.record.folded().filter_map(|field| fold_long(program, field, source)));
        lines.push("  }".to_owned());
    }
    lines
}

fn fold_long(program: &LoopProgram, field: &Field, source: Source) -> Option<String> {
    let choice = match field.rule {
        Rule::Sum => return Some(sum_long(program, field, source)),
        Rule::Min => "LEAST",
        Rule::Max => "GREATEST",
        Rule::Written => "LAST_WRITTEN",
        Rule::Follows(_) | Rule::Private => return None,
    };
    let at = field.position;
    let winner = if source == Source::Terms { "elements[r]".to_owned() } else { format!("from[r].winner{at}[c]") };
    let payload = |info: &Field| format!(" take_long_payload<{}>(a{1}, from[r].a{1}, c);", field.dim, info.position);
    let payloads: String = program.record.followers(field).map(payload).collect();
    Some(format!(
        "    choose_components<{choice}>(launch, a{at}, winner{at}, start.a{at}, from.count,\n      \
         [&](unsigned r, int c) {{ return from[r].a{at}[c]; }}, [&](unsigned r, int c) {{ return {winner}; }},\n      \
         [&](unsigned r, int c) {{{payloads} }});"
    ))
}

fn sum_long(program: &LoopProgram, field: &Field, source: Source) -> String {
    let at = field.position;
    let (totals, step) = match source {
        _ if !(program.is_in_order && field.floating) => ("a", format!("accumulate(total, from[r].a{at}[c]);")),
        Source::Terms => ("sum", format!("if (const double term = from[r].a{at}[c]) total.add(term);")),
        Source::Records => ("sum", format!("total.merge(from[r].sum{at}[c]);")),
    };
    format!("    sum_components({totals}{at}, from.count, [&](auto &total, unsigned r, int c) {{ {step} }});")
}
