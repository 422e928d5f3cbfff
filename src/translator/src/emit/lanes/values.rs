//! A traced kernel as C++ statements over vectors.

use std::collections::BTreeSet;

use crate::emit::names::Names;
use crate::lanes::code::{Op, Port, Table, Value};
use crate::lanes::{Activity, Operand, Plan, Treatment, facts};
use crate::number::{Number, Operator, Scalar};
use crate::spell;
use crate::tree::Program;

/// Wider maps are better copied than read in place.
const MAX_MAP_DIM: usize = 32;
/// An expression with more operations than this gets a line of its own.
const MAX_INLINE: usize = 8;

pub struct Writer<'a> {
    pub(super) plan: &'a Plan,
    program: &'a Program,
    names: &'a mut Names,
    /// Whether each value is written where it is used, rather than named.
    is_inline: Vec<bool>,
    /// For a value that outlives its guard, the outermost guard that it outlives.
    declared_before: Vec<Option<Value>>,
    loaded: BTreeSet<(usize, usize)>,
    /// The masks of the guards and loops around the present statement, each of which has a lane.
    open_masks: Vec<Value>,
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan, program: &'a Program, names: &'a mut Names) -> Self {
        let (is_inline, declared_before) = placement(plan);
        Self { plan, program, names, is_inline, declared_before, loaded: BTreeSet::new(), open_masks: Vec::new() }
    }

    pub fn row_name(operand: &Operand, arg: usize, slot: usize) -> String {
        let slot = if operand.arg.slots == Some(0) { String::new() } else { format!("s{slot}") };
        format!("{}_a{arg}{slot}", identifier(&operand.name))
    }

    fn name(&self, value: Value) -> String {
        format!("{}_{value}", identifier(self.plan.code.nodes[value].name.as_deref().unwrap_or_default()))
    }

    /// What is computed once, before the loop.
    pub fn invariants(&mut self) -> String {
        let values: Vec<Value> =
            self.plan.live().filter(|it| self.plan.facts.invariant[*it] && !self.is_inline[*it]).collect();
        values.into_iter().map(|value| format!("  {}\n", self.definition(value))).collect()
    }

    /// What is computed for each batch. A row is loaded just before the first statement that needs it.
    pub fn statements(&mut self) -> String {
        let mut text = String::new();
        let mut statement = String::new();
        let mut depth = 0;
        let plan = self.plan;
        let last_detour = plan.live().filter(|value| matches!(plan.code.nodes[*value].op, Op::Detour(_))).last();
        let mut activity = plan.activity.filter(|it| plan.code.is_varying(it.test));
        for value in plan.live() {
            if plan.facts.invariant[value] || self.is_inline[value] {
                continue;
            }
            for operand in facts::operands(&plan.code, value) {
                text += &self.loads_for(operand);
            }
            let op = &plan.code.nodes[value].op;
            let lines = self.lines(value);
            let is_end = matches!(op, Op::EndGuard | Op::While(_));
            for (position, line) in lines.iter().enumerate() {
                depth -= usize::from(is_end && position + 1 == lines.len());
                statement += &format!("{}{line}\n", "  ".repeat(depth + 2));
            }
            depth += usize::from(matches!(op, Op::Guard(_) | Op::Repeat(_)));
            if depth == 0 {
                text += &std::mem::take(&mut statement);
                text.extend(
                    activity.take_if(|it| value >= it.test && Some(value) >= last_detour).map(|it| self.skip(it)),
                );
            }
        }
        text
    }

    /// Leaves a batch in which no lane changes anything.
    fn skip(&self, Activity { test, when }: Activity) -> String {
        format!("    if (!L::any({}{})) continue;\n", if when { "" } else { "~" }, self.name(test))
    }

    /// Loads the rows that writing `value` would mention, unless that has been done.
    pub fn loads_for(&mut self, value: Value) -> String {
        let plan = self.plan;
        match plan.code.nodes[value].op {
            Op::Input(Port { arg, slot, .. }) => {
                let operand = &plan.operands[arg];
                if !matches!(operand.treatment, Treatment::Read | Treatment::Update) || !self.loaded.insert((arg, slot))
                {
                    return String::new();
                }
                let row = row_type(operand);
                let mut load = format!("L::load<{row}>(a{arg}, {})", rows_of(operand, slot));
                if operand.arg.optional {
                    load = format!("a{arg}.data ? {load} : L::zeros<{row}>()");
                }
                format!("    const auto {} = {load};\n", Self::row_name(operand, arg, slot))
            }
            _ if !self.is_inline[value] => String::new(),
            _ => facts::operands(&plan.code, value).into_iter().map(|operand| self.loads_for(operand)).collect(),
        }
    }

    fn lines(&mut self, value: Value) -> Vec<String> {
        let plan = self.plan;
        match plan.code.nodes[value].op {
            Op::Guard(mask) => {
                let outliving = plan.live().filter(|it| self.declared_before[*it] == Some(value));
                let mut lines: Vec<_> =
                    outliving.map(|it| format!("{} {}{{}};", self.type_of(it), self.name(it))).collect();
                lines.push(format!("if ({}) {{", self.any(mask)));
                self.open_masks.push(mask);
                lines
            }
            Op::EndGuard => {
                self.open_masks.pop();
                vec!["}".into()]
            }
            Op::Repeat(mask) => {
                let runs = self.unless_implied(mask).unwrap_or_else(|| "true".into());
                self.open_masks.push(mask);
                let is_outermost = !plan.code.cycles().iter().any(|cycle| cycle.inside().contains(&value));
                let first = (is_outermost && plan.looks_ahead()).then(|| "  ahead.step();".into());
                [format!("for (bool again = {runs}; again;) {{")].into_iter().chain(first).collect()
            }
            Op::Test(test) => vec![format!("if (!{}) break;", self.operand(test))],
            Op::While(mask) => {
                let lines = self.end_of_iteration(value, mask);
                self.open_masks.pop();
                lines
            }
            Op::Store(..) => vec![self.store(value)],
            Op::Detour(mask) => vec![format!("if ({}) goto detour;", self.any(mask))],
            _ => vec![self.definition(value)],
        }
    }

    /// All next values are computed before any is assigned, as one may be another's current value.
    fn end_of_iteration(&mut self, end: Value, mask: Value) -> Vec<String> {
        let is_uniform = self.plan.code.known_truth(mask) == Some(true);
        let mut lines = if is_uniform { Vec::new() } else { vec![format!("again = {};", self.any(mask))] };
        let mut assignments = Vec::new();
        for (variable, next) in carried_by(self.plan, end) {
            let name = self.name(variable);
            lines.push(format!("const auto next_{name} = {};", self.like(variable, next)));
            assignments.push(format!("{name} = next_{name};"));
        }
        [lines, assignments, vec!["}".into()]].concat()
    }

    fn definition(&mut self, value: Value) -> String {
        let name = self.name(value);
        let expression = self.expression(value);
        match self.plan.code.nodes[value].op {
            _ if self.declared_before[value].is_some() => format!("{name} = {expression};"),
            Op::Carried(..) => format!("{} {name} = {expression};", self.type_of(value)),
            _ => format!("const {} {name} = {expression};", self.type_of(value)),
        }
    }

    pub(super) fn type_of(&self, value: Value) -> String {
        match (self.plan.code.is_varying(value), self.plan.code.scalar(value)) {
            (true, Scalar::Bool) => "L::truths".into(),
            (true, scalar) => format!("L::of<{}>", spell::scalar(scalar)),
            (false, scalar) => spell::scalar(scalar).into(),
        }
    }

    fn any(&mut self, mask: Value) -> String {
        if self.plan.code.is_varying(mask) { format!("L::any({})", self.bare(mask)) } else { self.operand(mask) }
    }

    /// The test for whether a mask has a lane, unless that is known here.
    pub(super) fn unless_implied(&mut self, mask: Value) -> Option<String> {
        let code = &self.plan.code;
        match code.nodes[mask].op {
            _ if code.known_truth(mask) == Some(true) || self.open_masks.contains(&mask) => None,
            Op::Binary(Operator::And, lanes, test) if self.open_masks.contains(&lanes) && !code.is_varying(test) => {
                Some(self.operand(test))
            }
            _ => Some(self.any(mask)),
        }
    }

    /// A value where no operator can take part of it.
    pub(super) fn bare(&mut self, value: Value) -> String {
        if self.is_inline[value] { self.expression(value) } else { self.name(value) }
    }

    pub(super) fn operand(&mut self, value: Value) -> String {
        let is_compound =
            matches!(self.plan.code.nodes[value].op, Op::Binary(..) | Op::Select(..) | Op::Negate(_) | Op::Not(_));
        let text = self.bare(value);
        if is_compound && self.is_inline[value] { format!("({text})") } else { text }
    }

    /// A value in every lane.
    pub fn vector(&mut self, value: Value) -> String {
        match (self.plan.code.is_varying(value), self.plan.code.scalar(value)) {
            (true, _) => self.operand(value),
            (false, Scalar::Bool) => format!("L::mask({})", self.bare(value)),
            (false, scalar) => format!("L::all<{}>({})", spell::scalar(scalar), self.bare(value)),
        }
    }

    /// `value` as a vector if `model` is one.
    fn like(&mut self, model: Value, value: Value) -> String {
        if self.plan.code.is_varying(model) { self.vector(value) } else { self.operand(value) }
    }

    fn expression(&mut self, value: Value) -> String {
        let plan = self.plan;
        let node = &plan.code.nodes[value];
        let is_varying = plan.code.is_varying(value);
        let ty = spell::scalar(node.scalar);
        match node.op {
            Op::Number(number) => spell::number(number),
            Op::Input(port) => self.input(port),
            Op::Index(arg) if plan.is_reproducible && plan.operands[arg].arg.indirect != Some(true) => {
                format!("L::own_numbers(a{arg}, n)")
            }
            Op::Index(arg) => format!("L::numbers(a{arg}, {})", rows_of(&plan.operands[arg], 0)),
            Op::IsActive(arg) => format!("(a{arg}.data != nullptr)"),
            Op::Start(global) => format!("lop2::address({})", self.table(Table::Global(global))),
            Op::Read(table, offset) => format!("lop2::read<{ty}>({}, {offset})", self.table(table)),
            Op::Lookup(table, access) => self.look_up(value, table, access),
            Op::Load(array, access) => self.load(value, array, access),
            Op::Negate(a) => format!("-{}", self.operand(a)),
            Op::Not(a) => format!("{}{}", if is_varying { "~" } else { "!" }, self.operand(a)),
            Op::Binary(operator, a, b) => self.binary(value, operator, a, b),
            Op::Convert(a) => {
                format!("{}<{ty}>({})", if is_varying { "L::convert" } else { "static_cast" }, self.bare(a))
            }
            Op::Select(test, a, b) if plan.code.is_varying(test) => {
                format!("L::select({}, {}, {})", self.bare(test), self.vector(a), self.vector(b))
            }
            Op::Select(test, a, b) => {
                format!("{} ? {} : {}", self.operand(test), self.like(value, a), self.like(value, b))
            }
            Op::Math(function, ref operands) | Op::Call(function, ref operands, _) => {
                self.math(value, function, operands)
            }
            Op::Carried(first, _) => self.like(value, first),
            Op::Guard(_) | Op::EndGuard | Op::Repeat(_) | Op::Test(_) | Op::While(_) => String::new(),
            Op::Detour(_) | Op::Store(..) => String::new(),
        }
    }

    fn input(&self, Port { arg, slot, component }: Port) -> String {
        let operand = &self.plan.operands[arg];
        if operand.treatment != Treatment::Scatter {
            return format!("{}[{component}]", Self::row_name(operand, arg, slot));
        }
        // Only the negative zero changes nothing that it is added to, which lets compilers drop the addition.
        let zero = Number::real(operand.scalar.stored_as(), -0.0);
        format!("L::all<{}>({})", spell::scalar(zero.scalar), spell::number(zero))
    }

    pub(super) fn table(&mut self, table: Table) -> String {
        match table {
            Table::Arg(arg) if self.plan.operands[arg].arg.optional => format!("lop2::optional{{a{arg}.data}}"),
            Table::Arg(arg) => format!("a{arg}.data"),
            Table::Global(global) => self.names.address(&self.program.globals[global].name, None),
            Table::Behind(address) => format!("reinterpret_cast<const void *>({})", self.bare(address)),
        }
    }

    fn binary(&mut self, value: Value, operator: Operator, a: Value, b: Value) -> String {
        let is_varying = self.plan.code.is_varying(value);
        let symbol = operator.symbol();
        match self.plan.code.scalar(a) {
            Scalar::Bool if is_varying => format!("{} {symbol} {}", self.vector(a), self.vector(b)),
            Scalar::Bool => format!("{} {symbol}{symbol} {}", self.operand(a), self.operand(b)),
            _ if is_varying && operator.compares() => {
                format!("L::mask({} {symbol} {})", self.operand(a), self.operand(b))
            }
            _ => format!("{} {symbol} {}", self.operand(a), self.operand(b)),
        }
    }

    fn math(&mut self, value: Value, function: &str, operands: &[Value]) -> String {
        let node = &self.plan.code.nodes[value];
        let halves = self.plan.code.halves_of_power(value).filter(|_| node.is_varying && !self.plan.keeps_flags);
        if let (Some(halves), &Op::Call(_, _, mask)) = (halves, &node.op) {
            return format!("lop2::power<{halves}>({}, {})", self.vector(mask), self.vector(operands[0]));
        }
        let builtin = format!("__builtin_{function}{}", if node.scalar == Scalar::Float { "f" } else { "" });
        let list = spell::list(operands.iter().map(|operand| self.like(value, *operand)));
        match node.op {
            _ if !self.plan.code.is_varying(value) => format!("{builtin}({list})"),
            Op::Call(_, _, mask) => {
                format!("L::each([](auto... x) {{ return {builtin}(x...); }}, {}, {list})", self.vector(mask))
            }
            _ => format!("L::{function}({list})"),
        }
    }
}

