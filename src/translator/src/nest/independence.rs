//! Whether the iterations of a loop may run at once, because none stores where another loads or stores.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, For, Object, Op, Polynomial, Value, Values, loop_counts};
use crate::tree::Kind;

/// What must be true when a loop starts, for its iterations to be independent. None of it depends on the loop's
/// sources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    /// Two pointers to rows differ.
    Distinct(Value, Value),
    /// The first is at least the second.
    AtLeast(Polynomial, Polynomial),
    /// The magnitude of the first is at least the second.
    Beyond(Polynomial, Polynomial),
}

/// The guards under which no iteration of a loop touches memory that another changes. `None` if that cannot be shown.
///
/// `dats` has a number for each parameter; those with different numbers must be different dats. Variables that one
/// iteration hands to the next are the caller's to look for: the loop's last statement assigns them.
pub fn independence(values: &Values, repeated: &For, dats: &[usize]) -> Option<BTreeSet<Guard>> {
    let (conflicts, guards) = conflicts(values, repeated, dats);
    conflicts.is_empty().then_some(guards)
}

/// The pairs of accesses that may meet in different iterations, and the guards that keep all others apart.
pub fn conflicts(values: &Values, repeated: &For, dats: &[usize]) -> (Vec<[Access; 2]>, BTreeSet<Guard>) {
    let mut accesses: Vec<Access> = Vec::new();
    for access in super::accesses(values, &repeated.body) {
        if !accesses.contains(&access) {
            accesses.push(access);
        }
    }

    let test = Test { values, repeated, sources: repeated.sources(values), counts: loop_counts(&repeated.body) };
    let mut conflicts = Vec::new();
    let mut guards = BTreeSet::new();
    for (position, a) in accesses.iter().enumerate() {
        for b in accesses[position..].iter().filter(|b| a.is_store || b.is_store) {
            match test.keep_apart(a, b, dats) {
                Some(needed) => guards.extend(needed),
                None => conflicts.push([*a, *b]),
            }
        }
    }
    (conflicts, guards)
}

struct Test<'a> {
    values: &'a Values,
    repeated: &'a For,
    sources: BTreeSet<Value>,
    /// That of each loop within, by its counter.
    counts: BTreeMap<Value, Value>,
}

/// An address, less its base: `slope` times the loop's counter, plus such a term for each inner loop, plus `rest`.
struct Affine {
    slope: Polynomial,
    /// Each slope, with the count of its loop.
    inner: Vec<(Polynomial, Value)>,
    rest: Polynomial,
}

