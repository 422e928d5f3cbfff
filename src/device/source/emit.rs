//! Writes the device kernel that runs a user's kernel over elements: one thread for an element, on rows in registers.

use super::BLOCK_THREADS;
use super::launch::{LoopProgram, VALUES_ALIGNMENT};
use crate::base::Access;
use crate::mesh::layout;
use crate::pattern::{ArgPattern, Field, Kind, Pattern, Rule};

/// A longer AoS row would not stay in registers, so the kernel gets it in place.
const LARGEST_COPIED_ROW: usize = 256;
/// Longer rows would take so much shared memory that fewer threads ran.
const LARGEST_STAGED_ROW: usize = 128;
/// Constant memory holds 64 KiB.
const LARGEST_CONSTANTS: usize = 60 << 10;

pub fn program(program: &LoopProgram, kernel_source: &str, constants_bytes: usize) -> String {
    let space = if constants_bytes <= LARGEST_CONSTANTS { "__constant__" } else { "__device__" };
    let mut lines = vec![
        layout::DEVICE_SOURCE.to_owned(),
        format!("#define LOP2_LARGEST_STAGED {LARGEST_STAGED_ROW}\n{}", include_str!("loop.cuh")),
        format!("#define LOP2_CONSTANT {space}\n{kernel_source}"),
        "#line 1 \"lop2-loop.cu\"".to_owned(),
    ];
    if constants_bytes > 0 {
        lines.push(format!("static_assert(sizeof lop2_constants >= {constants_bytes});"));
    }
    lines.push(format!("namespace lop2 {{\nconstexpr unsigned THREADS = {BLOCK_THREADS};"));
    lines.extend(record(program));
    lines.extend(parameter(program));
    lines.extend(run(program));
    lines.push("} // namespace lop2\nLOP2_ENTRY(lop2::THREADS, lop2::Parameter) { lop2::run(p); }\n".to_owned());
    lines.join("\n")
}

