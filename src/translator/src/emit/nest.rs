//! A dense plan's statements and values as C++, against `lop2/dense.h`.
//!
//! Within a sweep a value may be spelled as a vector, for the piece's first iteration, or for one lane in a lambda.
//! Only floating-point numbers and truths are computed in vectors. Indices are computed lane by lane, where they are
//! needed.

use std::collections::HashMap;

use crate::dense::{Axis, Condition, Overlap, Pack, Plan, Sweep};
use crate::nest::{For, Guard, Object, Op, Polynomial, Statement, Value, Values, has_exit, variables};
use crate::number::{Operator, Scalar, is_vector_function};
use crate::spell;
use crate::tree::Kind;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Form {
    Scalar,
    Vector,
    Lane,
}

pub struct Writer<'a> {
    plan: &'a Plan,
    values: &'a Values,
    /// The address of each global that the kernel reads.
    globals: HashMap<usize, String>,
    keeps_flags: bool,
    pub text: String,
    /// What has a name in each block that is open.
    scopes: Vec<HashMap<(Value, Form), String>>,
    sweep: Option<&'a Sweep>,
    /// The lanes that have taken the branches so far, unless all have.
    mask: Option<String>,
    is_in_lane: bool,
}

pub fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Number(scalar) => spell::scalar(scalar),
        Kind::Pointer => "char *",
    }
}

/// One scalar operation on operands that are spelled already. `None` for a value that only has a name.
pub fn expression(values: &Values, value: Value, operands: &[String]) -> Option<String> {
    let ty = type_name(values.kind(value));
    Some(match (values.op(value), operands) {
        (Op::Number(number), _) => spell::number(*number),
        (Op::Null, _) => "static_cast<char *>(nullptr)".into(),
        (Op::Offset(.., bytes), [base, index]) => format!("{base} + static_cast<ptrdiff_t>({index}) * {bytes}"),
        (Op::Read(_) | Op::Load(_), [address]) if values.scalar(value).is_none() => {
            format!("lop2::load_word<char *>({address})")
        }
        (Op::Read(_) | Op::Load(_), [address]) => format!("D::at<{ty}>({address})"),
        (Op::Negate(_), [a]) => format!("-{a}"),
        (Op::Binary(operator, ..), [a, b]) => format!("{a} {} {b}", operator.symbol()),
        (Op::Convert(_), [a]) => format!("static_cast<{ty}>({a})"),
        (Op::Math(function, _), _) => {
            format!("__builtin_{function}{}({})", if ty == "float" { "f" } else { "" }, operands.join(", "))
        }
        (Op::Select(..), [test, a, b]) => format!("{test} ? {a} : {b}"),
        _ => return None,
    })
}

impl<'a> Writer<'a> {
    pub fn new(plan: &'a Plan, globals: HashMap<usize, String>, keeps_flags: bool) -> Self {
        let values = &plan.nest.values;
        let scopes = vec![HashMap::new()];
        Self {
            plan,
            values,
            globals,
            keeps_flags,
            text: String::new(),
            scopes,
            sweep: None,
            mask: None,
            is_in_lane: false,
        }
    }

