//! Calls of the program's functions, and of libraries'.

use clang::Entity;
use clang::EntityKind::*;

use super::expression::{Object, behind_pointer};
use super::known::{self, Behaviour, Use};
use super::tracer::Tracer;
use super::{callee, plain};
use crate::cpp::summarise::standard;
use crate::cpp::{cursor, names, types};
use crate::flow::{Action, Memory};

impl<'tu> Tracer<'_, 'tu> {
    pub fn call(&mut self, call: Entity<'tu>, drops_result: bool) -> Option<Object> {
        let arguments = call.get_arguments().unwrap_or_default();
        if callee::is_construction(call) {
            return self.construct(call, &arguments);
        }
        let Some((callee, name)) = callee::direct(call).filter(|(callee, _)| !callee.is_virtual_method()) else {
            return self.opaque("it calls a function that is chosen at run time", call);
        };
        let (object, arguments) = cursor::call_operands(call, callee);
        if callee.is_static_method() && name.get_kind() == MemberRefExpr {
            return self.opaque("it calls a static method on an object", call);
        }
        let operands: Vec<Entity> = object.into_iter().chain(arguments.iter().copied()).collect();
        let behaviour = known::behaviour(callee, object, &arguments);
        let action = match behaviour {
            Behaviour::Loop => {
                self.par_loop(call, &arguments);
                return None;
            }
            Behaviour::Uses(usage) => return self.use_operands(call, callee, &operands, usage),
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
        if gives_reference(callee) { behind_pointer(call) } else { self.make(call) }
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
        let copies_bytes = callee::is_copy(call) && cursor::has_type(call, plain::is_plain);
        self.unordered(arguments, |this, position| {
            let Some(object) = this.evaluate(arguments[position]) else { return };
            this.load(&object, arguments[position]);
            this.convert(arguments[position]);
            if !copies_bytes {
                this.escape(&object.memory);
            }
        });
        self.make(call)
    }

    /// A call that does nothing beside its `usage` of its operands.
    fn use_operands(
        &mut self,
        call: Entity<'tu>,
        callee: Entity<'tu>,
        operands: &[Entity<'tu>],
        usage: Use,
    ) -> Option<Object> {
        let objects = self.unordered(operands, |this, position| this.evaluate(operands[position]));
        let first = objects.first().cloned().flatten();
        let is_array = |operand: &Entity| cursor::has_type(*operand, |ty| known::is_of_class(ty, "array"));
        if first.is_none() && operands.first().is_some_and(is_array) {
            self.refer_to_temporary();
        }
        // A method's object may be behind a pointer, or a temporary.
        let target = first.unwrap_or(Memory::Member.into());
        let given =
            || std::iter::zip(&objects, operands).filter_map(|(object, operand)| Some((object.as_ref()?, *operand)));
        let unread = match usage {
            Use::Locates | Use::Indexes => objects.len(),
            Use::Assigns => usize::from(objects[0].is_some()),
            Use::Reads | Use::Compares | Use::Steps | Use::Swaps => 0,
        };
        for (object, operand) in given().skip(unread) {
            self.load(object, operand);
        }
        let may_refer = usage == Use::Locates || usage == Use::Reads && gives_reference(callee);
        for (object, _) in given().filter(|_| may_refer) {
            self.escape(&object.memory);
        }
        match usage {
            Use::Indexes => return Some(target.memory.into()),
            Use::Locates => return self.returned(call, callee),
            Use::Assigns | Use::Steps => {
                self.store(&target, usage == Use::Assigns, operands[0]);
                return gives_reference(callee).then_some(target);
            }
            Use::Swaps => {
                for (object, operand) in given() {
                    self.store(object, false, operand);
                }
            }
            Use::Compares => self.add(Action::Read(Memory::Anywhere), call),
            // The result of `std::max` is one of the values that have been read.
            Use::Reads => {}
        }
        None
    }
}

fn gives_reference(callee: Entity) -> bool {
    cursor::result_type(callee).is_some_and(types::is_reference)
}
