//! The state of one function's tracing: its steps so far, its variables, and where its jumps lead.

use std::collections::{HashMap, HashSet};

use clang::source::SourceRange;
use clang::{Entity, EntityKind};

use super::plain;
use crate::cpp::basis::Doubts;
use crate::cpp::spelling::Spelling;
use crate::cpp::{cursor, types};
use crate::flow::{Action, Label, Memory, Step, Variable};
use crate::location::Place;

pub struct Traced<'tu> {
    pub steps: Vec<Step>,
    /// The loops' calls that have steps, and the names of the functions in its `Call`s.
    pub followed: Vec<SourceRange<'tu>>,
    /// The declarations of the constants that it has taken as given.
    pub constants: Vec<Place>,
}

/// Where `break` or `continue` goes, and how many variables are in scope there.
#[derive(Clone, Copy)]
pub struct Target {
    pub label: Label,
    pub depth: usize,
}

#[derive(Clone)]
struct Declared {
    variable: Variable,
    /// How many `try` statements are round it.
    tries: usize,
}

pub struct Tracer<'a, 'tu> {
    pub spelling: &'a mut Spelling<'tu>,
    pub doubts: &'a Doubts,
    pub traced: Traced<'tu>,
    pub breaks: Vec<Target>,
    pub continues: Vec<Target>,
    /// The labels of each `switch` that is open.
    pub cases: Vec<Vec<Label>>,
    /// How many `try` statements are round the present one.
    pub tries: usize,
    /// What must be done when the present full expression ends.
    pub temporaries: Vec<Action>,
    /// The counters of the loops that have been unrolled.
    pub counters: Vec<Variable>,
    /// Those that may change other than by their loops' steps.
    pub unsteady: HashSet<Variable>,
    /// How many copies of the present statement unrolling makes.
    pub copies: usize,
    declared: HashMap<Entity<'tu>, Declared>,
    /// What must be done when each variable in scope ends, in the order of their declarations.
    scope: Vec<Action>,
    /// The variables that may be reached other than by their names.
    escaped: HashSet<Variable>,
    labels: usize,
}

