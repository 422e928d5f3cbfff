//! Small questions about libclang's cursors.

use clang::{Entity, EntityKind, EntityVisitResult, EvaluationResult, StorageClass, Type};

use crate::description::Location;

pub fn name(entity: Entity) -> String {
    entity.get_name().unwrap_or_default()
}

pub fn is_users(entity: &Entity) -> bool {
    entity.get_location().is_some_and(|location| !location.is_in_system_header())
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

/// The children that are expressions, without names of types and scopes.
pub fn operands(entity: Entity) -> Vec<Entity> {
    entity.get_children().into_iter().filter(Entity::is_expression).collect()
}

pub fn for_each_descendant<'tu>(root: Entity<'tu>, mut visit: impl FnMut(Entity<'tu>)) {
    root.visit_children(|entity, _| {
        visit(entity);
        EntityVisitResult::Recurse
    });
}

pub fn is_cast(kind: EntityKind) -> bool {
    use EntityKind::*;
    matches!(kind, CStyleCastExpr | StaticCastExpr | FunctionalCastExpr | ConstCastExpr | ReinterpretCastExpr)
}

pub fn is_function(kind: EntityKind) -> bool {
    use EntityKind::*;
    matches!(kind, FunctionDecl | Method | Constructor | Destructor | ConversionFunction)
}

pub fn is_record(kind: EntityKind) -> bool {
    matches!(kind, EntityKind::StructDecl | EntityKind::ClassDecl | EntityKind::UnionDecl)
}

pub fn is_template(kind: EntityKind) -> bool {
    use EntityKind::*;
    matches!(kind, FunctionTemplate | ClassTemplate | ClassTemplatePartialSpecialization | TypeAliasTemplateDecl)
}

/// The scopes around a declaration, innermost first.
pub fn scopes(entity: Entity) -> impl Iterator<Item = Entity> {
    let all = std::iter::successors(entity.get_semantic_parent(), Entity::get_semantic_parent);
    all.take_while(|scope| scope.get_semantic_parent().is_some())
}

/// Whether it is declared within a function.
pub fn is_local(entity: Entity) -> bool {
    scopes(entity).any(|scope| is_function(scope.get_kind()) || scope.get_kind() == EntityKind::FunctionTemplate)
}

/// Whether a variable outlives the call of a kernel.
pub fn is_static(variable: Entity) -> bool {
    variable.get_kind() == EntityKind::VarDecl
        && (!is_local(variable)
            || matches!(variable.get_storage_class(), Some(StorageClass::Static | StorageClass::Extern)))
}

/// The expression that initialises a variable or a field. Other children give an array's bounds, or a `decltype`.
pub fn initialiser(variable: Entity) -> Option<Entity> {
    let last = *operands(variable).last()?;
    let is_bound = type_of(variable)?.get_element_type().is_some() && type_of(last)?.get_element_type().is_none();
    let follows_name = span(last).end > variable.get_location()?.get_expansion_location().offset as usize;
    (!is_bound && follows_name).then_some(last)
}

/// The parameters of a function's definition.
pub fn parameters(function: Entity) -> Vec<Entity> {
    function.get_arguments().unwrap_or_default()
}

pub fn body(function: Entity) -> Option<Entity> {
    function.get_children().into_iter().rfind(|child| child.get_kind() == EntityKind::CompoundStmt)
}

/// The object that a call is made on, if any, and the arguments that match the callee's parameters.
pub fn call_operands<'tu>(call: Entity<'tu>, callee: Entity<'tu>) -> (Option<Entity<'tu>>, Vec<Entity<'tu>>) {
    let mut arguments = call.get_arguments().unwrap_or_default();
    if !matches!(callee.get_kind(), EntityKind::Method | EntityKind::ConversionFunction) || callee.is_static_method() {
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
