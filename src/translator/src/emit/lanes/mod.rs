//! The body that runs elements in SIMD lanes: its loop, and the loads, stores and reductions around the kernel.

mod arrays;
mod values;

use std::collections::BTreeSet;

use values::{Writer, map_dim, row_type, rows_of};

use super::names::Names;
use crate::lanes::{Operand, Plan, Treatment};
use crate::spell;
use crate::tree::Program;

/// `batches` stops at the last whole batch or at a detour, and `lop2::in_lanes` has `scalar` run on from there.
/// A reproducible body gets only whole batches.
pub fn body(plan: &Plan, program: &Program, names: &mut Names) -> String {
    let mut writer = Writer::new(plan, program, names);
    let invariants = writer.invariants() + &arrays::declarations(plan);
    let mut batch = conflict_checks(plan);
    batch += &arrays::loads(plan);
    batch += &writer.statements();
    batch += &results(plan, &mut writer);
    let (mut start, mut finish) = reductions(plan);
    let mut runner = "in_lanes<L::width, batches, scalar";
    if plan.is_reproducible {
        batch = format!("{}{batch}{}", std::mem::take(&mut start), terms(plan));
        finish.clear();
        runner = "in_whole_batches<batches";
    }
    let own_map_dim = |(position, it): (usize, &Operand)| match it.arg.indirect {
        Some(true) if it.arg.same_entry_as == position => map_dim(it),
        _ => 0,
    };
    let map_dims = spell::list(plan.operands.iter().enumerate().map(own_map_dim));
    format!(
        "\n// Likely to be {:.2} times as fast as the scalar body.\nusing L = lop2::lanes<{}>;\n\
         __attribute__((noinline)) int batches([[maybe_unused]] const lop2_binding *args, int n, int end) {{\n\
         {}{invariants}{start}  for (; end - n >= L::width; n += L::width) {{\n{batch}  }}\n{}{finish}  return n;\n}}\n\
         constexpr lop2_body lanes = lop2::{runner}, {map_dims}>;\n",
        plan.speedup,
        plan.lane_bytes(),
        bindings(plan),
        if plan.has_detour() { "detour:\n" } else { "" },
    )
}

/// Copies the bindings, which stores could otherwise be taken to change, and checks the dims that were inferred.
fn bindings(plan: &Plan) -> String {
    let mut text = String::new();
    for (position, operand) in plan.operands.iter().enumerate() {
        text += &format!("  [[maybe_unused]] const lop2_binding a{position} = args[{position}];\n");
        if let Some(dim) = operand.inferred_dim() {
            let is_unfit = if operand.treatment == Treatment::Table { "<" } else { "!=" };
            text += &format!("  if (a{position}.data && a{position}.dim {is_unfit} {dim}) return n;\n");
        }
    }
    text
}

fn conflict_checks(plan: &Plan) -> String {
    let check = |arg: usize| {
        let operand = &plan.operands[arg];
        let is_active = if operand.arg.optional { format!("a{arg}.data && ") } else { String::new() };
        format!("    if ({is_active}L::repeats({})) goto detour;\n", rows_of(operand, 0))
    };
    plan.rereads().map(check).collect()
}

/// The reductions that the kernel contributes to.
fn reduced(plan: &Plan) -> BTreeSet<usize> {
    plan.outputs.keys().map(|port| port.arg).filter(|arg| plan.operands[*arg].is_reduced()).collect()
}

/// The minima and maxima that have payloads.
fn leaders(plan: &Plan) -> BTreeSet<usize> {
    let follows = |arg: usize| if let Treatment::Payload(it) = plan.operands[arg].treatment { Some(it) } else { None };
    reduced(plan).into_iter().filter_map(follows).collect()
}

/// The minima and maxima whose payloads lanes must pick. For a reproducible body, the library does.
fn followed(plan: &Plan) -> BTreeSet<usize> {
    if plan.is_reproducible { BTreeSet::new() } else { leaders(plan) }
}

/// The code before the loop, and after it.
fn reductions(plan: &Plan) -> (String, String) {
    let mut start = String::new();
    let mut winners = String::new();
    let mut finish = String::new();
    for arg in reduced(plan).union(&leaders(plan)).copied() {
        let operand = &plan.operands[arg];
        let row = row_type(operand);
        let total = Writer::row_name(operand, arg, 0);
        let copies = format!("copies<{row}>(a{arg}, {})", if plan.is_reproducible { "n" } else { "0" });
        let (first, last) = match operand.treatment {
            Treatment::Sum => (format!("zeros<{row}>()"), format!("sum_into(a{arg}, {total})")),
            Treatment::Payload(of) => (copies, format!("take_lane(a{arg}, {total}, winner{of})")),
            extreme => {
                let is_maximum = extreme == Treatment::Maximum;
                if followed(plan).contains(&arg) {
                    start += &format!("  auto since{arg} = L::all<L::integer>(-1);\n");
                    winners += &format!("  const int winner{arg} = L::winner<{is_maximum}>({total}[0], since{arg});\n");
                }
                (copies, format!("extreme_into<{is_maximum}>(a{arg}, {total})"))
            }
        };
        start += &format!("  auto {total} = L::{first};\n");
        finish += &format!("  L::{last};\n");
    }
    (start, winners + &finish)
}

/// A reproducible body starts its reductions afresh in each batch, and leaves each element's term in a row of its own.
fn terms(plan: &Plan) -> String {
    let store = |arg: usize| {
        let row = row_type(&plan.operands[arg]);
        let total = Writer::row_name(&plan.operands[arg], arg, 0);
        format!("    if (a{arg}.data) L::store<{row}>(a{arg}, lop2::direct{{n}}, {total});\n")
    };
    reduced(plan).into_iter().map(store).collect()
}

/// Nothing is stored until all is computed, so that a detour finds the batch untouched.
fn results(plan: &Plan, writer: &mut Writer) -> String {
    let mut text: String = plan.outputs.values().map(|value| writer.loads_for(*value)).collect();
    text += &arrays::stores(plan);
    let mut increments = Vec::new();
    let rows: BTreeSet<(usize, usize)> = plan.outputs.keys().map(|port| (port.arg, port.slot)).collect();
    for (arg, slot) in rows {
        let operand = &plan.operands[arg];
        let in_row = plan.outputs.iter().filter(|(port, _)| (port.arg, port.slot) == (arg, slot));
        let list = spell::list(in_row.map(|(_, value)| writer.vector(*value)));
        let row = row_type(operand);
        let rows = rows_of(operand, slot);
        match operand.treatment {
            Treatment::Update => {
                let test = arrays::if_active(plan, arg);
                text += &format!("    {test}L::store<{row}>(a{arg}, {rows}, {{{{{list}}}}});\n");
            }
            Treatment::Scatter => {
                let optional = operand.arg.optional;
                let effect = if plan.subtractions.contains(&(arg, slot)) { "subtracting" } else { "adding" };
                increments
                    .push(format!("L::change<lop2::{effect}, {row}, {optional}>(a{arg}, {rows}, {{{{{list}}}}})"));
            }
            _ => {
                let total = Writer::row_name(operand, arg, 0);
                if followed(plan).contains(&arg) {
                    text += &format!(
                        "    since{arg} = L::select(L::mask({total}[0] != {list}), \
                         L::all<L::integer>(n), since{arg});\n"
                    );
                }
                text += &format!("    {total} = {{{{{list}}}}};\n");
            }
        }
    }
    if !increments.is_empty() {
        text += &format!("    L::scatter({});\n", increments.join(",\n               "));
    }
    text
}
