//! Turning a matrix product that goes by columns into one that goes by rows.
//!
//! In `for j: for i: y[i] += a[j][i] * x[j]` only the inner loop can be shared, and each of its iterations loads and
//! stores `y[i]`. With the loops the other way round, that sum stays in a register, and still gets its terms in the
//! same order.

use crate::nest::{For, Op, Statement, Values, all, independence};

/// `params` is the number of the kernel's parameters.
pub fn outermost_independent(values: &Values, statements: &mut [Statement], params: usize) {
    let dats: Vec<usize> = (0..params).collect();
    for statement in statements {
        if let Statement::For(outer) = statement
            && let Some(swapped) = swapped(values, outer)
            && independence(values, outer, &dats).is_none()
            && independence(values, &swapped, &dats).is_some_and(|guards| guards.is_empty())
        {
            *outer = swapped;
        }
        for block in statement.blocks_mut() {
            outermost_independent(values, block, params);
        }
    }
}

/// The same two loops the other way round, if the outer has nothing but the inner, and neither carries a variable.
fn swapped(values: &Values, outer: &For) -> Option<For> {
    let (Statement::For(inner), before) = outer.body.split_last()? else { return None };
    let is_pure = |it: &Statement| matches!(it, Statement::Let(value) if !matches!(values.op(*value), Op::Load(_)));
    let is_straight = all(&inner.body).iter().all(|it| matches!(it, Statement::Let(_) | Statement::Store { .. }));
    // The inner count is now computed even if the outer loop has no iterations.
    let own = values.ingredients([outer.count]);
    let is_harmless =
        |part| own.contains(&part) || values.is_speculatable(part) || !before.contains(&Statement::Let(part));
    let is_rectangle = !values.depends_on(inner.count, &outer.sources(values))
        && values.ingredients([inner.count]).into_iter().all(is_harmless);
    (before.iter().all(is_pure) && is_straight && is_rectangle).then(|| {
        let within = For { body: [before, &inner.body].concat(), ..*outer };
        For { body: vec![Statement::For(within)], ..*inner }
    })
}
