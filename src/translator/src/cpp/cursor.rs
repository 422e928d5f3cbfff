//! Small questions about libclang's cursors.

use std::collections::HashMap;
use std::path::Path;

use clang::EntityKind::*;
use clang::{Entity, EntityKind, EntityVisitResult, EvaluationResult, StorageClass, Type, TypeKind};

use crate::location::{Location, Place};

pub fn name(entity: Entity) -> String {
    entity.get_name().unwrap_or_default()
}

pub fn is_users(entity: &Entity) -> bool {
    entity.get_location().is_some_and(|location| !location.is_in_system_header())
}

pub fn is_lop2_header(file: &Path) -> bool {
    file.ancestors().skip(1).take(2).any(|folder| folder.join("lop2/unit.h").exists())
        && file.file_name().is_some_and(|name| {
            let name = name.to_string_lossy();
            name.starts_with("op_") || name == "lop2.h" || file.parent().is_some_and(|it| it.ends_with("lop2"))
        })
}

pub fn is_lop2s(entity: Entity) -> bool {
    place(entity).is_some_and(|(file, _)| is_lop2_header(&file))
}

/// Leaves out what lop2's own headers declare.
pub fn without_lop2s<'tu>(entities: impl Iterator<Item = Entity<'tu>>) -> Vec<Entity<'tu>> {
    let mut known = HashMap::new();
    let mut is_ours = |(file, _): Place| *known.entry(file).or_insert_with_key(|file| is_lop2_header(file));
    entities.filter(|entity| !place(*entity).is_some_and(&mut is_ours)).collect()
}

pub fn place(entity: Entity) -> Option<Place> {
    Some((entity.get_location()?.get_expansion_location().file?.get_path(), span(entity)))
}

pub fn location(entity: Entity) -> Location {
    let presumed = entity.get_location().map(|location| location.get_presumed_location());
    presumed.map(|(file, line, _)| Location { file, line }).unwrap_or_default()
}

/// The bytes of its file that an entity covers.
pub fn span(entity: Entity) -> std::ops::Range<usize> {
    let Some(range) = entity.get_range() else { return 0..0 };
    let [start, end] = [range.get_start(), range.get_end()].map(|end| end.get_expansion_location().offset as usize);
    start..end
}

pub fn type_of<'tu>(entity: Entity<'tu>) -> Option<Type<'tu>> {
    entity.get_type().map(|ty| ty.get_canonical_type())
}

pub fn has_type<'tu>(entity: Entity<'tu>, test: impl FnOnce(Type<'tu>) -> bool) -> bool {
    type_of(entity).is_some_and(test)
}

/// The children that are expressions, without names of types and scopes.
pub fn operands(entity: Entity) -> Vec<Entity> {
    entity.get_children().into_iter().filter(Entity::is_expression).collect()
}

/// In the order of the text, each before its children.
pub fn descendants(root: Entity) -> impl Iterator<Item = Entity> {
    let mut all = Vec::new();
    root.visit_children(|entity, _| {
        all.push(entity);
        EntityVisitResult::Recurse
    });
    all.into_iter()
}

/// The expression within any implicit casts.
pub fn uncast(expression: Entity) -> Option<Entity> {
    if expression.get_kind() == UnexposedExpr { uncast(operands(expression).pop()?) } else { Some(expression) }
}

pub fn tokens(entity: Entity) -> Vec<String> {
    entity.get_range().iter().flat_map(|range| range.tokenize()).map(|token| token.get_spelling()).collect()
}

/// The class that it is a direct member of.
pub fn owner(member: Entity) -> Option<Entity> {
    member.get_semantic_parent().filter(|scope| is_record(scope.get_kind()))
}

