//! Each block's own numbering of the rows that it reaches.

use std::ops::Range;

use super::request::StagedDat;
use super::{Request, StagedPlan, Tables};
use crate::base::Local;
use crate::mesh::Mesh;
use crate::mesh::layout::{self, Rows, RowsMut};

/// A set of numbers below a bound that knows each one's place, and empties in constant time.
pub struct Distinct {
    members: Vec<i32>,
    /// A number's place in `members`; anything for one that is not there.
    places: Vec<u32>,
}

impl Distinct {
    pub fn new(bound: usize) -> Self {
        Self { members: Vec::new(), places: vec![0; bound] }
    }

    pub fn members(&self) -> &[i32] {
        &self.members
    }

    pub fn clear(&mut self) {
        self.members.clear();
    }

    /// Returns the number's place.
    pub fn insert(&mut self, number: usize) -> usize {
        let place = &mut self.places[number];
        if self.members.get(*place as usize) != Some(&(number as i32)) {
            *place = self.members.len() as u32;
            self.members.push(number as i32);
        }
        *place as usize
    }

    fn sort(&mut self) {
        self.members.sort_unstable();
        for (&number, place) in self.members.iter().zip(0..) {
            self.places[number as usize] = place;
        }
    }
}

/// An active argument of a staged dat.
pub struct StagedArg<'a> {
    pub position: usize,
    /// Its part of the table of places.
    pub places: Range<usize>,
    entries: Rows<'a, Local>,
    slot: usize,
    /// The rows that it could reach.
    bound: usize,
}

impl StagedArg<'_> {
    pub fn rows(&self, elements: Range<usize>) -> impl Iterator<Item = usize> {
        self.entries.slice(elements).iter().map(|entries| entries[self.slot].index())
    }
}

impl StagedDat {
    pub(super) fn active_args<'a>(&self, mesh: &'a Mesh, request: &Request) -> Vec<StagedArg<'a>> {
        let arg = |(position, places): &(usize, Range<usize>)| {
            let (map, slot) = request.args[*position].via?;
            let entries = mesh[map].local();
            let bound = mesh[mesh[map].to].sizes.total();
            Some(StagedArg { position: *position, places: places.clone(), entries, slot, bound })
        };
        self.args.iter().filter_map(arg).collect()
    }
}

impl StagedPlan {
    pub(super) fn number_rows(&mut self, mesh: &Mesh, request: &Request) {
        let dats = request.staged_dats(mesh);
        let blocks = self.blocks().collect::<Vec<_>>();
        let capacity = dats.last().map_or(0, |dat| dat.rows.end);
        let cells = layout::extent(blocks.len(), dats.len());
        let tables = &mut self.tables;
        // C expects space for the worst case. The part that stays untouched takes no memory.
        tables.rows = vec![0; capacity];
        tables.places = vec![0; capacity];
        tables.row_starts = vec![0; cells];
        tables.row_counts = vec![0; cells];
        for (nth, dat) in dats.iter().enumerate() {
            let args = dat.active_args(mesh, request);
            let mut reached = Distinct::new(args.iter().map(|arg| arg.bound).max().unwrap_or(0));
            let mut used = 0;
            for (block, elements) in blocks.iter().enumerate() {
                number_block(elements, &args, &mut reached, &mut tables.places);
                let rows = reached.members();
                tables.rows[dat.rows.clone()][used..][..rows.len()].copy_from_slice(rows);
                RowsMut::new(&mut tables.row_starts, dats.len()).row(block)[nth] = used as i32;
                RowsMut::new(&mut tables.row_counts, dats.len()).row(block)[nth] = rows.len() as i32;
                used += rows.len();
            }
        }
    }
}

fn number_block(elements: &Range<usize>, args: &[StagedArg<'_>], reached: &mut Distinct, places: &mut [i16]) {
    reached.clear();
    for row in args.iter().flat_map(|arg| arg.rows(elements.clone())) {
        _ = reached.insert(row);
    }
    reached.sort();
    for arg in args {
        let places = &mut places[arg.places.clone()][elements.clone()];
        for (place, row) in places.iter_mut().zip(arg.rows(elements.clone())) {
            *place = reached.places[row] as i16;
        }
    }
}

impl Tables {
    /// Where a block's rows lie in the part of the `nth` of `dats`.
    pub fn row_range(&self, block: usize, nth: usize, dats: &[StagedDat]) -> Range<usize> {
        let [start, count] =
            [&self.row_starts, &self.row_counts].map(|table| Rows::new(table, dats.len()).row(block)[nth] as u32);
        start as usize..start as usize + count as usize
    }

    pub(super) fn rows_of(&self, block: usize, nth: usize, dats: &[StagedDat]) -> &[i32] {
        &self.rows[dats[nth].rows.clone()][self.row_range(block, nth, dats)]
    }
}
