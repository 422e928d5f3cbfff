//! The variables that a kernel's device source reads, as `lop2_constant`s, with the pointers to its tables.

use super::{Names, spell};
use crate::description::{CapturedConstant, Constant, Extent, Pointer, Unit};
use crate::{Options, Target};

/// Defines the array `constants`.
pub fn definitions(constants: &[Constant], names: &mut Names) -> String {
    let mut lists = Lists::default();
    let constant = |Constant { name, pointers, capture }: &Constant| match capture {
        Some(CapturedConstant { number, bytes, align }) => {
            format!("{{nullptr, {bytes}, {align}, {}, {number}}}", lists.of(pointers))
        }
        None => format!("lop2::constant({}, {})", names.address(name, None), lists.of(pointers)),
    };
    let constants = spell::list(constants.iter().map(constant));
    let lists =
        lists.0.iter().enumerate().map(|(number, list)| format!("const lop2_pointer pointers{number}[] = {list};\n"));
    format!("{}const lop2_constant constants[] = {{{constants}}};\n", lists.collect::<String>())
}

/// The lines that let the program report its heap blocks, if a GPU could need the length of one.
pub fn heap_watch(unit: &Unit, options: &Options) -> String {
    fn is_open_ended(pointer: &Pointer) -> bool {
        matches!(pointer.extent, Extent::WithinObject | Extent::OneValue) || pointer.pointers.iter().any(is_open_ended)
    }
    let sources = unit.kernels.iter().filter_map(|kernel| kernel.device.as_ref().ok());
    let is_needed = sources.flat_map(|source| &source.constants).flat_map(|it| &it.pointers).any(is_open_ended);
    if !is_needed || unit.has_own_allocator {
        return String::new();
    }
    let is_for_gpu = matches!(options.target, Target::Cuda | Target::Hip);
    format!("#define LOP2_FOR_GPU {is_for_gpu}\n#include <lop2/heap.h>\n")
}

/// The initialisers of arrays of `lop2_pointer`, each after those that it names.
#[derive(Default)]
struct Lists(Vec<String>);

impl Lists {
    /// The count and the name of an array.
    fn of(&mut self, pointers: &[Pointer]) -> String {
        if pointers.is_empty() {
            return "0, nullptr".into();
        }
        let pointer = |Pointer { name, offset, extent, value_bytes, pointers }: &Pointer| {
            let extent = match extent {
                Extent::UpToNext => "LOP2_UP_TO_NEXT",
                Extent::WithinObject => "LOP2_WITHIN_OBJECT",
                Extent::OneValue => "LOP2_ONE_VALUE",
                Extent::Unread => "LOP2_UNREAD",
            };
            format!("{{{}, {offset}, {extent}, {value_bytes}, {}}}", spell::string(name), self.of(pointers))
        };
        let list = format!("{{{}}}", spell::list(pointers.iter().map(pointer)));
        let number = self.0.iter().position(|known| *known == list).unwrap_or_else(|| {
            self.0.push(list);
            self.0.len() - 1
        });
        format!("{}, pointers{number}", pointers.len())
    }
}
