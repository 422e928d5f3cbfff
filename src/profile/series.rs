//! The records of one loop or activity, which can be made fewer without changing their sums.

use super::format::Record;

/// Consecutive records. Each but the last stands for `launches_each` launches.
#[derive(Debug)]
pub struct Series {
    records: Vec<Record>,
    launches_each: u64,
}

impl Default for Series {
    fn default() -> Self {
        Self { records: Vec::new(), launches_each: 1 }
    }
}

impl Series {
    /// Adds a launch, and returns whether that took a new record.
    pub fn push(&mut self, launch: Record) -> bool {
        let Some(last) = self.records.last_mut().filter(|last| last.count < self.launches_each) else {
            self.records.push(launch);
            return true;
        };
        absorb(last, &launch);
        false
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Merges the records in pairs.
    pub fn halve(&mut self) {
        let records = std::mem::take(&mut self.records);
        self.launches_each *= 2;
        for record in records {
            self.push(record);
        }
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }
}

/// Adds a later record to an earlier one.
pub fn absorb(sum: &mut Record, later: &Record) {
    sum.count += later.count;
    sum.end = later.end;
    sum.add_figures(later);
    // The count of only some launches would pass for that of all.
    sum.counters.retain(|name, count| later.counters.get(name).map(|more| *count += more).is_some());
}
