//! The source of a `c_cuda` kernel with its parameters' values written in.

use std::ffi::{c_char, c_void};

use bytemuck::pod_read_unaligned;

use crate::abi::{array, text};
use crate::base::{Result, Scalar, TypeName};

/// For `op_f2c_helpers.h`: a variable of the program's that a kernel reads.
#[repr(C)]
pub struct lop2_jit_parameter {
    /// Its name in the kernel's source.
    pub name: *const c_char,
    /// The C++ name of its values' type; NULL if that is not arithmetic.
    pub r#type: *const c_char,
    /// The variable.
    pub values: *mut c_void,
    /// Its size.
    pub bytes: usize,
    /// Its number of values if it is an array, else 0.
    pub length: usize,
}

/// For `op_f2c_helpers.h`: a kernel's source. The library knows it by its address.
#[repr(C)]
pub struct lop2_jit_kernel {
    /// The name of its `__global__` function.
    pub name: *const c_char,
    /// The texts that come before its parameters, or NULL.
    pub headers: [*const c_char; 2],
    /// The text that comes after them.
    pub source: *const c_char,
    /// Its parameters.
    pub parameters: *const lop2_jit_parameter,
    /// Their number.
    pub count: usize,
}

/// More would take long to compile, and gain nothing.
const MOST_BYTES: usize = 64 << 10;

/// What kernels get from the headers that only their precompiled form sees.
const NAMES: &str = "\
#define LOP2_JIT
namespace op::f2c {}
namespace f2c = op::f2c;
typedef unsigned int uint;
typedef long long ll;
typedef unsigned long long ull;
#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
";

/// The whole program; `None` if a parameter cannot be written as a constant.
///
/// # Safety
/// The kernel is one that `op_f2c_helpers.h` has described.
pub(super) unsafe fn source(kernel: &lop2_jit_kernel) -> Result<Option<String>> {
    // SAFETY: the caller vouches for the strings and arrays.
    unsafe {
        let mut lines = vec![NAMES.to_owned()];
        lines.extend(kernel.headers.map(|header| text(header).into_owned()));
        for parameter in array(kernel.parameters, kernel.count, 1, "parameters")? {
            let values = array(parameter.values.cast::<u8>(), parameter.bytes, 1, "a parameter")?;
            let Some(line) = definition(&text(parameter.name), &text(parameter.r#type), values, parameter.length)
            else {
                return Ok(None);
            };
            lines.push(line);
        }
        lines.push(text(kernel.source).into_owned());
        lines.push(format!("#ifdef LOP2_NAMED_ENTRY\nLOP2_NAMED_ENTRY({})\n#endif\n", text(kernel.name)));
        Ok(Some(lines.join("\n")))
    }
}

/// Defines a constant, which is an array unless `length` is 0.
fn definition(name: &str, type_name: &str, values: &[u8], length: usize) -> Option<String> {
    let value_bytes = values.len() / length.max(1);
    let scalar =
        Scalar::identify(TypeName::parse(type_name).name, value_bytes).filter(|_| values.len() <= MOST_BYTES)?;
    let cast = |value| Some(format!("static_cast<{type_name}>({})", literal(scalar, value)?));
    let values = values.chunks_exact(value_bytes).map(cast).collect::<Option<Vec<_>>>()?.join(", ");
    let brackets = if length == 0 { "" } else { "[]" };
    Some(format!("static constexpr {type_name} {name}{brackets} = {{{values}}};"))
}

/// A literal that converts to exactly this value. C++ has none for an infinity or a NaN.
fn literal(scalar: Scalar, value: &[u8]) -> Option<String> {
    let real = |number: f64| number.is_finite().then(|| format!("{number:e}"));
    match (scalar, value.len()) {
        (Scalar::F64, _) => real(pod_read_unaligned(value)),
        (Scalar::F32, _) => real(pod_read_unaligned::<f32>(value).into()),
        (_, 1) => Some(format!("{}u", value[0])),
        (_, 2) => Some(format!("{}u", pod_read_unaligned::<u16>(value))),
        (_, 4) => Some(format!("{}u", pod_read_unaligned::<u32>(value))),
        _ => Some(format!("{}ull", pod_read_unaligned::<u64>(value))),
    }
}
