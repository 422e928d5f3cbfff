//! A call of `op_par_loop_N`: what it reads at once, and what it holds while it waits.

use super::builder::{Builder, Designated, Followed, Kernel, LoopSite, SitesByLine};
use super::place::{Access, Place};
use crate::call::{self, Role};
use crate::flow::{Action, LoopCall, Memory, Site};
use crate::fortran::context::Context;
use crate::fortran::convert::{Call, Conversion, Execution};
use crate::fortran::effects;
use crate::fortran::loops::{self, Written};
use crate::fortran::names::Meaning;
use crate::fortran::original::Original;
use crate::fortran::syntax::{self, Argument, Data, Expr, ScopeId, ScopeKind};
use crate::location::Location;

pub fn site_of(site: &syntax::Site) -> Site {
    Site { location: site.location.clone(), last_line: site.location.line }
}

pub fn sites<'a>(context: &'a Context<'a>, conversions: &'a [Conversion<'a>]) -> SitesByLine<'a> {
    let mut all = SitesByLine::new();
    for conversion in conversions {
        for calls in conversion.calls.chunk_by(|a, b| a.number == b.number) {
            let kernel = |execution: &Execution| match *execution {
                Execution::Converted { kernel, .. } => Some(Kernel {
                    symbol: &conversion.unit.kernels[kernel].symbol,
                    routine: &conversion.routines[&kernel],
                }),
                _ => None,
            };
            let site = calls[0].site;
            all.entry((site.scope, site.location.line)).or_default().push(LoopSite {
                calls: calls.iter().map(|call| (call, kernel(&call.execution))).collect(),
                arguments: loops::arguments(context.names, &context.rules, site),
            });
        }
    }
    all
}

/// The converted kernels that a site may run. Any other that it is given when the program runs does not wait.
fn kernels<'s, 'a>(site: &'s LoopSite<'a>) -> Followed<Vec<&'s Kernel<'a>>> {
    let choices = &site.calls[..(site.calls.len() - 1).max(1)];
    let plain = |(call, kernel): &'s (&Call, Option<Kernel<'a>>)| match kernel {
        Some(kernel) if kernel.routine.recovery.is_none() => Ok(kernel),
        Some(_) => Err(format!("`{}` has an error path", call.kernel_name)),
        None => Err(format!("`{}` runs as Fortran", call.kernel_name)),
    };
    choices.iter().map(plain).collect()
}

impl<'a> Builder<'a> {
    /// Says whether the call is the library's.
    pub fn loop_call(&mut self, scope: ScopeId, location: &Location, arguments: &[Argument]) -> bool {
        let is_this =
            |it: &&LoopSite| it.calls[0].0.site.location == *location && it.calls[0].0.site.arguments == arguments;
        let Some(site) = self.sites.get(&(scope, location.line)).and_then(|sites| sites.iter().find(is_this)) else {
            return false;
        };
        let unknown = LoopCall {
            site: site_of(site.calls[0].0.site),
            kernel: None,
            borrows: Vec::new(),
            inputs: Vec::new(),
            results: Vec::new(),
        };
        let mut obstacle = None;
        let call =
            self.evaluate(|it| it.describe(scope, site, unknown.clone(), &mut obstacle)).unwrap_or_else(|reason| {
                obstacle = Some(reason);
                unknown
            });
        let results = call.results.clone();
        self.push(Action::Loop(call));
        if let Some(reason) = obstacle {
            self.push(Action::Tell(reason));
        }
        for (_, result) in results.into_iter().filter(|_| !self.limits.reloads_variables) {
            self.push(Action::Write(result));
        }
        true
    }

    /// Evaluates the arguments, and fills in the `call`. `obstacle` gets why it cannot wait, though earlier loops can.
    fn describe(
        &mut self,
        scope: ScopeId,
        site: &LoopSite<'a>,
        mut call: LoopCall,
        obstacle: &mut Option<String>,
    ) -> Followed<LoopCall> {
        let kernels = kernels(site)?;
        let arguments = &site.calls[0].0.site.arguments;
        self.arguments(scope, &arguments[..2])?;
        if site.calls.len() > 1 {
            self.access(&Place::Anywhere, Access::Read);
        }
        for (position, (argument, written)) in std::iter::zip(&arguments[2..], &site.arguments).enumerate() {
            let Some((global, designated)) = self.argument(scope, &argument.value, written)? else { continue };
            let is_changed = kernels.iter().any(|kernel| kernel.routine.writes(&kernel.routine.arguments[position]));
            if !is_changed && written.arg.role == Some(Role::Global(Some(call::Access::Read))) {
                self.access(&designated.value(), Access::Read);
                // The library reads an array in place if it cannot tell how much to copy.
                if designated.is_array() && self.is_in_place(scope, global) {
                    call.inputs.extend(self.hold(&designated).map(|memory| (position, memory)));
                }
                continue;
            }
            match self.hold(&designated) {
                Some(memory @ Memory::Static(_)) if self.is_in_place(scope, global) => {
                    call.results.push((position, memory))
                }
                _ => {
                    self.access(&designated.value(), Access::Read);
                    self.access(&designated.value(), Access::Write);
                    *obstacle = Some(format!("its argument {} may be a copy, or have another name", position + 1));
                }
            }
        }
        for variable in kernels.iter().flat_map(|kernel| kernel.routine.globals()) {
            let Some(original) = variable.original() else { continue };
            let designated = self.original(original)?;
            self.access(&designated.value(), Access::Read);
            // The library sees to it that no loop waits while a copy changes.
            if variable.is_behind_pointer() && original.may_stay_in_place() {
                match self.hold(&designated) {
                    Some(memory) => call.borrows.push(memory),
                    None => *obstacle = Some(format!("its kernel reads `{}`, which may be a copy", original.name())),
                }
            }
        }
        call.kernel = Some(kernels[0].symbol.clone());
        Ok(call)
    }

