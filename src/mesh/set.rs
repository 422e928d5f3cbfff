//! A set, and the order of its rows.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::layout;
use crate::base::{DatId, Global, Local, MapId, Result, ensure};
use crate::sys::huge;

/// How many rows of a set a rank has. In storage order they are core, other owned, exec halo and non-exec halo.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    /// Owned elements that reach only owned ones, through every map.
    pub core: usize,
    /// All owned elements.
    pub owned: usize,
    /// Other ranks' elements that reach owned ones, and so run here too.
    pub exec: usize,
    /// Other ranks' elements that are only read.
    pub nonexec: usize,
}

impl Sizes {
    /// The sizes of a set without halos.
    pub fn whole(owned: usize) -> Self {
        Self { core: owned, owned, exec: 0, nonexec: 0 }
    }

    /// The rows that a loop may run on, which are those that maps have.
    pub fn runnable(self) -> usize {
        self.owned + self.exec
    }

    /// The rows that dats have.
    pub fn total(self) -> usize {
        self.runnable() + self.nonexec
    }
}

/// A set of mesh elements.
#[derive(Debug, Default)]
pub struct Set {
    /// Its name, which need not be unique.
    pub name: String,
    /// How many elements this rank declared.
    pub declared: usize,
    /// How many it has now.
    pub sizes: Sizes,
    /// Each owned row's place in the declared order; `None` while the rows are those declared.
    pub origin: Option<Origin>,
    /// Present while its rows are in an order that the program must not notice.
    pub hidden: Option<HiddenOrder>,
    /// Whether it is a block's, whose owners and order no partitioner or renumbering may change.
    pub is_pinned: bool,
    /// The maps that have a row for each of its elements.
    pub maps_from: Vec<MapId>,
    /// The maps whose entries are its elements.
    pub maps_to: Vec<MapId>,
    /// The dats on it, by name.
    pub(super) dats: BTreeSet<(String, DatId)>,
}

/// Marks a set whose renumbering the program must not notice. It holds until the set's rows move again.
///
/// The former order is the declared one, but for the core elements coming first. It follows from the set's origins, and
/// few programs have a loop that needs it, so it is worked out on demand.
#[derive(Debug, Default)]
pub struct HiddenOrder {
    rows: OnceLock<Arc<Vec<Local>>>,
    /// `None` if they are the origins, as on one rank.
    numbers: OnceLock<Option<Vec<Local>>>,
}

impl Set {
    /// Takes new sizes, if C can still count them.
    pub fn resize(&mut self, sizes: Sizes) -> Result<()> {
        let name = &self.name;
        let total = sizes.total();
        let limit = Local::LIMIT;
        ensure!(total <= limit, "set {name:?} would have {total} elements on one rank, but the limit is {limit}");
        self.sizes = sizes;
        Ok(())
    }

    /// If its order is hidden: all its rows, in their former order. Halo rows have not moved.
    pub fn former_rows(&self) -> Option<&Arc<Vec<Local>>> {
        Some(self.hidden.as_ref()?.rows.get_or_init(|| {
            let mut rows = self.rows_as_declared();
            rows.extend((self.sizes.owned..self.sizes.total()).map(Local::new));
            Arc::new(rows)
        }))
    }

    /// If its order is hidden: the number that the program knows each row by.
    pub fn former_numbers(&self) -> Option<&[Local]> {
        let origins = self.origin.as_ref().map_or(&[][..], Origin::as_local);
        let numbers = self.hidden.as_ref()?.numbers.get_or_init(|| {
            let is_all_core = origins.len() == self.sizes.core && origins.len() == self.sizes.total();
            if is_all_core && origins.iter().all(|number| number.index() < origins.len()) {
                return None;
            }
            self.former_rows().map(|rows| layout::inverse(rows))
        });
        Some(numbers.as_deref().unwrap_or(origins))
    }

    /// The core rows in declared order, and then the other owned ones likewise.
    pub fn rows_as_declared(&self) -> Vec<Local> {
        let mut rows: Vec<Local> = (0..self.sizes.owned).map(Local::new).collect();
        let Some(origin) = &self.origin else { return rows };
        let first = origin.iter().min().map_or(0, |first| first.0);
        if origin.iter().all(|number| number.0 - first < rows.len() as u64) {
            for (row, number) in origin.iter().enumerate() {
                rows[(number.0 - first) as usize] = Local::new(row);
            }
        } else {
            rows.sort_unstable_by_key(|row| origin.of(row.index()));
        }
        layout::core_first(rows, self.sizes.core)
    }
}

/// Each owned row's place in the declared order. It takes 32 bits a row where that is enough.
#[derive(Debug)]
pub struct Origin {
    /// Empty if a number does not fit.
    narrow: Vec<u32>,
    /// Made only if a number needs it, or the program asks for it.
    wide: OnceLock<Vec<Global>>,
}

impl Origin {
    /// The origins of rows, in storage order.
    pub fn new(numbers: impl ExactSizeIterator<Item = Global> + Clone) -> Self {
        if numbers.clone().all(|number| u32::try_from(number.0).is_ok()) {
            Self { narrow: huge::collect(numbers.map(|number| number.0 as u32)), wide: OnceLock::new() }
        } else {
            Self { narrow: Vec::new(), wide: huge::collect(numbers).into() }
        }
    }

    /// The origins of a block that was declared from number `first` on, and has moved into `order`.
    pub fn of_order(order: Vec<Local>, first: Global) -> Self {
        if first == Global(0) {
            return Self { narrow: bytemuck::cast_vec(order), wide: OnceLock::new() };
        }
        Self::new(order.iter().map(|row| Global(first.0 + u64::from(row.0))))
    }

    /// One row's.
    pub fn of(&self, row: usize) -> Global {
        self.narrow.get(row).map_or_else(|| self.as_slice()[row], |&number| Global(number.into()))
    }

    /// All rows', in storage order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Global> + Clone {
        (0..self.wide.get().map_or(self.narrow.len(), Vec::len)).map(|row| self.of(row))
    }

    pub fn to_vec(&self) -> Vec<Global> {
        huge::collect(self.iter())
    }

    /// The same, as a table that is kept, and stays at its address.
    pub fn as_slice(&self) -> &[Global] {
        self.wide.get_or_init(|| self.to_vec())
    }

    /// The same as rows of one rank; empty if a number does not fit.
    pub fn as_local(&self) -> &[Local] {
        bytemuck::cast_slice(&self.narrow)
    }

    /// The tables whose rows must move with the set's. Either may be empty.
    pub fn tables_mut(&mut self) -> (&mut [u32], &mut [Global]) {
        (&mut self.narrow, self.wide.get_mut().map_or(&mut [], Vec::as_mut_slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_64_bits_only_if_they_need_them() {
        for (first, narrow_rows) in [(0, 3), (u64::from(u32::MAX) - 2, 3), (u64::from(u32::MAX) - 1, 0)] {
            let mut origin = Origin::of_order(vec![Local(2), Local(0), Local(1)], Global(first));
            let expected = [2, 0, 1].map(|row| Global(first + row));
            assert_eq!(origin.to_vec(), expected);
            let (narrow, wide) = origin.tables_mut();
            assert_eq!((narrow.len(), wide.len()), (narrow_rows, 3 - narrow_rows));
            assert_eq!(origin.as_slice(), expected);
        }
    }
}