    pub fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.scopes.len()));
    }

    pub fn braced(&mut self, opening: &str, closing: &str, body: impl FnOnce(&mut Self)) {
        self.line(opening);
        self.scopes.push(HashMap::new());
        body(self);
        self.scopes.pop();
        self.line(closing);
    }

    /// From here to the end of the block, a value goes by this name.
    pub fn rename(&mut self, value: Value, name: String) {
        self.remember(value, Form::Scalar, name);
    }

    fn remember(&mut self, value: Value, form: Form, name: String) -> String {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert((value, form), name.clone());
        }
        name
    }

    fn named(&self, value: Value, form: Form) -> Option<String> {
        self.scopes.iter().rev().find_map(|scope| scope.get(&(value, form))).cloned()
    }

    fn is_varying(&self, value: Value) -> bool {
        self.sweep.is_some_and(|sweep| sweep.is_varying(self.values, value))
    }

    fn is_truth(&self, value: Value) -> bool {
        self.values.scalar(value) == Some(Scalar::Bool)
    }

    /// A value as one number. If it differs between iterations, that of the lane in hand, or else of the first.
    pub fn scalar(&mut self, value: Value) -> String {
        let form = if self.is_in_lane && self.is_varying(value) { Form::Lane } else { Form::Scalar };
        if let Some(name) = self.named(value, form) {
            return name;
        }
        if let Some(vector) = self.named(value, Form::Vector).filter(|_| form == Form::Lane) {
            return format!("(D::in_lane({vector}, lane){})", if self.is_truth(value) { " != 0" } else { "" });
        }
        let op = self.values.op(value);
        let operands: Vec<String> = op.operands().into_iter().map(|operand| self.scalar(operand)).collect();
        let text = match (op, expression(self.values, value, &operands)) {
            (Op::Math(function, _), _) if self.is_inline(function) => format!("D::{function}({})", operands.join(", ")),
            (Op::Number(_) | Op::Null, Some(text)) => return text,
            (_, Some(text)) => text,
            (Op::Start(Object::Local(local)), _) => return format!("local{local}"),
            (Op::Start(Object::Argument(position) | Object::Slots(position)), _) => return format!("arg{position}"),
            (Op::Global(global), _) => return format!("D::bytes({})", self.globals[global]),
            _ if self.sweep.is_none_or(|sweep| sweep.counter != value) => return format!("v{value}"),
            _ => return if form == Form::Lane { "(p.first + lane)" } else { "p.first" }.into(),
        };
        let name = format!("{}{value}", if form == Form::Lane { "l" } else { "v" });
        self.line(&format!("{} const {name} = {text};", type_name(self.values.kind(value))));
        self.remember(value, form, name)
    }

    /// The library's `fmin` and `fmax` raise no flag for a NaN, where a comparison does.
    fn is_inline(&self, function: &str) -> bool {
        is_vector_function(function) && !(self.keeps_flags && matches!(function, "fmin" | "fmax"))
    }

    fn vector(&mut self, value: Value) -> String {
        if !self.is_varying(value) {
            return format!("D::{}(p, {})", if self.is_truth(value) { "mask" } else { "all" }, self.scalar(value));
        }
        if let Some(name) = self.named(value, Form::Vector) {
            return name;
        }
        let name = format!("w{value}");
        match self.in_vectors(value) {
            Some(text) => self.line(&format!("const auto {name} = {text};")),
            None => {
                let ty = type_name(self.values.kind(value));
                let each = if self.is_truth(value) { "each_mask".into() } else { format!("each<{ty}>") };
                self.for_lanes(&format!("const auto {name} = D::{each}"), &format!("{ty}()"), |writer| {
                    let result = writer.scalar(value);
                    writer.line(&format!("return static_cast<{ty}>({result});"));
                });
            }
        }
        self.remember(value, Form::Vector, name)
    }

    /// A call that takes a lambda of one lane, which returns `skipped` for a lane that is not running.
    fn for_lanes(&mut self, call: &str, skipped: &str, body: impl FnOnce(&mut Self)) {
        self.braced(&format!("{call}(p, [&](int lane) LOP2_ALWAYS {{"), "});", |writer| {
            if let Some(mask) = writer.mask.clone() {
                writer.line(&format!("if (!D::in_lane({mask}, lane)) return {skipped};"));
            }
            writer.is_in_lane = true;
            body(writer);
            writer.is_in_lane = false;
        });
    }

    /// `None` if it must be computed lane by lane.
    fn in_vectors(&mut self, value: Value) -> Option<String> {
        let values = self.values;
        let sweep = self.sweep?;
        let ty = type_name(values.kind(value));
        let is_vector = |operand: Value| values.is_floating(operand) || values.scalar(operand) == Some(Scalar::Bool);
        let op = values.op(value);
        if let Op::Read(address) | Op::Load(address) = *op {
            if let Some(pack) = sweep.packs.get(&value) {
                return Some(format!("D::load<{ty}, 1>(p, {})", self.place(sweep, value, pack, |axis| axis.counter)));
            }
            let direction = sweep.direction(values, address, values.kind(value)).filter(|_| self.mask.is_none())?;
            let load = if op.is_source() { "reload" } else { "load" };
            return Some(format!("D::{load}<{ty}, {direction}>(p, {})", self.scalar(address)));
        }
        let is_supported = match *op {
            Op::Math(function, _) => self.is_inline(function),
            Op::Convert(from) => values.is_floating(from) && values.is_floating(value),
            Op::Binary(operator, a, _) if self.is_truth(a) => {
                matches!(operator, Operator::And | Operator::Or | Operator::Xor)
            }
            _ => !op.is_source() && op.operands().into_iter().all(is_vector),
        };
        let operands: Vec<String> =
            is_supported.then(|| op.operands().into_iter().map(|it| self.vector(it)).collect())?;
        let list = operands.join(", ");
        Some(match op {
            Op::Math(function, _) => format!("D::{function}({list})"),
            Op::Convert(_) => format!("D::convert<{ty}>(p, {list})"),
            Op::Select(..) => format!("D::select({list})"),
            Op::Binary(operator, ..) if operator.compares() => {
                format!("D::mask(p, {})", expression(values, value, &operands)?)
            }
            _ => expression(values, value, &operands)?,
        })
    }

    /// Declares the variables that these statements assign, but for those of the sweeps among them.
    pub fn declare_variables(&mut self, statements: &[Statement]) {
        for variable in variables(statements) {
            let kind = self.values.kind(variable);
            if self.is_varying(variable) {
                let zero = if self.is_truth(variable) {
                    "mask(p, false)".into()
                } else {
                    format!("all(p, static_cast<{}>(0))", type_name(kind))
                };
                self.line(&format!("auto w{variable} = D::{zero};"));
                self.remember(variable, Form::Vector, format!("w{variable}"));
            } else if self.sweep.is_none() {
                self.line(&format!("{} v{variable} = {{}};", type_name(kind)));
            }
        }
    }

    pub fn block(&mut self, statements: &'a [Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    /// Whether a value is spelled as a vector here.
    fn is_wide(&self, value: Value) -> bool {
        !self.is_in_lane && self.is_varying(value)
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Let(value) => self.compute(*value),
            Statement::Store { address, value } => self.store(*address, *value),
            Statement::Assign(pairs) => self.assign(pairs),
            Statement::If(test, then, otherwise) if self.is_wide(*test) => {
                let lanes = self.vector(*test);
                self.masked(&lanes, then);
                self.masked(&format!("~{lanes}"), otherwise);
            }
            Statement::If(test, then, otherwise) => {
                let test = self.scalar(*test);
                self.braced(&format!("if ({test}) {{"), "}", |writer| writer.block(then));
                if !otherwise.is_empty() {
                    self.braced("else {", "}", |writer| writer.block(otherwise));
                }
            }
            Statement::For(repeated) => {
                let count = self.scalar(repeated.count);
                self.counted(repeated, &count);
            }
            Statement::Repeat(body) => self.braced("for (;;) {", "}", |writer| writer.block(body)),
            Statement::Block(label, body) => {
                self.braced("{", &format!("}} after{label}:;"), |writer| writer.block(body))
            }
            Statement::Leave(label) => self.line(&format!("goto after{label};")),
            Statement::Unsupported(_) => self.line("goto stop;"),
        }
    }

    fn compute(&mut self, value: Value) {
        let op = self.values.op(value);
        let compares_floats = self.is_truth(value) && op.operands().iter().any(|it| self.values.is_floating(*it));
        if !self.is_wide(value) {
            self.scalar(value);
        } else if self.values.is_floating(value) || compares_floats || op.is_source() {
            self.vector(value);
        }
    }

    fn store(&mut self, address: Value, value: Value) {
        let kind = self.values.kind(value);
        let one = |writer: &mut Self| {
            let address = writer.scalar(address);
            let value = writer.scalar(value);
            writer.line(&format!("D::at<{}>({address}) = {value};", type_name(kind)));
        };
        let Some(sweep) = self.sweep.filter(|_| !self.is_in_lane) else { return one(self) };
        match sweep.direction(self.values, address, kind).filter(|_| self.mask.is_none()) {
            Some(direction) => {
                let address = self.scalar(address);
                let value = self.vector(value);
                self.line(&format!("D::store<{}, {direction}>(p, {address}, {value});", type_name(kind)));
            }
            None => self.for_lanes("D::in_order", "", one),
        }
    }

    fn assign(&mut self, pairs: &[(Value, Value)]) {
        let mut lines = Vec::new();
        for &(variable, value) in pairs {
            let is_wide = self.is_wide(variable);
            let mut new = if is_wide { self.vector(value) } else { self.scalar(value) };
            let is_reassigned = |part: &Value| pairs.iter().any(|(other, _)| other == part && *other != variable);
            if is_reassigned(&value) {
                self.line(&format!("const auto next{variable} = {new};"));
                new = format!("next{variable}");
            }
            lines.push(match &self.mask {
                Some(mask) if is_wide => format!("w{variable} = D::select({mask}, {new}, w{variable});"),
                _ => format!("{}{variable} = {new};", if is_wide { "w" } else { "v" }),
            });
        }
        for line in &lines {
            self.line(line);
        }
    }

    /// What is the same in all lanes runs only if some lane gets there.
    fn masked(&mut self, lanes: &str, statements: &'a [Statement]) {
        if statements.is_empty() {
            return;
        }
        let name = format!("mask{}", self.scopes.len());
        let lanes = self.mask.as_ref().map_or(lanes.to_owned(), |outer| format!("{outer} & {lanes}"));
        let outer = self.mask.replace(name.clone());
        self.braced(&format!("if (const auto {name} = {lanes}; D::any({name})) {{"), "}", |writer| {
            writer.block(statements)
        });
        self.mask = outer;
    }

    /// Compilers cannot move a load out of a loop that stores, so that is done here.
    pub fn counted(&mut self, repeated: &'a For, count: &str) {
        let packs = self.plan.sweeps.values().flat_map(|sweep| sweep.packs.iter().map(move |it| (sweep, it)));
        for (sweep, (load, _)) in packs.filter(|(_, (_, pack))| pack.lasts_for == Some(repeated.counter)) {
            self.line(&format!("{}.forget();", pack_name(sweep, *load)));
        }
        self.braced(&format!("if ({count} > 0) {{"), "}", |writer| {
            let sources = repeated.sources(writer.values);
            let is_certain = |it: &&Statement| !has_exit(std::slice::from_ref(it));
            for statement in repeated.body.iter().take_while(is_certain) {
                if let Statement::Let(value) = statement
                    && !writer.values.depends_on(*value, &sources)
                {
                    writer.compute(*value);
                }
            }
            let counter = format!("v{}", repeated.counter);
            match writer.plan.sweeps.get(&repeated.counter) {
                Some(sweep) => writer.swept(repeated, sweep, count),
                None => {
                    writer.braced(&format!("for (int {counter} = 0; {counter} < {count}; {counter}++) {{"), "}", |it| {
                        it.block(&repeated.body);
                    })
                }
            }
        });
    }

    fn swept(&mut self, repeated: &'a For, sweep: &'a Sweep, count: &str) {
        for (load, pack) in &sweep.packs {
            self.braced("{", "}", |writer| writer.fill(sweep, *load, pack, &pack.conditions));
        }
        let guards: Vec<String> = sweep.guards.iter().map(|guard| self.guard(guard)).collect();
        let guards = if guards.is_empty() { String::new() } else { format!("{}, ", guards.join(" && ")) };
        let overlap = match sweep.overlap {
            Overlap::Never => "never",
            Overlap::Repeats => "repeats",
            Overlap::Drops => "drops",
        };
        let bytes = if sweep.is_light { "D::for_light_loop(VectorBytes)" } else { "VectorBytes" };
        let call = format!("D::sweep<{bytes}, {}, D::{overlap}>", sweep.lane_bytes);
        self.sweep = Some(sweep);
        self.braced(&format!("{call}({count}, {guards}[&](auto p) LOP2_ALWAYS {{"), "});", |writer| {
            writer.declare_variables(&repeated.body);
            for statement in sweep.side_by_side(repeated) {
                writer.statement(statement);
            }
            if sweep.in_order.contains(&true) {
                let ordered = repeated.body.iter().zip(&sweep.in_order).filter(|it| *it.1);
                writer.for_lanes("D::in_order", "", |writer| {
                    for (statement, _) in ordered {
                        writer.statement(statement);
                    }
                });
            }
        });
        self.sweep = None;
    }

    fn guard(&mut self, guard: &Guard) -> String {
        let mut sum = |polynomial: &Polynomial| {
            let mut term = |(factors, coefficient): (&[Value], i32)| {
                let factors = factors.iter().map(|factor| format!(" * static_cast<int>({})", self.scalar(*factor)));
                format!("{coefficient}{}", factors.collect::<String>())
            };
            let terms: Vec<String> = polynomial.terms().map(&mut term).collect();
            if terms.is_empty() { "0".into() } else { terms.join(" + ") }
        };
        match guard {
            Guard::AtLeast(a, b) => format!("{} >= {}", sum(a), sum(b)),
            Guard::Beyond(a, b) => format!("D::magnitude({}) >= {}", sum(a), sum(b)),
            Guard::Distinct(a, b) => format!("{} != {}", self.scalar(*a), self.scalar(*b)),
        }
    }

    /// Where a pack has the number for the iterations that `counter` picks.
    fn place(&mut self, sweep: &Sweep, load: Value, pack: &Pack, counter: fn(&Axis) -> Value) -> String {
        let mut row = "ptrdiff_t(0)".to_owned();
        let mut place = String::new();
        for axis in &pack.axes {
            let count = self.scalar(axis.count);
            let iteration = self.scalar(counter(axis));
            place = format!("{}.place({row}, {count}, {iteration})", pack_name(sweep, load));
            row = format!("({row} * {count} + {iteration})");
        }
        place
    }

    fn fill(&mut self, sweep: &Sweep, load: Value, pack: &Pack, conditions: &[Condition]) {
        if let Some((condition, others)) = conditions.split_first() {
            let test = format!("{} {} 0", self.scalar(condition.value), if condition.is_positive { ">" } else { "==" });
            return self.braced(&format!("if ({test}) {{"), "}", |writer| writer.fill(sweep, load, pack, others));
        }
        let mut counts: Vec<String> = pack.axes.iter().map(|axis| self.scalar(axis.count)).collect();
        let head = |(axis, count): (&Axis, _)| format!("for (int v{0} = 0; v{0} < {count}; v{0}++)", axis.filler);
        let loops: Vec<String> = pack.axes.iter().zip(&counts).map(head).collect();
        let iterations = counts.pop().unwrap_or_default();
        let rows: String = counts.iter().map(|count| format!(" * {count}")).collect();
        let key: String = pack.key.iter().map(|part| format!(", {}", self.scalar(*part))).collect();
        self.line(&format!("if ({}.is_stale(size_t(1){rows}, {iterations}{key}))", pack_name(sweep, load)));
        self.braced(&format!("{} {{", loops.join(" ")), "}", |writer| {
            let to = writer.place(sweep, load, pack, |axis| axis.filler);
            let from = writer.scalar(pack.address);
            let ty = type_name(writer.values.kind(load));
            writer.line(&format!("D::at<{ty}>({to}) = D::at<{ty}>({from});"));
        });
    }
}

pub fn pack_name(sweep: &Sweep, load: Value) -> String {
    format!("pack{}_{load}", sweep.counter)
}
