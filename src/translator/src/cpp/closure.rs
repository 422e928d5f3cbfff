//! Everything that a kernel needs: helpers, types, constants and parts of the standard library.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use clang::EntityKind::*;
use clang::{Entity, Type, TypeKind};

use super::captures::Carried;
use super::constraints::Constraints;
use super::tables::PointerUses;
use super::{cursor, effects, library, names, tables, types};
use crate::call::Param;
use crate::description::{CapturedConstant, Constant};
use crate::tree::HostName;

/// A GPU reserves a kernel's locals for each of some 270,000 threads at once.
const MAX_LOCAL_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub struct Closure<'tu> {
    pub kernel: Entity<'tu>,
    /// For messages.
    pub name: String,
    /// For a lambda or a function object, the name that its copy gets.
    pub host_name: HostName,
    /// Those that it declares, and then one for each value that it carries.
    pub params: Vec<Param>,
    pub carried: Carried<'tu>,
    pub needs: Needs<'tu>,
    /// Why it cannot stand alone, if so.
    pub obstacle: Option<String>,
    /// Why it cannot run on a GPU even so.
    pub host_reason: Option<String>,
}

#[derive(Debug, Default)]
pub struct Needs<'tu> {
    /// The first declaration of each of the user's entities.
    pub entities: HashSet<Entity<'tu>>,
    /// The names of those.
    pub names: HashSet<String>,
    /// Variables whose values are known only at run time.
    pub variables: Vec<(Entity<'tu>, Constant)>,
    /// The fields that need only take up their space, unless they are among `entities` too.
    pub unread_fields: HashSet<Entity<'tu>>,
    /// The records of which it may make objects.
    pub made: HashSet<Entity<'tu>>,
    /// Declarations from the function around a lambda.
    pub borrowed: Vec<Entity<'tu>>,
    pub library: BTreeSet<library::Item>,
    /// The system's headers whose declarations have no stand-ins.
    pub headers: BTreeSet<PathBuf>,
    /// Whether it has variable-length arrays.
    pub has_variable_arrays: bool,
}

impl<'tu> Needs<'tu> {
    /// Whether a field's initialiser may run.
    pub fn makes_owner_of(&self, field: Entity<'tu>) -> bool {
        field.get_semantic_parent().is_none_or(|record| cursor::is_local(record) || self.made.contains(&record))
            || field.is_bit_field()
    }
}

impl<'tu> Closure<'tu> {
    /// `serial_number` sets lambdas apart. It fails if generated code cannot call the kernel.
    pub fn of(kernel: Entity<'tu>, serial_number: usize, constraints: &Constraints<'tu>) -> Result<Self, String> {
        let mut params = names::params(kernel)?;
        let carried = Carried::by(kernel);
        let (name, host_name) = if cursor::is_call_operator(kernel) {
            let path: String =
                cursor::namespaces(kernel).iter().filter_map(Entity::get_name).map(|name| name + "::").collect();
            let namespace = format!("{path}lop2_lambda{serial_number}");
            params.extend(carried.params(&namespace));
            let name = names::class_name(kernel).unwrap_or_else(|| "lambda".into());
            (name, HostName { qualified: format!("{namespace}::kernel"), private: false })
        } else {
            let name = names::of(kernel).ok_or("its kernel has no name outside the function that runs it")?;
            (name.qualified.clone(), name)
        };
        let host_reason = cursor::parameters(kernel).into_iter().find_map(holds_host_pointers);
        let obstacle = carried.obstacle.clone();
        let closure = Self { kernel, name, host_name, params, carried, needs: Needs::default(), obstacle, host_reason };
        let mut walk = Walk {
            closure,
            seen: HashSet::new(),
            types: HashSet::new(),
            pending: Vec::new(),
            pointer_uses: PointerUses::default(),
        };
        walk.run(constraints);
        walk.check_hidden_names();
        walk.find_tables();
        Ok(walk.closure)
    }

    pub fn declared_params(&self) -> &[Param] {
        &self.params[..self.params.len() - self.carried.values.len()]
    }
}

