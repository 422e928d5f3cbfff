//! Calls: of loops, of the program's functions, and of libraries'.

use clang::Entity;
use clang::EntityKind::*;

use super::expression::{Object, behind_pointer, decayed};
use super::known::{self, Behaviour};
use super::plain;
use super::tracer::Tracer;
use crate::call::Access;
use crate::cpp::summarise::standard;
use crate::cpp::{cursor, names, types};
use crate::flow::{Action, LoopCall, Memory, Site};
use crate::location::Location;

/// What a loop's argument has to do with the program's memory.
enum Global {
    Input(Memory),
    Result(Memory),
}

impl<'tu> Tracer<'_, 'tu> {
    pub fn call(&mut self, call: Entity<'tu>, drops_result: bool) -> Option<Object> {
        let arguments = call.get_arguments().unwrap_or_default();
        if is_elided_copy(call) || cursor::callee(call).is_some_and(|it| it.get_kind() == Constructor) {
            return self.construct(call, &arguments);
        }
        let Some((callee, name)) = direct_callee(call).filter(|(callee, _)| !callee.is_virtual_method()) else {
            return self.opaque("it calls a function that is chosen at run time", call);
        };
        let (object, arguments) = cursor::call_operands(call, callee);
        if callee.is_static_method() && name.get_kind() == MemberRefExpr {
            return self.opaque("it calls a static method on an object", call);
        }
        let operands: Vec<Entity> = object.into_iter().chain(arguments.iter().copied()).collect();
        let behaviour = known::behaviour(callee, object, &arguments);
        let action = match behaviour {
            Behaviour::Loop => return self.par_loop(call, &arguments),
            Behaviour::Reads | Behaviour::Changes | Behaviour::Element | Behaviour::Views | Behaviour::Compares => {
                return self.harmless(call, callee, &operands, behaviour);
            }
            Behaviour::Operator => Action::Operator,
            Behaviour::Library => Action::Library,
            Behaviour::Aborts => Action::Abort,
            Behaviour::Unknown => Action::Tell(format!("it calls `{}`", standard::name(callee))),
            Behaviour::Program => {
                self.traced.followed.extend(name.get_range());
                let symbol = names::symbol(callee.get_definition().unwrap_or(callee));
                Action::Call { callee: symbol, name: standard::name(callee), drops_result }
            }
        };
        let parameters = cursor::parameters(callee);
        let parameter = |position: usize| parameters.get(position.checked_sub(object.iter().len())?).copied();
        self.unordered(&operands, |this, position| match behaviour {
            Behaviour::Program => this.pass(operands[position], parameter(position)),
            _ => this.give(operands[position]),
        });
        self.add(action, call);
        self.returned(call, callee)
    }

    fn returned(&mut self, call: Entity<'tu>, callee: Entity<'tu>) -> Option<Object> {
        if cursor::result_type(callee).is_some_and(types::is_reference) {
            behind_pointer(call)
        } else {
            self.make(call)
        }
    }

    /// An operand of one of the program's functions. Its object has no parameter.
    fn pass(&mut self, operand: Entity<'tu>, parameter: Option<Entity<'tu>>) {
        let is_by_reference = parameter
            .map_or(cursor::has_type(operand, types::is_record), |it| cursor::has_type(it, types::is_reference));
        let is_default = operand.get_kind() == UnexposedExpr && operand.get_children().is_empty();
        let written = parameter.filter(|_| is_default).and_then(cursor::initialiser);
        let object = match written {
            // The calls in it are made from elsewhere too.
            Some(value) if cursor::descendants(value).chain([value]).all(|it| it.get_kind() != CallExpr) => {
                self.evaluate(value)
            }
            _ if is_default => self.opaque("it has a default argument that cannot be followed", operand),
            _ => self.evaluate(operand),
        };
        match object {
            Some(object) => self.escape(&object.memory),
            None if is_by_reference => self.refer_to_temporary(),
            None => {}
        }
    }

    fn construct(&mut self, call: Entity<'tu>, arguments: &[Entity<'tu>]) -> Option<Object> {
        let is_plain = cursor::has_type(call, plain::is_plain);
        let class = cursor::type_of(call).and_then(|ty| ty.get_declaration());
        let is_copy =
            matches!(arguments, &[only] if cursor::type_of(only).and_then(|ty| ty.get_declaration()) == class);
        self.unordered(arguments, |this, position| {
            let argument = arguments[position];
            let Some(object) = this.evaluate(argument) else { return };
            this.load(&object, argument);
            if !is_plain || !is_copy {
                this.escape(&object.memory);
            }
        });
        self.make(call)
    }

    /// A call that uses only its operands.
    fn harmless(
        &mut self,
        call: Entity<'tu>,
        callee: Entity<'tu>,
        operands: &[Entity<'tu>],
        behaviour: Behaviour,
    ) -> Option<Object> {
        let objects = self.unordered(operands, |this, position| this.evaluate(operands[position]));
        let gives_reference = cursor::result_type(callee).is_some_and(types::is_reference);
        let first = objects.first().cloned().flatten();
        if first.is_none()
            && operands.first().is_some_and(|it| cursor::has_type(*it, |ty| known::is_of_class(ty, "array")))
        {
            self.refer_to_temporary();
        }
        if behaviour == Behaviour::Element {
            return Some(first.map_or(Memory::Member, |array| array.memory).into());
        }
        let name = cursor::name(callee);
        for (position, (object, &operand)) in objects.iter().zip(operands).enumerate() {
            let is_changed = behaviour == Behaviour::Changes && (position == 0 || name == "swap");
            let is_assigned = is_changed && name == "operator=";
            // A method's object may be `this`, or behind a pointer.
            let object = object.clone().or((is_changed && position == 0).then(|| Memory::Member.into()));
            let Some(object) = object else { continue };
            if behaviour == Behaviour::Views || behaviour == Behaviour::Reads && gives_reference {
                self.escape(&object.memory);
            }
            if behaviour != Behaviour::Views && !is_assigned {
                self.load(&object, operand);
            }
        }
        let changed = if behaviour != Behaviour::Changes {
            0
        } else if name == "swap" {
            2
        } else {
            1
        };
        for (object, &operand) in objects.iter().zip(operands).take(changed) {
            self.store(&object.clone().unwrap_or(Memory::Member.into()), name == "operator=", operand);
        }
        match behaviour {
            Behaviour::Compares => self.add(Action::Read(Memory::Anywhere), call),
            Behaviour::Changes if gives_reference => return first.or_else(|| behind_pointer(call)),
            // The result of `std::max` is one of the values that have been read.
            Behaviour::Reads => return None,
            _ => {}
        }
        self.returned(call, callee)
    }

    fn par_loop(&mut self, call: Entity<'tu>, operands: &[Entity<'tu>]) -> Option<Object> {
        let kernel_object = *operands.first()?;
        let is_object = cursor::has_type(kernel_object, types::is_record);
        let kernel = if is_object { cursor::call_operator(kernel_object) } else { named_function(kernel_object) };
        let types = kernel.map(cursor::parameter_types).unwrap_or_default();
        let globals = self.unordered(operands, |this, position| match position {
            0 if is_object => {
                this.value(kernel_object);
                None
            }
            0 | 2 => {
                this.give(operands[position]);
                None
            }
            1 => {
                this.loop_name(operands[1]);
                None
            }
            _ => this.argument(
                operands[position],
                types.get(position - 3).is_some_and(|ty| types::is_const(types::referent(*ty))),
            ),
        });
        let mut loop_call = LoopCall {
            site: site(call),
            kernel: kernel.map(|kernel| names::symbol(kernel.get_definition().unwrap_or(kernel))),
            borrows: Vec::from_iter(
                (is_object && cursor::has_type(kernel_object, types::holds_pointers)).then_some(Memory::Anywhere),
            ),
            inputs: Vec::new(),
            results: Vec::new(),
        };
        for (position, global) in globals.into_iter().skip(3).enumerate() {
            match global {
                Some(Global::Input(memory)) => loop_call.inputs.push((position, memory)),
                Some(Global::Result(memory)) => loop_call.results.push((position, memory)),
                None => {}
            }
        }
        self.traced.followed.extend(call.get_range());
        self.add(Action::Loop(loop_call), call);
        None
    }

    /// It is converted by a constructor that only keeps it.
    fn loop_name(&mut self, expression: Entity<'tu>) {
        let is_converted = cursor::has_type(expression, |ty| {
            ty.get_declaration().is_some_and(|it| types::is_record(ty) && cursor::is_lop2s(it))
        });
        match cursor::operands(expression).first() {
            Some(&inner)
                if is_converted && (matches!(expression.get_kind(), UnexposedExpr) || is_construction(expression)) =>
            {
                self.loop_name(inner)
            }
            _ => self.give(expression),
        }
    }

    /// `is_constant` says whether the kernel takes it as such.
    fn argument(&mut self, expression: Entity<'tu>, is_constant: bool) -> Option<Global> {
        let made = without_copies(expression);
        let builder = direct_callee(made).map(|(callee, _)| callee).filter(|callee| known::is_builder(*callee));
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
        let kind = pointer.get_kind();
        let object = match (decayed(pointer), &cursor::operands(pointer)[..]) {
            (Some(array), _) => self.evaluate(array),
            (None, &[.., inner])
                if (cursor::is_cast(kind) || kind == ParenExpr) && cursor::has_type(inner, types::is_pointer) =>
            {
                return self.pointee(inner);
            }
            (None, &[inner])
                if kind == UnexposedExpr
                    && (inner.get_kind() == UnaryOperator || decayed(inner).is_some())
                    && cursor::type_of(inner) != cursor::type_of(pointer) =>
            {
                return self.pointee(inner);
            }
            (None, &[inner])
                if kind == UnaryOperator
                    && cursor::type_of(pointer).and_then(|ty| ty.get_pointee_type()) == cursor::type_of(inner) =>
            {
                self.evaluate(inner)
            }
            _ => {
                self.give(pointer);
                None
            }
        };
        object.map_or(Memory::Anywhere, |object| object.memory)
    }
}

