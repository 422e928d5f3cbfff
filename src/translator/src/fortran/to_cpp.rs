//! A flat routine as C++, for the host and for a GPU.

use std::rc::Rc;

use lop2_loop_abi::device_source::{KERNEL, capacity, value_type};

use super::flat::{GUARDED_LENGTH, Home, Op, Recovery, Routine, Step, Value, Variable};
use crate::number::Scalar;
use crate::spell;

/// Locals up to this length start as zeros, which costs nothing where the kernel sets them before it reads them.
const MAX_ZEROED: usize = 32;

/// What the host's and the GPU's text differ in.
struct Target<'a> {
    kernel_name: &'static str,
    math_prefix: &'static str,
    /// What a function says of a variable before its steps.
    declare: &'a dyn Fn(&Variable) -> Option<String>,
    /// The statement that hands over the element with this number, given the address of the marks.
    hand_over: fn(&str, &str) -> String,
}

/// The name of a constant on the host. That of a copy behind a pointer has the pointers to its two ends.
pub fn constant_name(constant: &Variable) -> String {
    constant.identifier() + if constant.is_behind_pointer() { "_ends" } else { "" }
}

fn constant_declarator(constant: &Variable) -> String {
    match constant.length {
        None => format!("const {} *{}[2]", spell::scalar(constant.scalar), constant_name(constant)),
        length => declarator(constant, length),
    }
}

/// Names the values of a copy behind a pointer.
fn first_end(copy: &Variable, ends: &str) -> String {
    let scalar = spell::scalar(copy.scalar);
    format!("[[maybe_unused]] const {scalar} *const __restrict {} = {ends}[0];", copy.identifier())
}

/// The definitions of `kernel` and of the constants and tables that it reads.
pub fn host(routine: &Routine) -> String {
    let definition = |it: &Rc<Variable>| table(it).unwrap_or_else(|| constant_declarator(it) + ";") + "\n";
    let declare = |variable: &Variable| match variable.is_behind_pointer() {
        true => Some(first_end(variable, &constant_name(variable))),
        false => local(variable, variable.length),
    };
    let hand_over = |element: &str, _: &str| format!("lop2_fortran_hand_over({element});");
    let target = Target { kernel_name: "kernel", math_prefix: "__builtin_", declare: &declare, hand_over };
    routine.globals().iter().map(definition).collect::<String>() + &functions(routine, &target)
}

/// What `lop2_loop_spec` asks of its `device_source`.
pub fn device(routine: &Routine) -> String {
    let constants = routine.constants();
    let capacities = routine.all_capacities();
    let mut text = String::new();
    for (position, argument) in routine.arguments.iter().enumerate() {
        text += &format!("using {} = {};\n", value_type(position), spell::scalar(argument.scalar));
    }
    if !constants.is_empty() {
        let fields: String = constants.iter().map(|it| format!("  {};\n", constant_declarator(it))).collect();
        text += &spell::constants_struct(&fields);
    }
    for (number, capacity) in capacities.iter().enumerate() {
        text += &spell::default_capacity(number, capacity.array.length.unwrap_or(1));
    }
    let declare = |variable: &Variable| {
        let name = variable.identifier();
        let scalar = spell::scalar(variable.scalar);
        if let Some(number) = capacities.iter().position(|capacity| *capacity.array == *variable) {
            return Some(format!("[[maybe_unused]] {scalar} {name}[{}];", capacity(number)));
        }
        let Some(number) = constants.iter().position(|constant| **constant == *variable) else {
            return table(variable).or_else(|| local(variable, Some(device_length(routine, variable))));
        };
        let field = format!("LOP2_VARIABLE({number}, {})", constant_name(variable));
        let reference = format!("const auto &{name} = {field};");
        Some(if variable.is_behind_pointer() { first_end(variable, &field) } else { reference })
    };
    let hand_over = |element: &str, marks: &str| {
        let marks = format!("reinterpret_cast<unsigned char *>({marks})");
        format!("{marks}[0] = {marks}[1 + {element}] = 1;")
    };
    text + &functions(routine, &Target { kernel_name: KERNEL, math_prefix: "", declare: &declare, hand_over })
}

