//! The state of one pass over the program, and the steps of the flow that it is building.

use std::collections::{BTreeMap, BTreeSet};

use super::callers::Callers;
use super::limits::{Class, Limits};
use super::place::{Access, Held, Path, Place};
use crate::flow::{Action, Flow, Label, Step};
use crate::fortran::convert::Call;
use crate::fortran::effects::Named;
use crate::fortran::flags::Rules;
use crate::fortran::flat::Routine;
use crate::fortran::loops::Written;
use crate::fortran::names::Names;
use crate::fortran::syntax::{Data, Mark, ScopeId, Type};
use crate::tree::Symbol;

/// Fails with why the program may be able to tell, as a phrase for [`Action::Tell`].
pub type Followed<T> = Result<T, String>;

/// Where the dummies of a procedure and of its host are, unless its callers are unknown.
pub type Bindings = BTreeMap<Named, Place>;

/// The label of a procedure's end.
pub const END: Label = 0;
/// The label from which control goes to any statement that has one, for the jumps that were not parsed.
pub const ANY_STATEMENT: Label = 1;

/// What one pass learns for the next. It only grows.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Findings {
    pub held: Held,
    pub callers: Callers,
    /// The procedures that may be running twice, so that one name stands for two variables.
    pub recursive: BTreeSet<ScopeId>,
}

/// A call of `op_par_loop_N`.
pub struct LoopSite<'a> {
    /// One for each kernel that it may be given, and then the site's own.
    pub calls: Vec<(&'a Call<'a>, Option<Kernel<'a>>)>,
    pub arguments: Vec<Written<'a>>,
}

/// A converted kernel.
pub struct Kernel<'a> {
    pub symbol: &'a Symbol,
    pub routine: &'a Routine,
}

/// The sites on each line of each scope.
pub type SitesByLine<'a> = BTreeMap<(ScopeId, u32), Vec<LoopSite<'a>>>;

/// What a designator stands for.
#[derive(Clone)]
pub struct Designated<'a> {
    pub place: Place,
    /// As it is written, before dummies are bound.
    pub written: Option<Path>,
    /// The declaration of its last part, and the scope of that.
    pub declaration: Option<(ScopeId, &'a Data)>,
    pub ty: Option<(ScopeId, &'a Type)>,
    pub class: Class,
}

/// A construct that statements may leave or repeat.
pub struct Target {
    pub mark: Option<Mark>,
    /// Where `exit` or `go to` leads.
    pub exit: Label,
    /// Where `cycle` leads, if it is a `do`.
    pub cycle: Option<Label>,
}

/// One flow in the making.
#[derive(Default)]
pub struct Frame<'a> {
    pub bindings: Bindings,
    /// The names that `associate` gives.
    pub aliases: BTreeMap<Named, Designated<'a>>,
    pub flow: Flow,
    pub line: u32,
    pub last_label: Label,
    /// Innermost last.
    pub targets: Vec<Target>,
    /// Those of the statements that have one.
    pub statement_labels: Vec<Label>,
    /// How many copies unrolling makes of the present statement.
    pub copies: usize,
    /// Whether that is in a `where`.
    pub is_masked: bool,
}

pub struct Builder<'a> {
    pub names: &'a Names<'a>,
    pub rules: &'a [Rules],
    pub limits: &'a Limits,
    pub sites: &'a SitesByLine<'a>,
    pub findings: Findings,
    pub flows: BTreeMap<(ScopeId, Bindings), (Symbol, Flow)>,
    /// The units whose flows are being built, each for a call in the one before it.
    pub active: Vec<ScopeId>,
    pub frame: Frame<'a>,
}

impl<'a> Builder<'a> {
    pub fn new(
        names: &'a Names<'a>,
        rules: &'a [Rules],
        limits: &'a Limits,
        sites: &'a SitesByLine<'a>,
        findings: Findings,
    ) -> Self {
        Self {
            names,
            rules,
            limits,
            sites,
            findings,
            flows: BTreeMap::new(),
            active: Vec::new(),
            frame: Frame::default(),
        }
    }

    pub fn push(&mut self, action: Action) {
        let steps = &mut self.frame.flow.steps;
        let is_an_access = matches!(action, Action::Read(_) | Action::Write(_));
        if !is_an_access || steps.last().is_none_or(|last| last.action != action) {
            steps.push(Step { action, line: self.frame.line });
        }
    }

    pub fn access(&mut self, place: &Place, access: Access) {
        for action in self.findings.held.actions(place, access) {
            self.push(action);
        }
    }

    pub fn label(&mut self) -> Label {
        self.frame.last_label += 1;
        self.frame.last_label
    }

    /// Adds steps that may be skipped.
    pub fn optionally<T>(&mut self, add: impl FnOnce(&mut Self) -> T) -> T {
        let after = self.label();
        self.push(Action::Branch(after));
        let result = add(self);
        self.push(Action::Label(after));
        result
    }

    /// Adds the steps of part of a statement, or a `Tell` in place of them all. A compiler may call that part's
    /// functions in any order, and any number of times.
    pub fn evaluate<T>(&mut self, add: impl FnOnce(&mut Self) -> Followed<T>) -> Followed<T> {
        // Apart from earlier steps, so that none of these is taken for a repeat of one.
        let earlier = std::mem::take(&mut self.frame.flow.steps);
        let result = add(self);
        let steps = std::mem::replace(&mut self.frame.flow.steps, earlier);
        let has_calls = steps.iter().any(|step| matches!(step.action, Action::Call { .. }));
        match result {
            Ok(_) if has_calls => {
                let again = self.label();
                self.push(Action::Label(again));
                self.frame.flow.steps.extend(steps);
                self.push(Action::Branch(again));
            }
            Ok(_) => {
                for step in steps {
                    self.push(step.action);
                }
            }
            Err(ref reason) => self.push(Action::Tell(reason.clone())),
        }
        result
    }

    /// The same, where nothing depends on the outcome.
    pub fn perform<T>(&mut self, add: impl FnOnce(&mut Self) -> Followed<T>) {
        _ = self.evaluate(add);
    }
}
