//! `lop2/plan_abi.h`: the plans that upstream's generated code runs its loops by.

/// The plans that have been handed out.
#[derive(Default)]
pub(super) struct Plans {}
