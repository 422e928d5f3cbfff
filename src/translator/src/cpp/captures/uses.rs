//! What a lambda or a function object uses of the function around it, and of its `this`.

use std::collections::HashSet;

use clang::Entity;
use clang::EntityKind::*;

use crate::cpp::{cursor, origins, types};

/// One mention of something that the object carries.
#[derive(Clone, Copy)]
pub enum Use<'tu> {
    /// A local variable of the function around a lambda.
    Variable(Entity<'tu>),
    Field(Entity<'tu>),
    /// A method that is called on `this`.
    Method(Entity<'tu>),
    /// `this`, other than for a member.
    This,
    /// A static member or a type of any class, named as within that class.
    Unqualified(Entity<'tu>),
}

/// Calls `visit` with each use and the chain of parents and children that leads to it. It goes on into the methods and the
/// captured lambdas that the call operator uses.
pub fn each<'tu>(operator: Entity<'tu>, visit: &mut dyn FnMut(Use<'tu>, &[Entity<'tu>])) {
    let mut pending = vec![operator];
    let mut seen = HashSet::new();
    while let Some(function) = pending.pop() {
        let Some(definition) = function.get_definition().filter(|it| seen.insert(*it)) else { continue };
        let declared = cursor::descendants(definition).filter(Entity::is_declaration).collect();
        search(&mut vec![definition], &declared, &mut |found, path| {
            match found {
                Use::Method(method) => pending.push(method),
                Use::Unqualified(member) if member.is_static_method() => pending.push(member),
                Use::Variable(held) | Use::Field(held) => pending.extend(lambda_in(held)),
                _ => {}
            }
            visit(found, path);
        });
    }
}

/// The call operator of the lambda that a variable holds.
pub fn lambda_in(variable: Entity) -> Option<Entity> {
    let ty = Some(types::innermost(cursor::type_of(variable)?)).filter(|ty| types::is_closure(*ty))?;
    cursor::call_operator(ty.get_declaration()?)
}

fn search<'tu>(
    path: &mut Vec<Entity<'tu>>,
    declared: &HashSet<Entity<'tu>>,
    visit: &mut dyn FnMut(Use<'tu>, &[Entity<'tu>]),
) {
    let here = path[path.len() - 1];
    let is_member = |it: Entity| cursor::owner(it).is_some();
    let is_in_class =
        |it: Entity| is_member(it) || it.get_kind() == EnumConstantDecl && cursor::scopes(it).take(1).any(is_member);
    let is_constant = |it: Entity| it.get_kind() == VarDecl && types::is_compile_time(it) && lambda_in(it).is_none();
    let is_captured = |it| is_automatic(it) && !declared.contains(&it) && !is_constant(it);
    match (here.get_kind(), here.get_reference()) {
        (ThisExpr, _) => visit(Use::This, path),
        (MemberRefExpr, Some(member)) if is_on_this(here) && !cursor::is_static(member) => {
            return visit(if member.get_kind() == FieldDecl { Use::Field(member) } else { Use::Method(member) }, path);
        }
        (DeclRefExpr, Some(variable)) if is_captured(variable) => visit(Use::Variable(variable), path),
        (DeclRefExpr | TypeRef, Some(member)) if here.get_child(0).is_none() && is_in_class(member) => {
            visit(Use::Unqualified(member), path);
        }
        _ => {}
    }
    // A local class has a `this` of its own, and can use no variable from outside.
    for child in here.get_children().into_iter().filter(|child| !cursor::is_record(child.get_kind())) {
        path.push(child);
        search(path, declared, visit);
        path.pop();
    }
}

/// A structured binding's name is unexposed.
fn is_automatic(variable: Entity) -> bool {
    matches!(variable.get_kind(), VarDecl | ParmDecl | UnexposedDecl)
        && cursor::is_local(variable)
        && !cursor::is_static(variable)
}

/// libclang shows no operand where `this` is implied.
pub fn is_on_this(member: Entity) -> bool {
    let is_this = |object: &Entity| origins::bare(*object).get_kind() == ThisExpr || is_implied(*object);
    member.get_kind() == MemberRefExpr && cursor::operands(member).first().is_none_or(is_this)
}

/// Whether it is the cast of an implied `this` to a base class.
fn is_implied(object: Entity) -> bool {
    let innermost = origins::bare(object);
    innermost.get_kind() == UnexposedExpr && cursor::has_type(innermost, types::is_pointer)
}
