//! The loops of a fused kernel, which is laid out as one loop with all their arguments.

use std::ops::Range;

use super::known::Known;
use super::names;
use super::workspace::LARGEST_COPIED_ROW;
use crate::pattern::fusion::{Fate, Fusion, VisitList};
use crate::pattern::{ArgPattern, Field, Record};

#[derive(Debug)]
pub struct Fused {
    pub fusion: Fusion,
    /// What each stage is compiled for, by that loop's own positions.
    pub known: Vec<Known>,
}

impl Fused {
    fn args(&self, stage: usize) -> Range<usize> {
        self.fusion.stages[stage].args.clone()
    }

    /// Whether the argument at `position` belongs to a loop that is gathered.
    pub(super) fn is_gathered(&self, position: usize) -> bool {
        self.fusion.stages.iter().any(|stage| stage.gather.is_some() && stage.args.contains(&position))
    }

    pub(super) fn has_atomics(&self) -> bool {
        self.fusion.pattern.dats().any(|(at, arg)| arg.indirect && arg.access.writes() && !self.is_gathered(at))
    }

    /// Whether a thread can hold each row, and all arguments on a dat take that in one shape.
    pub(super) fn has_plain_rows(&self) -> bool {
        let pattern = &self.fusion.pattern;
        let shape = |arg: &ArgPattern| (arg.dim, arg.value_bytes, arg.soa);
        let is_plain = |arg: &ArgPattern| {
            arg.row_bytes() <= LARGEST_COPIED_ROW && shape(arg) == shape(&pattern.0[arg.same_dat_as])
        };
        pattern.dats().all(|(_, arg)| is_plain(arg))
    }

    /// Whether a gathered loop reduces into the `record`, or stores directly. It would do so in each of an element's visits.
    pub(super) fn repeats_effects(&self, record: &Record) -> bool {
        let is_direct_store = |arg: &ArgPattern| !arg.indirect && arg.access.writes();
        let stores = self.fusion.pattern.dats().filter(|(_, arg)| is_direct_store(arg)).map(|(position, _)| position);
        stores.chain(record.folded().map(|field| field.position)).any(|position| self.is_gathered(position))
    }

    /// The name of the global at `position`, if the kernel is compiled for its value.
    pub(super) fn known_global(&self, position: usize) -> Option<String> {
        let stage = self.fusion.stages.iter().position(|stage| stage.args.contains(&position))?;
        let name = self.known[stage].global(position - self.args(stage).start)?;
        Some(format!("{}::{name}", names::namespace(stage)))
    }

    /// Each list of visits, with its name and the words of a visit.
    pub(super) fn visit_lists(&self) -> Vec<(String, &VisitList, usize)> {
        let mut lists = Vec::new();
        for (number, stage) in self.fusion.stages.iter().enumerate() {
            let Some(gather) = &stage.gather else { continue };
            for list in &gather.lists {
                let words = gather.words(list, &self.fusion.pattern, stage.args.clone());
                lists.push((names::visits(number, list), list, words.len()));
            }
        }
        lists
    }

    /// The dats whose held rows go to tables of their own.
    pub(super) fn outputs(&self) -> impl Iterator<Item = usize> {
        self.fusion.rows.iter().filter(|row| row.fate == Fate::Stored).map(|row| row.dat)
    }

    /// Each folded field of a stage, as its place in that loop's own record and in the kernel's `record`.
    pub(super) fn fields_of(
        &self,
        stage: usize,
        record: &Record,
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let args = self.args(stage);
        record.folded().filter(move |field| args.contains(&field.position)).scan(0usize, |end, field| {
            let start = end.next_multiple_of(field.alignment());
            *end = start + field.bytes.len();
            Some((start..*end, field.bytes.clone()))
        })
    }

    /// A stage's share of `items`, which has one for each component of the `fields`.
    pub(super) fn share<'a, T>(&self, stage: usize, items: Vec<T>, fields: impl Iterator<Item = &'a Field>) -> Vec<T> {
        let owners = fields.flat_map(|field| std::iter::repeat_n(field.position, field.dim));
        owners.zip(items).filter(|(owner, _)| self.args(stage).contains(owner)).map(|(_, item)| item).collect()
    }
}
