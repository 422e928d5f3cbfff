//! What the library needs of a converted kernel beyond its bodies: a `lop2_conversion`, and the function that it calls
//! before each loop.

use std::rc::Rc;

use super::flat::{Capacity, Fact, Home, Routine, Step, Value, Variable};
use super::to_cpp;
use crate::abi::{initialiser, or_null, string_or_null};
use crate::call::{Arg, Role};
use crate::{abi, spell};

/// The C++ that defines `conversion`, after the kernel. Each argument comes with whether it is a guess.
pub fn conversion(kernel: &Routine, args: &[(Arg, bool)], is_reentrant: bool) -> String {
    let capacities = kernel.all_capacities();
    let mut lines = facts(kernel);
    for (position, (arg, _)) in args.iter().enumerate().filter(|(_, (_, is_guessed))| *is_guessed) {
        lines.extend(check_of_guess(kernel, position, arg));
    }
    lines.extend(sizes(kernel, &capacities));

    let mut text = String::new();
    if !capacities.is_empty() {
        text += &format!("int lengths[{}];\n", capacities.len());
    }
    if !lines.is_empty() {
        let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
        text += "const char *prepare([[maybe_unused]] const lop2_fortran_arg *args) {\n";
        text += &format!("{body}  return nullptr;\n}}\n");
    }
    let error_path = Step::first_hand_over(&kernel.body).map(|it| format!("{} ({})", it.reason, it.location));
    let conversion = initialiser!(lop2_conversion {
        prepare: or_null((!lines.is_empty()).then_some("prepare")),
        is_reentrant: is_reentrant,
        narrays: capacities.len(),
        lengths: or_null((!capacities.is_empty()).then_some("lengths")),
        marks: or_null(kernel.recovery.as_ref().map(|recovery| recovery.marks.identifier())),
        error_path: string_or_null(error_path),
    });
    text + &abi::array("lop2_conversion", "conversion", [conversion])
}

fn facts(kernel: &Routine) -> Vec<String> {
    let assignment = |variable: Rc<Variable>| match variable.home {
        Home::Fact(Fact::Dim(at)) => Some(format!("{}[0] = args[{at}].dim;", variable.identifier())),
        Home::Fact(Fact::IsIndex(at)) => Some(format!("{}[0] = args[{at}].is_index;", variable.identifier())),
        _ => None,
    };
    kernel.constants().into_iter().filter_map(assignment).collect()
}

/// A GPU runs the kernel on any arguments, so this checks all that lowering has taken from a guess.
fn check_of_guess(kernel: &Routine, position: usize, arg: &Arg) -> Option<String> {
    let given = format!("args[{position}]");
    let is_either =
        kernel.constants().iter().any(|it| matches!(it.home, Home::Fact(Fact::IsIndex(at)) if at == position));
    let mut tests = Vec::new();
    if !is_either {
        tests.push(format!("{}{given}.is_index", if arg.role == Some(Role::Index) { "!" } else { "" }));
    }
    if !arg.optional {
        tests.push(format!("!{given}.is_active"));
    }
    tests.extend(arg.dim.map(|dim| format!("({given}.is_active && {given}.dim != {dim})")));
    let reason = format!(
        "argument {} is not what the source led the translator to expect; write op_arg_dat or its kin in the call",
        position + 1
    );
    (!tests.is_empty()).then(|| format!("if ({}) return {};", tests.join(" || "), spell::string(&reason)))
}

fn sizes(kernel: &Routine, capacities: &[&Capacity]) -> Vec<String> {
    let mut lines = Vec::new();
    for (position, argument) in kernel.arguments.iter().enumerate() {
        let sizes = capacities.iter().flat_map(|capacity| &capacity.sizes);
        if sizes.flat_map(Value::parts).any(|part| part.loads(argument)) {
            let name = argument.identifier();
            let scalar = spell::scalar(argument.scalar);
            let reason = format!("the size `{}` is no global; write op_arg_gbl in the call", argument.name);
            lines.push(format!("const auto *{name} = static_cast<const {scalar} *>(args[{position}].global);"));
            lines.push(format!("if (!{name}) return {};", spell::string(&reason)));
        }
    }
    for (number, Capacity { array, sizes }) in capacities.iter().enumerate() {
        let most = array.length.unwrap_or(0);
        let sizes = spell::list(sizes.iter().map(|size| to_cpp::expression(kernel, size)));
        let reason = format!("`{}` has more than {most} elements; give it a constant size", array.name);
        let reason = spell::string(&reason);
        lines.push(format!("if (!lop2::fits(lengths[{number}], {{{sizes}}}, {most})) return {reason};"));
    }
    lines
}