fn holds_host_pointers(parameter: Entity) -> Option<String> {
    let value = types::innermost(cursor::type_of(parameter)?);
    types::holds_pointers(value).then(|| format!("its argument `{}` holds a pointer", cursor::name(parameter)))
}

/// What a GPU cannot do with a declaration or a call that compiles for it.
fn too_much_for_a_gpu(entity: Entity) -> Option<String> {
    let name = cursor::name(entity);
    match entity.get_kind() {
        kind if cursor::is_cast(kind) && tables::conjures_pointers(entity) => {
            Some(format!("it casts its way to a pointer ({}); give the table its own type", cursor::location(entity)))
        }
        VarDecl if !cursor::is_static(entity) => {
            let bytes = cursor::type_of(entity).filter(|ty| !types::is_reference(*ty))?.get_sizeof().ok()?;
            (bytes > MAX_LOCAL_BYTES).then(|| format!("its local `{name}` has {bytes} bytes"))
        }
        UnexposedExpr => {
            let [address, _, ..] = cursor::operands(entity)[..] else { return None };
            cursor::has_type(address, types::is_pointer).then(|| "it uses an atomic builtin".into())
        }
        CallExpr if name == "at" && !cursor::is_users(&entity.get_reference()?) => {
            let index = entity.get_arguments()?.pop()?;
            let is_arrays = cursor::name(entity.get_reference()?.get_semantic_parent()?) == "array";
            (!is_arrays || cursor::integer_value(index).is_none()).then(|| "it calls `at`, which may throw".into())
        }
        _ => None,
    }
}

/// Whether the end of `path` has a variable-length array's type, and is more than a flat one's declaration or address.
fn needs_run_time_size(path: &[Entity]) -> bool {
    let here = path[path.len() - 1];
    let Some(ty) = cursor::type_of(here).filter(|ty| types::is_array(*ty)) else { return false };
    let is_flat = ty.get_element_type().is_some_and(|element| element.get_sizeof().is_ok());
    let is_plain = match path {
        [.., parent, _] if here.get_kind() == DeclRefExpr => parent.get_kind() == UnexposedExpr,
        _ => here.get_kind() == VarDecl && cursor::initialiser(here).is_none(),
    };
    ty.get_kind() == TypeKind::VariableArray && !(is_flat && is_plain)
}

/// The types of the objects that a declaration or an expression makes, or that a function of the library's may.
fn made_by(entity: Entity) -> Vec<Type> {
    let own = cursor::type_of(entity).into_iter();
    match (entity.get_kind(), cursor::callee(entity)) {
        (CallExpr, Some(callee)) => {
            let is_value = !callee.get_result_type().is_some_and(|ty| types::is_reference(ty.get_canonical_type()));
            let arguments = entity.get_arguments().filter(|_| !cursor::is_users(&callee)).unwrap_or_default();
            let given = arguments.into_iter().filter_map(cursor::type_of).map(types::innermost);
            own.filter(|_| is_value).chain(given.filter(|ty| types::library_class(*ty).is_none())).collect()
        }
        (CallExpr | InitListExpr | VarDecl | ParmDecl, _) => own.collect(),
        _ => Vec::new(),
    }
}

/// The `using` statements of the function around a lambda that are in force there.
fn usings_around(lambda: Entity) -> Vec<Entity> {
    let start = cursor::span(lambda).start;
    let mut usings = Vec::new();
    let mut block = cursor::scopes(lambda).filter(|scope| cursor::is_function(scope.get_kind())).last();
    while let Some(children) = block.map(|it| it.get_children()) {
        let earlier = children.iter().filter(|it| it.get_kind() == DeclStmt && cursor::span(**it).end <= start);
        let declarations = earlier.flat_map(Entity::get_children);
        usings.extend(declarations.filter(|it| matches!(it.get_kind(), UsingDirective | UsingDeclaration)));
        block = children.into_iter().find(|child| cursor::span(*child).contains(&start));
    }
    usings
}

