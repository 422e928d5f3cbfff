//! The library takes a string as its `Text`, which C and Fortran know as a pointer.

use cbindgen::Bindings;
use cbindgen::ir::{PrimitiveType, Type};

/// Makes each such parameter a `const char *`.
pub fn as_pointers(mut bindings: Bindings) -> Bindings {
    for parameter in bindings.functions.iter_mut().flat_map(|function| &mut function.args) {
        if matches!(&parameter.ty, Type::Path(path) if path.export_name() == "Text") {
            let ty = Box::new(Type::Primitive(PrimitiveType::Char));
            parameter.ty = Type::Ptr { ty, is_const: true, is_nullable: true, is_ref: false };
        }
    }
    bindings
}
