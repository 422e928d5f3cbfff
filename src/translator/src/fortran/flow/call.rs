//! A call of one of the program's procedures: how it binds the dummies, and so which flow it leads to.

use super::builder::{Bindings, Builder, Designated, Followed};
use super::place::{Access, Place};
use crate::flow::Action;
use crate::fortran::lower::Lowerer;
use crate::fortran::names::LIBRARY_CALLS;
use crate::fortran::syntax::{Argument, Data, Expr, ScopeId, Storage};
use crate::tree::Symbol;
use crate::word_list::is_listed;

/// A procedure gets no more flows than this.
const MOST_FLOWS: usize = 32;

pub struct Actual<'a> {
    keyword: Option<String>,
    pub designated: Designated<'a>,
}

impl<'a> Builder<'a> {
    pub fn actuals(&mut self, scope: ScopeId, arguments: &[Argument]) -> Followed<Vec<Actual<'a>>> {
        let actual = |Argument { keyword, value }: &Argument| {
            Ok(Actual { keyword: keyword.clone(), designated: self.actual(scope, value)? })
        };
        arguments.iter().map(actual).collect()
    }

    /// Calls one of the procedures that `name` may be. A generic's are not told apart.
    pub fn call_any(&mut self, scope: ScopeId, name: &str, all: &[ScopeId], actuals: &[Actual<'a>]) -> Followed<()> {
        let is_generic = !self.names.generics(scope, name).0.is_empty();
        match all {
            [only] if !is_generic => self.call(*only, actuals),
            _ if is_listed(LIBRARY_CALLS, name) => Err(format!("it calls `{name}`")),
            _ => all.iter().try_for_each(|&procedure| self.optionally(|it| it.call(procedure, actuals))),
        }
    }

    fn call(&mut self, procedure: ScopeId, actuals: &[Actual<'a>]) -> Followed<()> {
        let scope = self.names.scope(procedure);
        let is_the_hosts = |owner: ScopeId| self.names.outwards(procedure).skip(1).any(|host| host == owner);
        let mut bindings = self.frame.bindings.clone();
        bindings.retain(|(owner, _), _| is_the_hosts(*owner));
        let mut passed = Vec::new();
        for (position, Actual { keyword, designated }) in actuals.iter().enumerate() {
            let dummy = keyword.as_ref().or(scope.members.get(position));
            if let Some((name, data)) = dummy.and_then(|name| Some((name, scope.data(name)?))) {
                let place = self.bind(procedure, name, data, designated);
                passed.push(self.passing(procedure, name, data, &place));
                bindings.extend((!data.is_value).then(|| ((procedure, name.clone()), place)));
            }
        }
        let callee = self.flow_for_call(procedure, bindings)?;

        self.pass(&passed);
        let call = Action::Call { callee, name: scope.name.clone(), drops_result: false };
        if scope.is_elemental {
            let again = self.label();
            self.push(Action::Label(again));
            self.optionally(|it| {
                it.push(call);
                it.pass(&passed);
                it.push(Action::Jump(again));
            });
        } else {
            self.push(call);
            self.pass(&passed);
        }
        Ok(())
    }

    /// Where a dummy is during this call. What a loop may hold of it, it may hold of the actual.
    fn bind(&mut self, procedure: ScopeId, name: &str, dummy: &Data, actual: &Designated) -> Place {
        if let Some(written) = actual.written.as_ref().filter(|_| !dummy.is_value) {
            for components in self.findings.held.within(&self.path(procedure, name)) {
                self.findings.held.add(&written.join(&components));
            }
        }
        match actual.value() {
            Place::Nothing => Place::Other,
            Place::Named(path) if !self.findings.held.overlap(&path) => Place::Other,
            Place::Named(path) if !self.covers(procedure, dummy, actual) => Place::Named(path.part()),
            place => place,
        }
    }

    /// Whether a dummy has as many elements as a whole actual.
    fn covers(&self, procedure: ScopeId, dummy: &Data, actual: &Designated) -> bool {
        let size = |scope, data: &Data| {
            let is_constant = data.bounds.iter().all(|bound| self.is_constant(scope, bound));
            let size = is_constant.then(|| Lowerer::new(self.names, self.rules, scope).constant_size(&data.bounds));
            size.flatten().filter(|size| *size > 0)
        };
        let takes_its_shape = matches!(dummy.bounds.first(), Some(Expr::Range(parts)) if parts[1].is_none());
        let has_components = actual.written.as_ref().is_some_and(|path| path.text.contains('%'));
        let of_actual = actual.declaration.map_or(Some(1), |(scope, data)| size(scope, data));
        // A component of an array of records has more elements than it declares.
        let is_counted = (!has_components || dummy.bounds.is_empty()) && !self.names.scope(procedure).is_elemental;
        takes_its_shape || (is_counted && of_actual.is_some() && of_actual == size(procedure, dummy))
    }

    /// Whether an expression names nothing but constants.
    pub fn is_constant(&self, scope: ScopeId, expression: &Expr) -> bool {
        expression.names().all(|name| self.names.variable(scope, name).is_some_and(|(_, data)| data.is_parameter))
    }

    /// What the compiler may do to an actual before the call and after it. It may copy it in and out, and takes it that
    /// the callee keeps no address. So no loop can hold it from one side of a call to the other.
    fn passing(&self, procedure: ScopeId, name: &str, dummy: &Data, place: &Place) -> (Place, Access) {
        let is_only_read = dummy.is_in && !self.findings.held.overlap(&self.path(procedure, name));
        match place {
            Place::Named(_) if !is_only_read && !dummy.is_value => (place.clone(), Access::Write),
            Place::Anywhere if dummy.is_out || dummy.storage != Storage::Declared => (place.clone(), Access::Write),
            _ => (place.clone(), Access::Read),
        }
    }

    fn pass(&mut self, passed: &[(Place, Access)]) {
        for (place, access) in passed {
            self.access(place, *access);
        }
    }

    fn flow_for_call(&mut self, procedure: ScopeId, bindings: Bindings) -> Followed<Symbol> {
        let name = &self.names.scope(procedure).name;
        if let Some(position) = self.active.iter().position(|unit| *unit == procedure) {
            self.findings.recursive.extend(&self.active[position..]);
        }
        if self.findings.recursive.contains(&procedure) {
            return Err(format!("it calls `{name}`, which is recursive"));
        }
        if !self.limits.can_follow(procedure) {
            return Err(format!("it calls `{name}`, whose statements are not all followed"));
        }
        let key = (procedure, bindings);
        if !self.flows.contains_key(&key) && self.count_flows(procedure) >= MOST_FLOWS {
            return Err(format!("it calls `{name}`, which has too many callers to follow"));
        }
        Ok(self.flow(key))
    }
}
