//! Calls, constructors and copies.

use clang::{Entity, EntityKind, Type};

use super::expr::{MAX_COPIED_BYTES, Meaning, bytes, is_aggregate, pointee};
use super::{Approximator, MAX_FUNCTIONS, pure, somewhere};
use crate::cpp::{cursor, library, names, types};
use crate::number::{Operator, Scalar};
use crate::tree::{Expr, Kind, Loop, Statement};
use crate::word_list::is_listed;

/// The library's functions and classes whose bodies are short and plain. So are its own helpers.
const FOLLOWED: &str = "min max clamp swap exchange get fill fill_n copy copy_n accumulate inner_product transform \
    for_each begin end data array span pair plus minus multiplies less greater __*";

/// An argument, with its parameter's type if that is known.
type Argument<'tu> = (Entity<'tu>, Option<Type<'tu>>);

fn is_followed(function: Entity) -> bool {
    let class = cursor::scopes(function).filter(|scope| cursor::is_record(scope.get_kind())).last();
    let name = cursor::name(class.unwrap_or(function));
    let is_plain = cursor::is_users(&function) || is_listed(FOLLOWED, &name);
    is_plain && cursor::body(function).is_some() && !function.is_virtual_method() && !function.is_variadic()
}

fn has_own_destructor(ty: Type) -> bool {
    let declarations =
        ty.get_declaration().filter(cursor::is_users).into_iter().flat_map(|it| [Some(it), it.get_template()]);
    let mut members = declarations.flatten().flat_map(|it| it.get_children());
    members.any(|member| member.get_kind() == EntityKind::Destructor && !member.is_defaulted())
}

impl<'tu> Approximator<'tu> {
    pub(super) fn call(&mut self, call: Entity<'tu>) -> Meaning {
        let Some(callee) = cursor::callee(call) else {
            return match call.get_arguments().unwrap_or_default()[..] {
                // An elided copy.
                [source] if is_aggregate(call) && cursor::operands(call).len() == 1 => {
                    Meaning::Place(self.place(source))
                }
                _ => self.foreign(call, "", cursor::operands(call).into_iter().map(|it| (it, None)), Vec::new()),
            };
        };
        let (object, operands) = cursor::call_operands(call, callee);
        let parameters = cursor::parameter_types(callee);
        let arguments: Vec<Argument> =
            operands.iter().enumerate().map(|(at, it)| (*it, parameters.get(at).copied())).collect();
        if callee.get_kind() == EntityKind::Constructor {
            return Meaning::Place(self.construct(call, callee, arguments));
        }
        let name = cursor::name(callee);
        if let [source] = operands[..]
            && name == "operator="
            && callee.is_defaulted()
        {
            let target = self.object(object);
            let source = self.place(source);
            return Meaning::Place(self.copy(target, source, cursor::type_of(call)));
        }
        // Clang has these built in, and shows no body.
        if let (&[operand], "move" | "forward", false) = (&operands[..], name.as_str(), cursor::is_users(&callee)) {
            return Meaning::Place(self.place(operand));
        }
        if let Some(value) = self.known_call(callee, name.trim_start_matches("__builtin_"), &operands) {
            return Meaning::Value(value);
        }
        let this = cursor::has_this(callee).then(|| self.object(object));
        let Some(function) = self.followed(callee) else {
            let this = this.map(|this| (this, !callee.is_const_method()));
            return self.foreign(call, &names::symbol(callee), arguments, this.into_iter().collect());
        };
        let result = cursor::result_type(callee).filter(|ty| types::is_record(*ty)).map(|_| self.temporary());
        let values = result.iter().cloned().chain(this).chain(arguments.into_iter().map(|it| self.argument(it)));
        let value = Expr::Call(function, values.collect());
        match result {
            Some(result) => Meaning::Place(Expr::Sequence(vec![value, result])),
            None if cursor::result_type(callee).is_some_and(types::is_reference) => Meaning::Place(value),
            None => Meaning::Value(value),
        }
    }

