//! Rows that follow from a point's coordinates.

use std::hash::{Hash, Hasher};

use crate::base::{Result, ensure};
use crate::grid::{AXES, Fold, Point, Space, moved};

/// A map of points: each coordinate of the image is a sum of multiples of the point's, and a shift.
#[derive(Clone, Debug, Hash)]
pub struct Affine {
    factors: [Point; AXES],
    shift: Point,
}

impl Affine {
    /// Each row has a factor for each coordinate of the point, and then the shift.
    pub fn new<'a>(rows: impl Iterator<Item = &'a [i32]>) -> Self {
        let mut map = Self { factors: Default::default(), shift: Default::default() };
        for (axis, (&shift, factors)) in rows.filter_map(<[i32]>::split_last).enumerate() {
            map.shift[axis] = shift.into();
            for (entry, &factor) in map.factors[axis].iter_mut().zip(factors) {
                *entry = factor.into();
            }
        }
        map
    }

    /// A point's image. It saturates, and is then in no region.
    pub fn image(&self, point: &Point) -> Point {
        let add = |sum: i64, (factor, coordinate): (&i64, &i64)| sum.saturating_add(factor.saturating_mul(*coordinate));
        std::array::from_fn(|axis| self.factors[axis].iter().zip(point).fold(self.shift[axis], add))
    }
}

/// y(p) is the sum of weight x(fold(map(p) + offset)).
#[derive(Clone, Debug)]
pub struct Formula {
    pub(super) map: Option<Affine>,
    pub(super) folds: [Fold; AXES],
    pub(super) terms: Vec<(Point, f64)>,
}

impl Hash for Formula {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.map, self.folds).hash(state);
        for (offset, weight) in &self.terms {
            (offset, weight.to_bits()).hash(state);
        }
    }
}

pub(super) fn check_finite(value: f64, what: &str) -> Result<f64> {
    ensure!(value.is_finite(), "{what} is {value}, but must be finite");
    Ok(value)
}

impl Formula {
    /// A copy of the point itself, folded alike on all axes.
    pub fn folding(fold: Fold) -> Self {
        Self { map: None, folds: [fold; AXES], terms: vec![(Point::default(), 1.0)] }
    }

    /// A copy of the point's image.
    pub fn mapping(map: Affine) -> Self {
        Self { map: Some(map), ..Self::folding(Fold::None) }
    }

    /// A weighted sum of the point's neighbours.
    pub fn weighing(offsets: &[Point], weights: &[f64]) -> Result<Self> {
        let terms =
            offsets.iter().zip(weights).map(|(&offset, &weight)| Ok((offset, check_finite(weight, "a weight")?)));
        Ok(Self { terms: terms.collect::<Result<_>>()?, ..Self::folding(Fold::None) })
    }

    /// Hands `add` the number in `source` and the weight of each term of a point's row.
    #[inline]
    pub(super) fn for_each_term(&self, point: &Point, source: &Space, mut add: impl FnMut(u64, f64)) -> Result<()> {
        let centre = self.map.as_ref().map_or(*point, |map| map.image(point));
        let core = source.core.as_ref().filter(|_| self.folds != [Fold::None; AXES]);
        for (offset, weight) in &self.terms {
            let mut read = moved(&centre, offset);
            if let Some(core) = core {
                read = std::array::from_fn(|axis| core.0[axis].fold(read[axis], self.folds[axis]));
            }
            add(source.number_of(&read)?, *weight);
        }
        Ok(())
    }
}
