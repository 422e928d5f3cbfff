//! A selection as the program puts it together.
//!
//! Programs build a coastline by a union or a difference for each row, and each result is a new value. Working out every
//! one would cost the square of their number. So the edits wait, and are applied when a result is first used.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashSet;

use super::{Combination, Selection};
use crate::base::Result;
use crate::grid::{Point, check_size};

/// Takes some points or elements away, and then adds some.
struct Edit {
    removed: Arc<Selection>,
    added: Arc<Selection>,
    /// The unions and differences that it stands for.
    count: usize,
}

impl Edit {
    fn apply(&self, to: &Selection) -> Selection {
        to.combine(&self.removed, Combination::Difference).combine(&self.added, Combination::Union)
    }

    fn followed_by(&self, next: &Self) -> Self {
        let removed = self.removed.combine(&next.removed, Combination::Union);
        Self { removed: Arc::new(removed), added: Arc::new(next.apply(&self.added)), count: self.count + next.count }
    }
}

/// A selection, and the edits that are still to be applied to it.
pub struct Recipe {
    start: Arc<Selection>,
    /// Each stands for more than the next, like the digits of a binary counter, so they are few.
    edits: Vec<Arc<Edit>>,
    /// No less than the size of the result.
    most: u64,
    result: OnceLock<Arc<Selection>>,
    /// A list's elements, once the program has asked for one.
    members: OnceLock<FxHashSet<i64>>,
}

impl Recipe {
    pub fn new(selection: Selection) -> Self {
        let most = selection.size();
        Self::with_edits(Arc::new(selection), Vec::new(), most)
    }

    fn with_edits(start: Arc<Selection>, edits: Vec<Arc<Edit>>, most: u64) -> Self {
        let result = if edits.is_empty() { OnceLock::from(Arc::clone(&start)) } else { OnceLock::new() };
        Self { start, edits, most, result, members: OnceLock::new() }
    }

    pub fn selection(&self) -> &Arc<Selection> {
        self.result.get_or_init(|| {
            self.edits.iter().fold(Arc::clone(&self.start), |selection, edit| Arc::new(edit.apply(&selection)))
        })
    }

    /// Whether it has a point, or the element that is the point's first coordinate.
    pub fn contains(&self, point: &Point) -> bool {
        match &**self.selection() {
            Selection::Points(region) => region.contains(point),
            Selection::Elements(elements) => {
                self.members.get_or_init(|| elements.iter().copied().collect()).contains(&point[0])
            }
        }
    }

    /// The unions and differences that still wait.
    fn waiting(&self) -> usize {
        if self.result.get().is_some() { 0 } else { self.edits.iter().map(|edit| edit.count).sum() }
    }

    pub fn combine(&self, other: &Self, how: Combination) -> Result<Self> {
        self.start.check_combines_with(&other.start)?;
        // Unlike a list's, the order of points does not depend on which comes first.
        let is_list = matches!(*self.start, Selection::Elements(_));
        if how == Combination::Union && !is_list && other.waiting() > self.waiting() {
            return other.combine(self, how);
        }
        let operand = Arc::clone(other.selection());
        let nothing = Arc::new(operand.emptied());
        let combined = match how {
            Combination::Union => self.edited(Edit { removed: nothing, added: operand, count: 1 }),
            Combination::Difference => self.edited(Edit { removed: operand, added: nothing, count: 1 }),
            Combination::Intersection => Self::new(self.selection().combine(&operand, how)),
        };
        check_size(combined.most).or_else(|_| check_size(combined.selection().size()))?;
        Ok(combined)
    }

    fn edited(&self, mut edit: Edit) -> Self {
        let (start, mut edits) = match self.result.get() {
            Some(result) => (result, Vec::new()),
            None => (&self.start, self.edits.clone()),
        };
        let most = self.most.saturating_add(edit.added.size());
        while let Some(earlier) = edits.pop_if(|earlier| earlier.count <= edit.count) {
            edit = earlier.followed_by(&edit);
        }
        edits.push(Arc::new(edit));
        Self::with_edits(Arc::clone(start), edits, most)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::grid::Region;
    use crate::testing::seeded;

    fn members(selection: &Selection) -> Vec<i64> {
        match selection {
            Selection::Points(region) => region.points().map(|point| point[0]).collect(),
            Selection::Elements(elements) => elements.clone(),
        }
    }

    proptest! {
        #![proptest_config(seeded(128))]

        #[test]
        fn edits_that_wait_give_what_they_would_at_once(
            steps in prop::collection::vec((0..12, 0..30i64, 1..9i64, prop::bool::weighted(0.1)), 1..40),
            is_list: bool,
        ) {
            let some = |start: i64, count: i64| match is_list {
                true => Selection::list((start..start + count).rev()),
                false => Selection::Points(Region::of_ranges(&[[start, start + count, 1]]).unwrap()),
            };
            let mut expected = some(5, 20);
            let mut recipe = Recipe::new(expected.clone());
            for (kind, start, count, is_looked_at) in steps {
                let operand = Recipe::new(some(start, count));
                let (first, second, how) = match kind {
                    0 => (&recipe, &operand, Combination::Intersection),
                    1 | 2 => (&operand, &recipe, Combination::Union),
                    3..7 => (&recipe, &operand, Combination::Difference),
                    _ => (&recipe, &operand, Combination::Union),
                };
                expected = match kind {
                    1 | 2 => operand.selection().combine(&expected, how),
                    _ => expected.combine(operand.selection(), how),
                };
                recipe = first.combine(second, how).unwrap();
                if is_looked_at {
                    prop_assert_eq!(recipe.contains(&[12, 0, 0, 0]), members(&expected).contains(&12));
                }
            }
            prop_assert_eq!(members(recipe.selection()), members(&expected));
        }
    }
}
