//! A call of `op_par_loop`, and the variables that it is given.

use clang::Entity;
use clang::EntityKind::*;

use super::expression::decayed;
use super::tracer::Tracer;
use super::{callee, known};
use crate::call::Access;
use crate::cpp::{cursor, names, types};
use crate::flow::{Action, LoopCall, Memory, Site};
use crate::location::Location;

/// The kernel, the name and the set come before the arguments.
const FIRST_ARGUMENT: usize = 3;

/// What a loop's argument has to do with the program's memory.
enum Global {
    Input(Memory),
    Result(Memory),
}

impl<'tu> Tracer<'_, 'tu> {
    pub fn par_loop(&mut self, call: Entity<'tu>, operands: &[Entity<'tu>]) {
        let is_object = cursor::has_type(operands[0], types::is_record);
        let kernel = if is_object { cursor::call_operator(operands[0]) } else { named_function(operands[0]) };
        let parameters = kernel.map(cursor::parameter_types).unwrap_or_default();
        let is_constant = |position| parameters.get(position).is_some_and(|ty| types::is_const(types::referent(*ty)));
        let globals = self.unordered(operands, |this, position| {
            let operand = operands[position];
            match position {
                1 => this.give(without_conversion(operand)),
                ..FIRST_ARGUMENT => this.value(operand),
                _ => return this.argument(operand, is_constant(position - FIRST_ARGUMENT)),
            }
            None
        });
        let has_references = is_object && cursor::has_type(operands[0], types::holds_pointers);
        let mut loop_call = LoopCall {
            site: site(call),
            kernel: kernel.map(|kernel| names::symbol(kernel.get_definition().unwrap_or(kernel))),
            borrows: Vec::from_iter(has_references.then_some(Memory::Anywhere)),
            inputs: Vec::new(),
            results: Vec::new(),
        };
        for (position, global) in globals.into_iter().skip(FIRST_ARGUMENT).enumerate() {
            match global {
                Some(Global::Input(memory)) => loop_call.inputs.push((position, memory)),
                Some(Global::Result(memory)) => loop_call.results.push((position, memory)),
                None => {}
            }
        }
        self.traced.followed.extend(call.get_range());
        self.add(Action::Loop(loop_call), call);
    }

    /// `is_constant` says whether the kernel takes it as such.
    fn argument(&mut self, expression: Entity<'tu>, is_constant: bool) -> Option<Global> {
        let made = without_copies(expression);
        let builder = callee::direct(made).map(|(callee, _)| callee).filter(|callee| known::is_builder(*callee));
        let Some(name) = builder.map(cursor::name) else {
            self.value(expression);
            return Some(Global::Input(Memory::Anywhere));
        };
        if !name.contains("_gbl") && !name.contains("_info") {
            self.give(made);
            return None;
        }
        let operands = made.get_arguments().unwrap_or_default();
        let data = usize::from(name.starts_with("op_opt_"));
        let mut memories = self.unordered(&operands, |this, position| {
            if position == data {
                return Some(this.pointee(operands[position]));
            }
            this.give(operands[position]);
            None
        });
        let memory = memories.get_mut(data)?.take()?;
        let access = cursor::integer_value(*operands.last()?).and_then(|code| Access::from_code(code.try_into().ok()?));
        if name.contains("_info") || !matches!(access, Some(Access::Read | Access::Work)) {
            return Some(Global::Result(memory));
        }
        if let Memory::Private(variable) = &memory
            && !is_constant
        {
            self.unsteady.insert(variable.clone());
        }
        Some(Global::Input(memory))
    }

    /// What a pointer leads to. The library has done with it once its loop has run, so it does not escape.
    fn pointee(&mut self, pointer: Entity<'tu>) -> Memory {
        let Some(object) = addressed(pointer) else {
            self.give(pointer);
            return Memory::Anywhere;
        };
        self.evaluate(object).map_or(Memory::Anywhere, |object| object.memory)
    }
}

/// The array or the operand of `&` that a pointer is made from, within any casts.
fn addressed(pointer: Entity) -> Option<Entity> {
    let kind = pointer.get_kind();
    let [operand] = cursor::operands(pointer)[..] else { return None };
    let is_cast = cursor::is_cast(kind) || matches!(kind, ParenExpr | UnexposedExpr);
    match decayed(pointer) {
        None if is_cast && cursor::has_type(operand, types::is_pointer) => addressed(operand),
        None if kind == UnaryOperator => {
            (cursor::type_of(pointer)?.get_pointee_type() == cursor::type_of(operand)).then_some(operand)
        }
        array => array,
    }
}

/// A loop's name, without the constructor of `lop2::loop_name`, which only keeps it.
fn without_conversion(name: Entity) -> Entity {
    let class = cursor::type_of(name).filter(|ty| types::is_record(*ty)).and_then(|ty| ty.get_declaration());
    let is_conversion = name.get_kind() == UnexposedExpr || callee::is_construction(name);
    match cursor::operands(name).first() {
        Some(&inner) if is_conversion && class.is_some_and(cursor::is_lop2s) => without_conversion(inner),
        _ => name,
    }
}

fn without_copies(expression: Entity) -> Entity {
    match cursor::operands(expression)[..] {
        [inner]
            if matches!(expression.get_kind(), UnexposedExpr | ParenExpr) || callee::is_construction(expression) =>
        {
            without_copies(inner)
        }
        _ => expression,
    }
}

fn named_function(expression: Entity) -> Option<Entity> {
    match (expression.get_kind(), &cursor::operands(expression)[..]) {
        (DeclRefExpr, _) => cursor::callee(expression),
        (UnexposedExpr | ParenExpr | UnaryOperator, &[inner]) => named_function(inner),
        _ => None,
    }
}

pub fn site(call: Entity) -> Site {
    let Some(range) = call.get_range() else { return Site { location: cursor::location(call), last_line: 0 } };
    let (file, line, _) = range.get_start().get_presumed_location();
    let (_, last_line, _) = range.get_end().get_presumed_location();
    Site { location: Location { file, line }, last_line }
}
