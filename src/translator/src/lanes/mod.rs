//! Running a kernel in SIMD lanes.
use crate::description::{Arg, Param};
use crate::tree::Program;
pub struct Plan {
    pub detour: Option<String>,
}
pub fn plan(_: &Program, _: usize, _: &[Param], _: &[Arg], _: bool) -> Result<Plan, String> {
    Err("SIMD lanes are not built yet".into())
}
