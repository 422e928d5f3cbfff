//! The bodies that run a dense plan: its loop over elements, once for any counts and once for each likely case.

use std::collections::{BTreeSet, HashMap};

use super::names::Names;
use super::nest::{Writer, pack_name, type_name};
use super::scalar::Frame;
use crate::call::{Arg, Param};
use crate::dense::Plan;
use crate::description::{Callee, KernelInfo, Unit};
use crate::nest::{For, Object, Op, Statement, Value};
use crate::spell;

/// Defines `elements`, a template on the width of vectors and on the counts, with 0 for any.
pub fn elements(plan: &Plan, unit: &Unit, kernel: &KernelInfo, args: &[Arg], names: &mut Names) -> String {
    let values = &plan.nest.values;
    let used = plan.nest.used_values();
    let address = |value: &Value| match *values.op(*value) {
        Op::Global(global) => Some((global, names.address(&unit.program.globals[global].name, None))),
        _ => None,
    };
    let globals: HashMap<usize, String> = used.iter().filter_map(address).collect();
    let frame = Frame::of(args, &kernel.params);
    let mut writer = Writer::new(plan, globals, unit.reads_flags);
    writer.text += &frame.setup;
    declare_objects(&mut writer, plan, &frame, &used, true);
    for (sweep, (load, pack)) in plan.sweeps.values().flat_map(|sweep| sweep.packs.iter().map(move |it| (sweep, it))) {
        let ty = type_name(values.kind(*load));
        writer.line(&format!("D::pack<{ty}, {}> {};", pack.key.len(), pack_name(sweep, *load)));
    }
    writer.braced("{", "}", |writer| {
        assume_counts(writer, plan, true);
        let early = plan.nest.prologue().into_iter().chain(used.iter().copied().filter(|it| values.is_variable(*it)));
        for value in early.filter(|value| plan.is_uniform(*value)) {
            writer.scalar(value);
        }
        writer.braced("for (; n < end; n++) {", "}", |writer| element(writer, plan, &frame, &used));
    });
    let types = if matches!(kernel.callee, Callee::Opaque(_)) { stand_in_types(&kernel.params) } else { String::new() };
    let counts: String = (0..plan.specialisation.counts.len()).map(|it| format!(", int Count{it} = 0")).collect();
    format!(
        "\n{types}namespace D = lop2::dense;\nconstexpr lop2_body users_kernel = scalar;\nLOP2_BEGIN_DENSE\ntemplate <int VectorBytes{counts}>\n\
         LOP2_ONE_COPY int elements(const lop2_binding *args, int n, int end, bool looks_ahead) {{\n\
         {}stop:\n{}  return n;\n}}\nLOP2_END_DENSE\n",
        writer.text, frame.finish
    )
}

/// The statements for element `n`.
fn element<'a>(writer: &mut Writer<'a>, plan: &'a Plan, frame: &Frame, used: &BTreeSet<Value>) {
    for (position, slot) in &plan.far_rows {
        writer.line(&format!("if (looks_ahead) D::look_ahead(a{position}, n, end, {slot});"));
    }
    writer.text += &frame.each;
    declare_objects(writer, plan, frame, used, false);
    assume_counts(writer, plan, false);
    writer.declare_variables(&plan.nest.body);
    match plan.nest.body.split_last() {
        Some((Statement::For(repeated), before)) if !plan.streamed.is_empty() => {
            writer.block(before);
            stream(writer, plan, repeated);
        }
        _ => writer.block(&plan.nest.body),
    }
}

/// Declares the objects among the `used` values that are the same for all elements, or the others.
fn declare_objects(writer: &mut Writer, plan: &Plan, frame: &Frame, used: &BTreeSet<Value>, is_constant: bool) {
    let object = |value: &Value| if let Op::Start(object) = *plan.nest.values.op(*value) { Some(object) } else { None };
    for object in BTreeSet::from_iter(used.iter().filter_map(object)) {
        match object {
            Object::Argument(position) | Object::Slots(position) if plan.is_constant[position] == is_constant => {
                writer.line(&format!("char *const arg{position} = D::bytes({});", frame.pointers[position]));
            }
            Object::Local(local) if !is_constant => {
                writer.line(&format!("alignas(64) char local{local}[{}];", plan.nest.local_bytes[local].max(1)));
            }
            _ => {}
        }
    }
}

/// For a kernel whose own types cannot be named here, types of the same numbers.
fn stand_in_types(params: &[Param]) -> String {
    let declare = |(position, param): (usize, &Param)| {
        let value = match param.numbers? {
            (scalar, 1) => spell::scalar(scalar).to_owned(),
            (scalar, length) => format!("lop2::dense::several<{}, {length}>", spell::scalar(scalar)),
        };
        let stars = if param.is_vector { "**" } else { "*" };
        Some(format!("using param{position} = {value} {stars}; using value{position} = {value};\n"))
    };
    params.iter().enumerate().filter_map(declare).collect()
}

/// Checks the counts that are the same for all elements, or the others, and makes them constants.
fn assume_counts(writer: &mut Writer, plan: &Plan, are_uniform: bool) {
    let counts = plan.specialisation.counts.iter().enumerate();
    for (position, count) in counts.filter(|(_, count)| plan.is_uniform(**count) == are_uniform) {
        let actual = writer.scalar(*count);
        let ty = type_name(plan.nest.values.kind(*count));
        writer.line(&format!("if (Count{position} && {actual} != static_cast<{ty}>(Count{position})) goto stop;"));
        writer.line(&format!(
            "const {ty} count{position} = Count{position} ? static_cast<{ty}>(Count{position}) : {actual};"
        ));
        writer.rename(*count, format!("count{position}"));
    }
}

/// Where a loop fills its rows, it goes on through those of the elements that follow.
fn stream<'a>(writer: &mut Writer<'a>, plan: &Plan, repeated: &'a For) {
    let count = writer.scalar(repeated.count);
    let fills = |(position, bytes): (&usize, &usize)| format!("D::fills<{bytes}>(a{position}, {count})");
    let fills: Vec<String> = plan.streamed.iter().map(fills).collect();
    let is_general: String = (0..plan.specialisation.counts.len()).map(|it| format!("!Count{it} && ")).collect();
    let at_once = format!("{is_general}{} ? D::elements_at_once({count}, end - n) : 1", fills.join(" && "));
    writer.line(&format!("const int at_once = {at_once}, rounds = at_once * {count};"));
    writer.counted(repeated, "rounds");
    writer.line("n += at_once - 1;");
}

/// The body that runs `elements` with vectors of this width, which is a C++ expression.
pub fn body(plan: &Plan, vector_bytes: &str, most_cases: usize, looks_ahead: bool) -> String {
    let case = |case: &Vec<i64>| format!(", elements<{vector_bytes}, {}>", spell::list(case.iter()));
    let cases: String = plan.specialisation.cases.iter().take(most_cases).map(case).collect();
    format!("D::by_counts<users_kernel, {looks_ahead}, elements<{vector_bytes}>{cases}>")
}
