//! The function by which the library learns how long a kernel's variable-length arrays will be.

use super::names::Names;
use super::nest::{expression, type_name};
use crate::description::VariableArrays;
use crate::nest::{Object, Op, Value};
use crate::spell;

/// The library may double each array, and a GPU reserves a kernel's locals for some 270,000 threads at once.
const MAX_BYTES: usize = 32 << 10;

/// Defines `measure`, as `lop2_device_facts` has it.
pub fn measure(
    VariableArrays { values, lengths, value_bytes, variables }: &VariableArrays,
    names: &mut Names,
) -> String {
    let name = |value: Value| format!("v{value}");
    let mut lines = Vec::new();
    let bases =
        |value: &Value| if let Op::Read(address) = *values.op(*value) { Some(values.base(address)) } else { None };
    let mut parts = values.ingredients(lengths.iter().flatten().copied());
    parts.extend(parts.iter().filter_map(bases).collect::<Vec<_>>());
    for value in parts {
        let ty = type_name(values.kind(value));
        let computed = match *values.op(value) {
            Op::Global(global) => format!("(char *){}", names.address(&variables[global].0, None)),
            Op::Start(Object::Argument(position)) => {
                lines.push(format!("if (!globals[{position}]) return false;"));
                format!("(char *)globals[{position}]")
            }
            // No element may get to this load, so its address need not be valid.
            Op::Read(address) => {
                let base = values.base(address);
                let address = name(address);
                let is_valid = match *values.op(base) {
                    Op::Global(global) => format!("size_t({address} - {}) < {}", name(base), variables[global].1),
                    _ => name(base),
                };
                format!("{is_valid} ? *({ty} *){address} : 0")
            }
            ref op => {
                let operands: Vec<String> = op.operands().into_iter().map(name).collect();
                expression(values, value, &operands).unwrap_or_default()
            }
        };
        lines.push(format!("{ty} const {} = {computed};", name(value)));
    }
    for (number, lengths) in lengths.iter().enumerate() {
        lines.extend(
            lengths.iter().map(|it| format!("if (lengths[{number}] < {0}) lengths[{number}] = {0};", name(*it))),
        );
    }
    let bytes = value_bytes.iter().enumerate().map(|(number, bytes)| format!("lengths[{number}] * {bytes}"));
    lines.push(format!("return {} <= {MAX_BYTES};", bytes.collect::<Vec<_>>().join(" + ")));
    let parameters =
        spell::list(["const void *const *globals", "long *lengths"].map(|it| format!("[[maybe_unused]] {it}")));
    format!("bool measure({parameters}) {{\n  {}\n}}\n", lines.join("\n  "))
}