struct Walk<'tu> {
    closure: Closure<'tu>,
    seen: HashSet<Entity<'tu>>,
    /// The records whose fields are needed.
    types: HashSet<Entity<'tu>>,
    /// Declarations whose text is yet to be searched.
    pending: Vec<Entity<'tu>>,
    pointer_uses: PointerUses<'tu>,
}

impl<'tu> Walk<'tu> {
    fn run(&mut self, constraints: &Constraints<'tu>) {
        let kernel = self.closure.kernel;
        if cursor::is_call_operator(kernel) {
            for namespace in cursor::namespaces(kernel) {
                self.need(namespace);
            }
            self.pending.push(kernel);
            self.closure.needs.borrowed = usings_around(kernel);
            self.pending.extend(&self.closure.needs.borrowed);
            self.need_carried();
        } else {
            self.need(kernel);
        }
        for ty in cursor::parameters(kernel).into_iter().filter_map(cursor::type_of) {
            self.need_objects(types::innermost(ty));
        }
        while let Some(declaration) = self.pending.pop() {
            let is_pattern = cursor::is_in_template(declaration);
            self.search(&mut vec![declaration], is_pattern);
            let (users, from_library) = constraints.named_by(declaration);
            for named in users {
                self.need(named);
            }
            self.closure.needs.library.extend(from_library);
        }
    }

    fn need_carried(&mut self) {
        let Closure { kernel, carried, .. } = &self.closure;
        let types: Vec<Type> = carried.values.iter().map(|value| value.ty).collect();
        self.pending.extend(&carried.methods);
        if !kernel.is_definition() {
            self.obstruct("its operator() is defined in another file".into());
        }
        for ty in types {
            self.need_type(ty);
        }
    }

    /// The copies of a lambda's methods stand beside it, where the names of the function around it would hide their own.
    fn check_hidden_names(&mut self) {
        let Closure { carried, needs, .. } = &self.closure;
        let hidden = needs.borrowed.iter().map(|it| cursor::name(*it)).find(|it| needs.names.contains(it));
        if let Some(name) = hidden.filter(|_| !carried.methods.is_empty()) {
            self.obstruct(format!("it uses two things with the name `{name}`; rename one"));
        }
    }

    /// Lists the pointers in each variable, now that it is known which fields are read.
    fn find_tables(&mut self) {
        let Closure { carried, needs, obstacle, host_reason, .. } = &mut self.closure;
        for (number, value) in carried.values.iter().enumerate().filter(|(_, it)| types::holds_pointers(it.ty)) {
            let name = HostName { qualified: format!("captured {}", cursor::name(value.declaration)), private: false };
            let align = value.ty.get_alignof().unwrap_or(align_of::<usize>());
            let capture = Some(CapturedConstant { number, bytes: value.capture.bytes, align });
            needs.variables.push((value.declaration, Constant { capture, ..name.into() }));
        }
        for (variable, constant) in &mut needs.variables {
            match self.pointer_uses.pointers_in(*variable) {
                Ok(pointers) => constant.pointers = pointers,
                Err(reason) => _ = obstacle.get_or_insert(reason),
            }
        }
        if self.pointer_uses.may_tell_copies_apart(needs.variables.iter().flat_map(|(_, it)| &it.pointers)) {
            host_reason
                .get_or_insert("it compares pointers that may lead to two copies of a table; use indices".into());
        }
    }

    fn obstruct(&mut self, reason: String) {
        self.closure.obstacle.get_or_insert(reason);
    }