impl<'a, 'tu> Tracer<'a, 'tu> {
    pub fn trace(definition: Entity<'tu>, spelling: &mut Spelling<'tu>, doubts: &Doubts) -> Option<Traced<'tu>> {
        // The linker may take another.
        if has_attribute(definition, "weak") {
            return None;
        }
        let body = cursor::body(definition)?;
        // Only the whole function shows which counters are steady.
        let mut unsteady = HashSet::new();
        loop {
            let mut tracer = Tracer::new(spelling, doubts, unsteady);
            for parameter in cursor::parameters(definition) {
                tracer.declare(parameter);
            }
            tracer.statement(body);
            tracer.leave(0, body.get_range().map_or(0, |range| range.get_end().get_presumed_location().1));
            tracer.unsteady.extend(tracer.escaped.iter().cloned());
            if !tracer.counters.iter().any(|counter| tracer.unsteady.contains(counter)) {
                return Some(tracer.finish());
            }
            unsteady = tracer.unsteady;
        }
    }

    fn new(spelling: &'a mut Spelling<'tu>, doubts: &'a Doubts, unsteady: HashSet<Variable>) -> Self {
        Self {
            spelling,
            doubts,
            traced: Traced { steps: Vec::new(), followed: Vec::new(), constants: Vec::new() },
            breaks: Vec::new(),
            continues: Vec::new(),
            cases: Vec::new(),
            tries: 0,
            temporaries: Vec::new(),
            counters: Vec::new(),
            unsteady,
            copies: 1,
            declared: HashMap::new(),
            scope: Vec::new(),
            escaped: HashSet::new(),
            labels: 0,
        }
    }

    /// Settles which variables are private, and drops the steps for those that no loop is given.
    fn finish(mut self) -> Traced<'tu> {
        let mut globals = HashSet::new();
        for step in &mut self.traced.steps {
            for memory in step.action.memory_mut() {
                if let Memory::Private(variable) = memory
                    && self.escaped.contains(variable)
                {
                    *memory = Memory::Local(variable.clone());
                }
            }
            if let Action::Loop(call) = &step.action {
                globals.extend(call.globals().cloned());
            }
        }
        self.traced.steps.retain_mut(|step| {
            let is_idle = |memory: &mut Memory| matches!(memory, Memory::Private(_)) && !globals.contains(memory);
            matches!(step.action, Action::Loop(_)) || !step.action.memory_mut().into_iter().any(is_idle)
        });
        self.traced
    }

    pub fn add(&mut self, action: Action, at: Entity) {
        self.traced.steps.push(Step { action, line: cursor::location(at).line });
    }

    /// For a step that no message names.
    pub fn control(&mut self, action: Action) {
        let line = self.traced.steps.last().map_or(0, |step| step.line);
        self.traced.steps.push(Step { action, line });
    }

    pub fn tell(&mut self, what: impl Into<String>, at: Entity) {
        self.add(Action::Tell(what.into()), at);
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    pub fn target(&mut self) -> Target {
        Target { label: self.label(), depth: self.depth() }
    }

    /// Traces code that may be skipped.
    pub fn optionally<T>(&mut self, trace: impl FnOnce(&mut Self) -> T) -> T {
        let end = self.label();
        self.control(Action::Branch(end));
        let result = trace(self);
        self.control(Action::Label(end));
        result
    }

    /// Traces two parts, of which just one runs.
    pub fn either<T>(&mut self, parts: [Entity<'tu>; 2], mut trace: impl FnMut(&mut Self, Entity<'tu>) -> T) -> [T; 2] {
        let end = self.label();
        let first = self.optionally(|this| {
            let first = trace(this, parts[0]);
            this.control(Action::Jump(end));
            first
        });
        let second = trace(self, parts[1]);
        self.control(Action::Label(end));
        [first, second]
    }

    /// Traces parts that a compiler may run in any order.
    pub fn unordered<T>(&mut self, parts: &[Entity<'tu>], mut trace: impl FnMut(&mut Self, usize) -> T) -> Vec<T> {
        let start = self.traced.steps.len();
        let mut traces = Vec::new();
        let mut results = Vec::new();
        for position in 0..parts.len() {
            results.push(trace(self, position));
            traces.push(self.traced.steps.split_off(start));
        }
        let (calling, others): (Vec<_>, Vec<_>) =
            traces.into_iter().partition(|steps| steps.iter().any(|step| step.action.is_call()));
        let others = others.concat();
        if calling.is_empty() {
            self.traced.steps.extend(others);
            return results;
        }
        // Without their jumps, the other parts can stand both before and after the calls.
        let others: Vec<Step> = others.into_iter().filter_map(as_unconditional).collect();
        let again = self.label();
        self.control(Action::Label(again));
        self.traced.steps.extend_from_slice(&others);
        match <[Vec<Step>; 1]>::try_from(calling) {
            Ok([only]) => self.traced.steps.extend(only.into_iter().chain(others)),
            Err(several) => {
                for steps in several {
                    self.optionally(|this| {
                        this.traced.steps.extend(steps);
                        this.control(Action::Jump(again));
                    });
                }
            }
        }
        results
    }

    /// Brings a parameter or a variable into scope.
    pub fn declare(&mut self, declaration: Entity<'tu>) -> Memory {
        let name = cursor::name(declaration);
        let number = self.declared.len();
        let variable =
            || Variable { symbol: format!("{name} {} {number}", cursor::span(declaration).start), name: name.clone() };
        let declared =
            self.declared.entry(declaration).or_insert_with(|| Declared { variable: variable(), tries: self.tries });
        let memory = Memory::Private(declared.variable.clone());
        if self.doubts.mention(&name) {
            self.escaped.insert(declared.variable.clone());
        }
        self.scope.push(Action::Overwrite(memory.clone()));
        // A caller destroys the parameters.
        let is_plain = cursor::has_type(declaration, |ty| types::is_reference(ty) || plain::is_plain(ty));
        if declaration.get_kind() != EntityKind::ParmDecl && (!is_plain || has_attribute(declaration, "cleanup")) {
            self.scope.push(Action::Tell(format!("it destroys `{name}`")));
        }
        memory
    }

    /// The variable that a declaration is, if it is this function's own. An exception's path has no steps, so one that
    /// outlives a `try` is not private once it is used there.
    pub fn variable(&mut self, declaration: Entity<'tu>) -> Option<Variable> {
        let Declared { variable, tries } = self.declared.get(&declaration)?.clone();
        if tries < self.tries {
            self.escaped.insert(variable.clone());
        }
        Some(variable)
    }

    pub fn escape(&mut self, memory: &Memory) {
        if let Memory::Private(variable) = memory {
            self.escaped.insert(variable.clone());
        }
    }

    /// For code that may use any variable in scope.
    pub fn escape_all(&mut self) {
        for end in self.scope.clone() {
            if let Action::Overwrite(memory) = end {
                self.escape(&memory);
            }
        }
    }

    /// For an object without a name whose address may be taken. It ends with the present full expression.
    pub fn refer_to_temporary(&mut self) {
        let temporary = Variable { symbol: String::new(), name: "a temporary".into() };
        self.temporaries.push(Action::Write(Memory::Local(temporary)));
    }

    /// Keeps the present full expression's temporaries until the end of the scope.
    pub fn extend_temporaries(&mut self) {
        self.scope.extend(self.temporaries.iter().cloned());
    }

    pub fn depth(&self) -> usize {
        self.scope.len()
    }

    /// Ends the variables beyond the first `depth`, on a path that leaves their scope.
    pub fn leave(&mut self, depth: usize, line: u32) {
        let ends = self.scope[depth..].iter().rev().map(|action| Step { action: action.clone(), line });
        self.traced.steps.extend(ends);
    }

    /// Traces a statement whose variables end with it.
    pub fn scoped(&mut self, statement: Entity<'tu>, trace: impl FnOnce(&mut Self)) {
        let depth = self.depth();
        trace(self);
        if self.depth() > depth {
            self.leave(depth, statement.get_range().map_or(0, |range| range.get_end().get_presumed_location().1));
            self.scope.truncate(depth);
        }
    }
}

/// A step as it may stand on a path that did not have it, and in one that has lost its jumps.
fn as_unconditional(Step { action, line }: Step) -> Option<Step> {
    let action = match action {
        Action::Label(_) | Action::Branch(_) | Action::Jump(_) | Action::Abort => return None,
        Action::Overwrite(memory) => Action::Write(memory),
        other => other,
    };
    Some(Step { action, line })
}

/// libclang names few attributes.
pub fn has_attribute(declaration: Entity, name: &str) -> bool {
    let printed = || declaration.get_pretty_printer().set_flag(clang::PrintingPolicyFlag::UseTerseOutput, true).print();
    declaration.has_attributes() && printed().contains(name)
}