impl Test<'_> {
    fn keep_apart(&self, a: &Access, b: &Access, dats: &[usize]) -> Option<Vec<Guard>> {
        let objects = [a, b].map(|it| self.values.object(it.address).unwrap_or(Object::Unknown));
        let bases = [a, b].map(|it| self.values.base(it.address));
        let are_fixed = bases.iter().all(|base| !self.values.depends_on(*base, &self.sources));
        match objects {
            [Object::Unknown | Object::Table | Object::Slots(_), _] => None,
            [_, Object::Unknown | Object::Table | Object::Slots(_)] => None,
            [Object::Argument(first), Object::Argument(second)] if dats[first] == dats[second] => {
                if bases[0] == bases[1] {
                    return self.within_one_row(a, b).filter(|_| are_fixed);
                }
                // Two rows of a dat are the same or have nothing in common.
                let are_rows = are_fixed && bases.iter().all(|base| self.is_row(*base));
                let if_same = self.within_one_row(a, b).filter(Vec::is_empty);
                are_rows.then(|| if_same.unwrap_or_else(|| vec![Guard::Distinct(bases[0], bases[1])]))
            }
            [first, second] if first == second => {
                self.within_one_row(a, b).filter(|_| are_fixed && bases[0] == bases[1])
            }
            _ => Some(Vec::new()),
        }
    }

    fn is_row(&self, pointer: Value) -> bool {
        matches!(self.values.op(pointer), Op::Start(_) | Op::Read(_))
    }

    fn is_fixed(&self, polynomial: &Polynomial) -> bool {
        polynomial.atoms().all(|atom| !self.values.depends_on(atom, &self.sources))
    }

    fn affine(&self, address: Value) -> Option<Affine> {
        let (slope, mut rest) = self.values.displacement(address).split(self.repeated.counter);
        let mut inner = Vec::new();
        for (counter, count) in &self.counts {
            let (slope, others) = rest.split(*counter);
            inner.extend((!slope.is_zero()).then_some((slope, *count)));
            rest = others;
        }
        let is_affine = inner.iter().map(|(slope, _)| slope).chain([&slope, &rest]).all(|it| self.is_fixed(it));
        is_affine.then_some(Affine { slope, inner, rest })
    }

    fn within_one_row(&self, a: &Access, b: &Access) -> Option<Vec<Guard>> {
        let bytes = |it: &Access| if let Kind::Number(scalar) = it.kind { scalar.bytes() } else { size_of::<usize>() };
        let size = Polynomial::constant(bytes(a).max(bytes(b)) as i64);
        let first = self.affine(a.address)?;
        let second = self.affine(b.address)?;
        if first.slope != second.slope || first.slope.is_zero() || a.kind != b.kind {
            return None;
        }
        let step = magnitude(&first.slope);
        let span = &step * self.values.polynomial(self.repeated.count);
        let gap = &first.rest - &second.rest;
        // Whole spans apart, as the fields of `u[field * n + i]` are, two accesses meet only if the rest is the same.
        let is_spans = |distance: &Polynomial| distance.divide(&span).is_some();
        let [near_first, near_second] =
            [&first, &second].map(|it| it.inner.iter().filter(|(slope, _)| !is_spans(slope)).collect::<Vec<_>>());
        let has_far = near_first.len() < first.inner.len() || near_second.len() < second.inner.len();
        let own = step.as_constant().is_none().then(|| Guard::Beyond(step.clone(), size.clone()));
        let guards = match (&near_first[..], &near_second[..]) {
            ([], []) if is_spans(&gap) => own.into_iter().collect(),
            // As the fields of `u[4 * i + field]` are.
            ([], []) if !has_far && are_interleaved(&gap, &step, &size) => Vec::new(),
            ([], []) if !has_far => {
                own.into_iter().chain([Guard::Beyond(gap, span)]).chain([positive(&step)]).collect()
            }
            ([(slope, count)], [(other, other_count)]) if slope == other && count == other_count => {
                let reach = &magnitude(slope) * self.values.polynomial(*count);
                let is_outer = slope.as_constant().zip(step.as_constant()).is_some_and(|(a, b)| a.abs() > b);
                let is_unit = magnitude(slope) == size;
                if (is_outer || step == size) && !has_far && (gap.is_zero() || gap.divide(slope).is_some()) {
                    // As in `u[field * MOST + i]`.
                    own.into_iter().chain([Guard::Beyond(slope.clone(), span)]).collect()
                } else if is_unit && is_spans(&gap) && !self.values.depends_on(*count, &self.sources) {
                    // As in `u[i * n + j]`.
                    vec![Guard::AtLeast(step, reach)]
                } else {
                    return None;
                }
            }
            _ => return None,
        };
        let may_hold = guards.iter().all(|guard| guard.known() != Some(false));
        may_hold.then(|| guards.into_iter().filter(|guard| guard.known().is_none()).collect())
    }
}

/// The magnitude of a constant. Anything else is taken to be positive, which a guard must check.
fn magnitude(step: &Polynomial) -> Polynomial {
    step.as_constant().map_or_else(|| step.clone(), |number| Polynomial::constant(number.abs()))
}

fn positive(step: &Polynomial) -> Guard {
    Guard::AtLeast(step.clone(), Polynomial::constant(1))
}

fn are_interleaved(gap: &Polynomial, step: &Polynomial, size: &Polynomial) -> bool {
    let [Some(gap), Some(step), Some(size)] = [gap, step, size].map(Polynomial::as_constant) else { return false };
    (size..=step - size).contains(&gap.rem_euclid(step))
}

