//! The integers that a file is seen to store in the variables which its kernels read. They are only likely values.

use std::collections::HashMap;

use clang::{Entity, EntityKind, Type};

use super::{cursor, names, types};
use crate::tree::{Kind, Program, Stored};

/// A longer table holds no counts.
const MAX_BYTES: usize = 1024;

/// Those that are assigned come before those in initialisers, which they replace.
pub fn find(declarations: &[Entity], program: &Program) -> Vec<Stored> {
    let mut variables = HashMap::new();
    for declaration in declarations {
        find_variables(*declaration, program, &mut variables);
    }
    let mut found = Vec::new();
    for part in declarations.iter().filter(|_| !variables.is_empty()).flat_map(|it| cursor::descendants(*it)) {
        // An operand that is not assigned to is converted to a value first, and so is no place.
        if part.get_kind() == EntityKind::BinaryOperator
            && let [target, value] = cursor::operands(part)[..]
            && let Some((global, offset)) = place(target, &variables)
        {
            found.extend(constants(value).into_iter().map(|number| Stored { global, offset, number }));
        }
    }
    let mut variables: Vec<(Entity, usize)> = variables.into_iter().collect();
    variables.sort_by_key(|(_, global)| *global);
    for (variable, global) in variables {
        let definition = variable.get_definition().unwrap_or(variable);
        if let Some((ty, value)) = cursor::type_of(definition).zip(cursor::initialiser(definition)) {
            found.extend(initial(ty, value).into_iter().map(|(offset, number)| Stored { global, offset, number }));
        }
    }
    found
}

/// Notes the number in `program` of each variable that holds integers.
fn find_variables<'tu>(declaration: Entity<'tu>, program: &Program, found: &mut HashMap<Entity<'tu>, usize>) {
    let kind = declaration.get_kind();
    if matches!(kind, EntityKind::Namespace | EntityKind::LinkageSpec | EntityKind::UnexposedDecl)
        || cursor::is_record(kind)
    {
        for inner in declaration.get_children() {
            find_variables(inner, program, found);
        }
    }
    let Some(name) = (kind == EntityKind::VarDecl).then(|| names::of(declaration)).flatten() else { return };
    let global = program.globals.iter().position(|it| it.name.qualified == name.qualified && it.bytes <= MAX_BYTES);
    let has_integers = || {
        let leaves = cursor::type_of(declaration).and_then(types::leaves).unwrap_or_default();
        leaves.iter().any(|(_, kind)| matches!(kind, Kind::Number(scalar) if !scalar.is_floating()))
    };
    if let Some(global) = global.filter(|_| has_integers()) {
        found.insert(declaration.get_canonical_entity(), global);
    }
}

/// The global that an expression is a fixed part of, and the offset in it.
fn place(expression: Entity, variables: &HashMap<Entity, usize>) -> Option<(usize, usize)> {
    match (expression.get_kind(), &cursor::operands(expression)[..]) {
        (EntityKind::DeclRefExpr, _) => Some((*variables.get(&expression.get_reference()?.get_canonical_entity())?, 0)),
        (EntityKind::MemberRefExpr, &[object]) => {
            let (global, start) = place(object, variables)?;
            let fields = types::fields(cursor::type_of(object)?)?;
            Some((global, start + fields.iter().find(|(_, field)| Some(*field) == expression.get_reference())?.0))
        }
        (EntityKind::ArraySubscriptExpr, &[pointer, index]) => {
            let array = *cursor::operands(pointer).first()?;
            let (global, start) = place(array, variables)?;
            let parts = types::parts(cursor::type_of(array)?)?;
            Some((global, start + parts.get(usize::try_from(cursor::integer_value(index)?).ok()?)?.0))
        }
        _ => None,
    }
}

/// Also the default in `argc > 1 ? atoi(argv[1]) : 10`.
fn constants(value: Entity) -> Vec<i64> {
    match (cursor::integer_value(value), value.get_kind(), &cursor::operands(value)[..]) {
        (Some(number), ..) => vec![number as i64],
        (_, EntityKind::ConditionalOperator, &[_, then, otherwise]) => [constants(then), constants(otherwise)].concat(),
        (_, EntityKind::UnexposedExpr | EntityKind::ParenExpr, &[inner]) => constants(inner),
        _ => Vec::new(),
    }
}

/// The numbers of an initialiser by their offsets, with or without inner braces.
fn initial(ty: Type, value: Entity) -> Vec<(usize, i64)> {
    fn flatten<'tu>(value: Entity<'tu>) -> Vec<Entity<'tu>> {
        match value.get_kind() {
            EntityKind::InitListExpr => cursor::operands(value).into_iter().flat_map(flatten).collect(),
            _ => vec![value],
        }
    }
    let offsets = types::leaves(ty).unwrap_or_default().into_iter().map(|(offset, _)| offset);
    offsets.zip(flatten(value)).filter_map(|(offset, value)| Some((offset, *constants(value).first()?))).collect()
}