    /// Evaluates what an argument is made of. If it has a global, that is returned and not read.
    fn argument(
        &mut self,
        scope: ScopeId,
        argument: &Expr,
        written: &Written<'a>,
    ) -> Followed<Option<(&'a Expr, Designated<'a>)>> {
        let is_the_librarys = |(name, _): &(&str, _)| !matches!(self.names.find(scope, name), Meaning::Declared(_));
        let Some((_, parts)) = argument.applied().filter(is_the_librarys).filter(|_| !written.is_guessed) else {
            return Err("an argument is made outside its loop's call".into());
        };
        // A variable may also be its own dim.
        let global = parts.iter().position(|part| Some(&part.value) == written.global);
        let others = parts.iter().enumerate().filter(|(position, _)| Some(*position) != global);
        self.expressions(scope, others.map(|(_, part)| &part.value))?;
        written.global.map(|global| Ok((global, self.actual(scope, global)?))).transpose()
    }

    fn original(&self, original: &Original) -> Followed<Designated<'a>> {
        let name = original.name();
        let data = self.names.scope(original.owner).data(name).ok_or_else(|| format!("its kernel reads `{name}`"))?;
        let variable = self.declared(original.owner, name, data);
        Ok(original.parts[1..].iter().fold(variable, |whole, part| self.component(whole, &part.name)))
    }

    /// The memory that a loop would hold, if it has a name that the flows tell apart, or is behind a pointer.
    fn hold(&mut self, designated: &Designated) -> Option<Memory> {
        if let Some(path) = &designated.written {
            self.findings.held.add(path);
        }
        match &designated.place {
            Place::Named(path) => Some(path.memory()),
            Place::Anywhere => Some(Memory::Anywhere),
            _ => None,
        }
    }

    /// Whether the compiler passes a designator where it lies. It copies a section with a vector subscript, and before
    /// gfortran 12 a component of several records.
    fn is_in_place(&self, scope: ScopeId, designator: &Expr) -> bool {
        let is_single = |subscript: &Argument| self.is_scalar(scope, &subscript.value);
        match designator {
            Expr::Apply(whole, subscripts) => {
                let is_plain = |it: &Argument| matches!(it.value, Expr::Range(_)) || is_single(it);
                subscripts.iter().all(is_plain) && self.is_in_place(scope, whole)
            }
            Expr::Component(whole, _) => self.is_scalar(scope, whole),
            _ => true,
        }
    }

    fn is_scalar(&self, scope: ScopeId, expression: &Expr) -> bool {
        let is_single =
            |whole: &Expr| if let Expr::Component(record, _) = whole { self.is_scalar(scope, record) } else { true };
        let declaration = |designator| effects::declaration(self.names, scope, designator);
        match expression {
            Expr::Number(_) => true,
            Expr::Negate(a) | Expr::Parenthesised(a) => self.is_scalar(scope, a),
            Expr::Binary(_, a, b) => self.is_scalar(scope, a) && self.is_scalar(scope, b),
            Expr::Name(name) if self.names.variable(scope, name).is_none() => true,
            Expr::Name(_) | Expr::Component(..) => {
                // A name that `associate` gives has no declaration of its own.
                let is_alias =
                    |scope, data: &Data| self.names.scope(scope).kind == ScopeKind::Construct && data.ty.is_none();
                is_single(expression)
                    && declaration(expression)
                        .is_some_and(|(scope, data)| data.bounds.is_empty() && !is_alias(scope, data))
            }
            Expr::Apply(whole, subscripts) => {
                is_single(whole)
                    && declaration(whole).is_some_and(|(_, data)| !data.bounds.is_empty())
                    && subscripts.iter().all(|subscript| self.is_scalar(scope, &subscript.value))
            }
            _ => false,
        }
    }
}
