//! Transposed copies of matrices that a sweep would read across their rows, and that it reads again and again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::slice;

use super::sweep::{Setting, may_meet};
use super::{Axis, Condition, Pack, Sweep};
use crate::nest::{Access, For, Object, Op, Statement, Value, Values, accesses, all, has_exit};
use crate::number::Scalar;
use crate::tree::Kind;

pub(super) fn packs(
    values: &mut Values,
    repeated: &For,
    sweep: &Sweep,
    around: &[Option<For>],
    setting: &Setting,
) -> BTreeMap<Value, Pack> {
    let mut loads = Vec::new();
    let start = Nesting { loops: vec![repeated], conditions: Vec::new() };
    for statement in sweep.side_by_side(repeated) {
        find_loads(values, statement, &start, &mut loads);
    }
    let statements = all(&repeated.body);
    let mut packs = BTreeMap::new();
    for (value, nesting) in loads {
        let (Op::Read(address) | Op::Load(address)) = *values.op(value) else { continue };
        let is_scattered =
            sweep.is_varying(values, value) && sweep.direction(values, address, values.kind(value)).is_none();
        let has_one_place = statements.iter().filter(|it| ***it == Statement::Let(value)).count() == 1;
        if is_scattered
            && has_one_place
            && let Some(pack) = pack(values, value, address, nesting, around, setting)
        {
            packs.insert(value, pack);
        }
    }
    packs
}

/// The way from the start of a sweep to a statement.
#[derive(Clone)]
struct Nesting<'a> {
    /// The sweep first.
    loops: Vec<&'a For>,
    conditions: Vec<Condition>,
}

fn find_loads<'a>(
    values: &Values,
    statement: &'a Statement,
    nesting: &Nesting<'a>,
    found: &mut Vec<(Value, Nesting<'a>)>,
) {
    let mut enter = |block: &'a [Statement], inner: Option<&'a For>, condition: Condition| {
        let mut nesting = nesting.clone();
        nesting.loops.extend(inner);
        nesting.conditions.push(condition);
        for it in block {
            find_loads(values, it, &nesting, found);
        }
    };
    match statement {
        Statement::For(inner) => enter(&inner.body, Some(inner), Condition { value: inner.count, is_positive: true }),
        Statement::If(test, then, otherwise) => {
            enter(then, None, Condition { value: *test, is_positive: true });
            enter(otherwise, None, Condition { value: *test, is_positive: false });
        }
        Statement::Let(value) if values.is_floating(*value) => found.push((*value, nesting.clone())),
        _ => {}
    }
}

fn pack(
    values: &mut Values,
    load: Value,
    address: Value,
    nesting: Nesting,
    around: &[Option<For>],
    setting: &Setting,
) -> Option<Pack> {
    let Nesting { loops: inner, conditions } = nesting;
    // These loops are sure to get to the sweep in each of their iterations.
    let mut outer: Vec<&For> =
        around.iter().rev().map_while(|it| it.as_ref().filter(|it| !has_exit(&it.body))).collect();
    outer.reverse();
    let is_table = match values.object(address)? {
        Object::Argument(position) => setting.is_constant[position],
        object => object == Object::Table,
    };
    let first_axis = outer.iter().position(|it| is_table && values.sources(address).contains(&it.counter));
    let loops = [&outer[first_axis.unwrap_or(outer.len())..], &inner].concat();
    let key = key(values, address, &loops, &conditions)?;

    let access = Access { address, kind: values.kind(load), is_store: false };
    let is_kept_by = |repeated: &&For| {
        let sources = repeated.sources(values);
        let mut stores = accesses(values, &repeated.body);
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

/// What a copy for all iterations of `loops` depends on. `None` if they do not run through a rectangle of addresses.
fn key(values: &Values, address: Value, loops: &[&For], conditions: &[Condition]) -> Option<Vec<Value>> {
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
    key.iter().all(|part| !values.is_floating(*part)).then_some(key)
}

/// Whether a value is the same for all elements of a call.
pub fn is_uniform(values: &Values, value: Value, is_constant: &[bool]) -> bool {
    values.sources(value).is_empty()
        && values.ingredients([value]).into_iter().all(|part| match *values.op(part) {
            Op::Start(Object::Argument(position)) => is_constant[position],
            Op::Start(_) => false,
            _ => true,
        })
}
