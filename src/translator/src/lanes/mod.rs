//! Running a kernel on several elements at once, one in each SIMD lane.
//!
//! The kernel is traced (`trace`) into code that takes the numbers in its arguments' rows to their new values. That
//! code then shows whether lanes give the same answer (`reductions`), where its arrays should be (`arrays`), and
//! whether lanes pay (`cost`).

pub mod arrays;
pub mod code;
mod control;
mod cost;
pub mod facts;
mod idle;
mod loops;
mod memory;
mod narrow;
mod objects;
mod operands;
mod outputs;
mod placement;
mod plan;
mod pointers;
mod reductions;
mod reshape;
mod trace;

use std::collections::BTreeMap;

use code::{Op, Port, Table, Value};
use facts::Facts;
use objects::{Item, Object, Origin, Storage};
pub use operands::{Operand, Treatment};
pub use outputs::Activity;
pub use plan::Plan;
use trace::{Choices, Tracer};

use crate::call::Arg;
use crate::description::{KernelInfo, Unit};
use crate::number::Scalar;
use crate::tree::Stop;

/// Longer kernels take too long to compile.
const MAX_NODES: usize = 8000;

/// Fails with the reason why the kernel cannot run in lanes. `entry` is its function.
pub fn plan(unit: &Unit, kernel: &KernelInfo, entry: usize, args: &[Arg]) -> Result<Plan, String> {
    let mut operands = operands::all(&kernel.params, &kernel.usages, args)?;
    let in_memory = (0..operands.len()).filter(|arg| operands[*arg].is_in_memory).map(Origin::Arg).collect();
    let choices = Choices { in_memory, ..Choices::default() };
    // Some pointers can be followed only through a loop that is unrolled.
    let mut tracer = traced(unit, entry, &operands, choices.clone()).or_else(|reason| {
        traced(unit, entry, &operands, Choices { unrolls_all: true, ..choices }).map_err(|_| reason)
    })?;
    for (arg, operand) in operands.iter_mut().enumerate() {
        operand.is_in_memory = tracer.choices.in_memory.contains(&Origin::Arg(arg));
        if operand.arg.dim.is_none() {
            operand.dim = tracer.extents[arg].div_ceil(operand.per_value * operand.scalar.bytes()).max(1);
        }
    }
    operands::check_payloads(&operands)?;
    let mut outputs = outputs(&mut tracer, &operands)?;
    let Tracer { code, arrays, detour_reason, keeps_flags, .. } = tracer;
    reductions::check(&code, &operands, &arrays, &outputs)?;
    let activity = outputs::activity(&code, &operands, &outputs);
    let subtractions = outputs::take_subtractions(&code, &operands, &mut outputs);
    let mut plan = Plan {
        facts: Facts::of(&code, &outputs, activity),
        code,
        operands,
        arrays,
        outputs,
        subtractions,
        activity,
        detour: detour_reason,
        is_reproducible: false,
        keeps_flags,
        speedup: 0.0,
    };
    if plan.live().count() > MAX_NODES {
        return Err("it is too long".into());
    }
    plan.place_arrays()?;
    plan.speedup = plan.estimate_speedup();
    reshape::apply(&mut plan);
    Ok(plan)
}

/// Traces a kernel again and again, until a trace finds nothing that it should have known from the start.
fn traced<'a>(unit: &'a Unit, entry: usize, operands: &[Operand], mut choices: Choices) -> Result<Tracer<'a>, String> {
    loop {
        let mut tracer = Tracer::new(&unit.program, operands.len(), choices.clone());
        tracer.keeps_flags = unit.reads_flags;
        let pointers = operands.iter().enumerate().map(|(arg, operand)| pointer(&mut tracer, arg, operand)).collect();
        match tracer.call(entry, pointers) {
            _ if tracer.choices != choices => choices = tracer.choices,
            Ok(_) => return Ok(tracer),
            Err(Stop::Failed(reason)) => return Err(reason),
            Err(Stop::Left) => {
                return Err(tracer.detour_reason.unwrap_or_else(|| "it goes beyond the end of an array".into()));
            }
        }
    }
}

/// What the kernel gets for one argument.
fn pointer(tracer: &mut Tracer, arg: usize, operand: &Operand) -> Item {
    let local = |tracer: &mut Tracer, items: Vec<Item>, each: usize| {
        let object = tracer.objects.len();
        let address = tracer.allocate(Object::new(Storage::Local, items.len() * each, &operand.name));
        tracer.path.cells.extend(items.into_iter().enumerate().map(|(index, item)| ((object, index * each), item)));
        address
    };
    let is_open_ended = operand.treatment == Treatment::Table && operand.arg.dim.is_none();
    let bytes = if is_open_ended { i32::MAX as usize } else { operand.row_length() * operand.scalar.bytes() };
    let mut row = |storage| {
        let address = tracer.allocate(Object {
            origin: Some(Origin::Arg(arg)),
            has_known_size: operand.arg.dim.is_some(),
            nature: operand.nature(),
            ..Object::new(storage, bytes, &operand.name)
        });
        let is_active = if operand.arg.optional { Op::IsActive(arg) } else { return address };
        Item::Either(tracer.code.add(is_active, Scalar::Bool), [address, Item::Null].into())
    };
    let in_slot = |slot| Storage::Row { arg, slot, scalar: operand.scalar };
    match (operand.treatment, operand.arg.slots) {
        (Treatment::Table, _) => row(Storage::Table(Table::Arg(arg))),
        (Treatment::Index, _) => {
            let index = tracer.code.add(Op::Index(arg), Scalar::INT);
            local(tracer, vec![Item::Number(index)], Scalar::INT.bytes())
        }
        (_, Some(slots @ 1..)) => {
            let rows = (0..slots).map(|slot| row(in_slot(slot))).collect();
            local(tracer, rows, size_of::<usize>())
        }
        _ => row(in_slot(0)),
    }
}

fn outputs(tracer: &mut Tracer, operands: &[Operand]) -> Result<BTreeMap<Port, Value>, String> {
    let mut outputs = BTreeMap::new();
    for object in 0..tracer.objects.len() {
        let Storage::Row { arg, slot, scalar } = tracer.objects[object].storage else { continue };
        let operand = &operands[arg];
        if tracer.path.cells.range((object, 0)..(object + 1, 0)).next().is_none() {
            continue;
        }
        if operand.treatment == Treatment::Read {
            return Err(format!("it writes `{}`, which the loop only reads", operand.name));
        }
        for component in 0..operand.row_length() {
            let cell = (object, component * scalar.bytes());
            let current = tracer.path.cells.get(&cell).cloned();
            let Some(Item::Number(value)) = tracer.content(cell, current.as_ref()) else {
                return Err(format!("it writes `{}` as another type", operand.name));
            };
            outputs.insert(Port { arg, slot, component }, tracer.code.convert(value, scalar.stored_as()));
        }
    }
    Ok(outputs)
}