    /// A template's own text lacks implicit casts and resolved calls, so effects are judged on its instances.
    fn search(&mut self, path: &mut Vec<Entity<'tu>>, is_pattern: bool) {
        let here = path[path.len() - 1];
        let kind = here.get_kind();
        let is_carried = self.closure.carried.stands_in_for(self.closure.kernel, path);
        if is_carried && kind != CallExpr {
            return self.pointer_uses.note(path, true);
        }
        if !is_pattern && (here.is_expression() || matches!(kind, VarDecl | ParmDecl | FieldDecl | BaseSpecifier)) {
            if let Some(ty) = cursor::type_of(here) {
                self.need_type(ty);
            }
            for ty in made_by(here) {
                self.need_objects(ty);
            }
            self.pointer_uses.note(path, false);
            self.closure.needs.has_variable_arrays |=
                cursor::has_type(here, |ty| ty.get_kind() == TypeKind::VariableArray);
            if needs_run_time_size(path) {
                let place = cursor::location(here);
                self.obstruct(format!("it needs the size of an array type at run time ({place}); use one flat array"));
            }
        }
        self.note_reference(path, here.get_reference().filter(|_| !is_carried), is_pattern);
        if let Some(reason) = too_much_for_a_gpu(here) {
            self.closure.host_reason.get_or_insert(reason);
        }
        let is_generic_lambda = kind == LambdaExpr && cursor::call_operator(here).is_none();
        let is_unmade = kind == FieldDecl && !is_pattern && !self.closure.needs.makes_owner_of(here);
        let unused = cursor::initialiser(here).filter(|_| is_unmade);
        for child in here.get_children().into_iter().filter(|child| Some(*child) != unused) {
            path.push(child);
            self.search(path, is_pattern || is_generic_lambda || cursor::is_template(child.get_kind()));
            path.pop();
        }
    }