fn row_type(position: usize, arg: &ArgPattern) -> String {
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
fn beats(rule: Rule, a: &str, b: &str) -> String {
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
fn columns(program: &LoopProgram) -> impl Iterator<Item = (usize, usize)> {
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

/// The statements of `run`, by where they stand.
#[derive(Default)]
struct Body {
    /// Once for each thread.
    start: Vec<String>,
    /// For each element, on all threads of a warp.
    declare: Vec<String>,
    /// Before and after the kernel, on threads that have an element.
    load: Vec<String>,
    store: Vec<String>,
    /// After that, on all threads of a warp.
    together: Vec<String>,
    /// The shared memory that each thread needs for that.
    stage_bytes: usize,
}

impl Body {
    /// Adds a statement that may pass a row of `arg`, and one value of padding, through the stage.
    fn stage(&mut self, arg: &ArgPattern, statement: String) {
        if !arg.soa && arg.dim > 1 && arg.row_bytes() <= LARGEST_STAGED_ROW {
            self.stage_bytes = self.stage_bytes.max(arg.row_bytes() + arg.value_bytes);
        }
        self.together.push(statement);
    }
}

fn run(program: &LoopProgram) -> Vec<String> {
    let mut body = Body::default();
    body.start.push(format!("const Values &values = {}p.values;", if program.has_inline_values() { "" } else { "*" }));
    body.start.extend(program.reduces().then(|| "Record mine = values.start;".to_owned()));
    body.load.push(format!("const int n = {};", if program.coloured { "p.launch.order[at]" } else { "at" }));
    for (position, slot) in columns(program) {
        body.declare.push(format!("int entry{position}_{slot} = -1;"));
        body.load.push(format!("entry{position}_{slot} = p.column{position}_{slot}[n];"));
    }
    let arguments: Vec<String> =
        (0..program.pattern.0.len()).map(|position| argument(program, position, &mut body)).collect();
    for Field { position, dim, rule, .. } in program.leaders() {
        let improved = beats(*rule, &format!("mine.a{position}[c]"), &format!("before.a{position}[c]"));
        body.store.push(format!("for (int c = 0; c < {dim}; ++c) if ({improved}) mine.winner{position}[c] = n;"));
    }
    body.load.extend(program.leaders().next().map(|_| "const Record before = mine;".to_owned()));
    body.load.push(format!("lop2_kernel({});", arguments.join(", ")));

    let indented =
        |depth: usize, lines: Vec<String>| lines.into_iter().map(move |line| format!("{}{line}", "  ".repeat(depth)));
    let mut lines = vec!["__device__ inline void run(const Parameter &p) {".to_owned()];
    lines.push(format!("  alignas(16) __shared__ char stages[THREADS / WARP][WARP * {}];", body.stage_bytes.max(1)));
    lines.push("  char *stage = stages[threadIdx.x / WARP];".to_owned());
    lines.extend(indented(1, body.start));
    // Only reductions and serial launches give a thread several elements; a loop costs the others registers.
    lines.push(if !program.is_flat() {
        "  for (unsigned at = p.launch.begin + thread_number(); at - lane() < p.launch.end; at += p.launch.workers) {"
            .to_owned()
    } else {
        "  {\n    const unsigned at = p.launch.begin + thread_number(p.launch.backwards);".to_owned()
    });
    lines.extend(indented(2, body.declare));
    lines.push(format!(
        "    if (at < p.launch.end{}) {{",
        if program.coloured { " && thread_number() < p.launch.workers" } else { "" }
    ));
    lines.extend(indented(3, body.load).chain(indented(3, body.store)));
    lines.push("    }".to_owned());
    lines.extend(indented(2, body.together));
    lines.push("  }".to_owned());
    lines.extend(program.reduces().then(|| "  finish<THREADS>(p.launch, mine, values.start);".to_owned()));
    lines.push("}".to_owned());
    lines
}

/// The row that one of an argument's slots names.
fn row_of(arg: &ArgPattern, slot: usize) -> String {
    if arg.indirect { format!("entry{}_{slot}", arg.same_entry_as) } else { "n".to_owned() }
}

/// Adds what an argument needs to `body`, and returns what the kernel gets for it.
fn argument(program: &LoopProgram, position: usize, body: &mut Body) -> String {
    let arg = &program.pattern.0[position];
    let pointer = |slot: usize| match arg.kind {
        Kind::Inactive => "nullptr".to_owned(),
        Kind::Dat => dat_row(program, position, slot, body),
        Kind::Global | Kind::Info(_) => global(program, position, body),
        Kind::Index => {
            body.load.push(format!("lop2_arg{position}_t a{position}_{slot} = {};", row_of(arg, slot)));
            format!("&a{position}_{slot}")
        }
    };
    let pointers = (0..arg.rows()).map(pointer).collect::<Vec<_>>().join(", ");
    if arg.slots == 0 { pointers } else { format!("Pointers<lop2_arg{position}_t, {}>{{{{{pointers}}}}}", arg.slots) }
}

fn global(program: &LoopProgram, position: usize, body: &mut Body) -> String {
    if program.record.folded().any(|field| field.position == position) {
        format!("mine.a{position}")
    } else if program.is_read_in_place(position) {
        format!("p.values->a{position}.values")
    } else {
        body.start.push(format!("auto a{position} = values.a{position};"));
        format!("a{position}.values")
    }
}

fn dat_row(program: &LoopProgram, position: usize, slot: usize, body: &mut Body) -> String {
    let (pattern, arg) = (&program.pattern, &program.pattern.0[position]);
    let (table, row, copy) = (format!("p.table{position}"), row_of(arg, slot), format!("a{position}_{slot}"));
    if arg.indirect && arg.access == Access::Increment && !program.coloured {
        body.declare.push(format!("{} {copy} = {{}};", row_type(position, arg)));
        body.stage(arg, format!("add_rows({table}, {row}, {copy}, stage);"));
        return format!("{copy}.values");
    }
    if !arg.soa && (pattern.is_aliased(position) || arg.row_bytes() > LARGEST_COPIED_ROW) {
        return format!("{table}.at({row})");
    }
    // A written row is loaded too, since the kernel may leave part of it; the compiler drops loads that it overwrites.
    if arg.access.writes() && !pattern.is_aliased(position) && !program.coloured {
        body.declare.push(format!("{} {copy};", row_type(position, arg)));
        body.load.push(format!("{copy} = {table}.load(n);"));
        body.stage(arg, format!("store_rows({table}, at, p.launch.end, {copy}, stage);"));
        return format!("{copy}.values");
    }
    body.load.push(format!("auto {copy} = {table}.load({row});"));
    if !pattern.is_aliased(position) {
        body.store.extend(arg.access.writes().then(|| format!("{table}.store({row}, {copy});")));
        return format!("{copy}.values");
    }
    // Arguments that name one row must share one copy of it: the first.
    let earlier = rows_of_dat(pattern, position).take_while(|&(at, other_slot, _)| (at, other_slot) < (position, slot));
    let choices: String = earlier
        .map(|(at, slot, other)| format!("{row} == {} ? (void *)&a{at}_{slot} : ", row_of(other, slot)))
        .collect();
    body.load.push(format!("auto *shared_{copy} = static_cast<decltype({copy}) *>({choices}(void *)&{copy});"));
    body.store.push(format!("if (shared_{copy} == &{copy}) {table}.store({row}, {copy});"));
    format!("shared_{copy}->values")
}

/// Every row that the kernel gets of the dat at `position`: by position, slot and argument.
fn rows_of_dat(pattern: &Pattern, position: usize) -> impl Iterator<Item = (usize, usize, &ArgPattern)> {
    let args = pattern.dats().filter(move |(_, arg)| arg.same_dat_as == pattern.0[position].same_dat_as);
    args.flat_map(|(at, arg)| (0..arg.rows()).map(move |slot| (at, slot, arg)))
}
