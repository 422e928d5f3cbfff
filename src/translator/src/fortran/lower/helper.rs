//! Procedures that a kernel calls too often to inline.
//!
//! Inlining each call would make the code grow exponentially with the depth of calls. So from some call on, a procedure
//! becomes a routine of its own, for each shape of arguments. It gets the addresses of its arguments, of its host's
//! variables, and of its result.

use std::collections::HashSet;
use std::fmt::Write;
use std::rc::Rc;

use super::Lowerer;
use super::lowerer::{Callee, Outlined};
use super::object::{Lowered, Object, View};
use crate::fortran::flat::{Helper, Home, Routine, Step, Value, Variable};
use crate::fortran::syntax::ScopeId;

/// How many calls of one procedure are inlined in one kernel.
const MAX_INLINED: usize = 16;

/// One call's side of a helper's arguments.
#[derive(Default)]
struct Interface {
    /// Whether the helper is made for the constant integers and logicals that it is given.
    keeps_constants: bool,
    /// All that the helper's code depends on.
    signature: String,
    parameters: Vec<Rc<Variable>>,
    addresses: Vec<(Rc<Variable>, Value)>,
}

impl Lowerer<'_> {
    /// Lowers a call, given how to lower the callee's body for some arguments.
    pub fn inline_or_call(
        &mut self,
        callee: Callee,
        actuals: Vec<Object>,
        body: impl Fn(&mut Self, Vec<Object>) -> Lowered<Object>,
    ) -> Lowered<Object> {
        let calls = self.helpers.calls.entry(callee.clone()).or_default();
        *calls += 1;
        if *calls <= MAX_INLINED {
            return body(self, actuals);
        }
        // A size, or a branch that cannot be converted, may hang on a constant.
        let general = self.apart(|it| it.call_helper(&callee, &actuals, false, &body));
        let special = general.or_else(|_| self.apart(|it| it.call_helper(&callee, &actuals, true, &body)));
        let Ok((steps, result)) = special else { return body(self, actuals) };
        self.steps.extend(steps);
        Ok(result)
    }

    fn call_helper(
        &mut self,
        callee: &Callee,
        actuals: &[Object],
        keeps_constants: bool,
        body: &impl Fn(&mut Self, Vec<Object>) -> Lowered<Object>,
    ) -> Lowered<Object> {
        let signature = self.hosts(callee.0);
        let mut interface = Interface { keeps_constants, signature, ..Interface::default() };
        let dummies = actuals.iter().map(|actual| self.passed(actual, &mut interface)).collect::<Lowered<_>>()?;
        let key = (callee.clone(), interface.signature);
        if !self.helpers.by_signature.contains_key(&key) {
            let outlined = self.outline(callee.0, interface.parameters, |it| body(it, dummies));
            self.helpers.by_signature.insert(key.clone(), outlined.map(Rc::new));
        }
        let outlined = self.helpers.by_signature[&key].clone()?;

        let mut addresses = interface.addresses;
        addresses.extend(outlined.captured.iter().map(|variable| (variable.clone(), Value::int(0))));
        let result = outlined.result.with_views(&mut |view| {
            let variable = self.variable(&view.variable.name, view.variable.scalar, view.variable.length, Home::Local);
            addresses.push((variable.clone(), Value::int(0)));
            let mut view = View { variable, ..view.clone() };
            for axis in view.axes.iter_mut().filter(|axis| axis.lower.number().is_none()) {
                axis.lower = Value::int(1);
            }
            view
        });
        let call = Step::Call(outlined.helper.clone(), addresses);
        if let Some(global) = call.targets().into_iter().find(|variable| variable.is_global()) {
            return Err(format!("it changes `{}`, which outlives the call", global.name));
        }
        self.steps.push(call);
        Ok(result)
    }

    /// Tells apart the calls of the procedures whose variables a scope sees.
    fn hosts(&self, scope: ScopeId) -> String {
        let active = self.names.outwards(scope).filter(|id| self.active.contains(id));
        format!("{:?}", active.map(|id| self.helpers.entries.get(&id)).collect::<Vec<_>>())
    }

    fn outline(
        &mut self,
        scope: ScopeId,
        parameters: Vec<Rc<Variable>>,
        body: impl FnOnce(&mut Self) -> Lowered<Object>,
    ) -> Lowered<Outlined> {
        let last_id = self.made;
        let (steps, result) = self.apart(|it| {
            let result = body(it)?;
            if let Object::Computed(array) = &result { it.frozen(array) } else { Ok(result) }
        })?;
        if result.views().iter().any(|view| view.variable.is_automatic()) {
            return Err("the size of its result is known only when the program runs".into());
        }
        let is_the_hosts = |variable: &Rc<Variable>| {
            let is_implicit = self.locals.implicit.get(&variable.id).is_some_and(|owner| self.active.contains(owner));
            (variable.id <= last_id || is_implicit) && !variable.is_global() && !parameters.contains(variable)
        };
        let captured: Vec<_> = Step::variables(&steps).into_values().filter(is_the_hosts).collect();
        let results = result.views().into_iter().map(|view| view.variable.clone());
        let arguments = parameters.into_iter().chain(captured.clone()).chain(results).collect();
        let routine = self.finish(Routine { arguments, body: steps, ..Routine::default() }, &HashSet::new())?;
        let written = Step::written(&routine.body);
        let writes = routine.arguments.iter().map(|argument| written.contains_key(&argument.id)).collect();
        let identifier = format!("{}_{}", self.names.scope(scope).name.replace('$', "_"), self.label());
        let hands_over = Step::first_hand_over(&routine.body).is_some();
        let helper = Rc::new(Helper { identifier, routine, writes, hands_over });
        self.helpers.all.push(helper.clone());
        Ok(Outlined { helper, captured, result })
    }

    /// An actual argument as the helper sees it.
    fn passed(&mut self, actual: &Object, interface: &mut Interface) -> Lowered<Object> {
        interface.signature.push(';');
        match actual {
            Object::Computed(array)
                if interface.keeps_constants && array.shape.is_empty() && array.element.integer().is_some() =>
            {
                Ok(self.passed_value(&array.element, interface).into())
            }
            Object::Computed(array) => {
                let copy = self.stored(array)?;
                Ok(Object::Stored(self.passed_view(&copy, interface)))
            }
            Object::Stored(view) => Ok(Object::Stored(self.passed_view(view, interface))),
            Object::Deferred(deferred) => {
                _ = write!(interface.signature, "{:?}", deferred.original);
                Ok(deferred.with(self.passed_view(&deferred.descriptor, interface)))
            }
            Object::Text(original) => {
                _ = write!(interface.signature, "text {original:?}");
                Ok(actual.clone())
            }
            Object::Record(record) => {
                _ = write!(interface.signature, "type {} of rank {}", record.ty, record.rank);
                Ok(record.map(record.rank, |field| self.passed(field, interface)))
            }
            Object::Procedure(procedure) => {
                _ = write!(interface.signature, "procedure {procedure} {}", self.hosts(*procedure));
                Ok(actual.clone())
            }
            Object::Formula(..) | Object::Absent | Object::Unusable(_) => Ok(actual.clone()),
        }
    }

    fn passed_view(&mut self, view: &View, interface: &mut Interface) -> View {
        let variable = self.parameter(&view.variable, view.offset.clone(), interface);
        _ = write!(interface.signature, "{:?}", view.scalar);
        let mut axes = view.axes.clone();
        for axis in &mut axes {
            interface.signature.push('/');
            for value in [Some(&mut axis.lower), axis.extent.as_mut(), Some(&mut axis.stride)].into_iter().flatten() {
                *value = self.passed_value(value, interface);
            }
        }
        View::whole(variable, view.scalar, axes)
    }

    fn passed_value(&mut self, value: &Value, interface: &mut Interface) -> Value {
        if let Some(number) = value.number() {
            _ = write!(interface.signature, "{number:?}");
            return value.clone();
        }
        let (copy, _) = self.temporary("value", value.clone());
        Value::of(&self.parameter(&copy, Value::int(0), interface))
    }

    fn parameter(&mut self, given: &Rc<Variable>, index: Value, interface: &mut Interface) -> Rc<Variable> {
        let parameter = self.variable(&given.name, given.scalar, given.fixed_length(), Home::Argument);
        let is_optional = self.optional.contains(&given.id);
        if is_optional {
            self.optional.insert(parameter.id);
        }
        _ = write!(interface.signature, "{:?}", (given.scalar, given.fixed_length(), is_optional));
        interface.parameters.push(parameter.clone());
        interface.addresses.push((given.clone(), index));
        parameter
    }
}
