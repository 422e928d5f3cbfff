//! The order that a set had before a renumbering which the program must not notice.
//!
//! That former order is the declared one, but for the core elements coming first. It follows from the set's origins, and
//! few programs have a loop that needs it, so it is worked out on demand.

use std::sync::{Arc, OnceLock};

use super::{Origin, Set, layout};
use crate::base::Local;

/// Marks a set whose present order is hidden. It holds until the set's rows move again.
#[derive(Debug, Default)]
pub struct HiddenOrder {
    rows: OnceLock<Arc<Vec<Local>>>,
    /// `None` if they are the origins, as on one rank.
    numbers: OnceLock<Option<Vec<Local>>>,
}

impl Set {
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
        let others: Vec<Local> = rows.extract_if(.., |row| row.index() >= self.sizes.core).collect();
        rows.extend(others);
        rows
    }
}
