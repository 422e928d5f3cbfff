//! What a call operator does to what its object carries. As a loop's kernel, all elements share that.

use clang::Entity;

use super::body::finding;
use crate::cpp::captures::uses::{self, Use};
use crate::cpp::{cursor, effects, types};
use crate::summary::{Carried, ConstEscape};

pub fn of(operator: Entity) -> Carried {
    let mut carried = Carried::default();
    uses::each(operator, &mut |found, path| {
        let here = path[path.len() - 1];
        let is_const = |ty: clang::Type| types::is_const(types::referent(ty));
        let (what, is_written, hides_state) = match found {
            Use::Variable(held) | Use::Field(held) => {
                let Some(declared) = cursor::type_of(held) else { return };
                let ty = types::without_reference(declared);
                let is_unseen_lambda =
                    types::is_closure(ty) && uses::lambda_in(held).is_none() && types::points_to_writable(ty);
                let kind = if matches!(found, Use::Field(_)) { "member" } else { "captured variable" };
                let what = format!("the {kind} `{}`", cursor::name(held));
                (what, is_unseen_lambda || effects::may_write(path), types::hides_state(ty))
            }
            Use::Method(method) if method.get_definition().is_none() || method.is_virtual_method() => {
                (format!("the object of `{}`", cursor::name(method)), !method.is_const_method(), true)
            }
            Use::This => ("the object at `this`".into(), !cursor::has_type(here, is_const), true),
            Use::Method(_) | Use::Unqualified(_) => return,
        };
        if is_written {
            carried.state.get_or_insert_with(|| finding(format!("may write {what}"), here));
        }
        for escape in [ConstEscape::Cast].into_iter().chain(hides_state.then_some(ConstEscape::Member)) {
            carried.lends.entry(escape).or_insert_with(|| finding(what.clone(), here));
        }
    });
    carried
}
