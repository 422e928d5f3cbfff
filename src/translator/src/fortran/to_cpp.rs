//! A flat routine as C++, for the host and for a GPU.

use std::rc::Rc;

use super::flat::{Home, Op, Routine, Step, Value, Variable};
use crate::emit::spell;
use crate::number::Scalar;

/// Locals up to this length start as zeros, which costs nothing where the kernel sets them before it reads them.
const MAX_ZEROED: usize = 32;

/// The definitions of `kernel` and of the copies and tables that it reads.
pub fn host(routine: &Routine) -> String {
    let variables = routine.globals();
    let shared = variables.iter().filter_map(|variable| match variable.home {
        Home::Copy(_) => Some(format!("{};\n", declarator(variable))),
        Home::Table(_) => table(variable).map(|definition| definition + "\n"),
        Home::Argument | Home::Local => None,
    });
    shared.collect::<String>() + &functions(routine, "kernel", |_| None, "__builtin_")
}

/// What `lop2_loop_spec` asks of its `device_source`.
pub fn device(routine: &Routine) -> String {
    let variables = routine.globals();
    let copies: Vec<_> = variables.iter().filter(|variable| variable.original().is_some()).collect();
    let mut text = String::new();
    for (position, argument) in routine.arguments.iter().enumerate() {
        text += &format!("using lop2_arg{position}_t = {};\n", spell::scalar(argument.scalar));
    }
    if !copies.is_empty() {
        let fields: String = copies.iter().map(|copy| format!("  {};\n", declarator(copy))).collect();
        text += &format!("struct lop2_constants_t {{\n{fields}}};\nLOP2_CONSTANT lop2_constants_t lop2_constants;\n");
    }
    let first_line = |variable: &Variable| match variable.home {
        Home::Copy(_) => Some(format!("const auto &{0} = lop2_constants.{0};", variable.identifier())),
        _ => table(variable),
    };
    text + &functions(routine, "lop2_kernel", first_line, "")
}

pub fn pointer_type(routine: &Routine, argument: &Variable) -> String {
    format!("{}{} *", if routine.writes(argument) { "" } else { "const " }, spell::scalar(argument.scalar))
}

/// Whether C++ has it as a plain number, and not as an array.
fn is_plain(variable: &Variable) -> bool {
    variable.length == Some(1) && matches!(variable.home, Home::Local)
}

fn declarator(variable: &Variable) -> String {
    let length = variable.length.filter(|_| !is_plain(variable)).map(|length| format!("[{}]", length.max(1)));
    format!("{} {}{}", spell::scalar(variable.scalar), variable.identifier(), length.unwrap_or_default())
}

fn table(variable: &Variable) -> Option<String> {
    let Home::Table(numbers) = &variable.home else { return None };
    Some(format!(
        "static constexpr {} = {{{}}};",
        declarator(variable),
        spell::list(numbers.iter().copied().map(spell::number))
    ))
}

/// A kernel after its helpers. Each starts with the `first_line` of each variable that it mentions.
fn functions(
    kernel: &Routine,
    name: &str,
    first_line: impl Fn(&Variable) -> Option<String>,
    math_prefix: &'static str,
) -> String {
    let mut text = String::new();
    let helpers = kernel.helpers.iter().map(|helper| (&helper.routine, helper.identifier.as_str()));
    for (routine, name) in helpers.chain([(kernel, name)]) {
        let parameter = |it: &Variable| format!("[[maybe_unused]] {}{}", pointer_type(routine, it), it.identifier());
        let parameters = spell::list(routine.arguments.iter().map(|argument| parameter(argument)));
        let heading = format!("inline void {name}({parameters}) {{\n");
        let mut writer = Writer { routine, text: heading, depth: 1, math_prefix };
        for variable in routine.variables().iter().filter(|variable| !routine.arguments.contains(variable)) {
            if let Some(line) = first_line(variable).or_else(|| local(variable)) {
                writer.line(&line);
            }
        }
        routine.body.iter().for_each(|step| writer.step(step));
        text += &(writer.text + "}\n");
    }
    text
}

