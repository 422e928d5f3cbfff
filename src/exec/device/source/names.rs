//! What the parts of a fused kernel are called in its source.

use std::ffi::CString;

use crate::pattern::fusion::VisitList;

/// The namespace of a stage's kernel and constants.
pub(super) fn namespace(stage: usize) -> String {
    format!("lop2_stage{stage}")
}

pub(super) fn visits(stage: usize, list: &VisitList) -> String {
    format!("visits{stage}_{}", list.sides.start)
}

/// The symbols of a stage's `lop2_constants` and `lop2_tables`. Every device's compiler mangles them by the Itanium ABI.
pub fn symbols(stage: usize) -> [CString; 2] {
    let namespace = namespace(stage);
    ["lop2_constants", "lop2_tables"].map(|name| {
        let symbol = format!("_ZN{}{namespace}{}{name}E", namespace.len(), name.len());
        CString::new(symbol).expect("it holds no NUL")
    })
}
