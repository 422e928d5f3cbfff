//! Inverse maps: for each owned row of a set, a visit to every element that leads to it.
//!
//! Each thread takes a run of slices, and looks through the blocks of elements that reach those. So threads share no
//! memory, and the host never holds a whole list.

use std::ops::Range;

use super::member::MapSlot;
use crate::base::{Local, MapId, Result};
use crate::mesh::Mesh;
use crate::mesh::layout::{self, Rows};
use crate::pattern::fusion::{NO_VISIT, SLICE, VisitList};
use crate::renumber::Workers;
use crate::sys::Pool;

/// The elements whose rows are bounded together.
const BLOCK: usize = 256;
/// A list is made in rounds of about this size, but in few: on a scattered mesh each reads all of the map.
const ROUND_BYTES: usize = 8 << 20;
const MOST_ROUNDS: usize = 8;

/// The size of a list of visits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub visits: usize,
    /// The most that one row has.
    pub depth: usize,
    /// The sum of the slices' depths.
    pub layers: usize,
}

impl Extent {
    /// For the rows of some slices, which have these numbers of visits.
    fn of(degrees: &[u32]) -> Self {
        let of_slice = |degrees: &[u32]| {
            let depth = degrees.iter().max().map_or(0, |&most| most as usize);
            Self { visits: degrees.iter().sum::<u32>() as usize, depth, layers: depth }
        };
        degrees.chunks(SLICE).map(of_slice).fold(Self::default(), Self::join)
    }

    fn join(self, other: Self) -> Self {
        let depth = self.depth.max(other.depth);
        Self { visits: self.visits + other.visits, depth, layers: self.layers + other.layers }
    }
}

/// The sizes of a gather's lists.
#[derive(Debug)]
pub struct Census {
    /// Of one for all its sides.
    pub together: Extent,
    /// Of one for each.
    pub apart: Vec<Extent>,
}

impl Census {
    pub fn take(mesh: &Mesh, sides: &[MapSlot], pool: Option<&Pool>) -> Self {
        let workers = workers_for(mesh, sides, pool);
        let visits = Visits::new(mesh, sides, workers);
        let of_share = |slices: Range<usize>| {
            let rows = visits.rows_of(slices);
            let mut degrees = vec![vec![0; rows.len()]; sides.len()];
            visits.for_each(&rows, |row, _, side| degrees[side][row] += 1);
            let apart = degrees.iter().map(|degrees| Extent::of(degrees)).collect();
            let sums: Vec<u32> = (0..rows.len()).map(|row| degrees.iter().map(|degrees| degrees[row]).sum()).collect();
            Self { together: Extent::of(&sums), apart }
        };
        let shares = workers.map(workers.shares(visits.slices()), of_share);
        shares.into_iter().reduce(Self::join).expect("there is a worker")
    }

    fn join(self, other: Self) -> Self {
        let apart = self.apart.into_iter().zip(other.apart).map(|(mine, theirs)| mine.join(theirs)).collect();
        Self { together: self.together.join(other.together), apart }
    }
}

/// What a word of a visit holds: [`crate::pattern::fusion::Word`], in terms of the mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Element,
    Entry(MapSlot),
    OtherSide(usize),
}

/// The order of a row's visits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Stored,
    /// That of the numbers which the program knows the elements by.
    Numbered,
}

/// All that decides the contents of a list of visits, so that loops on different dats can share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InverseMap {
    pub sides: Vec<MapSlot>,
    pub words: Vec<Source>,
    /// Its sides count from 0.
    pub list: VisitList,
    pub order: Order,
    pub layers: usize,
}

impl InverseMap {
    /// The size of its words.
    pub fn bytes(&self) -> usize {
        self.layers * self.layer_words() * size_of::<u32>()
    }

    /// The maps that it is made from.
    pub fn maps(&self) -> impl Iterator<Item = MapId> {
        let entries =
            self.words.iter().filter_map(|word| if let Source::Entry(slot) = word { Some(slot) } else { None });
        self.sides.iter().chain(entries).map(|&(map, _)| map)
    }

