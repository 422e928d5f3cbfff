//! Rewriting uniform loops so that sums of products keep the processor busy. No result changes by a bit.
//!
//! Compilers can do neither of these themselves, as they cannot tell that buffers and tables are apart.

mod copier;
mod jam;
mod promote;

use super::Plan;

pub fn apply(plan: &mut Plan) {
    if plan.code.cycles().iter().any(|cycle| cycle.test.is_some()) {
        copier::rewrite(plan, promote::numbers);
        copier::rewrite(plan, jam::iterations);
    }
}
