//! Expressions. libclang does not say which cast or operator one is, but a value is loaded only by an implicit cast. So
//! an operator whose operand is still an object changes that, or takes its address.

use clang::EntityKind::*;
use clang::{Entity, Linkage, Type, TypeKind};

use super::tracer::Tracer;
use super::{hidden, known, plain};
use crate::cpp::{cursor, names, types};
use crate::flow::{Action, Memory};

const UNFOLLOWED: &str = "it has an expression that cannot be followed";

/// What an lvalue designates.
#[derive(Clone)]
pub struct Object {
    pub memory: Memory,
    /// Whether it is a variable, and not a part of one.
    pub is_whole: bool,
    /// Whether it is a field of one of the library's handles. Those that no loop changes may be read.
    pub is_of_handle: bool,
}

impl From<Memory> for Object {
    fn from(memory: Memory) -> Self {
        Self { memory, is_whole: false, is_of_handle: false }
    }
}

impl<'tu> Tracer<'_, 'tu> {
    /// Traces an expression, and returns its object if it is an lvalue. The caller must load, store or escape that.
    pub fn evaluate(&mut self, expression: Entity<'tu>) -> Option<Object> {
        let kind = expression.get_kind();
        match (kind, &cursor::operands(expression)[..]) {
            (LambdaExpr, _) => self.lambda(expression),
            _ if hidden::has_unknown_operand(expression) => self.opaque(UNFOLLOWED, expression),
            (UnaryExpr, bounds) if expression.evaluate().is_none() => {
                self.bounds(bounds);
                None
            }
            (IntegerLiteral | FloatingLiteral | StringLiteral | CharacterLiteral | BoolLiteralExpr, _)
            | (NullPtrLiteralExpr | GNUNullExpr | ThisExpr | UnaryExpr | SizeOfPackExpr, _)
            | (UnexposedExpr, []) => None,
            // A template's parameter, in an instance.
            (DeclRefExpr, &[argument]) if expression.get_reference().is_none() => self.evaluate(argument),
            (DeclRefExpr, _) => self.named(expression),
            (MemberRefExpr, base) => self.member(expression, base.first().copied()),
            (ParenExpr, &[inner]) => self.evaluate(inner),
            (UnexposedExpr, &[operand]) => self.implicit_cast(expression, operand),
            (_, &[ref bounds @ .., operand]) if cursor::is_cast(kind) => {
                self.bounds(bounds);
                self.explicit_cast(expression, operand)
            }
            (ArraySubscriptExpr, &[base, index]) => self.element(expression, [base, index]),
            (UnaryOperator, &[operand]) => self.unary(expression, operand),
            (BinaryOperator | CompoundAssignOperator, &[left, right]) => self.binary(expression, [left, right]),
            (ConditionalOperator, &[test, then, otherwise]) => {
                self.give(test);
                let objects = self.either([then, otherwise], Self::evaluate);
                self.one_of(expression, objects)
            }
            (InitListExpr, items) => self.list(expression, items),
            (CallExpr, _) => self.call(expression, false),
            (ThrowExpr, _) => self.opaque("it throws", expression),
            (NewExpr | DeleteExpr, _) => self.opaque("it allocates or frees memory", expression),
            _ => self.opaque(UNFOLLOWED, expression),
        }
    }

    /// For an expression that may do anything with what it names.
    pub fn opaque(&mut self, what: &str, expression: Entity<'tu>) -> Option<Object> {
        let parts = hidden::parts(expression);
        if parts.iter().any(|part| part.get_kind() == StmtExpr) {
            self.unfollowed(what, expression);
        } else {
            for part in parts {
                self.escape_named(part);
            }
            self.tell(what, expression);
        }
        // It may have made temporaries.
        self.temporaries.push(Action::Tell(what.into()));
        Some(Memory::Anywhere.into())
    }

    pub fn escape_named(&mut self, name: Entity<'tu>) {
        let declaration = name.get_reference().filter(|_| matches!(name.get_kind(), DeclRefExpr | VariableRef));
        if let Some(variable) = declaration.and_then(|declaration| self.variable(declaration)) {
            self.escape(&Memory::Private(variable));
        }
    }

    /// For an expression whose value is not used.
    pub fn discard(&mut self, expression: Entity<'tu>) {
        let is_void = || cursor::has_type(expression, |ty| ty.get_kind() == TypeKind::Void);
        match (expression.get_kind(), &cursor::operands(expression)[..]) {
            (CallExpr, _) => drop(self.call(expression, true)),
            (ParenExpr | UnexposedExpr, &[inner])
                if cursor::type_of(inner) == cursor::type_of(expression) && inner.get_kind() != DeclRefExpr =>
            {
                self.discard(inner)
            }
            (kind, &[.., inner]) if cursor::is_cast(kind) && is_void() => self.discard(inner),
            _ => drop(self.evaluate(expression)),
        }
    }

    /// For an expression that goes to other code: as a value or, if it is still an object, by reference.
    pub fn give(&mut self, expression: Entity<'tu>) {
        if let Some(object) = self.evaluate(expression) {
            self.escape(&object.memory);
        }
    }

    /// For an expression that a reference may be bound to, where a wrapper round it could be taken for a load.
    pub fn bind(&mut self, expression: Entity<'tu>) {
        match (expression.get_kind(), &cursor::operands(expression)[..]) {
            (ParenExpr | UnexposedExpr, &[inner]) => self.bind(inner),
            _ => {
                let Some(object) = self.evaluate(expression) else { return };
                self.escape(&object.memory);
                if cursor::has_type(expression, |ty| !types::is_record(ty) && !types::is_array(ty)) {
                    self.load(&object, expression);
                }
            }
        }
    }

    /// For the expressions in a type: the bounds of arrays, which have no casts that load them, and those of `decltype`.
    pub fn bounds(&mut self, expressions: &[Entity<'tu>]) {
        for &expression in expressions {
            self.optionally(|this| {
                if let Some(object) = this.evaluate(expression) {
                    this.load(&object, expression);
                    this.escape(&object.memory);
                }
            });
        }
    }

    /// Traces an expression, and loads it if it is still an object.
    pub fn value(&mut self, expression: Entity<'tu>) {
        match (expression.get_kind(), &cursor::operands(expression)[..]) {
            (ParenExpr, &[inner]) => self.value(inner),
            (ConditionalOperator, &[test, then, otherwise]) => {
                self.give(test);
                self.either([then, otherwise], Self::value);
            }
            _ => {
                if let Some(object) = self.evaluate(expression) {
                    self.load(&object, expression);
                }
            }
        }
    }

    pub fn load(&mut self, object: &Object, expression: Entity<'tu>) {
        let is_private = matches!(object.memory, Memory::Private(_));
        if self.is_ordinary(expression)
            && !object.is_of_handle
            && (is_private || !cursor::has_type(expression, plain::is_address))
        {
            self.add(Action::Read(object.memory.clone()), expression);
        }
    }

    /// `replaces` says whether the store is sure to be an assignment.
    pub fn store(&mut self, object: &Object, replaces: bool, expression: Entity<'tu>) {
        let memory = object.memory.clone();
        match memory {
            _ if !self.is_ordinary(expression) => {}
            _ if object.is_of_handle => self.tell("it changes a handle", expression),
            // The pointer may lead to a handle's field too.
            Memory::Anywhere => self.tell("it stores through a pointer", expression),
            Memory::Member if cursor::has_type(expression, plain::is_address) => {
                self.add(Action::Write(Memory::Pointer), expression);
            }
            _ if replaces && object.is_whole => self.add(Action::Overwrite(memory), expression),
            _ => self.add(Action::Write(memory), expression),
        }
    }

    /// Another thread or a signal's handler may answer the use of any other object.
    fn is_ordinary(&mut self, expression: Entity<'tu>) -> bool {
        let is_ordinary = cursor::has_type(expression, |ty| !ty.is_volatile_qualified() && plain::is_ordinary(ty));
        if !is_ordinary {
            self.opaque("it uses a volatile or an atomic object, or a whole handle", expression);
        }
        is_ordinary
    }

    /// For an expression that makes an object.
    pub fn make(&mut self, expression: Entity<'tu>) -> Option<Object> {
        if !cursor::has_type(expression, plain::is_plain) {
            let name = cursor::type_of(expression).map(|ty| ty.get_display_name()).unwrap_or_default();
            self.tell(format!("it makes a `{name}`"), expression);
            self.temporaries.push(Action::Tell(format!("it destroys a `{name}`")));
        }
        None
    }

    fn named(&mut self, name: Entity<'tu>) -> Option<Object> {
        let Some(declaration) = name.get_reference() else { return self.opaque(UNFOLLOWED, name) };
        let kind = declaration.get_kind();
        let is_reference = cursor::has_type(declaration, types::is_reference);
        if cursor::is_function(kind) || kind == EnumConstantDecl {
            return None;
        }
        if cursor::is_static(declaration) {
            if declaration.get_tls_kind().is_some() || cursor::is_lop2s(declaration.get_canonical_entity()) {
                return self.opaque(&format!("it uses the variable `{}`", cursor::name(declaration)), name);
            }
            // A header may give each file a variable of its own, and a store to one leaves the others.
            let is_whole = declaration.get_linkage() == Some(Linkage::External) || declaration.is_in_main_file();
            let object = Object { is_whole, ..names::static_memory(declaration).into() };
            return if is_reference { behind_pointer(name) } else { Some(object) };
        }
        // Any other is captured, or is part of a structured binding.
        let own = self.variable(declaration).filter(|_| !is_reference);
        own.map_or_else(
            || behind_pointer(name),
            |variable| Some(Object { is_whole: true, ..Memory::Private(variable).into() }),
        )
    }

    fn member(&mut self, expression: Entity<'tu>, base: Option<Entity<'tu>>) -> Option<Object> {
        let whole = base.and_then(|base| self.evaluate(base));
        if whole.is_none() && base.is_some_and(|base| cursor::has_type(base, types::is_record)) {
            self.refer_to_temporary();
        }
        let field = match expression.get_reference() {
            Some(field) if field.get_kind() == FieldDecl => field,
            Some(member) if matches!(member.get_kind(), VarDecl | EnumConstantDecl) => return self.named(expression),
            _ => return self.opaque(UNFOLLOWED, expression),
        };
        if cursor::is_lop2s(field) {
            if !known::is_steady_field(field) {
                return self.opaque(&format!("it uses a handle's `{}`", cursor::name(field)), expression);
            }
            return Some(Object { is_of_handle: true, ..Memory::Member.into() });
        }
        match whole {
            _ if cursor::has_type(field, types::is_reference) => behind_pointer(expression),
            Some(whole) if whole.memory != Memory::Anywhere => Some(whole.memory.into()),
            _ => Some(Memory::Member.into()),
        }
    }

    fn implicit_cast(&mut self, cast: Entity<'tu>, operand: Entity<'tu>) -> Option<Object> {
        let [from, to] = [operand, cast].map(cursor::type_of);
        // libclang gives some pointers the types of arrays, so this may be a load too.
        if from.is_some_and(types::is_array) {
            let object = self.evaluate(operand)?;
            if !operand.get_reference().is_some_and(|it| it.get_kind() == ParmDecl && operand.get_kind() == DeclRefExpr)
            {
                self.escape(&object.memory);
            }
            return None;
        }
        // Loading a value drops its qualifiers.
        let is_same_object = |ty: Type| types::is_record(ty) || ty.is_const_qualified() || ty.is_volatile_qualified();
        if to.is_some_and(is_same_object) {
            return self.evaluate(operand);
        }
        self.value(operand);
        None
    }

    /// One that takes an object gives a reference to it.
    fn explicit_cast(&mut self, cast: Entity<'tu>, operand: Entity<'tu>) -> Option<Object> {
        let object = self.evaluate(operand)?;
        let is_retyped = cursor::type_of(cast) != cursor::type_of(operand);
        let memory = if is_retyped && object.memory == Memory::Member { Memory::Anywhere } else { object.memory };
        Some(Object { memory, is_whole: false, ..object })
    }

    fn element(&mut self, expression: Entity<'tu>, parts: [Entity<'tu>; 2]) -> Option<Object> {
        let arrays = self.unordered(&parts, |this, position| match decayed(parts[position]) {
            Some(array) => this.evaluate(array),
            None => {
                this.give(parts[position]);
                None
            }
        });
        let array = arrays.into_iter().flatten().next();
        array.map_or_else(|| behind_pointer(expression), |array| Some(array.memory.into()))
    }

    fn unary(&mut self, expression: Entity<'tu>, operand: Entity<'tu>) -> Option<Object> {
        let keeps_type = cursor::type_of(expression) == cursor::type_of(operand);
        let Some(object) = self.evaluate(operand) else {
            let follows = cursor::has_type(operand, types::is_pointer_or_array) && !keeps_type;
            return behind_pointer(expression).filter(|_| follows && !cursor::has_type(expression, types::is_function));
        };
        if !keeps_type && cursor::has_type(expression, types::is_pointer) {
            self.escape(&object.memory);
            return None;
        }
        self.load(&object, operand);
        self.store(&object, false, operand);
        let [start, operand_start] = [expression, operand].map(|it| it.get_range().map(|range| range.get_start()));
        (start != operand_start).then_some(object)
    }

    fn binary(&mut self, expression: Entity<'tu>, parts: [Entity<'tu>; 2]) -> Option<Object> {
        let [left, right] = parts;
        if cursor::has_type(right, |ty| ty.get_kind() == TypeKind::MemberPointer) {
            return self.opaque(UNFOLLOWED, expression);
        }
        let has_kind = |it, kind| cursor::has_type(it, |ty| ty.get_kind() == kind);
        // Within a macro, most commas cannot be told from assignments.
        let symbol = self.spelling.between(left, right);
        if symbol.as_deref() == Some(",") || parts.into_iter().any(|it| has_kind(it, TypeKind::Void)) {
            self.discard(left);
            return self.evaluate(right);
        }
        if matches!(symbol.as_deref(), Some("&&" | "||")) {
            self.give(left);
            self.optionally(|this| this.give(right));
            return None;
        }
        let objects = self.unordered(&parts, |this, position| match position {
            1 if has_kind(expression, TypeKind::Bool) => this.optionally(|this| this.evaluate(right)),
            _ => this.evaluate(parts[position]),
        });
        let [target, second] = <[Option<Object>; 2]>::try_from(objects).ok()?;
        let Some(target) = target else { return second };
        if expression.get_kind() == CompoundAssignOperator {
            self.load(&target, left);
        }
        self.store(&target, symbol.as_deref() == Some("="), left);
        if second.is_some() { self.one_of(expression, [Some(target), second]) } else { Some(target) }
    }

    fn one_of(&mut self, expression: Entity<'tu>, objects: [Option<Object>; 2]) -> Option<Object> {
        for object in objects.iter().flatten() {
            self.escape(&object.memory);
        }
        if objects.iter().flatten().any(|object| object.is_of_handle) {
            return Some(Object { is_of_handle: true, ..Memory::Member.into() });
        }
        let is_of_member = cursor::has_type(expression, types::is_record);
        objects.iter().any(Option::is_some).then(|| if is_of_member { Memory::Member } else { Memory::Anywhere }.into())
    }

    /// libclang does not say how a lambda captures each variable that it names.
    fn lambda(&mut self, lambda: Entity<'tu>) -> Option<Object> {
        let fields = cursor::type_of(lambda).and_then(|ty| ty.get_fields()).unwrap_or_default();
        let any_field = |test: fn(Type) -> bool| fields.iter().any(|field| cursor::has_type(*field, test));
        for initialiser in lambda.get_children().into_iter().flat_map(hidden::capture_initialisers) {
            self.bind(initialiser);
        }
        let parts = hidden::parts(lambda);
        let is_outside = |it: Entity| {
            matches!(it.get_kind(), VarDecl | ParmDecl | UnexposedDecl)
                && !cursor::is_static(it)
                && !parts.contains(&it)
        };
        let names = parts.iter().filter(|part| matches!(part.get_kind(), DeclRefExpr | VariableRef));
        for &name in names.filter(|name| name.get_reference().is_some_and(is_outside)) {
            let Some(object) = self.named(name) else { continue };
            if any_field(types::is_reference) {
                self.escape(&object.memory);
            }
            if any_field(|ty| !types::is_reference(ty)) {
                self.load(&object, name);
            }
        }
        // It may have a copy of `*this`.
        if any_field(types::is_record) {
            self.add(Action::Read(Memory::Member), lambda);
        }
        self.make(lambda)
    }

    /// libclang shows a list as it is written, without the casts that load its values.
    fn list(&mut self, list: Entity<'tu>, items: &[Entity<'tu>]) -> Option<Object> {
        let may_refer = cursor::has_type(list, types::holds_pointers);
        for &item in items {
            if may_refer {
                self.bind_and_load(item);
            } else {
                self.value(item);
            }
            self.convert(item);
        }
        self.make(list)
    }

    /// For an object that another is made from, by a conversion that libclang may not show.
    pub fn convert(&mut self, object: Entity<'tu>) {
        if !cursor::has_type(object, plain::is_plain) {
            self.tell("it copies an object that has code of its own", object);
        }
    }

    fn bind_and_load(&mut self, item: Entity<'tu>) {
        self.bind(item);
        if cursor::has_type(item, types::is_record) && item.get_kind() != InitListExpr {
            self.add(Action::Read(Memory::Member), item);
        }
    }
}

/// The array that an expression turns into a pointer, if it does.
pub fn decayed(expression: Entity) -> Option<Entity> {
    let [array] = cursor::operands(expression)[..] else { return None };
    let is_decay = expression.get_kind() == UnexposedExpr && cursor::has_type(expression, types::is_pointer);
    let is_parameter = array.get_kind() == DeclRefExpr
        && array
            .get_reference()
            .is_some_and(|it| it.get_kind() == ParmDecl && !cursor::has_type(it, types::is_reference));
    (is_decay && cursor::has_type(array, types::is_array) && !is_parameter && array.get_kind() != UnexposedExpr)
        .then_some(array)
}

pub fn behind_pointer(expression: Entity) -> Option<Object> {
    Some(cursor::type_of(expression).map_or(Memory::Anywhere, known::pointee).into())
}