/// Whether `test` holds for `path`, a chain of parents and children, or for any that continues it.
pub fn any_path<'tu>(path: &mut Vec<Entity<'tu>>, test: &mut dyn FnMut(&[Entity<'tu>]) -> bool) -> bool {
    test(path)
        || path[path.len() - 1].get_children().into_iter().any(|child| {
            path.push(child);
            let found = any_path(path, test);
            path.pop();
            found
        })
}

pub fn is_cast(kind: EntityKind) -> bool {
    matches!(kind, CStyleCastExpr | StaticCastExpr | FunctionalCastExpr | ConstCastExpr | ReinterpretCastExpr)
}

pub fn is_function(kind: EntityKind) -> bool {
    matches!(kind, FunctionDecl | Method | Constructor | Destructor | ConversionFunction)
}

pub fn is_record(kind: EntityKind) -> bool {
    matches!(kind, StructDecl | ClassDecl | UnionDecl)
}

pub fn is_template(kind: EntityKind) -> bool {
    matches!(kind, FunctionTemplate | ClassTemplate | ClassTemplatePartialSpecialization | TypeAliasTemplateDecl)
}

/// The scopes around a declaration, innermost first.
pub fn scopes(entity: Entity) -> impl Iterator<Item = Entity> {
    let all = std::iter::successors(entity.get_semantic_parent(), Entity::get_semantic_parent);
    all.take_while(|scope| scope.get_semantic_parent().is_some())
}

/// The namespaces around an entity, outermost first.
pub fn namespaces(entity: Entity) -> Vec<Entity> {
    let mut all: Vec<Entity> = scopes(entity).filter(|it| it.get_kind() == Namespace).collect();
    all.reverse();
    all
}

/// Whether it is a template, or part of one's own text.
pub fn is_in_template(entity: Entity) -> bool {
    is_template(entity.get_kind()) || scopes(entity).any(|scope| is_template(scope.get_kind()))
}

/// Whether it is an instance of a template, or part of one. The methods of a generic lambda are instances too.
pub fn is_in_instance(entity: Entity) -> bool {
    entity.get_template().is_some() || scopes(entity).any(|scope| scope.get_template().is_some())
}

/// Whether it is declared within a function.
pub fn is_local(entity: Entity) -> bool {
    scopes(entity).any(|scope| is_function(scope.get_kind()) || scope.get_kind() == FunctionTemplate)
}

/// Whether a variable outlives the call of a kernel.
pub fn is_static(variable: Entity) -> bool {
    variable.get_kind() == VarDecl
        && (!is_local(variable)
            || matches!(variable.get_storage_class(), Some(StorageClass::Static | StorageClass::Extern)))
}

/// The expression that initialises a variable or a field. Other children give an array's bounds, or a `decltype`.
pub fn initialiser(variable: Entity) -> Option<Entity> {
    let last = *operands(variable).last()?;
    let ty = type_of(variable)?;
    let is_bound = match ty.get_pointee_type() {
        Some(target) => target.get_element_type().is_some() && type_of(last)?.is_integer(),
        None => ty.get_element_type().is_some() && type_of(last)?.get_element_type().is_none(),
    };
    let follows_name = span(last).end > variable.get_location()?.get_expansion_location().offset as usize;
    (!is_bound && follows_name).then_some(last)
}

/// The parameters of a function's definition.
pub fn parameters(function: Entity) -> Vec<Entity> {
    function.get_arguments().unwrap_or_default()
}

/// These have arrays already turned into pointers.
pub fn parameter_types(function: Entity) -> Vec<Type> {
    type_of(function).and_then(|ty| ty.get_argument_types()).unwrap_or_default()
}

pub fn result_type(function: Entity) -> Option<Type> {
    Some(type_of(function)?.get_result_type()?.get_canonical_type())
}

pub fn has_this(function: Entity) -> bool {
    function.get_kind() != FunctionDecl && !function.is_static_method()
}

/// The function that an expression calls or names.
pub fn callee(expression: Entity) -> Option<Entity> {
    expression.get_reference().filter(|it| is_function(it.get_kind()))
}

/// The specifiers of a class's bases.
pub fn bases(class: Entity) -> impl Iterator<Item = Entity> {
    class.get_children().into_iter().filter(|member| member.get_kind() == BaseSpecifier)
}

pub fn is_label(statement: Entity) -> bool {
    matches!(statement.get_kind(), CaseStmt | DefaultStmt)
}

/// libclang's name for such a function lacks the parameters, which follow a `#`.
pub fn has_c_linkage(function: Entity) -> bool {
    function.get_usr().is_some_and(|usr| usr.0.strip_prefix("c:@F@") == Some(&name(function)))
}

/// Whether `op_par_loop` could take a function: it returns nothing, and takes only pointers.
pub fn may_be_kernel(function: Entity) -> bool {
    let Some(ty) = type_of(function) else { return false };
    ty.get_result_type().is_some_and(|result| result.get_kind() == TypeKind::Void)
        && ty.get_argument_types().is_some_and(|all| all.iter().all(|it| it.get_kind() == TypeKind::Pointer))
}

/// The `operator()` of an expression's class, unless that is a template.
pub fn call_operator(object: Entity) -> Option<Entity> {
    let members = type_of(object)?.get_declaration()?.get_children();
    members.into_iter().find(|it| it.get_kind() == Method && name(*it) == "operator()")
}

pub fn body(function: Entity) -> Option<Entity> {
    function.get_children().into_iter().rfind(|child| child.get_kind() == CompoundStmt)
}

/// The object that a call is made on, if any, and the arguments that match the callee's parameters.
pub fn call_operands<'tu>(call: Entity<'tu>, callee: Entity<'tu>) -> (Option<Entity<'tu>>, Vec<Entity<'tu>>) {
    let mut arguments = call.get_arguments().unwrap_or_default();
    if !matches!(callee.get_kind(), Method | ConversionFunction) || callee.is_static_method() {
        return (None, arguments);
    }
    // An operator has its object among its arguments.
    if arguments.len() > parameters(callee).len() {
        return (Some(arguments.remove(0)), arguments);
    }
    (operands(call).first().and_then(|member| operands(*member).pop()), arguments)
}

pub fn integer_value(expression: Entity) -> Option<i128> {
    match expression.evaluate()? {
        EvaluationResult::SignedInteger(value) => Some(value.into()),
        EvaluationResult::UnsignedInteger(value) => Some(value.into()),
        _ => None,
    }
}

/// The position of an expression among a call's arguments. Those from one macro have one span, but not one range.
pub fn position_among(arguments: &[Entity], expression: Entity) -> Option<usize> {
    arguments.iter().position(|argument| argument.get_range() == expression.get_range())
}

/// Whether a kernel is a lambda's or a function object's.
pub fn is_call_operator(kernel: Entity) -> bool {
    name(kernel) == "operator()"
}
