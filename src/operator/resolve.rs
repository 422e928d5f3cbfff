//! Resolves pieces, which may overlap and be stated on any rank, into one row for each element, where that is owned.

use std::borrow::Cow;

use super::definition::{Content, Operator, Piece, Rule};
use super::locator::Locator;
use super::rows::{Mix, RowMap, RowTable, Source, Terms, encode};
use crate::base::{Global, Local, Result, sorted_distinct};
use crate::comm::{Comm, Sorter, by_rank};
use crate::forest::Blocks;
use crate::grid::{AXES, Fold, Overlay, Point};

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
    /// The pieces with a rule for a region. A *cell* is a list of them that cover the same points.
    pub cells: Overlay,
    /// The shared sums that this rank keeps.
    pub shared: RowMap,
    tables: Vec<Cow<'a, RowTable>>,
    /// In order.
    entries: Vec<Entry>,
}

/// A piece's rows, unless it has a rule for a region, with its factor and its matrix in them.
fn written_out<'a>(operator: &Operator, piece: &'a Piece) -> Result<Option<Cow<'a, RowTable>>> {
    let mut table = RowTable::default();
    match &piece.content {
        Content::Points(..) => return Ok(None),
        Content::Rows(rows) if piece.scale == 1.0 && piece.mix.is_none() => return Ok(Some(Cow::Borrowed(rows))),
        Content::Rows(rows) => {
            for (row, target) in rows.targets().enumerate() {
                for sum in rows.row(row) {
                    table.terms.add(&sum, piece.scale, piece.mix.as_ref());
                }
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
        let ruled = operator.pieces.iter().enumerate().filter_map(|(at, piece)| match &piece.content {
            Content::Points(region, _) => Some((at, region.intersection(&space.mine))),
            _ => None,
        });
        let cells = Overlay::new(ruled);

        let mut shared = operator.shared.clone();
        let mut stated: Vec<_> =
            comm.agree(operator.pieces.iter().map(|piece| written_out(operator, piece)).collect())?;
        if let Some(twins) = &operator.twins {
            stated.push(Some(Cow::Owned(means(comm, &space.declared, twins, &mut shared))));
        }
        let stated = stated.into_iter().zip(0..).filter_map(|(table, piece)| Some((piece, table?))).collect();
        let mut this = Self { operator, owned, cells, shared, tables: Vec::new(), entries: Vec::new() };
        this.bring_to_owners(comm, stated);
        Ok(this)
    }

    /// Collective. Enters each row of some pieces' tables where its element is owned. All travel at once.
    fn bring_to_owners(&mut self, comm: &dyn Comm, stated: Vec<(u32, Cow<'a, RowTable>)>) {
        let targets = stated.iter().flat_map(|(_, table)| table.targets());
        let mut owners = self.owned.locate(comm, targets).into_iter();
        let mut sent_rows = Sorter::default();
        let mut sent_pieces = Vec::new();
        for (piece, table) in stated {
            for (index, (rank, row)) in owners.by_ref().take(table.targets().len()).enumerate() {
                if rank == comm.rank() {
                    self.entries.push(Entry { row, piece, table: self.tables.len() as u32, index: index as u32 });
                } else {
                    encode(table.target(index), table.row(index), |word| sent_rows.push(rank, word));
                    sent_pieces.push((rank, [row.0, piece]));
                }
            }
            self.tables.push(table);
        }
        let table = self.tables.len() as u32;
        self.tables.push(Cow::Owned(RowTable::deliver(comm, sent_rows)));
        let arrived = comm.deliver(by_rank(sent_pieces)).into_iter().flat_map(|(_, pieces)| pieces);
        let entry = |([row, piece], index): ([u32; 2], u32)| Entry { row: Local(row), piece, table, index };
        self.entries.extend(arrived.zip(0..).map(entry));
        // Of the ranks that state an element's row in one piece, its owner counts, or else the lowest.
        self.entries.sort();
        self.entries.dedup_by_key(|entry| (entry.row, entry.piece));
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
        self.cells.points().map(move |point| self.place_of(&point, &mut hint)).chain(self.scattered())
    }

    /// Whether the numbers of a cell's rows, and of all that they read, are evenly spaced along a line if those of its
    /// two ends allow that. In a box they always are. In other regions that takes a line that `is_dense`: one whose
    /// points are neighbours on the last axis, so that nothing can lie between them.
    pub fn is_affine(&self, cell: &[usize], is_dense: bool) -> bool {
        let is_box = |input: usize| self.operator.inputs()[input].space.points.is_box();
        let is_affine = |piece: &Piece| match (&piece.content, piece.source) {
            (_, None) => true,
            (Content::Points(_, Rule::Formula(formula)), Some(Source::Input(input))) => {
                formula.folds == [Fold::None; AXES] && (is_box(input.into()) || is_dense && formula.map.is_none())
            }
            _ => false,
        };
        (is_box(0) || is_dense) && cell.iter().all(|&piece| is_affine(&self.operator.pieces[piece]))
    }

    /// Sets `terms` to the row of a cell's point that has no entries.
    #[inline]
    pub fn row_in(&self, cell: &[usize], site: (u64, &Point), terms: &mut Terms) -> Result<()> {
        terms.clear();
        cell.iter().try_for_each(|&piece| self.follow(piece, site, terms))
    }

    #[inline]
    fn follow(&self, piece: usize, site: (u64, &Point), terms: &mut Terms) -> Result<()> {
        let piece = &self.operator.pieces[piece];
        let Content::Points(_, rule) = &piece.content else { unreachable!("only such pieces make cells") };
        self.operator.follow(piece, rule, site, terms)
    }

    /// Sets `terms` to the row of any element that this rank owns.
    pub fn row(&self, (row, number): (Local, u64), terms: &mut Terms) -> Result<()> {
        terms.clear();
        let entries = self.entries[self.entries.partition_point(|entry| entry.row < row)..].iter();
        let mut entries = entries.take_while(|entry| entry.row == row).peekable();
        let mut add_entries_before = |piece: usize, terms: &mut Terms| {
            while let Some(entry) = entries.next_if(|entry| (entry.piece as usize) < piece) {
                for sum in self.tables[entry.table as usize].row(entry.index as usize) {
                    terms.add(&sum, 1.0, None);
                }
            }
        };
        if !self.cells.is_empty() {
            let point = self.operator.y().space.points.at(number);
            for &piece in self.cells.keys_at(&point) {
                add_entries_before(piece, terms);
                self.follow(piece, (number, &point), terms)?;
            }
        }
        add_entries_before(usize::MAX, terms);
        Ok(())
    }
}

/// A place with more elements than this has a shared sum. Up to here each row adds them up itself, which saves a phase.
const MOST_IN_A_ROW: usize = 8;

/// An element, and another at its place.
type Link = [u64; 2];

/// Collective. Sends each link to the home of its first element, and returns those that arrive, sorted and distinct.
fn send_home(comm: &dyn Comm, homes: &Blocks, links: impl Iterator<Item = Link>) -> Vec<Link> {
    let addressed = links.map(|link| (homes.locate(Global(link[0])).0, link));
    sorted_distinct(comm.deliver(by_rank(addressed)).into_iter().flat_map(|(_, links)| links))
}

/// Each element of sorted links, with its links.
fn by_element(links: &[Link]) -> impl Iterator<Item = (u64, &[Link])> {
    links.chunk_by(|a, b| a[0] == b[0]).map(|links| (links[0][0], links))
}

/// Collective. Links, both ways round, between the least element of each place and its others.
///
/// These are the alternating large-star and small-star steps for connected components, of Kiveris and others. They keep
/// the places and add no links, and a chain takes a logarithmic number of them.
fn stars(comm: &dyn Comm, homes: &Blocks, mut pairs: Vec<Link>) -> Vec<Link> {
    loop {
        let links = send_home(comm, homes, pairs.drain(..).filter(|[a, b]| a != b).flat_map(|[a, b]| [[a, b], [b, a]]));
        let is_settled = by_element(&links).all(|(element, links)| links.len() == 1 || links[0][1] > element);
        if comm.sum((!is_settled).into()) == 0 {
            return links;
        }
        // Each element's greater neighbours go to the least that it knows.
        let moved = by_element(&links).flat_map(|(element, links)| {
            let least = links[0][1].min(element);
            links.iter().filter(move |link| link[1] > element).map(move |link| [link[1], least])
        });
        // So do its lesser ones, and it follows them.
        for (element, lesser) in by_element(&send_home(comm, homes, moved)) {
            let least = lesser[0][1];
            pairs.push([element, least]);
            pairs.extend(lesser[1..].iter().map(|link| [link[1], least]));
        }
    }
}

/// Collective. A row for each element of a pair, on some rank: the mean of all that pairs connect it with. The sums of
/// large places go into `shared`, under their least elements.
fn means(comm: &dyn Comm, homes: &Blocks, twins: &[Link], shared: &mut RowMap) -> RowTable {
    let links = stars(comm, homes, twins.to_vec());
    let own_twins = send_home(comm, homes, twins.iter().copied().filter(|[a, b]| a == b));
    let loners = own_twins.iter().filter(|[element, _]| links.binary_search_by_key(element, |link| link[0]).is_err());
    let centres = by_element(&links).filter(|(element, links)| links[0][1] > *element);

    let mut rows = RowTable::default();
    for (least, others) in centres.chain(loners.map(|&[element, _]| (element, &[][..]))) {
        let members = || std::iter::once(least).chain(others.iter().map(|link| link[1]));
        let count = others.len() + 1;
        let mut mean = Terms::default();
        for member in members() {
            mean.push(Source::Input(0), Mix::default(), member, 1.0 / count as f64);
        }
        if count > MOST_IN_A_ROW {
            shared.insert(least, std::mem::take(&mut mean));
            mean.push(Source::Shared, Mix::default(), least, 1.0);
        }
        for member in members() {
            rows.push(member, mean.sums());
        }
    }
    rows
}
