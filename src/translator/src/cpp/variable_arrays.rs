//! The lengths of a kernel's variable-length arrays. A GPU has none, so it gets arrays of a fixed capacity.

use std::ops::Range;

use clang::Entity;

use super::lower::{self, Lowering};
use crate::call::{Param, Role};
use crate::description::{Unit, VariableArrays};
use crate::nest::{self, Object, Op, Statement, Value, Values};
use crate::number::Operator;
use crate::usage::{Change, Usage};

const VARIES: &str = "the length of a local array cannot be known before the loop; give it a constant bound";

/// How the host can work out the lengths, with the span of each bound in `text`. `entry` is the kernel's function there.
pub fn of(
    text: &str,
    entry: Entity,
    params: &[Param],
    usages: &[Usage],
) -> Result<(VariableArrays, Vec<Range<usize>>), String> {
    let mut lowering = Lowering::measuring(text);
    let entry = lowering.function(entry);
    let (bounds, value_bytes): (Vec<_>, _) = lowering.bounds.into_iter().flatten().unzip();
    let program = lowering.program;
    let may_change = |(param, usage): (&Param, &Usage)| param.is_vector || usage.change != Change::None;
    let nest = nest::of(&program, entry, params, &Vec::from_iter(params.iter().zip(usages).map(may_change)))?;

    // A bound gives way to a number, so it must not do anything itself.
    let has_effect = |bound: &Range<usize>| ["++", "--", "="].iter().any(|symbol| text[bound.clone()].contains(symbol));
    if bounds.iter().any(has_effect) {
        return Err(VARIES.into());
    }
    let values = &nest.values;
    let mut lengths = vec![Vec::new(); bounds.len()];
    for statement in nest::all(&nest.body) {
        match statement {
            // The nest ends there, but the kernel may go on to other arrays.
            Statement::Unsupported(reason) if reason != lower::FAILED_ASSERTION => {
                return Err(format!("it has a variable-length array, and {reason}; give the array a constant bound"));
            }
            Statement::Store { address, value } if *values.op(values.base(*address)) == Op::Null => {
                let number = values.displacement(*address).as_constant().and_then(|it| usize::try_from(it).ok());
                let is_known = values.ingredients([*value]).into_iter().all(|part| is_known_early(values, part));
                number.and_then(|it| lengths.get_mut(it)).filter(|_| is_known).ok_or(VARIES)?.push(*value);
            }
            _ => {}
        }
    }
    let variables = program.globals.into_iter().map(|global| (global.name, global.bytes)).collect();
    Ok((VariableArrays { values: nest.values, lengths, value_bytes, variables }, bounds))
}

/// Keeps a kernel on the host if one of its loops takes a length from a dat.
pub fn check_arguments(unit: &mut Unit) {
    for par_loop in &unit.loops {
        let device = &mut unit.kernels[par_loop.kernel].device;
        let Some(VariableArrays { values, lengths, .. }) =
            device.as_ref().ok().and_then(|it| it.variable_arrays.as_ref())
        else {
            continue;
        };
        let varies = |value: Value| match *values.op(value) {
            Op::Start(Object::Argument(position)) => {
                !matches!(par_loop.args[position].role, Some(Role::Global(_)) | None)
            }
            _ => false,
        };
        if values.ingredients(lengths.iter().flatten().copied()).into_iter().any(varies) {
            *device = Err(VARIES.into());
        }
    }
}

/// Whether the host can safely compute it from its operands, even if no element would.
fn is_known_early(values: &Values, value: Value) -> bool {
    match *values.op(value) {
        Op::Load(_) | Op::Phi | Op::Counter => false,
        Op::Start(object) => matches!(object, Object::Argument(_)),
        Op::Read(address) => {
            matches!(values.op(values.base(address)), Op::Global(_))
                || values.displacement(address).as_constant().is_some()
        }
        Op::Binary(Operator::Divide | Operator::Remainder, _, divisor) => {
            values.constant(divisor).is_some_and(|number| number.as_integer() > 0)
        }
        _ => !values.is_floating(value),
    }
}
