//! Transposed copies of matrices that a sweep would read across their rows, and that it reads again and again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::slice;

use super::rewrite::has_exit;
use super::sweep::may_meet;
use super::{Setting, Sweep, is_uniform};
use crate::nest::{Access, For, Object, Op, Statement, Value, Values, all};
use crate::number::Scalar;
use crate::tree::Kind;

/// What one load yields in all rounds of some loops, with those of the sweep next to one another.
#[derive(Debug)]
pub struct Pack {
    /// What it takes to get to the load, outermost first. Each may be computed only if those before hold.
    pub conditions: Vec<Condition>,
    /// The loops that the address depends on, with the sweep last.
    pub axes: Vec<Axis>,
    /// In terms of each axis's `filler`.
    pub address: Value,
    /// The copy is good while these stay the same.
    pub key: Vec<Value>,
    /// For memory that may change, the counter of the loop before which the copy is dropped.
    pub lasts_for: Option<Value>,
}

/// That a count or a truth is above zero, or that it is not.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub value: Value,
    pub is_positive: bool,
}

#[derive(Debug)]
pub struct Axis {
    pub counter: Value,
    pub count: Value,
    /// The counter with which the copy is made.
    pub filler: Value,
}

pub(super) fn packs(
    values: &mut Values,
    repeated: &For,
    sweep: &Sweep,
    around: &[Option<For>],
    setting: &Setting,
) -> BTreeMap<Value, Pack> {
    let mut loads = Vec::new();
    let start = Route { loops: vec![repeated], conditions: Vec::new() };
    sweep.side_by_side(repeated).for_each(|statement| find_loads(values, statement, &start, &mut loads));
    let statements = all(&repeated.body);
    let mut packs = BTreeMap::new();
    for (value, route) in loads {
        let (Op::Read(address) | Op::Load(address)) = *values.op(value) else { continue };
        let is_scattered =
            sweep.is_varying(values, value) && sweep.direction(values, address, values.kind(value)).is_none();
        let has_one_route = statements.iter().filter(|it| ***it == Statement::Let(value)).count() == 1;
        if is_scattered
            && has_one_route
            && let Some(pack) = pack(values, value, address, route, around, setting)
        {
            packs.insert(value, pack);
        }
    }
    packs
}

/// The way from the start of a sweep to a statement.
#[derive(Clone)]
struct Route<'a> {
    /// The sweep first.
    loops: Vec<&'a For>,
    conditions: Vec<Condition>,
}

fn find_loads<'a>(values: &Values, statement: &'a Statement, route: &Route<'a>, found: &mut Vec<(Value, Route<'a>)>) {
    let mut enter = |block: &'a [Statement], inner: Option<&'a For>, condition: Condition| {
        let mut route = route.clone();
        route.loops.extend(inner);
        route.conditions.push(condition);
        block.iter().for_each(|it| find_loads(values, it, &route, found));
    };
    match statement {
        Statement::For(inner) => enter(&inner.body, Some(inner), Condition { value: inner.count, is_positive: true }),
        Statement::If(test, then, otherwise) => {
            enter(then, None, Condition { value: *test, is_positive: true });
            enter(otherwise, None, Condition { value: *test, is_positive: false });
        }
        Statement::Let(value) if values.is_floating(*value) => found.push((*value, route.clone())),
        _ => {}
    }
}

fn pack(
    values: &mut Values,
    load: Value,
    address: Value,
    route: Route,
    around: &[Option<For>],
    setting: &Setting,
) -> Option<Pack> {
    let Route { loops: inner, conditions } = route;
    // These loops are sure to get to the sweep in each of their rounds.
    let mut outer: Vec<&For> =
        around.iter().rev().map_while(|it| it.as_ref().filter(|it| !has_exit(&it.body))).collect();
    outer.reverse();
    let is_table = match values.object(address)? {
        Object::Argument(position) => setting.is_constant[position],
        object => object == Object::Table,
    };
    let first_axis = outer.iter().position(|it| is_table && values.sources(address).contains(&it.counter));
    let loops = [&outer[first_axis.unwrap_or(outer.len())..], &inner].concat();
    let changing = loops[0].sources(values);
    let counters: BTreeSet<Value> = loops.iter().map(|it| it.counter).collect();
    let is_rectangular = loops.iter().all(|it| !values.depends_on(it.count, &changing))
        && conditions.iter().all(|it| !values.depends_on(it.value, &changing));
    if !is_rectangular || !values.sources(address).intersection(&changing).all(|it| counters.contains(it)) {
        return None;
    }
    let moving = values.ingredients([address]).into_iter().filter(|part| values.depends_on(*part, &changing));
    let operands = moving.flat_map(|part| values.op(part).operands()).chain(loops.iter().map(|it| it.count));
    let is_key = |it: &Value| !values.depends_on(*it, &changing) && values.constant(*it).is_none();
    let key: Vec<Value> = operands.filter(is_key).collect::<BTreeSet<_>>().into_iter().collect();
    if key.iter().any(|part| values.is_floating(*part)) {
        return None;
    }

    let access = Access { address, kind: values.kind(load), is_store: false };
    let is_kept_by = |repeated: &&For| {
        let sources = repeated.sources(values);
        let mut stores = all(&repeated.body).into_iter().filter_map(|it| it.access(values));
        !key.iter().any(|part| values.depends_on(*part, &sources))
            && !stores.any(|store| values.op(load).is_source() && may_meet(values, &access, &store, &setting.dats))
    };
    let reusing = around.iter().flatten().find(is_kept_by).map(|it| it.counter);
    // A table that an element's order or side picks is most often that of the element before.
    let is_shared = key.iter().all(|part| is_uniform(values, *part, &setting.is_constant))
        || inner.len() > 1 && key.iter().all(|part| values.sources(*part).is_empty());
    if reusing.is_none() && !(is_table && is_shared) {
        return None;
    }

    let used =
        loops.iter().filter(|it| it.counter != inner[0].counter && values.sources(address).contains(&it.counter));
    let used: Vec<&For> = used.chain(slice::from_ref(&inner[0])).copied().collect();
    let mut axis = |it: &&For| {
        let filler = values.source(Op::Counter, Kind::Number(Scalar::INT), None);
        Axis { counter: it.counter, count: it.count, filler }
    };
    let axes: Vec<Axis> = used.iter().map(&mut axis).collect();
    let mut fillers: HashMap<Value, Value> = axes.iter().map(|axis| (axis.counter, axis.filler)).collect();
    Some(Pack {
        conditions,
        address: values.substitute(address, &mut fillers),
        axes,
        key,
        lasts_for: reusing.filter(|_| values.op(load).is_source()),
    })
}
