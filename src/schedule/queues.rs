//! The order in which a reproducible loop's increments reach each row: that of their elements in the declaration, and
//! within an element that of the arguments.

use std::ops::Range;

use crate::base::{Local, Result, ensure};
use crate::mesh::Mesh;
use crate::mesh::layout::{self, Rows};
use crate::pattern::Column;

/// For each owned row of one set, the queue of the increments that some columns bring to it. The queues lie one after
/// another, and an increment's place is its number among them all.
pub struct Queues<'a> {
    columns: Vec<(Rows<'a, Local>, usize)>,
    /// Where each row's queue starts, and where the last one ends.
    pub starts: Vec<u32>,
    /// For each element, a place for each column. It means nothing where that leads to a halo row.
    places: Vec<u32>,
}

/// One element's increment through one column.
#[derive(Clone, Copy, Debug)]
pub struct Increment {
    pub element: usize,
    /// The column's position in the list.
    pub column: usize,
    pub row: usize,
    /// Its place in the queues, unless that is a halo row.
    pub place: Option<u32>,
}

impl<'a> Queues<'a> {
    /// The queues that `columns`, which lead through maps to one set, make of the elements in `declared_order`.
    pub fn new(mesh: &'a Mesh, columns: &[Column], declared_order: &[Local]) -> Result<Self> {
        let set = &mesh[columns[0].set];
        let count = layout::extent(layout::padded(declared_order.len()), columns.len());
        let name = &set.name;
        let limit = u32::MAX;
        ensure!(count < limit as usize, "{count} increments reach set {name:?} on one rank, but the limit is {limit}");
        let columns: Vec<_> =
            columns.iter().filter_map(|column| column.via).map(|(map, slot)| (mesh[map].local(), slot)).collect();
        let rows_of = |element: usize| columns.iter().map(move |(entries, slot)| entries.row(element)[*slot].index());

        let mut starts = vec![0u32; set.sizes.owned + 1];
        (0..declared_order.len()).flat_map(rows_of).for_each(|row| {
            if let Some(len) = starts.get_mut(row + 1) {
                *len += 1;
            }
        });
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }

        let mut ends = starts[..set.sizes.owned].to_vec();
        let mut places = vec![0; layout::extent(declared_order.len(), columns.len())];
        for element in declared_order.iter().map(|element| element.index()) {
            for (row, place) in rows_of(element).zip(&mut places[layout::span(element..element + 1, columns.len())]) {
                if let Some(end) = ends.get_mut(row) {
                    *place = std::mem::replace(end, *end + 1);
                }
            }
        }
        Ok(Self { columns, starts, places })
    }

    pub fn total(&self) -> usize {
        self.starts[self.rows()] as usize
    }

    /// The increments of one element.
    pub fn columns(&self) -> usize {
        self.columns.len()
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// What `elements` bring, in the order that a plain loop would.
    pub fn increments(&self, elements: Range<usize>) -> impl Iterator<Item = Increment> {
        let of_element = move |element: usize| {
            let places = Rows::new(&self.places, self.columns.len()).row(element);
            self.columns.iter().zip(places).enumerate().map(move |(column, ((entries, slot), &place))| {
                let row = entries.row(element)[*slot].index();
                Increment { element, column, row, place: (row < self.rows()).then_some(place) }
            })
        };
        elements.flat_map(of_element)
    }
}
