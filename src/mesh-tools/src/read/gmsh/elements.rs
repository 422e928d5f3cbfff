//! The elements of one shape, their physical groups, and where each stands in the file.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use lop2::base::Result;
use lop2::mesh::layout::{self, Rows};
use rustc_hash::FxHashMap;

use super::Nodes;
use super::fields::Fields;
use super::lazy_vec::LazyVec;
use crate::read::Cursor;
use crate::shape::Shape;

pub struct Elements {
    pub shape: Shape,
    /// Rows of the file's nodes.
    pub nodes: LazyVec<u32>,
    /// A physical group of each element, or 0.
    pub tags: LazyVec<i32>,
    /// The further groups of those that have several.
    pub further_tags: Vec<(u32, i32)>,
    /// Whether some may be listed more than once, as version 2 lists an element for each of its groups.
    pub may_repeat: bool,
    runs: Vec<Run>,
    /// Which of the file's each one is, once repeats have been merged.
    originals: Vec<u32>,
}

/// Elements that follow one another in the file.
struct Run {
    first: usize,
    offset: usize,
    /// The bytes from one to the next, or 0 where each has a line.
    step: usize,
}

impl Elements {
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            shape,
            nodes: LazyVec::default(),
            tags: LazyVec::default(),
            further_tags: Vec::new(),
            may_repeat: false,
            runs: Vec::new(),
            originals: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.tags.len()
    }

    pub fn rows(&self) -> Rows<'_, u32> {
        Rows::new(&self.nodes, self.shape.corners())
    }

    /// Notes that the next elements stand at `offset`, and that `most` more may come in all.
    pub(super) fn start_run(&mut self, offset: usize, step: usize, most: usize) {
        if self.runs.is_empty() {
            self.nodes.expect(layout::extent(most, self.shape.corners()));
            self.tags.expect(most);
        }
        self.runs.push(Run { first: self.count(), offset, step });
    }

    /// Whether an element at `offset` of a binary file carries the last run on. A run's second element sets its step.
    pub(super) fn extends_run(&mut self, offset: usize) -> bool {
        let count = self.count();
        self.runs.last_mut().is_some_and(|run| {
            if count == run.first + 1 {
                run.step = offset - run.offset;
            }
            offset == run.offset + (count - run.first) * run.step
        })
    }

    /// Gives the next `count` elements their groups.
    #[inline]
    pub(super) fn add_tags(&mut self, count: usize, groups: &[i32]) {
        let first = self.count() as u32;
        let tags = self.tags.add(count);
        let Some((&tag, further)) = groups.split_first() else { return };
        tags.fill(tag);
        for &tag in further {
            self.further_tags.extend((first..first + count as u32).map(|element| (element, tag)));
        }
    }

    /// Reads an element's nodes, each by `number`, to the end of its record.
    #[inline(always)]
    pub(super) fn read_nodes(
        &mut self,
        fields: &mut Fields<'_>,
        nodes: &Nodes,
        number: impl Fn(&mut Fields<'_>) -> Result<u64>,
    ) -> Result<()> {
        for row in self.nodes.add(self.shape.corners()) {
            let start = fields.cursor.offset();
            let number = number(fields)?;
            *row = nodes.row(number).ok_or_else(|| unknown_node(&fields.cursor.moved_to(start), number))?;
        }
        fields.end("an element's nodes")
    }

    /// Where an element stands, given any place in its file.
    pub fn locate<'a>(&self, element: usize, file: &Cursor<'a>) -> Cursor<'a> {
        let element = self.originals.get(element).map_or(element, |&original| original as usize);
        let run = &self.runs[self.runs.partition_point(|run| run.first <= element) - 1];
        let mut cursor = file.moved_to(run.offset + (element - run.first) * run.step);
        for _ in (run.first..element).filter(|_| run.step == 0) {
            cursor.rest_of_line();
            cursor.skip_blanks();
        }
        cursor
    }

    /// Makes one element, of several groups, of those that are listed alike.
    pub fn merge_repeats(&mut self) {
        let mut seen = FxHashMap::default();
        let mut nodes = Vec::new();
        let mut tags = Vec::new();
        let rows = Rows::new(&self.nodes, self.shape.corners());
        for (original, (row, &tag)) in rows.iter().zip(self.tags.iter()).enumerate() {
            // A group may hold an element the other way round.
            let mut key = [0; 8];
            key[..row.len()].copy_from_slice(row);
            key.sort_unstable();
            match seen.entry(key) {
                Entry::Occupied(first) if tags[*first.get() as usize] == 0 => tags[*first.get() as usize] = tag,
                Entry::Occupied(first) => self.further_tags.push((*first.get(), tag)),
                Entry::Vacant(slot) => {
                    slot.insert(tags.len() as u32);
                    nodes.extend_from_slice(row);
                    tags.push(tag);
                    self.originals.push(original as u32);
                }
            }
        }
        self.further_tags.retain(|&(element, tag)| tag != 0 && tag != tags[element as usize]);
        self.nodes = nodes.into();
        self.tags = tags.into();
    }

    /// Each element, with each of its groups.
    pub fn memberships(&self) -> impl Iterator<Item = (u32, i32)> {
        (0..).zip(self.tags.iter().copied()).filter(|&(_, tag)| tag != 0).chain(self.further_tags.iter().copied())
    }

    /// Gives each element of several groups the tag of the smallest, which says most about it.
    pub fn prefer_small_groups(&mut self, sizes: &FxHashMap<i32, usize>) {
        let mut tags = std::mem::take(&mut self.tags).into_vec();
        let rank = |tag: i32| Reverse((sizes.get(&tag), tag));
        for (element, further) in &mut self.further_tags {
            if rank(*further) > rank(tags[*element as usize]) {
                std::mem::swap(further, &mut tags[*element as usize]);
            }
        }
        self.tags = tags.into();
    }
}

#[cold]
pub(super) fn unknown_node(place: &Cursor<'_>, number: u64) -> lop2::base::Error {
    place.error(format_args!("an element has node {number}, which no $Nodes before it lists"))
}