    fn followed(&mut self, callee: Entity<'tu>) -> Option<usize> {
        let definition = callee.get_definition().filter(|it| is_followed(*it))?;
        let has_space = self.program.functions.len() < MAX_FUNCTIONS || self.functions.contains_key(&definition);
        has_space.then(|| self.function(definition))
    }

    fn argument(&mut self, (argument, parameter): Argument<'tu>) -> Expr {
        if parameter.is_some_and(types::is_reference) { self.place(argument) } else { self.value(argument) }
    }

    /// A call of the C library whose meaning is known.
    fn known_call(&mut self, callee: Entity<'tu>, name: &str, operands: &[Entity<'tu>]) -> Option<Expr> {
        let is_library = callee.get_kind() == EntityKind::FunctionDecl
            && callee.get_definition().is_none_or(|it| !cursor::is_users(&it));
        match (name, operands, library::math(name)) {
            ("memcpy" | "memmove" | "memset", &[target, ..], _) if operands.len() == 3 => {
                let mut uncast = std::iter::successors(Some(target), |it| {
                    let is_cast = it.get_kind() == EntityKind::UnexposedExpr || cursor::is_cast(it.get_kind());
                    cursor::operands(*it).pop().filter(|_| is_cast)
                });
                let step = uncast
                    .find_map(|it| types::innermost(cursor::type_of(it)?).get_alignof().ok().filter(|it| *it > 1));
                let function = self.block_function(name != "memset", step.unwrap_or(1));
                Some(Expr::Call(function, operands.iter().map(|it| self.value(*it)).collect()))
            }
            ("expect", &[value, _], _) if is_library => Some(self.value(value)),
            (_, _, Some((function, count, _))) if is_library && count == operands.len() => {
                let is_plain = !operands.iter().any(|it| is_aggregate(*it) || pointee(*it).is_some());
                is_plain.then(|| Expr::Math(function, operands.iter().map(|it| self.value(*it)).collect()))
            }
            _ => None,
        }
    }

    /// `memcpy` or `memset`, for values of `step` bytes.
    fn block_function(&mut self, copies: bool, step: usize) -> usize {
        if let Some(known) = self.block_functions.get(&(copies, step)) {
            return *known;
        }
        let function = self.new_function(|approximator| {
            let [target, source, length, counter] = [(); 4].map(|()| approximator.temporary());
            let [target, source] = [target, source].map(|it| it.load(Kind::Pointer));
            let [length, done] = [length, counter.clone()].map(|it| it.load(Kind::Number(Scalar::INT)));
            let value = if copies { source.offset(done.clone(), 1).load(Kind::Pointer) } else { source };
            let body = vec![
                Statement::break_unless(done.clone().binary(Operator::Less, length)),
                Statement::Evaluate(target.clone().offset(done.clone(), 1).store(value)),
                Statement::Evaluate(counter.clone().store(done.binary(Operator::Add, Expr::integer(step as i128)))),
            ];
            vec![
                Statement::Evaluate(counter.store(Expr::integer(0))),
                Statement::Loop(Loop { body, step: Vec::new() }),
                Statement::Return(Some(target)),
            ]
        });
        self.block_functions.insert((copies, step), function);
        function
    }

    /// Copies an array or a struct, and yields the target.
    pub(super) fn copy(&mut self, target: Expr, source: Expr, ty: Option<Type>) -> Expr {
        let [saved_target, saved_source] = [(); 2].map(|()| self.temporary());
        let saves = vec![saved_source.clone().store(source), saved_target.clone().store(target)];
        let [target, source] = [saved_target, saved_source].map(|it| it.load(Kind::Pointer));
        let leaves = ty.filter(|_| bytes(ty) <= MAX_COPIED_BYTES).and_then(types::leaves);
        let copy_one = |(offset, kind)| target.clone().field(offset).store(source.clone().field(offset).load(kind));
        let copies = match leaves.filter(|leaves| !leaves.is_empty()) {
            Some(leaves) => leaves.into_iter().map(copy_one).collect(),
            None => vec![somewhere(target.clone()).store(somewhere(source).load(Kind::Pointer))],
        };
        Expr::Sequence([vec![Expr::Unsequenced(saves)], copies, vec![target]].concat())
    }

    /// Makes an object in a temporary, and yields its address.
    fn construct(&mut self, call: Entity<'tu>, constructor: Entity<'tu>, arguments: Vec<Argument<'tu>>) -> Expr {
        let address = self.temporary();
        let construction = match (constructor.is_defaulted(), &arguments[..]) {
            (true, []) => Expr::Null,
            (true, &[(source, _)]) => {
                let source = self.place(source);
                self.copy(address.clone(), source, cursor::type_of(call))
            }
            _ => match self.followed(constructor) {
                Some(function) => {
                    let values = arguments.into_iter().map(|it| self.argument(it));
                    Expr::Call(function, std::iter::once(address.clone()).chain(values).collect())
                }
                None => self.foreign_value("", arguments, vec![(address.clone(), true)]),
            },
        };
        Expr::Sequence(vec![construction, Self::destruction(&address, cursor::type_of(call)), address])
    }

    /// What an object's destructor may do, later, through the pointers that it holds.
    pub(super) fn destruction(address: &Expr, ty: Option<Type>) -> Expr {
        if ty.is_some_and(has_own_destructor) { pure("", vec![address.clone()]) } else { Expr::Null }
    }

    /// What a constructor does before its body.
    pub(super) fn member_initialisers(&mut self, constructor: Entity<'tu>) -> Expr {
        let children = constructor.get_children();
        let initialise = |pair: &[Entity<'tu>]| {
            let field = pair[0].get_reference().filter(|it| it.get_kind() == EntityKind::FieldDecl);
            let address = self.this().field(field.and_then(|it| it.get_offset_of_field().ok()).unwrap_or(0) / 8);
            self.bind(address, field.and_then(cursor::type_of), pair[1])
        };
        Expr::Sequence(children.windows(2).filter(|pair| pair[1].is_expression()).map(initialise).collect())
    }

    /// Gives a variable or a field of this type its first value.
    pub(super) fn bind(&mut self, address: Expr, ty: Option<Type>, value: Entity<'tu>) -> Expr {
        if ty.is_some_and(types::is_reference) {
            address.store(self.place(value))
        } else {
            self.initialise(address, value)
        }
    }

    /// An expression that is not followed. `pointers` are further operands, each with whether it may write through it.
    pub(super) fn foreign(
        &mut self,
        whole: Entity<'tu>,
        name: &str,
        arguments: impl IntoIterator<Item = Argument<'tu>>,
        pointers: Vec<(Expr, bool)>,
    ) -> Meaning {
        let value = self.foreign_value(name, arguments, pointers);
        if whole.get_reference().and_then(cursor::result_type).is_some_and(types::is_reference) {
            return Meaning::Place(value);
        }
        if !is_aggregate(whole) {
            return Meaning::Value(value);
        }
        let address = self.temporary();
        Meaning::Place(Expr::Sequence(vec![somewhere(address.clone()).store(value), address]))
    }

    fn foreign_value(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = Argument<'tu>>,
        mut operands: Vec<(Expr, bool)>,
    ) -> Expr {
        for (argument, parameter) in arguments {
            let is_writable = |ty: Type| !types::is_const(ty);
            match parameter.filter(|ty| types::is_reference(*ty)).and_then(|ty| ty.get_pointee_type()) {
                Some(referent) => operands.push((self.place(argument), is_writable(referent))),
                None => operands.push((self.value(argument), pointee(argument).is_some_and(is_writable))),
            }
        }
        Expr::Foreign(name.into(), operands)
    }
}
