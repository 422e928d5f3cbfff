//! Resolves pieces, which may overlap and be stated on any rank, into one row for each element, where that is owned.

use std::borrow::Cow;

use super::definition::{Content, Operator, Piece, Rule};
use super::locator::Locator;
use super::places;
use super::rows::{RowTable, Source, Terms};
use crate::base::{Local, Result};
use crate::comm::Comm;
use crate::grid::{AXES, Fold, Point, Region};

/// Points that the same pieces cover, all of them with a rule for a region.
pub struct Cell {
    pub region: Region,
    pieces: Vec<usize>,
}

/// One piece's row for an element, as some rank has written it out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    row: Local,
    piece: u32,
    table: u32,
    index: u32,
}

/// The rows of the elements that this rank owns.
pub struct Resolved<'a> {
    pub operator: &'a Operator,
    pub owned: &'a Locator,
    /// Disjoint. A point that also has entries is not the cell's business.
    pub cells: Vec<Cell>,
    /// The pieces with a rule for a region.
    ruled: Vec<(usize, &'a Region, &'a Rule)>,
    tables: Vec<Cow<'a, RowTable>>,
    /// In order.
    entries: Vec<Entry>,
}

fn cells(ruled: &[(usize, &Region, &Rule)], mine: &Region) -> Vec<Cell> {
    let mut cells: Vec<Cell> = Vec::new();
    for &(piece, region, _) in ruled {
        let mut rest = region.intersection(mine);
        for at in 0..cells.len() {
            let both = cells[at].region.intersection(&rest);
            if !both.is_empty() {
                (cells[at].region, rest) = (cells[at].region.difference(&both), rest.difference(&both));
                cells.push(Cell { region: both, pieces: [&cells[at].pieces[..], &[piece]].concat() });
            }
        }
        cells.push(Cell { region: rest, pieces: vec![piece] });
        cells.retain(|cell| !cell.region.is_empty());
    }
    cells
}

/// A piece's rows, unless it has a rule for a region, with its factor and its matrix in them.
fn written_out<'a>(operator: &Operator, piece: &'a Piece) -> Result<Option<Cow<'a, RowTable>>> {
    let mut table = RowTable::default();
    match &piece.content {
        Content::Points(..) => return Ok(None),
        Content::Rows(rows) if piece.scale == 1.0 && piece.mix.is_none() => return Ok(Some(Cow::Borrowed(rows))),
        Content::Rows(rows) => {
            for (row, target) in rows.targets().enumerate() {
                rows.row(row).for_each(|sum| table.terms.add(&sum, piece.scale, piece.mix.as_ref()));
                table.end_row(target);
            }
        }
        Content::Elements(numbers, rule) => {
            for &number in numbers {
                operator.follow(piece, rule, (number, &operator.y().space.points.at(number)), &mut table.terms)?;
                table.end_row(number);
            }
        }
    }
    Ok(Some(Cow::Owned(table)))
}

impl<'a> Resolved<'a> {
    /// Collective. `owned` has the elements of y that this rank owns.
    pub fn new(comm: &dyn Comm, operator: &'a Operator, owned: &'a Locator) -> Result<Self> {
        let space = &operator.y().space;
        let rule_of = |(at, piece): (usize, &'a Piece)| match &piece.content {
            Content::Points(region, rule) => Some((at, region, rule)),
            _ => None,
        };
        let ruled: Vec<_> = operator.pieces.iter().enumerate().filter_map(rule_of).collect();
        let mut this =
            Self { operator, owned, cells: cells(&ruled, &space.mine), ruled, tables: vec![], entries: vec![] };

        let mut stated: Vec<_> =
            comm.agree(operator.pieces.iter().map(|piece| written_out(operator, piece)).collect())?;
        stated.push(operator.twins.as_ref().map(|twins| Cow::Owned(places::means(comm, &space.declared, twins))));
        for (piece, table) in stated.into_iter().enumerate().filter_map(|(piece, table)| Some((piece, table?))) {
            let owners = owned.locate(comm, table.targets()).into_iter().map(|(rank, _)| rank).enumerate();
            let arrived = table.send(comm, owners.filter(|&(_, rank)| rank != comm.rank()));
            [table, Cow::Owned(arrived)].into_iter().for_each(|table| this.enter(piece, table));
        }
        // Of the ranks that state an element's row in one piece, its owner counts, or else the lowest.
        this.entries.sort();
        this.entries.dedup_by_key(|entry| (entry.row, entry.piece));
        Ok(this)
    }