/// The length of a local on a GPU. It is 0 for one that gets its length as the kernel is compiled.
pub fn device_length(kernel: &Routine, local: &Variable) -> usize {
    match local.fixed_length() {
        Some(length) => length,
        None if kernel.all_capacities().iter().any(|capacity| *capacity.array == *local) => 0,
        None => GUARDED_LENGTH,
    }
}

/// A value that depends only on constants and arguments, on the host.
pub fn expression(kernel: &Routine, value: &Value) -> String {
    Writer { routine: kernel, text: String::new(), depth: 0, math_prefix: "__builtin_" }.value(value)
}

pub fn pointer_type(routine: &Routine, argument: &Variable) -> String {
    format!("{}{} *", if routine.writes(argument) { "" } else { "const " }, spell::scalar(argument.scalar))
}

/// Whether C++ has it as a plain number, and not as an array.
fn is_plain(variable: &Variable) -> bool {
    variable.length == Some(1) && matches!(variable.home, Home::Local)
}

fn declarator(variable: &Variable, length: Option<usize>) -> String {
    let length = length.filter(|_| !is_plain(variable)).map(|length| format!("[{}]", length.max(1)));
    format!("{} {}{}", spell::scalar(variable.scalar), variable.identifier(), length.unwrap_or_default())
}

fn table(variable: &Variable) -> Option<String> {
    let Home::Table(numbers) = &variable.home else { return None };
    let numbers = spell::list(numbers.iter().copied().map(spell::number));
    Some(format!("static constexpr {} = {{{numbers}}};", declarator(variable, variable.length)))
}

/// A kernel after its helpers. A helper that may hand the element over returns whether it has.
fn functions(kernel: &Routine, target: &Target) -> String {
    let mut text = String::new();
    let helpers = kernel.helpers.iter().map(|helper| (&helper.routine, helper.identifier.as_str(), helper.hands_over));
    for (routine, name, has_result) in helpers.chain([(kernel, target.kernel_name, false)]) {
        let parameter = |it: &Variable| format!("[[maybe_unused]] {}{}", pointer_type(routine, it), it.identifier());
        let parameters = spell::list(routine.arguments.iter().map(|argument| parameter(argument)));
        let heading = format!("inline {} {name}({parameters}) {{\n", if has_result { "bool" } else { "void" });
        let mut writer = Writer { routine, text: heading, depth: 1, math_prefix: target.math_prefix };
        for variable in routine.variables().iter().filter(|variable| !routine.arguments.contains(variable)) {
            if let Some(line) = (target.declare)(variable) {
                writer.line(&line);
            }
        }
        match &routine.recovery {
            Some(recovery) => writer.body_with(recovery, target),
            None => writer.steps(&routine.body),
        }
        if has_result {
            writer.line("return false;");
        }
        text += &(writer.text + "}\n");
    }
    text
}

fn local(variable: &Variable, length: Option<usize>) -> Option<String> {
    let zeros = if length <= Some(MAX_ZEROED) { " = {}" } else { "" };
    variable.is_local().then(|| format!("[[maybe_unused]] {}{zeros};", declarator(variable, length)))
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
        self.steps(steps);
        self.depth -= 1;
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.step(step);
        }
    }

    fn body_with(&mut self, Recovery { save, restore, marks }: &Recovery, target: &Target) {
        let Routine { body, arguments, .. } = self.routine;
        self.steps(save);
        self.steps(body);
        self.line("return;");
        self.line("hand_over:");
        self.steps(restore);
        let [element, marks] = [&arguments[arguments.len() - 1], marks].map(|it| self.element(it, &Value::int(0)));
        self.line(&(target.hand_over)(&element, &marks));
    }

    fn hand_over(&self) -> &'static str {
        if self.routine.recovery.is_some() { "goto hand_over;" } else { "return true;" }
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
                let call = format!("{}({})", helper.identifier, spell::list(addresses.iter().map(address)));
                return self.line(&if helper.hands_over {
                    format!("if ({call}) {}", self.hand_over())
                } else {
                    call + ";"
                });
            }
            Step::HandOver(_) => return self.line(self.hand_over()),
            Step::Reserve(..) => unreachable!("a finished routine has capacities and tests instead"),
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
                let name = variable.identifier();
                let scalar = spell::scalar(value.scalar);
                format!("static_cast<{scalar}>({name} = {}, {})", operand(0), operand(1))
            }
        }
    }
}
