//! The variables that a kernel's device source reads, as `lop2_constant`s, with the pointers to its tables.

use super::abi::{self, enumerator, initialiser};
use super::{Names, spell};
use crate::description::{CapturedConstant, Constant, Extent, Pointer, Unit};
use crate::{Options, Target};

/// Defines the array `constants`.
pub fn definitions(constants: &[Constant], names: &mut Names) -> String {
    let mut arrays = PointerArrays::default();
    let constant = |Constant { name, pointers, capture }: &Constant| {
        let array = arrays.name_of(pointers);
        match capture {
            Some(CapturedConstant { number, bytes, align }) => initialiser!(lop2_constant {
                address: "nullptr",
                bytes: bytes,
                align: align,
                npointers: pointers.len(),
                pointers: array,
                capture: number,
            }),
            None => format!("lop2::constant({}, {}, {array})", names.address(name, None), pointers.len()),
        }
    };
    let constants = abi::array("lop2_constant", "constants", constants.iter().map(constant));
    let define = |(number, pointers)| abi::array("lop2_pointer", &format!("pointers{number}"), pointers);
    arrays.0.iter().enumerate().map(define).chain([constants]).collect()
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
struct PointerArrays(Vec<Vec<String>>);

impl PointerArrays {
    fn name_of(&mut self, pointers: &[Pointer]) -> String {
        if pointers.is_empty() {
            return "nullptr".into();
        }
        let initialiser = |pointer: &Pointer| {
            initialiser!(lop2_pointer {
                name: spell::string(&pointer.name),
                offset: pointer.offset,
                extent: enumerator(pointer.extent),
                value_bytes: pointer.value_bytes,
                npointers: pointer.pointers.len(),
                pointers: self.name_of(&pointer.pointers),
            })
        };
        let array: Vec<String> = pointers.iter().map(initialiser).collect();
        let number = self.0.iter().position(|known| *known == array).unwrap_or_else(|| {
            self.0.push(array);
            self.0.len() - 1
        });
        format!("pointers{number}")
    }
}
