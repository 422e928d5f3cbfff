//! Lambdas within kernels. Their objects hold nothing: each call is handed the variables that the lambda captures.

use clang::{Entity, Type};

use super::Lowering;
use super::function::captures;
use super::shape::Lowered;
use crate::cpp::{cursor, effects, types};
use crate::tree::Expr;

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
            is_by_reference || cursor::has_type(variable, |ty| types::is_const(ty) || is_fixed(variable, ty))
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