    fn layer_words(&self) -> usize {
        self.words.len() * SLICE
    }

    /// Hands `write` its words in pieces, each with its offset, and returns each slice's first layer and then the
    /// total. `number` gives an element's place in [`Order::Numbered`].
    pub fn build(
        &self,
        mesh: &Mesh,
        pool: Option<&Pool>,
        number: impl Fn(usize) -> u64 + Sync,
        mut write: impl FnMut(usize, &[u32]) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let workers = workers_for(mesh, &self.sides, pool);
        let visits = Visits::new(mesh, &self.sides, workers);
        let mut pieces: Vec<Piece> = (0..workers.count()).map(|_| Piece::default()).collect();
        let rounds = self.bytes().div_ceil(ROUND_BYTES).clamp(1, MOST_ROUNDS);
        let mut starts = Vec::with_capacity(visits.slices() + 1);
        let mut layers = 0;
        for round in layout::blocks(0..visits.slices(), visits.slices().div_ceil(rounds).max(1)) {
            workers.map(pieces.iter_mut().zip(workers.shares(round.len())), |(piece, share)| {
                piece.list(self, &visits, visits.rows_of(round.start + share.start..round.start + share.end));
                piece.spell(self, mesh, &number);
            });
            for piece in &pieces {
                if !piece.words.is_empty() {
                    write(layers * self.layer_words(), &piece.words)?;
                }
                starts.extend(piece.first_layers.iter().map(|first| (layers + first) as u32));
                layers += piece.slots.len() / SLICE;
            }
        }
        assert_eq!(layers, self.layers, "the maps are those that were counted");
        starts.push(layers as u32);
        Ok(starts)
    }
}

/// Some consecutive slices of a list. A thread uses its memory for one after another.
#[derive(Default)]
struct Piece {
    degrees: Vec<u32>,
    first_layers: Vec<usize>,
    /// As a list of one word would be. Each visit is its element times the sides, plus its side.
    slots: Vec<u32>,
    words: Vec<u32>,
}

impl Piece {
    /// Finds the visits of `rows`, in the order of storage.
    fn list(&mut self, inverse: &InverseMap, visits: &Visits<'_>, rows: Range<usize>) {
        let Self { degrees, first_layers, slots, .. } = self;
        refill(degrees, rows.len(), 0);
        if inverse.list.depth.is_none() {
            visits.for_each(&rows, |row, _, _| degrees[row] += 1);
        }
        first_layers.clear();
        let mut layers = 0;
        for of_slice in degrees.chunks(SLICE) {
            first_layers.push(layers);
            layers += inverse.list.depth.unwrap_or_else(|| Extent::of(of_slice).depth);
        }
        degrees.fill(0);
        refill(slots, layers * SLICE, NO_VISIT);
        visits.for_each(&rows, |row, element, side| {
            let layer = first_layers[row / SLICE] + degrees[row] as usize;
            slots[layer * SLICE + row % SLICE] = (element * inverse.sides.len() + side) as u32;
            degrees[row] += 1;
        });
    }

    /// Puts each row's visits in their order, and writes their words.
    fn spell(&mut self, inverse: &InverseMap, mesh: &Mesh, number: impl Fn(usize) -> u64) {
        let sides = inverse.sides.len() as u32;
        if inverse.order == Order::Numbered {
            self.sort_by_key(|visit| (number((visit / sides) as usize), visit));
        }
        let of_sides: Vec<_> = inverse.sides.iter().map(|&side| Entries::of(mesh, side)).collect();
        let entries =
            |word: &Source| if let Source::Entry(slot) = word { Some(Entries::of(mesh, *slot)) } else { None };
        let of_words: Vec<_> = inverse.words.iter().map(entries).collect();
        let value = |word: usize, element: usize, side: usize| match inverse.words[word] {
            Source::OtherSide(other) => of_sides[other + usize::from(other >= side)].at(element),
            _ => of_words[word].map_or(element as u32, |entries| entries.at(element)),
        };
        refill(&mut self.words, self.slots.len() * inverse.words.len(), 0);
        for (slots, words) in self.slots.chunks(SLICE).zip(self.words.chunks_mut(inverse.layer_words())) {
            words[..SLICE].fill(NO_VISIT);
            for (lane, &visit) in slots.iter().enumerate().filter(|(_, visit)| **visit != NO_VISIT) {
                let side = (visit % sides) as usize;
                for word in 0..inverse.words.len() {
                    words[word * SLICE + lane] = value(word, (visit / sides) as usize, side);
                }
                words[lane] = inverse.list.tagged(words[lane], side).expect("the sets leave room for the tag");
            }
        }
    }

