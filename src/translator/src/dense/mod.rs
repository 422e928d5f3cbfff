//! Running one element at a time, with its inner loops in vectors and its counts as constants.
//!
//! The kernel's nest is rearranged where that frees an outer loop (`rewrite`). Each loop whose iterations can run side
//! by side is a `Sweep`, and `cost` picks among them. `likely` finds the counts that get bodies of their own.

mod cost;
mod likely;
mod pack;
mod rewrite;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use cost::Model;
use likely::Specialisation;
use pack::is_uniform;
use sweep::Setting;
pub use sweep::{Axis, Condition, Overlap, Pack, Sweep};

use crate::call::{Arg, Param, Role};
use crate::description::{Callee, KernelInfo, Unit};
use crate::nest::{self, For, Nest, Object, Op, Polynomial, Statement, Value, Values, all};
use crate::usage::Change;

/// A longer kernel would take too long to compile, once for each width of vector.
const MAX_STATEMENTS: usize = 3000;
/// A loop that gains less by the model is left to the compiler.
const LEAST_GAIN: f64 = 1.4;

const CACHE_LINE: usize = 64;

/// How to run one kernel, with one pattern of arguments.
#[derive(Debug)]
pub struct Plan {
    pub nest: Nest,
    /// The loops that run in vectors, by their counters.
    pub sweeps: BTreeMap<Value, Sweep>,
    pub specialisation: Specialisation,
    /// If the kernel only streams through its rows, each of those arguments with the size of its values. Where the
    /// loop fills the rows, it can go on into the next element's.
    pub streamed: BTreeMap<usize, usize>,
    /// The arguments and slots whose rows are worth asking for early: long ones, that a map leads to.
    pub far_rows: Vec<(usize, usize)>,
    /// The estimated time of the user's kernel, over this plan's.
    pub speedup: f64,
    /// The same, with one iteration at a time.
    pub scalar_speedup: f64,
    /// Why some elements may run the user's kernel instead.
    pub detour: Option<String>,
    /// For each parameter, whether it is a global that never changes.
    pub is_constant: Vec<bool>,
}

/// `None` if the kernel has no loop, other than a few iterations, or cannot run this way.
pub fn plan(unit: &Unit, kernel: &KernelInfo, args: &[Arg]) -> Option<Plan> {
    let entry = *kernel.body.as_ref().ok()?;
    if matches!(kernel.callee, Callee::Opaque(_)) && kernel.params.iter().any(|param| param.numbers.is_none()) {
        return None;
    }
    let dats: Vec<usize> = args.iter().map(|arg| arg.same_dat_as).collect();
    let is_changed = |dat: &usize| dats.iter().zip(&kernel.usages).any(|it| it.0 == dat && it.1.change != Change::None);
    let may_change: Vec<bool> = dats.iter().map(is_changed).collect();
    let mut nest = nest::of(&unit.program, entry, &kernel.params, &may_change).ok()?;
    let size = all(&nest.body).len();
    if size > MAX_STATEMENTS || !all(&nest.body).into_iter().any(Statement::is_loop) || !can_stand_alone(&nest) {
        return None;
    }
    let is_constant = |(arg, may_change): (&Arg, bool)| matches!(arg.role, Some(Role::Global(_))) && !may_change;
    let is_constant = args.iter().zip(may_change).map(is_constant).collect();
    let setting = Setting { dats, is_constant, keeps_flags: unit.reads_flags };

    let specialisation = likely::specialisation(&unit.program, &nest, args, &kernel.params, size);
    let model = Model::new(&specialisation);
    let users_cost = model.as_compiled().scalar(&nest.values, &nest.body);
    let scalar_speedup = users_cost / model.scalar(&nest.values, &nest.body);
    let mut chooser = Chooser { values: &mut nest.values, setting: &setting, model: &model, around: Vec::new() };
    let (cost, sweeps) = chooser.block(&mut nest.body);
    let speedup = users_cost / cost;
    let reason = |it: &&Statement| if let Statement::Unsupported(why) = it { Some(why.clone()) } else { None };
    let detour = all(&nest.body).iter().find_map(reason);
    let streamed = BTreeMap::new();
    let far_rows = far_rows(args, &kernel.params);
    let is_constant = setting.is_constant;
    let mut plan =
        Plan { nest, sweeps, specialisation, streamed, far_rows, speedup, scalar_speedup, detour, is_constant };
    plan.streamed = plan.streamed_rows(args).unwrap_or_default();
    // A loop that streams from row to row has no use for its count.
    let fills_rows = |case: &Vec<i64>| {
        let row = |position: &usize| Some(args[*position].dim? * kernel.params[*position].numbers?.1);
        !plan.streamed.is_empty() && plan.streamed.keys().all(|it| row(it).is_some_and(|row| case[..] == [row as i64]))
    };
    plan.specialisation.cases.retain(|case| !fills_rows(case));
    Some(plan)
}

/// Whether it stores only where it may, and can hand an element to the user's kernel before it has changed anything.
fn can_stand_alone(nest: &Nest) -> bool {
    let object = |it: &Statement| it.access(&nest.values).map(|access| nest.values.object(access.address));
    let is_result =
        |it: &&Statement| matches!((it, object(it)), (Statement::Store { .. }, Some(Some(Object::Argument(_)))));
    let is_detour = |it: &&Statement| matches!(it, Statement::Unsupported(_));
    let is_known = |it: &&Statement| matches!(object(it), None | Some(Some(Object::Argument(_) | Object::Local(_))));
    let has_both = |repeated: &&Statement| {
        let within = all(std::slice::from_ref(repeated));
        repeated.is_loop() && within.iter().any(is_result) && within.iter().any(is_detour)
    };
    let statements = all(&nest.body);
    statements.iter().all(is_known)
        && !statements.iter().skip_while(|it| !is_result(it)).any(is_detour)
        && !statements.iter().any(has_both)
        && !nest.body.last().as_ref().is_some_and(is_detour)
}

