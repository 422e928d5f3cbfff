//! A kernel's namespace: what the library needs of it whatever its arguments, and the bodies for each pattern of those.

use super::names::Names;
use super::{bodies, constants, device, spec, variable_arrays};
use crate::call::Param;
use crate::description::{Callee, Identity, KernelInfo, Opaque, Unit};
use crate::plan::KernelPlan;
use crate::{abi, spell};

pub fn namespace(unit: &Unit, planned: &KernelPlan, names: &mut Names) -> String {
    let KernelPlan { number, kernel, .. } = planned;
    let mut text = format!("\n// {}\nnamespace lop2_kernel{number} {{\n{}", kernel.name, declarations(kernel, names));
    if let Ok(device) = &kernel.device {
        text += &format!("const char device_source[] ={};\n", spell::lines(&device.text));
        text.extend(device.variable_arrays.as_ref().map(|arrays| variable_arrays::measure(arrays, names)));
        text += &device::facts(planned.device_facts.as_ref(), device);
        if !device.constants.is_empty() {
            text += &constants::definitions(&device.constants, names);
        }
    }
    for (pattern, bodies) in planned.patterns.iter().enumerate() {
        let bodies = bodies::all(unit, kernel, bodies, names);
        text += &format!("\nnamespace pattern{pattern} {{\n{bodies}}} // namespace pattern{pattern}\n");
    }
    text + &format!("}} // namespace lop2_kernel{number}\n")
}

fn declarations(kernel: &KernelInfo, names: &mut Names) -> String {
    let mut text = String::new();
    if let Callee::Opaque(Opaque { value_bytes, .. }) = &kernel.callee {
        for (position, bytes) in value_bytes.iter().enumerate().filter(|(_, bytes)| **bytes > 0) {
            text += &format!("using value{position} = char[{bytes}];\n");
        }
    } else {
        for (position, Param { pointer_type, value_type, .. }) in kernel.params.iter().enumerate() {
            text += &format!("using param{position} = {pointer_type}; using value{position} = {value_type};\n");
        }
    }
    if let captures @ [_, ..] = kernel.callee.captures() {
        text += &abi::array("lop2_capture", "captures", captures.iter().map(spec::of_capture));
    }
    let pointer_type = format!("void (*)({})", spell::list(kernel.params.iter().map(|param| &param.pointer_type)));
    let address = match &kernel.callee {
        Callee::Function(name) => Some(names.address(name, Some(&pointer_type))),
        Callee::Lambda(copy) => Some(format!("&::{}", copy.name)),
        Callee::Opaque(Opaque { identity, .. }) => match identity {
            Identity::Function(name) => Some(names.address(name, None)),
            Identity::Class(class) => Some(format!("&lop2::Object<::{class}>::description")),
            Identity::Line => None,
        },
    };
    text.extend(address.map(|address| format!("[[maybe_unused]] constexpr auto kernel = {address};\n")));
    if !kernel.safety.relies_on.is_empty() {
        let digests = spell::list(kernel.safety.relies_on.iter().map(|digest| format!("{digest:#x}ull")));
        text += &format!("const unsigned long long relies_on[] = {{{digests}}};\n");
    }
    text
}