/// The template arguments that describe a row.
pub fn row_type(operand: &Operand) -> String {
    format!("{}, {}", spell::scalar(operand.scalar.stored_as()), operand.row_length())
}

/// The dim that `batches` takes an argument's map to have.
pub fn map_dim(operand: &Operand) -> usize {
    operand.arg.likely_map_dim.min(MAX_MAP_DIM).max(operand.arg.slots.unwrap_or(0))
}

/// The object that tells each lane its row.
pub fn rows_of(operand: &Operand, slot: usize) -> String {
    match operand.arg.indirect {
        Some(true) => format!("lop2::mapped<{}>{{a{}, n, {slot}}}", map_dim(operand), operand.arg.same_entry_as),
        _ => "lop2::direct{n}".into(),
    }
}

pub fn identifier(name: &str) -> &str {
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') && !name.starts_with("lop2");
    Some(name.trim_matches('_')).filter(|it| is_plain && it.starts_with(char::is_alphabetic)).unwrap_or("v")
}

/// The live variables of the loop that ends at `end`, with their next values.
fn carried_by(plan: &Plan, end: Value) -> Vec<(Value, Value)> {
    let variables = plan.code.cycles().into_iter().filter(|cycle| cycle.end == end).flat_map(|cycle| cycle.variables);
    let with_next = |variable: Value| match plan.code.nodes[variable].op {
        Op::Carried(_, next) if plan.facts.uses[variable] > 0 => Some((variable, next)),
        _ => None,
    };
    variables.filter_map(with_next).collect()
}

