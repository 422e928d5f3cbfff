//! Compiler flags that change what C++ means. A GPU's compiler is given none of them.

use clang::EntityKind::*;
use clang::{Entity, TypeKind};

use super::closure::Closure;
use super::{cursor, types};

/// A chain of parents and children.
type Path<'a, 'tu> = &'a [Entity<'tu>];

/// Whether a flag bears on the expression or the declaration at the end of a path.
type Test = fn(Path) -> bool;

const FLAGS: [(&str, Test); 5] = [
    ("-funsigned-char", has_plain_char),
    ("-fsigned-char", has_plain_char),
    ("-fshort-enums", has_enumeration),
    ("-fwrapv", may_overflow),
    ("-fno-strict-overflow", may_overflow),
];
/// libclang does not follow this one either, so no copy of a kernel is right.
const SINGLE_CONSTANTS: &str = "-fsingle-precision-constant";

pub fn is_flag(flag: &str) -> bool {
    flag == SINGLE_CONSTANTS || FLAGS.iter().any(|(known, _)| *known == flag)
}

/// Keeps a kernel from where the flags would not hold for it.
pub fn restrict(closure: &mut Closure, flags: &[String]) {
    let is_given = |flag: &str| flags.iter().any(|given| given == flag);
    let reason = |flag: &str| format!("`{flag}` changes what it means");
    if is_given(SINGLE_CONSTANTS) {
        closure.obstacle.get_or_insert(reason(SINGLE_CONSTANTS));
    }
    for (flag, test) in FLAGS.into_iter().filter(|(flag, _)| is_given(flag)) {
        let needed = closure.needs.entities.iter().filter(|it| it.get_kind() != Namespace);
        let mut texts = needed.chain([&closure.kernel]).map(|it| it.get_definition().unwrap_or(*it));
        if texts.any(|text| cursor::any_path(&mut vec![text], &mut { test })) {
            closure.host_reason.get_or_insert(reason(flag));
        }
    }
}

fn kind_at_end(path: Path) -> Option<TypeKind> {
    cursor::type_of(*path.last()?).map(|ty| ty.get_kind())
}

fn has_plain_char(path: Path) -> bool {
    matches!(kind_at_end(path), Some(TypeKind::CharS | TypeKind::CharU))
}

fn has_enumeration(path: Path) -> bool {
    kind_at_end(path) == Some(TypeKind::Enum)
}

/// An index that overflows is wrong under any flag, and so is a loop's counter.
fn may_overflow(path: Path) -> bool {
    let [.., parent, here] = *path else { return false };
    matches!(here.get_kind(), BinaryOperator | CompoundAssignOperator | UnaryOperator)
        && matches!(kind_at_end(path), Some(TypeKind::Int | TypeKind::Long | TypeKind::LongLong))
        && parent.get_kind() != ForStmt
        && path.iter().all(|it| it.get_kind() != ArraySubscriptExpr)
        && types::constant_value(here).is_none()
}
