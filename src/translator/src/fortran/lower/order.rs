//! Code whose meaning depends on choices that Fortran leaves to the compiler.
//!
//! That is a function which changes what the rest of its statement uses, and a procedure which changes one of two
//! arguments that overlap. Only the compiler knows what it made of those, so they are not converted.

use std::collections::BTreeSet;

use super::Lowerer;
use super::object::{Array, Lowered, Object, View, positions, size};
use crate::fortran::flat::{Step, Value};
use crate::fortran::syntax::{ScopeId, Statement};

impl Lowerer<'_> {
    pub fn mention(&mut self, object: &Object) {
        for view in object.views() {
            self.uses.mentions.push(view.variable.id);
            self.note_use(view.variable.id);
        }
    }

    /// Lowers one statement.
    pub fn in_any_order(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        let location = self.location.clone();
        let outer = std::mem::take(&mut self.uses);
        let result = lower(self);
        let uses = std::mem::replace(&mut self.uses, outer);
        result?;
        let shared = uses.changes.iter().find(|(variable, own)| uses.count(0, variable) > *own);
        let Some((variable, _)) = shared else { return Ok(()) };
        self.location = location;
        Err(format!("a function changes `{}`, which the same statement uses", variable.name))
    }

    /// Lowers the call of a function, with its arguments.
    pub fn noting_changes<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let last_id = self.made;
        let first_mention = self.uses.mentions.len();
        let (steps, result) = self.apart(lower)?;
        for variable in Step::written(&steps).into_values().filter(|variable| variable.id <= last_id) {
            let own = self.uses.count(first_mention, &variable);
            self.uses.changes.push((variable, own));
        }
        self.steps.extend(steps);
        Ok(result)
    }

    /// Lowers an operand that matters only where `test` holds. The compiler may skip its calls elsewhere, and programs
    /// that guard a division so rely on it.
    pub fn only_if(&mut self, test: &Array, lower: impl FnOnce(&mut Self) -> Lowered<Array>) -> Lowered<Array> {
        let changes = self.uses.changes.len();
        let (steps, operand) = self.apart(lower)?;
        if let Some((variable, _)) = self.uses.changes.get(changes) {
            return Err(format!("a function that changes `{}` may or may not be called", variable.name));
        }
        if steps.is_empty() || !test.shape.is_empty() || !operand.shape.is_empty() {
            self.steps.extend(steps);
        } else {
            self.steps.push(Step::If(test.element.clone(), steps, Vec::new()));
        }
        Ok(operand)
    }

    /// A `forall` reads all that it needs before it assigns. Its loops do the same if each iteration keeps to its own
    /// elements.
    pub fn forall(&mut self, loops: &[Statement]) -> Lowered<()> {
        let last_id = self.made;
        let steps = self.steps_of(|it| it.statements(loops))?;
        for variable in Step::written(&steps).into_values().filter(|variable| variable.id <= last_id) {
            let mut indices = Vec::new();
            let mut is_passed = false;
            for step in Step::all(&steps) {
                match step {
                    Step::Assign { variable: target, index, .. } if *target == variable => indices.push(index.clone()),
                    Step::Call(_, addresses) => is_passed |= addresses.iter().any(|(passed, _)| *passed == variable),
                    _ => {}
                }
                let loads = step.values().into_iter().flat_map(Value::parts).filter(|part| part.loads(&variable));
                indices.extend(loads.map(|load| super::index::sum(&[(&load.operands[0], 1)])));
            }
            if is_passed || indices.iter().any(|index| *index != indices[0]) {
                return Err(format!("a `forall` reads other elements of `{}` than it assigns to", variable.name));
            }
        }
        self.steps.extend(steps);
        Ok(())
    }

    /// Fails if `steps`, which are a call of `procedure`, may change what two of its arguments are seen to share.
    pub fn check_overlaps(&self, procedure: ScopeId, actuals: &[Object], steps: &[Step]) -> Lowered<()> {
        let scope = self.names.scope(procedure);
        let mut passed = Vec::new();
        for (name, actual) in scope.members.iter().zip(actuals) {
            if let Some(data) = scope.data(name).filter(|data| !data.is_value) {
                passed.extend(actual.views().into_iter().map(|view| (name, data.is_in, view)));
            }
        }
        for (position, (first, first_is_in, a)) in passed.iter().enumerate() {
            for (second, second_is_in, b) in &passed[..position] {
                if a.variable == b.variable && !(*first_is_in && *second_is_in) && may_change_both(steps, a, b) {
                    let variable = &a.variable.name;
                    let name = &scope.name;
                    return Err(format!(
                        "it passes `{variable}` as both `{second}` and `{first}` to `{name}`, which changes it"
                    ));
                }
            }
        }
        Ok(())
    }
}

/// The indices of a view's elements, if they are constant.
fn places(view: &View) -> Option<BTreeSet<i128>> {
    let shape = view.array().ok()?.shape;
    let index = view.index();
    (0..size(&shape)?).map(|place| index.at(&positions(&shape, place)).integer()).collect()
}

fn may_change_both(steps: &[Step], a: &View, b: &View) -> bool {
    let shared = places(a).zip(places(b)).map(|(a, b)| &a & &b).unwrap_or_default();
    let may_be_shared = |index: &Value| index.integer().is_none_or(|index| shared.contains(&index));
    let is_elsewhere = |step: &Step| matches!(step, Step::Assign { index, .. } if !may_be_shared(index));
    !shared.is_empty() && Step::all(steps).any(|step| !is_elsewhere(step) && step.targets().contains(&&a.variable))
}
