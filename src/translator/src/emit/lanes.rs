//! The body that runs elements in SIMD lanes.
pub fn body(_: &crate::lanes::Plan, _: &crate::tree::Program, _: &mut super::Names) -> String {
    String::new()
}