    fn enter(&mut self, piece: usize, table: Cow<'a, RowTable>) {
        let (piece, at, mut hint) = (piece as u32, self.tables.len() as u32, 0);
        let entry = |(target, index)| Some(Entry { row: self.owned.find(target, &mut hint)?, piece, table: at, index });
        self.entries.extend(table.targets().zip(0..).filter_map(entry));
        self.tables.push(table);
    }

    /// The row and the number of each element that has entries, in storage order.
    pub fn scattered(&self) -> impl Iterator<Item = (Local, u64)> {
        let firsts = self.entries.chunk_by(|a, b| a.row == b.row).map(|entries| entries[0]);
        firsts.map(|entry| (entry.row, self.tables[entry.table as usize].target(entry.index as usize)))
    }

    /// The row and the number of a point that this rank owns.
    #[inline]
    pub fn place_of(&self, point: &Point, hint: &mut usize) -> (Local, u64) {
        let number = self.operator.y().space.points.number_of(point).expect("pieces stay within their set");
        (self.owned.find(number, hint).expect("a rank owns the points of its box"), number)
    }

    /// The row and the number of each element that has a row. Some may come twice.
    pub fn targets(&self) -> impl Iterator<Item = (Local, u64)> {
        let mut hint = 0;
        let points = self.cells.iter().flat_map(|cell| cell.region.points());
        points.map(move |point| self.place_of(&point, &mut hint)).chain(self.scattered())
    }

    /// Whether the numbers of a cell's rows, and of all that they read, are affine in the points' coordinates.
    pub fn is_affine(&self, cell: &Cell) -> bool {
        let is_box = |input: usize| self.operator.inputs()[input].space.points.boxes().len() == 1;
        let is_affine = |piece: &Piece| match (&piece.content, piece.source) {
            (_, None) => true,
            (Content::Points(_, Rule::Formula(formula)), Some(Source::Input(input))) => {
                formula.folds == [Fold::None; AXES] && is_box(input.into())
            }
            _ => false,
        };
        is_box(0) && cell.pieces.iter().all(|&piece| is_affine(&self.operator.pieces[piece]))
    }

    /// Sets `terms` to the row of a cell's point that has no entries.
    #[inline]
    pub fn row_in(&self, cell: &Cell, site: (u64, &Point), terms: &mut Terms) -> Result<()> {
        terms.clear();
        cell.pieces.iter().map(|&piece| &self.operator.pieces[piece]).try_for_each(|piece| match &piece.content {
            Content::Points(_, rule) => self.operator.follow(piece, rule, site, terms),
            _ => unreachable!("only such pieces make cells"),
        })
    }

    /// Sets `terms` to the row of any element that this rank owns.
    pub fn row(&self, (row, number): (Local, u64), terms: &mut Terms) -> Result<()> {
        terms.clear();
        let entries = self.entries[self.entries.partition_point(|entry| entry.row < row)..].iter();
        let mut entries = entries.take_while(|entry| entry.row == row).peekable();
        let mut add_entries_before = |piece: usize, terms: &mut Terms| {
            while let Some(entry) = entries.next_if(|entry| (entry.piece as usize) < piece) {
                self.tables[entry.table as usize].row(entry.index as usize).for_each(|sum| terms.add(&sum, 1.0, None));
            }
        };
        if !self.ruled.is_empty() {
            let point = self.operator.y().space.points.at(number);
            for &(piece, _, rule) in self.ruled.iter().filter(|(_, region, _)| region.contains(&point)) {
                add_entries_before(piece, terms);
                self.operator.follow(&self.operator.pieces[piece], rule, (number, &point), terms)?;
            }
        }
        add_entries_before(usize::MAX, terms);
        Ok(())
    }
}
