//! Spelling a nest for a team, against the library's `team.cuh`.
//!
//! Every thread of a team runs all that is not spread, and so has all scalars. Rows and shared arrays are common to them,
//! so a barrier stands between any two accesses to one of those that different threads may make, unless both are loads.

use std::collections::BTreeSet;

use lop2_loop_abi::device_source::{TEAM_KERNEL, capacity};

use super::nest::{expression, type_name};
use crate::nest::{For, Guard, Object, Op, Polynomial, Statement, Value, Values, accesses};
use crate::number::Scalar;
use crate::team::{Fold, Global, Role, SCRATCH_ALIGNMENT, Spread, Team, Tile};
use crate::tree::Kind;
use crate::{nest, spell};

/// What the team has loaded from and stored to.
#[derive(Clone, Default)]
struct Traffic {
    loaded: BTreeSet<Object>,
    stored: BTreeSet<Object>,
}

impl Traffic {
    fn add(&mut self, other: &Self) {
        self.loaded.extend(&other.loaded);
        self.stored.extend(&other.stored);
    }

    fn must_precede(&self, next: &Self) -> bool {
        !(self.stored.is_disjoint(&next.loaded)
            && self.stored.is_disjoint(&next.stored)
            && self.loaded.is_disjoint(&next.stored))
    }
}

struct Printer<'a> {
    team: &'a Team,
    values: &'a Values,
    text: String,
    depth: usize,
    /// The values that have names here.
    named: Vec<Value>,
    /// Since the last barrier. `None` within a spread loop, where each thread is on its own.
    pending: Option<Traffic>,
    /// Within a tile, the sources that differ between its iterations. What depends on them is an array, with an item
    /// for each.
    tiled: BTreeSet<Value>,
}

/// The definition of `lop2_team_kernel`.
pub fn kernel(team: &Team) -> String {
    let each = |spell: fn(usize) -> String| (0..team.roles.len()).map(spell).collect::<String>();
    let classes = each(|position| format!(", class A{position}"));
    let params = each(|position| format!(", const A{position} a{position}"));
    let mut text = format!("template <class Team{classes}>\ninline void {TEAM_KERNEL}(const Team team{params}) {{\n");
    for (number, global) in &team.globals {
        if let Global::Table(numbers) = global {
            let ty = spell::scalar(numbers[0].scalar);
            let numbers = spell::list(numbers.iter().copied().map(spell::number));
            text += &format!(" static constexpr {ty} table{number}[] = {{{numbers}}};\n");
        }
    }
    let values = &team.nest.values;
    let pending = Some(Traffic::default());
    let mut printer = Printer { team, values, text, depth: 1, named: Vec::new(), pending, tiled: BTreeSet::new() };
    printer.declarations();
    printer.statements(&team.nest.body);
    printer.text + "}\n"
}

