//! Plans for operators.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use crate::base::{DatId, Result};
use crate::events::ActivityKind;
use crate::mesh::Mesh;
use crate::operator::{Operator, Plan, Scope};
use crate::store::{Ghosts, Pruning, Store, consistency};
use crate::task::{HeldOperator, OperatorPlan};

/// For each dat of an application, whether it is y.
pub fn which_are_y(mesh: &Mesh, dats: &[DatId]) -> Vec<bool> {
    dats.iter().map(|&dat| mesh.holder(dat) == mesh.holder(dats[0])).collect()
}

/// An operator's plan for the rows as they lie now, which allows those inputs to be y. Collective if it has none yet.
pub fn plan_of(store: &mut Store, operator: &HeldOperator, mut is_y: Vec<bool>) -> Result<Rc<OperatorPlan>> {
    let mut slot = operator.plan.borrow_mut();
    let holds =
        |plan: &Rc<OperatorPlan>| plan.epoch == store.epoch() && (plan.pruned.is_none() || operator.prunes.get());
    if let Some(present) = slot.take().filter(holds) {
        for (is, was) in is_y.iter_mut().zip(&present.is_y) {
            *is |= was;
        }
        if is_y == present.is_y {
            return Ok(Rc::clone(slot.insert(present)));
        }
    }
    let scope = if operator.prunes.get() { Scope::Pruned } else { Scope::Whole };
    let mut built = build(store, &operator.definition, is_y, scope)?;
    if let Some(pruned) = built.plan.pruned.take() {
        let numbers = pruned.ghosts.clone();
        let pruning =
            Pruning { definition: Rc::clone(&operator.definition), pruned, is_on: Rc::clone(&operator.prunes) };
        built.pruned = Some(Ghosts::new(&Rc::new(pruning), numbers));
    }
    Ok(Rc::clone(slot.insert(Rc::new(built))))
}

/// Collective. A new plan for some of an operator's rows.
pub fn build(store: &mut Store, definition: &Operator, is_y: Vec<bool>, scope: Scope<'_>) -> Result<OperatorPlan> {
    consistency::check_operator(store, "the call that builds an operator", definition)?;
    let start = Instant::now();
    let owners: Vec<_> =
        definition.inputs().iter().map(|field| store.grids.locator(&store.mesh, store.epoch(), &field.space)).collect();
    let exports = &store.distribution.halo(definition.y().space.set).expect("halos exist").forest.roots;
    let plan = Plan::new(store.comm(), definition, &owners, &is_y, exports, scope)?;
    store.context.events.activity(ActivityKind::Plan, &definition.name, start);
    Ok(OperatorPlan {
        serial: store.gaps.tick(),
        pruned: None,
        epoch: store.epoch(),
        is_y,
        traffic: [size_of::<f32>(), size_of::<f64>()].map(|value_bytes| plan.traffic(value_bytes)),
        workspaces: RefCell::default(),
        plan,
    })
}
