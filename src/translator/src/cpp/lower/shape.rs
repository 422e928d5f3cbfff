//! What kind of thing an expression is, where libclang does not say or misleads.

use clang::{Entity, EntityKind, Type, TypeKind};

use crate::cpp::{cursor, types};
use crate::number::Scalar;
use crate::tree::{Expr, Kind};

/// The reason reads "it ...".
pub type Lowered<T = Expr> = Result<T, String>;

#[derive(Clone, Copy)]
pub enum Shape<'tu> {
    Void,
    Number(Scalar),
    /// What it points to, unless it is `nullptr`.
    Pointer(Option<Type<'tu>>),
    Aggregate(Type<'tu>),
}

impl<'tu> Shape<'tu> {
    pub fn of(expression: Entity<'tu>) -> Lowered<Self> {
        let ty = type_of(expression)?;
        if types::is_array(ty) && !is_true_array(expression) {
            return Ok(Self::Pointer(ty.get_element_type()));
        }
        Self::of_type(ty)
    }

    pub fn of_type(ty: Type<'tu>) -> Lowered<Self> {
        match types::kind(ty) {
            Some(Kind::Number(scalar)) => Ok(Self::Number(scalar)),
            Some(Kind::Pointer) => Ok(Self::Pointer(ty.get_pointee_type())),
            None if ty.get_kind() == TypeKind::Void => Ok(Self::Void),
            None if types::is_array(ty) || types::is_record(ty) => Ok(Self::Aggregate(ty)),
            None => Err(unsupported_type(ty)),
        }
    }

    pub fn kind(self) -> Lowered<Kind> {
        match self {
            Self::Number(scalar) => Ok(Kind::Number(scalar)),
            Self::Pointer(_) => Ok(Kind::Pointer),
            Self::Aggregate(ty) => Err(unsupported_type(ty)),
            Self::Void => Err("it uses the value of a statement".into()),
        }
    }

    /// Whether the two differ at most in qualifiers.
    pub fn matches(self, other: Self) -> bool {
        let same = |a: Type<'tu>, b: Type<'tu>| match (Self::of_type(a), Self::of_type(b)) {
            (Ok(a), Ok(b)) => a.matches(b),
            _ => false,
        };
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Pointer(Some(a)), Self::Pointer(Some(b))) => same(types::flattened(a), types::flattened(b)),
            (Self::Aggregate(a), Self::Aggregate(b)) => match (a.get_element_type(), b.get_element_type()) {
                (Some(a), Some(b)) => same(a, b),
                (None, None) => a.get_declaration() == b.get_declaration(),
                _ => false,
            },
            _ => false,
        }
    }
}

/// libclang gives a parameter such as `double x[4]`, and what is computed from it, the type of an array.
fn is_true_array(expression: Entity) -> bool {
    let is_array = |it: Entity| cursor::has_type(it, types::is_array);
    let operand = cursor::operands(expression).pop();
    match expression.get_kind() {
        EntityKind::DeclRefExpr => {
            !expression.get_reference().is_some_and(|it| it.get_kind() == EntityKind::ParmDecl && is_array(it))
        }
        EntityKind::UnexposedExpr | EntityKind::ParenExpr | EntityKind::ConditionalOperator => {
            operand.is_some_and(|operand| is_array(operand) && is_true_array(operand))
        }
        EntityKind::BinaryOperator | EntityKind::CompoundAssignOperator => false,
        EntityKind::UnaryOperator => operand.and_then(cursor::type_of) != cursor::type_of(expression),
        _ => true,
    }
}

pub fn unsupported_type(ty: Type) -> String {
    format!("it uses the type `{}`", ty.get_display_name().replace("lop2_device::user::", ""))
}

pub fn type_of<'tu>(entity: Entity<'tu>) -> Lowered<Type<'tu>> {
    cursor::type_of(entity).ok_or_else(|| "it has an expression without a type".into())
}

pub fn bytes(ty: Type) -> Lowered<usize> {
    ty.get_sizeof().map_err(|_| unsupported_type(ty))
}
