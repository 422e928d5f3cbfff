//! Inverse maps: for each owned row of a set, a visit to every element that leads to it.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::member::MapSlot;
use crate::base::{Local, MapId, Result};
use crate::mesh::Mesh;
use crate::mesh::layout::Rows;
use crate::pattern::fusion::{NO_VISIT, SLICE, VisitList};
use crate::renumber::{Workers, pieces};
use crate::sys::Pool;

/// The words are made and handed on in batches of about this many, so that the host never holds them all.
const BATCH_WORDS: usize = 2 << 20;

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
    fn of(workers: Workers<'_>, rows: usize, degree: impl Fn(usize) -> usize + Sync) -> Self {
        let of_slice = |slice: usize| {
            let degrees = rows_of(slice, rows).map(&degree);
            let (visits, depth) = degrees.fold((0, 0), |(sum, most), degree| (sum + degree, degree.max(most)));
            Self { visits, depth, layers: depth }
        };
        let of_share = |slices: Range<usize>| slices.map(of_slice).fold(Self::default(), Self::join);
        workers.map(workers.shares(rows.div_ceil(SLICE)), of_share).into_iter().fold(Self::default(), Self::join)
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
        let rows = targets(mesh, sides);
        let degrees: Vec<_> = sides.chunks(1).map(|side| degrees(mesh, side, workers)).collect();
        let degree = |side: usize, row: usize| degrees[side][row].load(Relaxed) as usize;
        Self {
            together: Extent::of(workers, rows, |row| (0..sides.len()).map(|side| degree(side, row)).sum()),
            apart: (0..sides.len()).map(|side| Extent::of(workers, rows, |row| degree(side, row))).collect(),
        }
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

    /// Hands `write` its words in batches, each with its offset, and returns each slice's first layer and then the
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
        let starts = visits.first_layers(self.list.depth);
        let offset = |slice: usize| starts[slice] as usize * self.layer_words();
        let slices = starts.len() - 1;
        assert_eq!(starts[slices] as usize, self.layers, "the maps are those that were counted");

        let mut words = Vec::new();
        let mut first = 0;
        while first < slices {
            let fitting =
                starts.partition_point(|&layer| layer as usize * self.layer_words() <= offset(first) + BATCH_WORDS);
            let end = (fitting - 1).max(first + 1);
            words.resize(offset(end) - offset(first), 0);
            let shares: Vec<_> = workers.shares(end - first).map(|it| first + it.start..first + it.end).collect();
            let parts = pieces(&mut words, shares.iter().map(|share| offset(share.end) - offset(share.start)));
            workers.map(shares.iter().cloned().zip(parts), |(share, part)| {
                let of_slices = pieces(part, share.clone().map(|slice| offset(slice + 1) - offset(slice)));
                let mut writer = Writer::new(self, mesh, &visits);
                for (slice, words) in share.zip(of_slices).filter(|(_, words)| !words.is_empty()) {
                    writer.fill(slice, words, &number);
                }
            });
            write(offset(first), &words)?;
            first = end;
        }
        Ok(starts)
    }
}

/// The visits in compressed rows, in no order within one. Each is its element times the sides, plus its side.
struct Visits {
    /// Where each row's end, and the next one's start.
    ends: Vec<AtomicU32>,
    all: Vec<AtomicU32>,
}

impl Visits {
    fn new(mesh: &Mesh, sides: &[MapSlot], workers: Workers<'_>) -> Self {
        let mut ends = degrees(mesh, sides, workers);
        let mut total = 0;
        for end in &mut ends {
            total += std::mem::replace(end.get_mut(), total);
        }
        let all = counters(workers, total as usize);
        for_each_visit(mesh, sides, workers, |visit, row| {
            all[ends[row].fetch_add(1, Relaxed) as usize].store(visit as u32, Relaxed);
        });
        Self { ends, all }
    }

    fn of(&self, row: usize) -> &[AtomicU32] {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous].load(Relaxed));
        &self.all[start as usize..self.ends[row].load(Relaxed) as usize]
    }

    fn first_layers(&self, depth: Option<usize>) -> Vec<u32> {
        let rows = self.ends.len();
        let mut starts = vec![0];
        for slice in 0..rows.div_ceil(SLICE) {
            let deepest = || rows_of(slice, rows).map(|row| self.of(row).len()).max().unwrap_or(0);
            starts.push(starts[slice] + depth.unwrap_or_else(deepest) as u32);
        }
        starts
    }
}