/// Whether a call may reach a function that it does not name.
pub fn is_indirect(call: Entity) -> bool {
    let is_erased = |callee: Entity| {
        cursor::owner(callee).and_then(cursor::type_of).is_some_and(|it| known::is_of_class(it, "function"))
    };
    let is_direct = |(callee, _): (Entity, Entity)| !callee.is_virtual_method() && !is_erased(callee);
    !is_construction(call) && !direct_callee(call).is_some_and(is_direct)
}

/// libclang names no constructor for a copy that may be elided.
fn is_elided_copy(call: Entity) -> bool {
    let class = |it: Entity| {
        cursor::type_of(it)
            .filter(|ty| types::is_record(*ty))
            .and_then(|ty| ty.get_declaration())
            .map(|it| it.get_usr())
    };
    call.get_reference().is_none()
        && matches!(cursor::operands(call)[..], [only] if class(only).is_some() && class(only) == class(call))
}

fn is_construction(call: Entity) -> bool {
    call.get_kind() == CallExpr
        && (is_elided_copy(call) || cursor::callee(call).is_some_and(|it| it.get_kind() == Constructor))
}

fn without_copies(expression: Entity) -> Entity {
    match cursor::operands(expression)[..] {
        [inner] if matches!(expression.get_kind(), UnexposedExpr | ParenExpr) || is_construction(expression) => {
            without_copies(inner)
        }
        _ => expression,
    }
}

/// The function that a call names, with that name. For `f()()`, libclang gives `f` too.
fn direct_callee(call: Entity) -> Option<(Entity, Entity)> {
    let callee = cursor::callee(call).filter(|_| call.get_kind() == CallExpr)?;
    let mut operands = cursor::operands(call).into_iter().take(2).filter_map(cursor::uncast);
    let is_name =
        |it: &Entity| matches!(it.get_kind(), DeclRefExpr | MemberRefExpr) && it.get_reference() == Some(callee);
    Some((callee, operands.find(is_name)?))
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