/// Decides `Writer::is_inline` and `Writer::declared_before`.
fn placement(plan: &Plan) -> (Vec<bool>, Vec<Option<Value>>) {
    let length = plan.code.nodes.len();
    // A value's last user, where `length` stands for the stores after the kernel.
    let mut last_use = vec![0; length];
    for value in plan.live() {
        let used = match plan.code.nodes[value].op {
            Op::Carried(first, _) => vec![first],
            Op::While(mask) => carried_by(plan, value).into_iter().flat_map(<[Value; 2]>::from).chain([mask]).collect(),
            _ => facts::operands(&plan.code, value),
        };
        for operand in used {
            last_use[operand] = value;
        }
    }
    for value in plan.outputs.values().copied().chain(plan.activity.map(|it| it.test)) {
        last_use[value] = length;
    }

    let boundaries: Vec<Value> = plan.live().filter(|value| plan.code.nodes[*value].op.is_statement()).collect();
    let mut sizes = vec![0; length];
    let mut is_inline = vec![false; length];
    for value in plan.live() {
        let node = &plan.code.nodes[value];
        let user = last_use[value];
        let next_boundary = boundaries.get(boundaries.partition_point(|it| *it < value)).copied().unwrap_or(length - 1);
        let is_used_nearby = if plan.facts.invariant[value] {
            plan.facts.invariant.get(user) == Some(&true)
        } else {
            user <= next_boundary
        };
        let size = 1 + facts::operands(&plan.code, value).iter().map(|operand| sizes[*operand]).sum::<usize>();
        is_inline[value] = match node.op {
            Op::Read(..) | Op::Load(..) | Op::Carried(..) => false,
            ref op if op.is_leaf() => true,
            ref op => {
                !op.is_statement()
                    && node.name.is_none()
                    && plan.facts.uses[value] == 1
                    && is_used_nearby
                    && size <= MAX_INLINE
            }
        };
        sizes[value] = if is_inline[value] && !node.op.is_leaf() { size } else { 0 };
    }
    let declared_before = outlived_guards(plan, &last_use, &is_inline);
    (is_inline, declared_before)
}

fn outlived_guards(plan: &Plan, last_use: &[Value], is_inline: &[bool]) -> Vec<Option<Value>> {
    let mut outlived = vec![None; last_use.len()];
    let mut open = Vec::new();
    for end in plan.live() {
        let op = &plan.code.nodes[end].op;
        if let Op::Guard(_) = op {
            open.push(end);
        } else if let Some(start) = open.pop_if(|_| *op == Op::EndGuard) {
            let escapes = |it: &Value| last_use[*it] > end && !is_inline[*it] && !plan.facts.invariant[*it];
            for value in (start..end).filter(escapes) {
                outlived[value] = Some(start);
            }
        }
    }
    outlived
}