impl Printer<'_> {
    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", " ".repeat(self.depth));
    }

    fn braced(&mut self, head: &str, tail: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!("{head}{{"));
        let outer = self.named.len();
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.named.truncate(outer);
        self.line(&format!("}}{tail}"));
    }

    fn declarations(&mut self) {
        let values = self.values;
        let mut scratch_end = "0".to_owned();
        let accessed = accesses(values, &self.team.nest.body).filter_map(|access| values.object(access.address));
        for object in accessed.collect::<BTreeSet<_>>() {
            let Object::Local(local) = object else { continue };
            let bytes = match self.team.fixed_bytes(local) {
                Some(bytes) => bytes.to_string(),
                None => format!("({} + 1) / 2 * {SCRATCH_ALIGNMENT}", capacity(self.team.nest.capacities[&local])),
            };
            if self.team.choice.shared.contains(&local) {
                self.line(&format!("char *const local{local} = team.scratch + {scratch_end};"));
                scratch_end += &format!(" + {bytes}");
            } else {
                self.line(&format!("alignas(8) char local{local}[{bytes}];"));
            }
        }
        self.line(&format!("static_assert({scratch_end} <= lop2::SCRATCH_BYTES);"));
        self.declare_variables(&self.team.nest.body);
    }

    fn declare_variables(&mut self, statements: &[Statement]) {
        for variable in nest::variables(statements) {
            let length = if self.is_tiled(variable) { "[TILE]" } else { "" };
            self.line(&format!("{} v{variable}{length};", type_name(self.values.kind(variable))));
        }
    }

    fn is_tiled(&self, value: Value) -> bool {
        self.values.depends_on(value, &self.tiled)
    }

    /// The start of a statement that each iteration of a tile must run.
    fn each(&self) -> &'static str {
        if self.tiled.is_empty() { "" } else { "LOP2_EACH(TILE) " }
    }

    /// Computes a value unless that has been done, and yields its name.
    fn value(&mut self, value: Value) -> String {
        let name = format!("v{value}{}", if self.is_tiled(value) { "[t]" } else { "" });
        match *self.values.op(value) {
            Op::Number(number) => spell::number(number),
            Op::Null => "(char *)nullptr".into(),
            Op::Start(Object::Local(local)) => format!("local{local}"),
            Op::Start(Object::Argument(position) | Object::Slots(position)) => format!("a{position}.start()"),
            Op::Global(global) => match self.team.globals.iter().find(|(number, _)| *number == global) {
                Some((_, Global::Constant(position))) => format!("LOP2_ADDRESS({position})"),
                _ => format!("(char *)table{global}"),
            },
            Op::Phi | Op::Counter => name,
            _ if self.named.contains(&value) => name,
            _ => {
                let expression = self.expression(value);
                let ty = type_name(self.values.kind(value));
                self.line(&match self.is_tiled(value) {
                    true => format!("{ty} v{value}[TILE]; {}{name} = {expression};", self.each()),
                    false => format!("{ty} const {name} = {expression};"),
                });
                self.named.push(value);
                name
            }
        }
    }

    fn expression(&mut self, value: Value) -> String {
        let values = self.values;
        let operands: Vec<String> = values.op(value).operands().into_iter().map(|it| self.value(it)).collect();
        let ty = type_name(values.kind(value));
        match (values.op(value), &operands[..]) {
            (Op::Offset(.., bytes), [base, index]) => match values.object(value) {
                Some(Object::Argument(position)) => format!("a{position}.offset({base}, {index} * ({bytes}LL))"),
                _ => format!("{base} + {index} * ({bytes}LL)"),
            },
            (Op::Read(place) | Op::Load(place), [address]) => match values.object(*place) {
                Some(Object::Argument(position)) => format!("a{position}.template load<{ty}>({address})"),
                // The compiler must see through the others, which may be counts.
                Some(Object::Table) if values.is_floating(value) || !values.sources(value).is_empty() => {
                    format!("team.template look_up<{ty}>({address})")
                }
                _ => format!("*({ty} *){address}"),
            },
            (Op::Math(function, _), _) => call(function, values.kind(value), &operands.join(", ")),
            _ => expression(values, value, &operands).expect("all other values have names"),
        }
    }

    fn traffic(&self, statements: &[Statement]) -> Traffic {
        let values = self.values;
        let mut traffic = Traffic::default();
        for access in accesses(values, statements) {
            let is_common = |object: &Object| match *object {
                Object::Argument(position) => self.team.roles[position] != Role::Extreme,
                Object::Local(local) => self.team.choice.shared.contains(&local),
                _ => false,
            };
            let objects = if access.is_store { &mut traffic.stored } else { &mut traffic.loaded };
            objects.extend(values.object(access.address).filter(is_common));
        }
        traffic
    }

    /// Prints a barrier if the statement needs one ahead of it.
    fn await_others(&mut self, statement: &Statement) {
        let next = self.traffic(std::slice::from_ref(statement));
        self.meet_before(&next);
        self.note(&next);
    }

    fn meet_before(&mut self, next: &Traffic) {
        if self.pending.as_ref().is_some_and(|pending| pending.must_precede(next)) {
            self.line("team.sync();");
            self.pending = Some(Traffic::default());
        }
    }

    fn note(&mut self, traffic: &Traffic) {
        if let Some(pending) = &mut self.pending {
            pending.add(traffic);
        }
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        if let Statement::For(repeated) = statement
            && let Some(tile) = self.team.tiles.get(&repeated.counter)
        {
            self.await_others(statement);
            return self.tile(tile);
        }
        match statement {
            Statement::Let(value) => {
                self.await_others(statement);
                self.value(*value);
            }
            Statement::Store { address, value } => {
                self.await_others(statement);
                self.store(*address, *value);
            }
            Statement::Assign(pairs) => self.assign(pairs),
            Statement::For(repeated) if self.team.choice.loops.contains_key(&repeated.counter) => {
                self.await_others(statement);
                self.spread(repeated, &self.team.choice.loops[&repeated.counter]);
            }
            Statement::Leave(label) => self.line(&format!("goto after{label};")),
            Statement::Unsupported(reason) => unreachable!("no team runs a kernel where {reason}"),
            Statement::If(..) | Statement::For(_) | Statement::Repeat(_) | Statement::Block(..) => {
                self.compound(statement)
            }
        }
    }

    fn compound(&mut self, statement: &Statement) {
        let within = self.traffic(std::slice::from_ref(statement));
        match statement {
            Statement::For(repeated) if self.team.choice.independent.contains(&repeated.counter) => {
                self.meet_before(&within);
            }
            // The iteration before may have left anything pending.
            Statement::For(_) | Statement::Repeat(_) => self.note(&within),
            _ => {}
        }
        let at_start = self.pending.clone();
        let heads = match statement {
            Statement::If(test, ..) => vec![format!("if ({}) ", self.value(*test)), "else ".into()],
            Statement::For(For { counter, count, .. }) => {
                vec![format!("for (int v{counter} = 0; v{counter} < {}; ++v{counter}) ", self.value(*count))]
            }
            Statement::Repeat(_) => vec!["for (;;) ".into()],
            _ => vec![String::new()],
        };
        if matches!(statement, Statement::For(_)) && !self.tiled.is_empty() {
            self.line("LOP2_UNROLL_IN_TILE");
        }
        let tail = if let Statement::Block(label, _) = statement { format!(" after{label}:;") } else { String::new() };
        for (head, block) in heads.iter().zip(statement.blocks()) {
            self.braced(head, &tail, |printer| printer.statements(block));
            self.pending.clone_from(&at_start);
        }
        self.note(&within);
    }

    fn store(&mut self, place: Value, value: Value) {
        let address = self.value(place);
        let ty = type_name(self.values.kind(value));
        let value = self.value(value);
        let position = self.values.argument(place);
        let store = match position {
            Some(position) => format!("a{position}.template store<{ty}>({address}, {value});"),
            None => format!("*({ty} *){address} = {value};"),
        };
        let is_common = position.is_some_and(|position| self.team.roles[position] != Role::Extreme);
        let test = match self.pending {
            Some(_) if is_common => "if (team.leads()) ",
            None if !self.tiled.is_empty() => "if (is_live[t]) ",
            _ => "",
        };
        self.line(&format!("{}{test}{store}", self.each()));
    }

    fn assign(&mut self, pairs: &[(Value, Value)]) {
        let mut copies = String::new();
        let mut assignments = String::new();
        for (variable, value) in pairs {
            copies += &format!("const auto next{variable} = {}; ", self.value(*value));
            assignments += &format!("{} = next{variable}; ", self.value(*variable));
        }
        if !pairs.is_empty() {
            self.line(&format!("{}{{ {copies}{assignments}}}", self.each()));
        }
    }

    fn spread(&mut self, For { counter, count, body }: &For, Spread { guards, reductions, .. }: &Spread) {
        let is_safe = self.guards(guards);
        let count = self.value(*count);
        for (variable, _) in reductions.iter().filter(|(_, fold)| *fold == Fold::Sum) {
            self.line(&format!("team.start_sum(v{variable});"));
        }
        let pending = self.pending.take();
        let head = format!("for (int round = 0; round < team.rounds({count}, {is_safe}); ++round) ");
        self.braced(&head, "", |printer| {
            printer.line(&format!("const int v{counter} = team.counter(round, {is_safe});"));
            printer.braced(&format!("if (v{counter} < {count}) "), "", |printer| printer.statements(body));
        });
        self.pending = pending;
        for &(variable, fold) in reductions {
            let result = match fold {
                Fold::Sum => "a + b".into(),
                Fold::Least => "b < a ? b : a".into(),
                Fold::Greatest => "a < b ? b : a".into(),
                Fold::Function(name) => call(name, self.values.kind(variable), "a, b"),
            };
            self.line(&format!("team.fold(v{variable}, [](auto a, auto b) {{ return {result}; }});"));
        }
    }

    fn tile(&mut self, Tile { spread, fields, sources }: &Tile) {
        let is_safe = self.guards(&self.team.choice.loops[&spread.counter].guards);
        let count = self.value(spread.count);
        let pending = self.pending.take();
        self.tiled.clone_from(sources);
        let head =
            format!("for (int round = 0; round < team.rounds({count}, {is_safe}); round += team.at_once({is_safe})) ");
        self.braced(&head, "", |printer| {
            let counter = spread.counter;
            printer
                .line(&format!("constexpr int TILE = {} * Team::INTERLEAVED;", fields.map_or(1, |(_, count)| count)));
            printer.line(&format!("int v{counter}[TILE]; bool is_live[TILE];"));
            printer.line(&format!(
                "LOP2_EACH(TILE) is_live[t] = team.place(v{counter}[t], round, t, {count}, {is_safe});"
            ));
            if let Some((field, _)) = fields {
                printer.line(&format!("int v{field}[TILE]; LOP2_EACH(TILE) v{field}[t] = t / Team::INTERLEAVED;"));
            }
            printer.declare_variables(&spread.body);
            printer.statements(&spread.body);
        });
        self.tiled.clear();
        self.pending = pending;
    }

    fn guards(&mut self, guards: &BTreeSet<Guard>) -> String {
        let tests: Vec<String> = guards.iter().map(|guard| self.guard(guard)).collect();
        if tests.is_empty() { "true".into() } else { tests.join(" && ") }
    }

    fn guard(&mut self, guard: &Guard) -> String {
        match guard {
            Guard::Distinct(a, b) => format!("{} != {}", self.value(*a), self.value(*b)),
            Guard::AtLeast(a, b) => format!("{} >= {}", self.polynomial(a), self.polynomial(b)),
            Guard::Beyond(a, b) => format!("({0} >= {1} || -{0} >= {1})", self.polynomial(a), self.polynomial(b)),
        }
    }

    fn polynomial(&mut self, polynomial: &Polynomial) -> String {
        let mut sum = "(0LL".to_owned();
        for (factors, coefficient) in polynomial.terms() {
            sum += &format!(" + ({coefficient}LL)");
            for factor in factors {
                sum += &format!(" * (int){}", self.value(*factor));
            }
        }
        sum + ")"
    }
}

fn call(function: &str, kind: Kind, operands: &str) -> String {
    format!("::{function}{}({operands})", if kind == Kind::Number(Scalar::Float) { "f" } else { "" })
}