fn far_rows(args: &[Arg], params: &[Param]) -> Vec<(usize, usize)> {
    let mut rows = Vec::new();
    for (position, (arg, param)) in args.iter().zip(params).enumerate() {
        let bytes = arg.dim.zip(param.numbers).map(|(dim, (scalar, length))| dim * length * scalar.bytes());
        let is_short = bytes.is_some_and(|bytes| bytes < CACHE_LINE);
        if matches!(arg.role, Some(Role::Dat(_))) && arg.indirect == Some(true) && !is_short {
            rows.extend((0..arg.slots.unwrap_or(0).max(1)).map(|slot| (position, slot)));
        }
    }
    rows
}

impl Plan {
    pub fn is_uniform(&self, value: Value) -> bool {
        is_uniform(&self.nest.values, value, &self.is_constant)
    }

    fn streamed_rows(&self, args: &[Arg]) -> Option<BTreeMap<usize, usize>> {
        let values = &self.nest.values;
        let (Statement::For(repeated), before) = self.nest.body.split_last()? else { return None };
        let sweep = self.sweeps.get(&repeated.counter)?;
        let is_uniform = |it: &Statement| matches!(it, Statement::Let(value) if self.is_uniform(*value));
        if !before.iter().all(is_uniform) || !self.is_uniform(repeated.count) || !sweep.is_plain() {
            return None;
        }
        let mut rows = BTreeMap::new();
        let mut note_row = |address: Value, bytes: usize| {
            let &Op::Start(Object::Argument(position)) = values.op(values.base(address)) else { return None };
            let arg = &args[position];
            let is_own_row = matches!(arg.role, Some(Role::Dat(_))) && arg.indirect == Some(false);
            let in_step = &Polynomial::atom(repeated.counter) * &Polynomial::constant(bytes as i64);
            let is_streamed = is_own_row && values.displacement(address) == in_step;
            (is_streamed && *rows.entry(position).or_insert(bytes) == bytes).then_some(())
        };
        let mut pending = Vec::new();
        for statement in all(&repeated.body) {
            match *statement {
                Statement::Store { address, value } => {
                    note_row(address, values.scalar(value)?.bytes())?;
                    pending.push(value);
                }
                Statement::For(_) => return None,
                _ => pending.extend(statement.operands()),
            }
        }
        let mut seen = BTreeSet::new();
        while let Some(value) = pending.pop() {
            match *values.op(value) {
                _ if !seen.insert(value) || self.is_uniform(value) => {}
                Op::Read(address) | Op::Load(address) => note_row(address, values.scalar(value)?.bytes())?,
                Op::Counter | Op::Start(_) => return None,
                ref op => pending.extend(op.operands()),
            }
        }
        Some(rows)
    }
}

/// Picks the loops to run in vectors.
struct Chooser<'a> {
    values: &'a mut Values,
    setting: &'a Setting,
    model: &'a Model,
    /// The loops around the statement in hand, outermost first. `None` stands for a branch or the like.
    around: Vec<Option<For>>,
}

/// A cost, and the sweeps that it takes.
type Chosen = (f64, BTreeMap<Value, Sweep>);

impl Chooser<'_> {
    fn block(&mut self, statements: &mut [Statement]) -> Chosen {
        let (costs, sweeps): (Vec<f64>, Vec<_>) = statements.iter_mut().map(|it| self.statement(it)).unzip();
        (costs.into_iter().sum(), sweeps.into_iter().flatten().collect())
    }

    fn statement(&mut self, statement: &mut Statement) -> Chosen {
        let scalar_cost = self.model.scalar(self.values, std::slice::from_ref(statement));
        if let Statement::For(repeated) = statement {
            return self.counted(repeated, scalar_cost);
        }
        let (mut saved, mut sweeps) = Chosen::default();
        let share = Model::share(statement);
        self.around.push(None);
        for block in statement.blocks_mut() {
            let before = self.model.scalar(self.values, block);
            let (cost, inner) = self.block(block);
            saved += share * (before - cost);
            sweeps.extend(inner);
        }
        self.around.pop();
        (scalar_cost - saved, sweeps)
    }

    /// Takes the cheapest of the loop in vectors, the same after an interchange, and vectors further in.
    fn counted(&mut self, repeated: &mut For, scalar_cost: f64) -> Chosen {
        let original = repeated.clone();
        self.around.push(Some(original.clone()));
        let (each, sweeps) = self.block(&mut repeated.body);
        self.around.pop();
        let mut best = (self.model.repeated(self.values, &original, each), sweeps);
        let interchanged = rewrite::interchange(self.values, &original, &self.setting.dats);
        for mut candidate in [Some(original), interchanged].into_iter().flatten() {
            candidate.body =
                rewrite::promote(self.values, take(&mut candidate.body), candidate.count, &self.setting.dats);
            let Some(mut sweep) = Sweep::of(self.values, &candidate, self.setting) else { continue };
            sweep.packs = pack::packs(self.values, &candidate, &sweep, &self.around, self.setting);
            let cost = self.model.sweep(self.values, &candidate, &sweep);
            if cost < best.0 && cost * LEAST_GAIN < scalar_cost {
                best = (cost, [(candidate.counter, sweep)].into());
                *repeated = candidate;
            }
        }
        best
    }
}
