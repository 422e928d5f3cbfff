//! Writes the methods of a long record, which a whole block calls to fold many others into it.

use super::launch::LoopProgram;
use crate::pattern::{Field, Rule};

/// What a record takes in.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// What workers have made of the starting values.
    Terms,
    /// Other whole records.
    Records,
}

pub fn methods(program: &LoopProgram) -> Vec<String> {
    let mut lines = Vec::new();
    for (source, head) in [
        (Source::Terms, "take(Records<Record> from, const int *elements"),
        (Source::Records, "fold(Records<Record> from"),
    ] {
        lines.push(format!("  __device__ void {head}, const Record &start, const Launch &launch) {{"));
        lines.extend(program.record.folded().filter_map(|field| statement(program, field, source)));
        lines.push("  }".to_owned());
    }
    lines
}

fn statement(program: &LoopProgram, field: &Field, source: Source) -> Option<String> {
    let choice = match field.rule {
        Rule::Sum => return Some(sum(program, field, source)),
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

fn sum(program: &LoopProgram, field: &Field, source: Source) -> String {
    let at = field.position;
    let (totals, step) = match source {
        _ if !(program.is_in_order && field.floating) => ("a", format!("accumulate(total, from[r].a{at}[c]);")),
        Source::Terms => ("sum", format!("if (const double term = from[r].a{at}[c]) total.add(term);")),
        Source::Records => ("sum", format!("total.merge(from[r].sum{at}[c]);")),
    };
    format!("    sum_components({totals}{at}, from.count, [&](auto &total, unsigned r, int c) {{ {step} }});")
}