    /// Notes what the end of `path` is, and what it refers to.
    fn note_reference(&mut self, path: &[Entity<'tu>], reference: Option<Entity<'tu>>, is_pattern: bool) {
        let here = path[path.len() - 1];
        match (here.get_kind(), reference) {
            // A class template may fill its tables in members that the kernel never instantiates.
            (NewExpr | DeleteExpr, _) if is_pattern => {}
            (ThrowExpr | TryStmt | NewExpr | DeleteExpr | TypeidExpr | DynamicCastExpr | AsmStmt, _) => {
                self.closure.host_reason.get_or_insert("it uses exceptions, the heap, RTTI or assembly".into());
            }
            (CallExpr | InitListExpr, _) if !is_pattern && made_by(here).into_iter().any(tables::owns_heap) => {
                self.obstruct(format!("it makes or copies an object that uses the heap ({})", cursor::location(here)));
            }
            (OverloadedDeclRef, _) => {
                let candidates = here.get_overloaded_declarations().unwrap_or_default();
                let (users, from_library): (Vec<_>, Vec<_>) = candidates.into_iter().partition(cursor::is_users);
                self.closure.needs.library.extend(from_library.into_iter().filter_map(library::item));
                // A `using` declaration must name something, even if nothing uses it.
                if path[path.len() - 2].get_kind() == UsingDeclaration {
                    for target in users {
                        self.need(target);
                    }
                }
            }
            (DeclRefExpr | MemberRefExpr, Some(variable)) if cursor::is_static(variable) => {
                if !is_pattern && effects::written_static(path).is_some() {
                    self.obstruct(format!("it may write the variable `{}`", cursor::name(variable)));
                }
                self.need(variable);
            }
            (DeclRefExpr | MemberRefExpr | CallExpr, Some(target)) => self.need(target),
            (TypeRef | TemplateRef | NamespaceRef | MemberRef, Some(target)) => self.need(target),
            _ => {}
        }
    }

    fn need(&mut self, entity: Entity<'tu>) {
        if !entity.is_declaration() || !self.seen.insert(entity.get_canonical_entity()) {
            return;
        }
        let kind = entity.get_kind();
        let definition = entity.get_definition();
        let is_builtin = cursor::is_function(kind)
            && definition.is_none()
            && library::is_provided(entity)
            && library::item(entity).is_some();
        let only_holds_names =
            matches!(kind, Namespace | LinkageSpec) || kind == UnexposedDecl && entity.get_name().is_none();
        if is_builtin || !cursor::is_users(&definition.unwrap_or(entity)) && !only_holds_names {
            return self.need_from_library(entity);
        }
        if cursor::is_local(entity) {
            return self.need_local(definition.unwrap_or(entity));
        }
        if kind != Namespace && cursor::namespaces(entity).first().is_some_and(|it| cursor::name(*it) == "std") {
            self.obstruct(format!("it uses the program's own `{}` in the namespace std", cursor::name(entity)));
        }
        self.closure.needs.entities.insert(entity.get_canonical_entity());
        self.closure.needs.names.insert(cursor::name(entity));
        for outer in cursor::scopes(entity).take(1).chain(entity.get_template()) {
            self.need(outer);
        }
        match kind {
            _ if only_holds_names => {}
            VarDecl => self.need_variable(entity),
            _ if cursor::is_record(kind) => {
                // A class that only holds a kernel may have members that no GPU could have.
                if let Some(ty) = cursor::type_of(entity).filter(|ty| !types::holds_pointers(*ty)) {
                    self.need_type(ty);
                }
            }
            _ if cursor::is_function(kind) && definition.is_none() && !entity.is_defaulted() => {
                let subject = if entity == self.closure.kernel { "its kernel is" } else { "it calls" };
                self.obstruct(format!("{subject} `{}`, whose body is not in this file", cursor::name(entity)));
            }
            _ => self.pending.extend(definition.into_iter().chain([entity.get_canonical_entity()])),
        }
        self.pending.dedup();
        if entity.is_virtual_method() {
            self.obstruct(format!("it calls the virtual function `{}`", cursor::name(entity)));
        }
    }

    /// A function's own declarations come with its text. Those around a lambda do not.
    fn need_local(&mut self, entity: Entity<'tu>) {
        let kernel = self.closure.kernel;
        let is_around =
            |function| cursor::is_call_operator(kernel) && cursor::scopes(kernel).any(|scope| scope == function);
        let is_written_in_lambda = cursor::span(kernel).contains(&cursor::span(entity).start);
        if entity.get_kind() == EnumConstantDecl {
            if let Some(enumeration) = cursor::scopes(entity).next() {
                self.need(enumeration);
            }
        } else if entity.get_semantic_parent().is_some_and(is_around) && !is_written_in_lambda {
            if entity.get_kind() == VarDecl && !types::is_compile_time(entity) {
                self.obstruct(format!("it reads `{}`, which has no name outside its function", cursor::name(entity)));
            }
            self.closure.needs.borrowed.push(entity);
            self.pending.push(entity);
        } else if cursor::is_static(entity) && !types::is_compile_time(entity) {
            self.obstruct(format!("it has the static variable `{}`", cursor::name(entity)));
        } else if cursor::is_function(entity.get_kind()) && entity.get_template().is_some() {
            self.pending.push(entity);
        }
    }

    fn need_variable(&mut self, variable: Entity<'tu>) {
        let name = cursor::name(variable);
        let declaration = variable.get_definition().unwrap_or(variable);
        let Some(ty) = cursor::type_of(declaration) else { return };
        self.need_type(ty);
        if types::is_compile_time(variable) {
            // A number is printed as its value, whatever it was computed from.
            if types::scalar(ty).is_none() {
                self.pending.extend([declaration, variable.get_canonical_entity()]);
            }
            return;
        }
        match names::of(variable) {
            // Only its instances have values.
            _ if cursor::is_in_template(variable) => {}
            _ if types::is_reference(ty) => {
                self.obstruct(format!("it reads the reference `{name}`; make it a pointer"))
            }
            _ if variable.get_tls_kind().is_some() => self.obstruct(format!("it reads the thread-local `{name}`")),
            Some(name) if ty.get_sizeof().is_ok() => self.closure.needs.variables.push((declaration, name.into())),
            Some(name) if tables::is_unsized_array(declaration) => {
                self.closure.needs.variables.push((declaration, tables::start_of(&name.qualified).into()));
            }
            _ => self.obstruct(format!("it reads `{name}`, whose size is not known in this file")),
        }
    }

    fn need_type(&mut self, ty: Type<'tu>) {
        let inner = types::innermost(ty);
        if matches!(inner.get_kind(), TypeKind::LongDouble | TypeKind::Float128 | TypeKind::Int128) {
            self.obstruct(format!("it uses `{}`", inner.get_display_name()));
        }
        let Some(declaration) = inner.get_declaration() else { return };
        if !self.types.insert(declaration) {
            return;
        }
        self.need(declaration);
        for argument in inner.get_template_argument_types().into_iter().flatten().flatten() {
            self.need_type(argument);
        }
        if types::is_record(inner) && cursor::is_users(&declaration) && !cursor::is_local(declaration) {
            for base in cursor::bases(declaration) {
                self.closure.needs.entities.insert(base);
                self.pending.push(base);
            }
            // An object that owns tables often has a name or a file too, and a constructor that fills them.
            let is_generic = cursor::is_in_instance(declaration);
            if is_generic || !types::holds_pointers(inner) {
                self.need_objects(inner);
            }
            for field in inner.get_fields().into_iter().flatten() {
                match cursor::has_type(field, types::holds_pointers) && field.get_name().is_some() {
                    true => _ = self.closure.needs.unread_fields.insert(field),
                    false => self.need(field),
                }
            }
            self.need_reduction_operators(declaration);
        }
    }

    /// What is used without being named, where objects of a type are made, copied or destroyed.
    fn need_objects(&mut self, ty: Type<'tu>) {
        let ty = types::flattened(ty);
        let Some(record) = ty.get_declaration().filter(|_| types::is_record(ty)) else { return };
        if !cursor::is_users(&record) || cursor::is_local(record) || !self.closure.needs.made.insert(record) {
            return;
        }
        let fields = ty.get_fields().unwrap_or_default();
        for part in fields.iter().copied().chain(cursor::bases(record)).filter_map(cursor::type_of) {
            self.need_objects(part);
        }
        for field in fields {
            self.need(field);
            self.pending.extend(cursor::initialiser(field).map(|_| field));
        }
        let is_implicit = |member: &Entity| {
            member.get_kind() == Destructor || member.is_default_constructor() || member.is_copy_constructor()
        };
        for member in record.get_children().into_iter().filter(is_implicit) {
            self.need(member);
        }
    }

    /// The GPU reduces an argument of the program's own type with the operators declared in or beside that type.
    fn need_reduction_operators(&mut self, record: Entity<'tu>) {
        let is_this =
            |it: Entity| cursor::type_of(it).and_then(|ty| types::innermost(ty).get_declaration()) == Some(record);
        let is_reducible = |parameter: Entity| {
            is_this(parameter)
                && !cursor::type_of(parameter).and_then(|ty| ty.get_pointee_type()).is_some_and(types::is_const)
        };
        if !cursor::parameters(self.closure.kernel).into_iter().any(is_reducible) {
            return;
        }
        let members = record.get_children().into_iter().flat_map(|member| match member.get_kind() {
            FriendDecl => member.get_children(),
            _ => vec![member],
        });
        let beside = record.get_semantic_parent().map(|scope| scope.get_children()).unwrap_or_default();
        for function in members.chain(beside).filter(|it| cursor::is_function(it.get_kind())) {
            let operands = cursor::parameters(function);
            let is_operator =
                matches!(cursor::name(function).as_str(), "operator+=" | "operator+" | "operator<" | "operator>");
            if is_operator && !operands.is_empty() && operands.into_iter().all(is_this) {
                self.need(function);
            }
        }
    }

    fn need_from_library(&mut self, entity: Entity<'tu>) {
        let class = cursor::owner(entity);
        let name = cursor::name(class.unwrap_or(entity));
        if let Some(item) = library::item(entity) {
            self.closure.needs.library.insert(item);
        } else if name.is_empty() {
            self.obstruct(format!("it uses a nameless type from a system header ({})", cursor::location(entity)));
        } else {
            self.closure.needs.headers.extend(cursor::place(entity).map(|(header, _)| header));
            self.obstruct(format!("it uses `{name}` from a system header"));
        }
    }
}