    fn sort_by_key(&mut self, key: impl Fn(u32) -> (u64, u32)) {
        let mut sorted = Vec::new();
        for (row, &degree) in self.degrees.iter().enumerate().filter(|(_, degree)| **degree > 1) {
            let first = self.first_layers[row / SLICE] * SLICE + row % SLICE;
            let places = (first..).step_by(SLICE).take(degree as usize);
            sorted.clear();
            sorted.extend(places.clone().map(|place| key(self.slots[place])));
            sorted.sort_unstable();
            for (place, &(_, visit)) in places.zip(&sorted) {
                self.slots[place] = visit;
            }
        }
    }
}

fn workers_for<'a>(mesh: &Mesh, sides: &[MapSlot], pool: Option<&'a Pool>) -> Workers<'a> {
    let map = &mesh[sides[0].0];
    Workers::new(pool, mesh[map.from].sizes.owned.max(mesh[map.to].sizes.owned))
}

fn refill(values: &mut Vec<u32>, len: usize, value: u32) {
    values.clear();
    values.resize(len, value);
}

/// The visits through some sides.
struct Visits<'a> {
    sides: Vec<Entries<'a>>,
    /// Each block of runnable elements, with the span of the rows that it reaches.
    blocks: Vec<(Range<usize>, Range<usize>)>,
    /// The owned ones. Halo rows are their owners' to change.
    rows: usize,
}

impl<'a> Visits<'a> {
    fn new(mesh: &'a Mesh, sides: &[MapSlot], workers: Workers<'_>) -> Self {
        let map = &mesh[sides[0].0];
        let elements = mesh[map.from].sizes.runnable();
        let rows = mesh[map.to].sizes.owned;
        let sides: Vec<_> = sides.iter().map(|&side| Entries::of(mesh, side)).collect();
        let blocks = workers.map(layout::blocks(0..elements, BLOCK), |block| {
            let reached = sides.iter().flat_map(|side| block.clone().map(|element| side.at(element)));
            let (least, most) = reached.fold((u32::MAX, 0), |(least, most), row| (row.min(least), row.max(most)));
            (block, least as usize..most as usize + 1)
        });
        Self { sides, blocks, rows }
    }

    fn slices(&self) -> usize {
        self.rows.div_ceil(SLICE)
    }

    fn rows_of(&self, slices: Range<usize>) -> Range<usize> {
        self.rows.min(slices.start * SLICE)..self.rows.min(slices.end * SLICE)
    }

    /// Calls `take` for each visit of `rows`, in the order of storage: with its row among those, its element and its side.
    fn for_each(&self, rows: &Range<usize>, mut take: impl FnMut(usize, usize, usize)) {
        let reaching = self.blocks.iter().filter(|(_, reached)| reached.start < rows.end && rows.start < reached.end);
        for element in reaching.flat_map(|(block, _)| block.clone()) {
            for (side, entries) in self.sides.iter().enumerate() {
                let row = entries.at(element) as usize;
                if rows.contains(&row) {
                    take(row - rows.start, element, side);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Entries<'a>(Rows<'a, Local>, usize);

impl<'a> Entries<'a> {
    fn of(mesh: &'a Mesh, (map, slot): MapSlot) -> Self {
        Self(mesh[map].local(), slot)
    }

    fn at(self, element: usize) -> u32 {
        self.0.row(element)[self.1].0
    }
}