fn local(variable: &Variable) -> Option<String> {
    let zeros = if variable.length <= Some(MAX_ZEROED) { " = {}" } else { "" };
    matches!(variable.home, Home::Local).then(|| format!("[[maybe_unused]] {}{zeros};", declarator(variable)))
}

struct Writer<'a> {
    routine: &'a Routine,
    text: String,
    depth: usize,
    math_prefix: &'static str,
}

impl Writer<'_> {
    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.depth));
    }

    fn braced(&mut self, opening: &str, steps: &[Step]) {
        self.line(opening);
        self.depth += 1;
        steps.iter().for_each(|step| self.step(step));
        self.depth -= 1;
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Assign { variable, index, value } => {
                return self.line(&format!("{} = {};", self.element(variable, index), self.value(value)));
            }
            Step::Call(helper, addresses) => {
                let address = |(variable, index): &(Rc<Variable>, Value)| match index.integer() {
                    // It may be null.
                    Some(0) if self.is_argument(variable) => variable.identifier(),
                    _ => format!("&{}", self.element(variable, index)),
                };
                return self.line(&format!("{}({});", helper.identifier, spell::list(addresses.iter().map(address))));
            }
            Step::Leave(label) => return self.line(&format!("goto after{label};")),
            Step::If(test, then, otherwise) => {
                self.braced(&format!("if ({}) {{", self.value(test)), then);
                if !otherwise.is_empty() {
                    self.braced("} else {", otherwise);
                }
            }
            Step::While(_, test, body) => self.braced(&format!("while ({}) {{", self.value(test)), body),
            Step::Block(_, body) => self.braced("{", body),
        }
        match step {
            Step::While(label, _, body) | Step::Block(label, body) if Step::leaves(body, *label) => {
                self.line(&format!("}} after{label}:;"));
            }
            _ => self.line("}"),
        }
    }

    fn is_argument(&self, variable: &Variable) -> bool {
        self.routine.arguments.iter().any(|argument| **argument == *variable)
    }

    fn element(&self, variable: &Variable, index: &Value) -> String {
        if is_plain(variable) && !self.is_argument(variable) {
            variable.identifier()
        } else {
            format!("{}[{}]", variable.identifier(), self.value(index))
        }
    }

    fn value(&self, value: &Value) -> String {
        let operand = |position: usize| {
            let operand = &value.operands[position];
            let is_compound = matches!(operand.op, Op::Negate | Op::Binary(_) | Op::Choose);
            if is_compound { format!("({})", self.value(operand)) } else { self.value(operand) }
        };
        let all = || spell::list(value.operands.iter().map(|operand| self.value(operand)));
        match &value.op {
            Op::Number(number) => spell::number(*number),
            Op::Load(variable) => self.element(variable, &value.operands[0]),
            Op::Position(_) => unreachable!("only an array's element has positions"),
            Op::IsGiven(variable) => format!("({} != nullptr)", variable.identifier()),
            Op::Negate => format!("-{}", operand(0)),
            Op::Binary(operator) => format!("{} {} {}", operand(0), operator.symbol(), operand(1)),
            Op::Convert if value.scalar == Scalar::Bool => format!("({} != 0)", operand(0)),
            Op::Convert => format!("static_cast<{}>({})", spell::scalar(value.scalar), all()),
            Op::Math(function) => {
                let suffix = if value.scalar == Scalar::Float { "f" } else { "" };
                format!("{}{function}{suffix}({})", self.math_prefix, all())
            }
            Op::Choose => format!("{} ? {} : {}", operand(0), operand(1), operand(2)),
            // The cast copies the result, so that two uses of one variable never meet in an expression.
            Op::Let(variable) => {
                let (name, scalar) = (variable.identifier(), spell::scalar(value.scalar));
                format!("static_cast<{scalar}>({name} = {}, {})", operand(0), operand(1))
            }
        }
    }
}