impl Guard {
    fn known(&self) -> Option<bool> {
        match self {
            Self::Distinct(..) => None,
            Self::AtLeast(a, b) => (a - b).as_constant().map(|excess| excess >= 0),
            Self::Beyond(a, b) if a == b => Some(true),
            Self::Beyond(a, b) => a.as_constant().zip(b.as_constant()).map(|(a, b)| a.abs() >= b),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::nest::Statement;
    use crate::number::{Operator, Scalar};
    use crate::tree::Program;

    /// `n` times the first number, plus the second.
    type Linear = (i64, i64);

    /// The index `along * i + across * j + start`.
    #[derive(Clone, Copy, Debug)]
    struct Index {
        along: Linear,
        across: Linear,
        start: Linear,
    }

    /// The guards for `for (i < count) for (j < inner) u[stored] = u[loaded]`.
    fn guards(count: Linear, inner: Linear, stored: Index, loaded: Index) -> Option<BTreeSet<Guard>> {
        let mut values = Values::new(&Program::default());
        let [n, i, j] =
            [Op::Phi, Op::Counter, Op::Counter].map(|op| values.source(op, Kind::Number(Scalar::INT), None));
        let linear = |values: &mut Values, (factor, constant): Linear| {
            values
                .evaluate(&(&(&Polynomial::atom(n) * &Polynomial::constant(factor)) + &Polynomial::constant(constant)))
        };
        let [stored, loaded] = [stored, loaded].map(|index| {
            let mut sum = linear(&mut values, index.start);
            for (slope, counter) in [(index.along, i), (index.across, j)] {
                let slope = linear(&mut values, slope);
                let term = values.binary(Operator::Multiply, slope, counter);
                sum = values.binary(Operator::Add, sum, term);
            }
            let row = values.add(Op::Start(Object::Argument(0)), Kind::Pointer);
            values.offset(row, sum, 8)
        });
        let value = values.source(Op::Load(loaded), Kind::Number(Scalar::Double), None);
        let body = vec![Statement::Let(value), Statement::Store { address: stored, value }];
        let body = vec![Statement::For(For { counter: j, count: linear(&mut values, inner), body })];
        let repeated = For { counter: i, count: linear(&mut values, count), body };
        independence(&values, &repeated, &[0])
    }

    fn holds(guard: &Guard, n: i64) -> bool {
        let at = |it: &Polynomial| -> i64 {
            it.terms().map(|(factors, coefficient)| i64::from(coefficient) * n.pow(factors.len() as u32)).sum()
        };
        match guard {
            Guard::AtLeast(a, b) => at(a) >= at(b),
            Guard::Beyond(a, b) => at(a).abs() >= at(b),
            Guard::Distinct(..) => false,
        }
    }

    fn iterations_meet(count: Linear, inner: Linear, stored: Index, loaded: Index, n: i64) -> bool {
        let at = |(factor, constant): Linear| factor * n + constant;
        let iterations = || (0..at(count)).flat_map(|i| (0..at(inner)).map(move |j| (i, j)));
        let place = |index: Index, i: i64, j: i64| at(index.along) * i + at(index.across) * j + at(index.start);
        let writers: HashMap<i64, i64> = iterations().map(|(i, j)| (place(stored, i, j), i)).collect();
        let is_anothers = |index, i, j| writers.get(&place(index, i, j)).is_some_and(|writer| *writer != i);
        iterations().any(|(i, j)| is_anothers(stored, i, j) || is_anothers(loaded, i, j))
    }

    #[test]
    fn no_two_iterations_meet_where_the_guards_hold() {
        let slopes = [(0, 1), (0, -1), (0, 4), (1, 0), (1, 1), (-1, 0)];
        let starts = [(0, 0), (0, 1), (0, 4), (1, 0), (2, -1)];
        let mut shown = 0;
        for (count, inner) in [((1, 0), (1, 0)), ((1, 0), (0, 4)), ((0, 4), (1, 0)), ((1, 1), (1, 1))] {
            for along in slopes {
                for (across, other) in slopes.into_iter().chain([(0, 0)]).flat_map(|it| [(it, it), (it, (0, 0))]) {
                    for start in starts {
                        let stored = Index { along, across, start: (0, 0) };
                        let loaded = Index { along, across: other, start };
                        let Some(guards) = guards(count, inner, stored, loaded) else { continue };
                        for n in (-2..7).filter(|n| guards.iter().all(|guard| holds(guard, *n))) {
                            shown += 1;
                            assert!(
                                !iterations_meet(count, inner, stored, loaded, n),
                                "{count:?} {inner:?} {stored:?} {loaded:?} {n}"
                            );
                        }
                    }
                }
            }
        }
        assert!(shown > 1000);
    }
}
