//! How far a kernel reads from the start of a parameter. The library may give it a copy of a global that is that long.

use crate::tree::{Expr, Kind, Program, Statement};

/// Calls are followed this deep, which also ends recursion.
const DEEPEST: usize = 4;

/// The end of the last number that `function` loads through `parameter`, if it does nothing with that pointer but load
/// numbers at constant offsets, and pass it to functions that do the same.
pub fn of(program: &Program, function: usize, parameter: usize) -> Option<usize> {
    Pointer { program, parameter, depth: 0 }.in_statements(&program.functions[function].body)
}

/// A parameter of the function that is being read.
struct Pointer<'a> {
    program: &'a Program,
    parameter: usize,
    depth: usize,
}

impl Pointer<'_> {
    fn in_statements(&self, statements: &[Statement]) -> Option<usize> {
        let all = |statements| self.in_statements(statements);
        furthest(statements.iter().map(|statement| match statement {
            Statement::Evaluate(value) | Statement::Return(Some(value)) => self.in_expr(value),
            Statement::If(test, then, otherwise) => furthest([self.in_expr(test), all(then), all(otherwise)]),
            Statement::Loop(repeated) => furthest([all(&repeated.body), all(&repeated.step)]),
            Statement::Switch(value, cases) => {
                furthest(cases.iter().map(|case| all(&case.body)).chain([self.in_expr(value)]))
            }
            Statement::Break | Statement::Continue | Statement::Return(None) => Some(0),
        }))
    }

    fn in_expr(&self, expr: &Expr) -> Option<usize> {
        let of = |part: &Expr| self.in_expr(part);
        match expr {
            Expr::Load(Kind::Number(scalar), address) => self.through(address, || Some(scalar.bytes())),
            Expr::Call(function, operands) => furthest(operands.iter().enumerate().map(|(parameter, operand)| {
                let inner = Self { parameter, depth: self.depth + 1, ..*self };
                let body = &self.program.functions[*function].body;
                self.through(operand, || if inner.depth > DEEPEST { None } else { inner.in_statements(body) })
            })),
            Expr::Local(local) => (*local != self.parameter).then_some(0),
            Expr::Number(_) | Expr::Null | Expr::Global(_) => Some(0),
            Expr::Load(_, a) | Expr::Negate(a) | Expr::Convert(_, a) => of(a),
            Expr::Store { address: a, value: b } | Expr::Offset { base: a, index: b, .. } | Expr::Binary(_, a, b) => {
                furthest([of(a), of(b)])
            }
            Expr::Choose(test, a, b) => furthest([of(test), of(a), of(b)]),
            Expr::Math(_, parts) | Expr::Sequence(parts) | Expr::Unsequenced(parts) => furthest(parts.iter().map(of)),
            Expr::Captured(..) | Expr::Foreign(..) | Expr::Unsupported(_) => None,
        }
    }

    /// For a use of `address` that reads so many `bytes` from there.
    fn through(&self, address: &Expr, bytes: impl FnOnce() -> Option<usize>) -> Option<usize> {
        match offset_from(self.parameter, address) {
            Some(offset) => usize::try_from(offset).ok()?.checked_add(bytes()?),
            None => self.in_expr(address),
        }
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
    use crate::tree::Function;

    #[test]
    fn only_loads_at_constant_offsets_have_an_extent() {
        let pointer = || Expr::Local(0).load(Kind::Pointer);
        let value_at = |index| pointer().offset(index, 8).load(Kind::Number(Scalar::Double));
        let function = |expr| Function { locals: Vec::new(), body: vec![Statement::Return(Some(expr))] };
        let extent = |expr| {
            let functions = vec![function(expr), function(value_at(Expr::integer(1)))];
            of(&Program { functions, ..Program::default() }, 0, 0)
        };
        assert_eq!(extent(Expr::Sequence(vec![value_at(Expr::integer(2)), value_at(Expr::integer(0))])), Some(24));
        assert_eq!(extent(value_at(Expr::integer(-1))), None);
        assert_eq!(extent(value_at(Expr::Local(1).load(Kind::Number(Scalar::INT)))), None);
        assert_eq!(extent(pointer().store(Expr::integer(1))), None);
        assert_eq!(extent(Expr::Call(1, vec![pointer().field(8)])), Some(24));
        assert_eq!(extent(Expr::Call(0, vec![pointer()])), None);
    }
}
