//! Lambdas within kernels. Their objects hold nothing: each call is handed the variables that the lambda captures.

use clang::{Entity, EntityKind, Type};

use super::{Lowered, Lowering};
use crate::cpp::{cursor, effects, types};
use crate::tree::Expr;

pub fn is_call_operator(function: Entity) -> bool {
    let class = function.get_semantic_parent().and_then(cursor::type_of);
    function.get_kind() == EntityKind::Method
        && class.is_some_and(|class| class.get_display_name().contains("(lambda at "))
}

/// The local variables that a lambda uses but does not declare, with those of the lambdas that it calls.
pub fn captures(lambda: Entity) -> Vec<Entity> {
    let mut all = Vec::new();
    let inside = cursor::span(lambda);
    cursor::for_each_descendant(lambda, |part| {
        let Some(target) = part.get_reference().filter(|_| part.get_kind() == EntityKind::DeclRefExpr) else { return };
        let is_variable =
            matches!(target.get_kind(), EntityKind::VarDecl | EntityKind::ParmDecl) && cursor::is_local(target);
        let is_other_lambda = is_call_operator(target) && cursor::span(target).end < inside.start;
        let used = if is_other_lambda { captures(target) } else { is_variable.then_some(target).into_iter().collect() };
        for variable in used {
            if cursor::span(variable).start < inside.start
                && variable.get_semantic_parent() != Some(lambda)
                && !all.contains(&variable)
            {
                all.push(variable);
            }
        }
    });
    all
}

impl<'tu> Lowering<'_, 'tu> {
    /// A captured copy can be read from its original only if that never changes.
    pub(super) fn lambda(&mut self, lambda: Entity<'tu>) -> Lowered {
        let text = self.source(cursor::span(lambda));
        let head = &text[..text.find('{').unwrap_or_default()];
        let list: Vec<&str> = head.trim_start_matches('[').split(']').next().unwrap_or_default().split(", ").collect();
        let is_sound = |variable: Entity| {
            let name = cursor::name(variable);
            let is_by_reference =
                list.contains(&format!("&{name}").as_str()) || list.contains(&"&") && !list.contains(&name.as_str());
            is_by_reference || cursor::type_of(variable).is_some_and(|ty| types::is_const(ty) || is_fixed(variable, ty))
        };
        let declares = |item: &&str| item.len() > 1 && item.contains(['=', '(', '{']);
        if head.contains("mutable") || list.iter().any(declares) || !captures(lambda).into_iter().all(is_sound) {
            return Err("it has a lambda that keeps values of its own".into());
        }
        Ok(Expr::Null)
    }
}

fn is_fixed(variable: Entity, ty: Type) -> bool {
    (types::is_pointer(ty) || types::scalar(ty).is_some()) && effects::never_changes(variable)
}
