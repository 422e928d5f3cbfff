//! Evenly spaced coordinates on one axis.

use std::ops::Range;

/// At least one coordinate. The step of a single one is 1, so that equal spans look alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    start: i64,
    step: i64,
    count: i64,
}

/// How a coordinate outside a span is brought into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// It is not.
    None,
    /// The span repeats.
    Wrap,
    /// The span is mirrored half a step past its ends.
    Mirror,
    /// The span is mirrored at its ends.
    Reflect,
}

/// The greatest common divisor g of two numbers that are not negative, and an x with a x = g, modulo b.
fn euclid(a: i64, b: i64) -> (i64, i64) {
    let mut g = a;
    let mut rest = b;
    let mut x = 1;
    let mut next = 0;
    while rest != 0 {
        (x, next) = (next, x - g / rest * next);
        (g, rest) = (rest, g % rest);
    }
    (g, x)
}

impl Span {
    pub const ORIGIN: Self = Self { start: 0, step: 1, count: 1 };
    /// More than any region covers.
    pub const EVERYWHERE: Self = Self { start: -(1 << 60), step: 1, count: 1 << 61 };

    /// The coordinates from `start` up to, but without, `stop`, if there are any. The step is positive.
    pub fn new(start: i64, stop: i64, step: i64) -> Option<Self> {
        let count = (start < stop).then(|| (stop - 1 - start) / step + 1)?;
        Some(Self { start, step: if count == 1 { 1 } else { step }, count })
    }

    #[inline]
    pub fn count(self) -> i64 {
        self.count
    }

    /// The distance from one to the next.
    pub fn step(self) -> i64 {
        self.step
    }

    #[inline]
    pub fn at(self, index: i64) -> i64 {
        self.start + index * self.step
    }

    pub fn first(self) -> i64 {
        self.start
    }

    #[inline]
    pub fn last(self) -> i64 {
        self.at(self.count - 1)
    }

    /// The position of a coordinate, if it is one of these.
    #[inline]
    pub fn index_of(self, coordinate: i64) -> Option<i64> {
        let past = coordinate.wrapping_sub(self.start) as u64;
        let index = match self.step as u64 {
            1 => past,
            step if step.is_power_of_two() => (past & (step - 1) == 0).then(|| past >> step.trailing_zeros())?,
            step => past.is_multiple_of(step).then(|| past / step)?,
        };
        (index < self.count as u64).then_some(index as i64)
    }

    /// How many of the coordinates are less than this one.
    #[inline]
    pub fn count_below(self, coordinate: i64) -> i64 {
        if coordinate <= self.start { 0 } else { self.count.min((coordinate - 1 - self.start) / self.step + 1) }
    }

    pub fn moved(self, by: i64) -> Self {
        Self { start: self.start + by, ..self }
    }

    /// The coordinates below `at`, and the others.
    pub fn split(self, at: i64) -> [Option<Self>; 2] {
        let middle = self.at(self.count_below(at));
        [Self::new(self.start, middle, self.step), Self::new(middle, self.last() + 1, self.step)]
    }

    /// The coordinates that lie in a range.
    pub fn within(self, range: Range<i64>) -> Option<Self> {
        Self::new(self.at(self.count_below(range.start)), range.end.min(self.last() + 1), self.step)
    }

    /// The coordinates that both have, by the Chinese remainder theorem.
    pub fn intersection(self, other: Self) -> Option<Self> {
        let low = self.start.max(other.start);
        let high = self.last().min(other.last());
        if self.step == 1 && other.step == 1 {
            return Self::new(low, high + 1, 1);
        }
        let (divisor, inverse) = euclid(self.step, other.step);
        let gap = other.start - self.start;
        if low > high || gap % divisor != 0 {
            return None;
        }
        let [own_step, period] = [self.step, other.step / divisor].map(i128::from);
        let common = i128::from(self.start) + (i128::from(gap / divisor) * i128::from(inverse)) % period * own_step;
        let first = i128::from(low) + (common - i128::from(low)).rem_euclid(own_step * period);
        Self::new(first.try_into().ok()?, high + 1, (own_step * period).try_into().unwrap_or(i64::MAX))
    }

    /// Disjoint spans of the coordinates that `other` lacks.
    pub fn without(self, other: Self) -> Vec<Self> {
        let Some(part) = self.intersection(other) else { return vec![self] };
        let mut rest = vec![Self::new(self.start, part.start, self.step)];
        // What lies between the part's coordinates is either a span for each gap, or one for each place in a gap.
        let gaps = part.count - 1;
        let in_each = part.step / self.step - 1;
        if gaps <= in_each {
            rest.extend((0..gaps).map(|gap| Self::new(part.at(gap) + self.step, part.at(gap + 1), self.step)));
        } else {
            rest.extend((1..=in_each).map(|place| Self::new(part.start + place * self.step, part.last(), part.step)));
        }
        rest.push(Self::new(part.last() + self.step, self.last() + 1, self.step));
        rest.into_iter().flatten().collect()
    }

    /// The least span that has the coordinates of both.
    pub fn hull(self, other: Self) -> Self {
        let spacing = |span: Self| if span.count == 1 { 0 } else { span.step };
        let step = euclid(euclid(spacing(self), spacing(other)).0, (self.start - other.start).abs()).0.max(1);
        Self::new(self.start.min(other.start), self.last().max(other.last()) + 1, step).unwrap_or(self)
    }

    /// The span that two disjoint ones make up, if they do.
    pub fn joined(self, other: Self) -> Option<Self> {
        Some(self.hull(other)).filter(|hull| hull.count == self.count + other.count)
    }

    /// Brings a coordinate that lies beyond the ends between them.
    #[inline]
    pub fn fold(self, coordinate: i64, how: Fold) -> i64 {
        if how == Fold::None || (self.start..=self.last()).contains(&coordinate) {
            return coordinate;
        }
        let past = coordinate.saturating_sub(self.start);
        let length = self.count * self.step;
        let there_and_back = |period: i64, turn: i64| {
            let place = past.rem_euclid(period.max(1));
            if place < length { place } else { turn - place }
        };
        self.start
            + match how {
                Fold::Mirror => there_and_back(2 * length, 2 * length - self.step),
                Fold::Reflect => there_and_back(2 * (length - self.step), 2 * (length - self.step)),
                _ => past.rem_euclid(length),
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_reach_past_a_whole_period() {
        let folded = |how| (-8..=12).step_by(2).map(|at| Span::new(0, 6, 2).unwrap().fold(at, how)).collect::<Vec<_>>();
        assert_eq!(folded(Fold::Wrap), [4, 0, 2, 4, 0, 2, 4, 0, 2, 4, 0]);
        assert_eq!(folded(Fold::Mirror), [4, 4, 2, 0, 0, 2, 4, 4, 2, 0, 0]);
        assert_eq!(folded(Fold::Reflect), [0, 2, 4, 2, 0, 2, 4, 2, 0, 2, 4]);
        assert!([Fold::Wrap, Fold::Mirror, Fold::Reflect].iter().all(|&how| Span::ORIGIN.fold(-3, how) == 0));
    }

    #[test]
    fn the_widest_steps_do_not_overflow() {
        let [low, high] = [i32::MIN, i32::MAX].map(i64::from);
        let [a, b] = [high, high - 1].map(|step| Span::new(low, high, step).unwrap());
        assert_eq!(a.intersection(b), Span::new(low, low + 1, 1));
        assert_eq!(a.intersection(Span::EVERYWHERE), Some(a));
    }
}