/// Turns one slice's visits into words.
struct Writer<'a> {
    inverse: &'a InverseMap,
    visits: &'a Visits,
    sides: Vec<Entries<'a>>,
    /// For each word that is a map's entry.
    entries: Vec<Option<Entries<'a>>>,
    sorted: Vec<u32>,
}

impl<'a> Writer<'a> {
    fn new(inverse: &'a InverseMap, mesh: &'a Mesh, visits: &'a Visits) -> Self {
        let sides = inverse.sides.iter().map(|&side| Entries::of(mesh, side)).collect();
        let entries =
            |word: &Source| if let Source::Entry(slot) = word { Some(Entries::of(mesh, *slot)) } else { None };
        Self { inverse, visits, sides, entries: inverse.words.iter().map(entries).collect(), sorted: Vec::new() }
    }

    fn fill(&mut self, slice: usize, words: &mut [u32], number: impl Fn(usize) -> u64) {
        let sides = self.sides.len() as u32;
        let layer_words = self.inverse.layer_words();
        for layer in words.chunks_exact_mut(layer_words) {
            layer[..SLICE].fill(NO_VISIT);
            layer[SLICE..].fill(0);
        }
        for row in rows_of(slice, self.visits.ends.len()) {
            self.sorted.clear();
            self.sorted.extend(self.visits.of(row).iter().map(|visit| visit.load(Relaxed)));
            match self.inverse.order {
                Order::Stored => self.sorted.sort_unstable(),
                Order::Numbered => self.sorted.sort_unstable_by_key(|&visit| (number((visit / sides) as usize), visit)),
            }
            for (visit, layer) in self.sorted.iter().zip(words.chunks_exact_mut(layer_words)) {
                self.write((visit / sides) as usize, (visit % sides) as usize, &mut layer[row % SLICE..]);
            }
        }
    }

    fn write(&self, element: usize, side: usize, words: &mut [u32]) {
        for (word, (source, entries)) in self.inverse.words.iter().zip(&self.entries).enumerate() {
            words[word * SLICE] = match (source, entries) {
                (_, Some(entries)) => entries.at(element),
                (&Source::OtherSide(other), _) => self.sides[other + usize::from(other >= side)].at(element),
                _ => element as u32,
            };
        }
        words[0] = self.inverse.list.tagged(words[0], side).expect("the sets leave room for the tag");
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

fn rows_of(slice: usize, rows: usize) -> Range<usize> {
    slice * SLICE..rows.min((slice + 1) * SLICE)
}

fn targets(mesh: &Mesh, sides: &[MapSlot]) -> usize {
    mesh[mesh[sides[0].0].to].sizes.owned
}

fn elements(mesh: &Mesh, sides: &[MapSlot]) -> usize {
    mesh[mesh[sides[0].0].from].sizes.runnable()
}

fn workers_for<'a>(mesh: &Mesh, sides: &[MapSlot], pool: Option<&'a Pool>) -> Workers<'a> {
    Workers::new(pool, elements(mesh, sides).max(targets(mesh, sides)))
}

fn counters(workers: Workers<'_>, len: usize) -> Vec<AtomicU32> {
    workers.zeros(len).into_iter().map(AtomicU32::new).collect()
}

/// The number of each row's visits.
fn degrees(mesh: &Mesh, sides: &[MapSlot], workers: Workers<'_>) -> Vec<AtomicU32> {
    let degrees = counters(workers, targets(mesh, sides));
    for_each_visit(mesh, sides, workers, |_, row| _ = degrees[row].fetch_add(1, Relaxed));
    degrees
}

/// Calls `take` with each visit and its row. Halo rows are their owners' to change.
fn for_each_visit(mesh: &Mesh, sides: &[MapSlot], workers: Workers<'_>, take: impl Fn(usize, usize) + Sync) {
    let rows = targets(mesh, sides);
    let columns: Vec<_> = sides.iter().map(|&side| Entries::of(mesh, side)).collect();
    workers.map(workers.shares(elements(mesh, sides)), |share| {
        for element in share {
            for (side, column) in columns.iter().enumerate() {
                let row = column.at(element) as usize;
                if row < rows {
                    take(element * columns.len() + side, row);
                }
            }
        }
    });
}
