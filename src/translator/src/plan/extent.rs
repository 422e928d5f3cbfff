//! How far a kernel reads from the start of a parameter. The library may give it a copy of a global that is that long.

use crate::tree::{Expr, Function, Kind, Statement};

/// The end of the last number that `function` loads through `parameter`, if it does nothing with that pointer but load
/// numbers at constant offsets.
pub fn of(function: &Function, parameter: usize) -> Option<usize> {
    of_statements(&function.body, parameter)
}

fn of_statements(statements: &[Statement], parameter: usize) -> Option<usize> {
    let of_all = |statements| of_statements(statements, parameter);
    furthest(statements.iter().map(|statement| match statement {
        Statement::Evaluate(value) | Statement::Return(Some(value)) => of_expr(value, parameter),
        Statement::If(test, then, otherwise) => furthest([of_expr(test, parameter), of_all(then), of_all(otherwise)]),
        Statement::Loop(repeated) => furthest([of_all(&repeated.body), of_all(&repeated.step)]),
        Statement::Switch(value, cases) => {
            furthest(cases.iter().map(|case| of_all(&case.body)).chain([of_expr(value, parameter)]))
        }
        Statement::Break | Statement::Continue | Statement::Return(None) => Some(0),
    }))
}

fn of_expr(expr: &Expr, parameter: usize) -> Option<usize> {
    let of = |part: &Expr| of_expr(part, parameter);
    match expr {
        Expr::Load(Kind::Number(scalar), address) => match offset_from(parameter, address) {
            Some(offset) => usize::try_from(offset).ok()?.checked_add(scalar.bytes()),
            None => of(address),
        },
        Expr::Local(local) => (*local != parameter).then_some(0),
        Expr::Number(_) | Expr::Null | Expr::Global(_) => Some(0),
        Expr::Load(_, a) | Expr::Negate(a) | Expr::Convert(_, a) => of(a),
        Expr::Store { address: a, value: b } | Expr::Offset { base: a, index: b, .. } | Expr::Binary(_, a, b) => {
            furthest([of(a), of(b)])
        }
        Expr::Choose(test, a, b) => furthest([of(test), of(a), of(b)]),
        Expr::Math(_, parts) | Expr::Sequence(parts) | Expr::Unsequenced(parts) | Expr::Call(_, parts) => {
            furthest(parts.iter().map(of))
        }
        Expr::Captured(..) | Expr::Foreign(..) | Expr::Unsupported(_) => None,
    }
}

/// How far `address` is from where `parameter` points, if that is a constant.
fn offset_from(parameter: usize, address: &Expr) -> Option<i128> {
    match address {
        Expr::Load(Kind::Pointer, holder) => matches!(**holder, Expr::Local(local) if local == parameter).then_some(0),
        Expr::Offset { base, index, bytes } => match **index {
            Expr::Number(index) => Some(offset_from(parameter, base)? + index.as_integer() * i128::from(*bytes)),
            _ => None,
        },
        _ => None,
    }
}

fn furthest(extents: impl IntoIterator<Item = Option<usize>>) -> Option<usize> {
    extents.into_iter().try_fold(0, |furthest, extent| Some(furthest.max(extent?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Scalar;

    #[test]
    fn only_loads_at_constant_offsets_have_an_extent() {
        let pointer = || Expr::Local(0).load(Kind::Pointer);
        let value_at = |index| pointer().offset(index, 8).load(Kind::Number(Scalar::Double));
        let extent = |expr| of(&Function { locals: Vec::new(), body: vec![Statement::Return(Some(expr))] }, 0);
        assert_eq!(extent(Expr::Sequence(vec![value_at(Expr::integer(2)), value_at(Expr::integer(0))])), Some(24));
        assert_eq!(extent(value_at(Expr::integer(-1))), None);
        assert_eq!(extent(value_at(Expr::Local(1).load(Kind::Number(Scalar::INT)))), None);
        assert_eq!(extent(pointer().store(Expr::integer(1))), None);
        assert_eq!(extent(Expr::Call(1, vec![pointer()])), None);
    }
}
