//! Trying an update on numbers, to see whether it is a reduction in disguise, as `if (*dt * c > 1) *dt = 1 / c` is.
//!
//! Passing proves nothing, so one process still runs such a loop in order. But ranks, which cannot, stop only for an
//! update that has been seen to fail.

use std::collections::{BTreeSet, HashMap};

use super::Change;
use super::memory::Object;
use super::value::{Name, Target, Term, Terms};
use super::walk::Walk;
use crate::digest::digest;
use crate::number::{Number, Scalar};

/// Some of these reductions hold only from a start that is not negative.
const STARTS: [f64; 4] = [0.0, 0.5, 3.0, 1e12];
const PAIRS_OF_ELEMENTS: usize = 512;
/// Inputs must reach past whatever constants the kernel has.
const SCALES: [f64; 6] = [1.0, 1.0, 1e2, 1e4, 1e7, 1e11];
/// Bounds the recursion, and the time.
const MAX_TERMS: usize = 2000;

/// What a finished pass has made of the subject at `position`, tried as each reduction. `Change::None` if it is none.
pub fn resemblance(walk: &mut Walk, position: usize) -> Change {
    let Some(object) = walk.objects.iter().position(|it| *it == Object::Row(position)) else { return Change::None };
    let contents = walk.path.memory[object].clone();
    let empty = walk.empty.clone();
    if contents.rest.is_some() || contents.cells.keys().any(|offset| offset.shift.is_some()) {
        return Change::None;
    }
    let mut old = |offset| walk.content(&empty, Target { object, offset, is_guess: false }).term;
    let cells: Vec<[Term; 2]> = contents.cells.iter().map(|(offset, new)| [old(*offset), new.term]).collect();
    let mut update = Update { terms: &walk.terms, cells: &cells, choices: BTreeSet::new() };
    // A sum of one value is recognised as it is. One of several may carry its rounding error along.
    let reductions = [Change::Lowers, Change::Raises].into_iter().chain((cells.len() > 1).then_some(Change::Adds));
    reductions.into_iter().find(|it| update.behaves_as(*it) == Some(true)).unwrap_or(Change::None)
}

struct Update<'a> {
    terms: &'a Terms,
    /// The old and the new term of each value that the kernel changes.
    cells: &'a [[Term; 2]],
    /// The sides that choices have taken.
    choices: BTreeSet<(Term, bool)>,
}

impl Update<'_> {
    /// Whether two elements in turn give what ranks would make of one each. Each choice must have gone both ways.
    fn behaves_as(&mut self, reduction: Change) -> Option<bool> {
        for pair in 0..PAIRS_OF_ELEMENTS {
            let start = vec![STARTS[pair % STARTS.len()]; self.cells.len()];
            let first = self.apply(&start, 2 * pair)?;
            let both = self.apply(&first, 2 * pair + 1)?;
            let other_start = if reduction == Change::Adds { vec![0.0; start.len()] } else { start };
            let second = self.apply(&other_start, 2 * pair + 1)?;
            let reduced = first.iter().zip(second).map(|(a, b)| match reduction {
                Change::Lowers => a.min(b),
                Change::Raises => a.max(b),
                _ => a + b,
            });
            let tolerance = 1e-12 * both.iter().fold(1.0, |most, value| value.abs().max(most));
            if !reduced.zip(&both).all(|(a, b)| (a - b).abs() <= tolerance) {
                return Some(false);
            }
        }
        Some(self.choices.iter().all(|&(choice, side)| self.choices.contains(&(choice, !side))))
    }

    fn apply(&mut self, values: &[f64], element: usize) -> Option<Vec<f64>> {
        let mut known = self.cells.iter().map(|[old, _]| *old).zip(values.iter().copied()).collect();
        self.cells.iter().map(|[_, new]| self.evaluate(*new, element, &mut known, 0)).collect()
    }

    fn evaluate(&mut self, term: Term, element: usize, known: &mut HashMap<Term, f64>, depth: usize) -> Option<f64> {
        if let Some(value) = known.get(&term) {
            return Some(*value);
        }
        if depth + known.len() > MAX_TERMS {
            return None;
        }
        let (name, operands) = self.terms.definition(term)?;
        if matches!(name, Name::Load | Name::Call(_) | Name::Foreign(_)) {
            return Some(input(term, element));
        }
        let operands: Vec<f64> =
            operands.iter().map(|it| self.evaluate(*it, element, known, depth + 1)).collect::<Option<_>>()?;
        let value = match (name, &operands[..]) {
            (Name::Select, &[test, a, b]) => {
                self.choices.insert((term, test != 0.0));
                if test != 0.0 { a } else { b }
            }
            _ => compute(name, &operands)?,
        };
        known.insert(term, value);
        Some(value)
    }
}

/// What an element finds in one of its inputs: a whole number from -20 to 19, times a scale.
fn input(term: Term, element: usize) -> f64 {
    let bits = digest((term, element)) as usize;
    ((bits % 40) as f64 - 20.0) * SCALES[bits / 40 % SCALES.len()]
}

fn compute(name: &Name, operands: &[f64]) -> Option<f64> {
    Some(match (name, operands) {
        (Name::Number(number), _) => number.as_real(),
        (Name::Negate, [a]) => -a,
        (Name::Truth, [a]) => f64::from(*a != 0.0),
        // With one operand, it is "not".
        (Name::Operator(_), [a]) => f64::from(*a == 0.0),
        (Name::Operator(operator), &[a, b]) => {
            let apply = |scalar| Number::real(scalar, a).apply(*operator, Number::real(scalar, b));
            apply(Scalar::Double).or_else(|| apply(Scalar::INT))?.as_real()
        }
        (Name::Math("fabs"), [a]) => a.abs(),
        (Name::Math("sqrt"), [a]) => a.sqrt(),
        (Name::Math("fmin"), [a, b]) => a.min(*b),
        (Name::Math("fmax"), [a, b]) => a.max(*b),
        (Name::Math("pow"), [a, b]) => a.powf(*b),
        _ => return None,
    })
}
