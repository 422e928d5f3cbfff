//! The variables that a kernel's device source reads, as `lop2_constant`s, with the pointers to its tables.

use super::names::Names;
use crate::abi::{enumerator, initialiser};
use crate::description::{CapturedConstant, Constant, Pointer};
use crate::{abi, spell};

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
