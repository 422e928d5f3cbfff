//! Loops that would show a hidden order (`distribute/by_default.rs`), and so take their elements from a list.
//!
//! A call's own body can follow a map for any argument. So it runs over positions in the list, a block at a time: the
//! list itself is the map of each direct argument, and the others get copies of their maps' rows.

use std::ops::Range;

use super::super::Runtime;
use super::precautions::{Care, Precaution};
use super::{Analysis, Arg, Binding, Body, Change, Loop, Usage, Via};
use crate::base::{DatId, Local, MapId};
use crate::mesh::{Mesh, layout};
use crate::pattern::Rule;
use crate::plan::{Column, WORTH_SHARING};
use crate::sys::{Shared, prefetch};

/// The elements whose rows are asked for together. Those stay in the first-level cache until the kernel has used them.
const BLOCK: usize = 32;
/// The bytes of new dats that are cleared together. They stay in the second-level cache until the kernel has used them.
const CLEARED_AT_ONCE: usize = 128 << 10;
/// A loop that is this short runs in turn if its elements meet: colours would leave threads little to do.
const FEW_ELEMENTS: usize = 16 * WORTH_SHARING;

/// The order of a loop's elements on the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// As they are stored.
    #[default]
    Stored,
    /// As they are stored, but each makes its own terms, as in a reproducible loop. Former numbers then settle the ties of
    /// a minimum or maximum. It needs a body for such loops.
    Tallied,
    /// As they were before the renumbering.
    Former,
    /// By the row that they write through this column, and then as they were.
    ByTarget(Column),
}

/// What is known of a kernel beyond its arguments' modes.
#[derive(Clone, Copy)]
pub struct Conduct<'a> {
    /// What it does with each parameter.
    pub usages: Option<&'a [Usage]>,
    /// From [`Runtime::correct_modes`].
    pub precautions: &'a [Precaution],
    /// Whether it may have effects beyond its arguments, which pass from each element to the next.
    pub has_state: bool,
    /// Whether it may print, which shows its elements' order if one thread of one rank runs them.
    pub prints: bool,
    /// Whether it may throw, after which one thread runs no more elements.
    pub throws: bool,
    /// Whether it may tell which of two rows comes first in memory.
    pub compares_addresses: bool,
    /// Whether it is known to leave a tie for a minimum or maximum to the earlier element.
    pub keeps_first_of_equals: bool,
    /// Whether its target is other than one thread.
    pub is_shared_out: bool,
}

impl Runtime {
    /// The order in which a loop gives the results that it would without the renumbering. One that takes a list needs
    /// the call's own body. [`Self::ensure_halos`] must follow.
    pub fn choose_order(&mut self, call: &Loop<'_>, analysis: &Analysis, conduct: Conduct<'_>) -> Order {
        if conduct.compares_addresses && self.comm.size() == 1 && self.has_hidden_order() {
            self.stop_hiding_order(&format!(
                "loop {:?} compares the addresses of its arguments; use op_arg_idx",
                call.name
            ));
            return Order::Stored;
        }
        if self.mesh[call.set].hidden.is_none() {
            return Order::Stored;
        }
        if self.options.reproducible {
            // That mode goes by declared numbers for all else. Its bits would change if it ran this loop differently.
            if conduct.has_state {
                self.stop_hiding_order(&format!("LOP2_REPRODUCIBLE is set, and loop {:?} runs in turn", call.name));
            }
            return Order::Stored;
        }
        let Analysis { pattern, record, contested_columns, .. } = analysis;
        let is_alone = self.comm.size() == 1;
        let has_care = |is_it: fn(Care) -> bool| conduct.precautions.iter().any(|it| is_it(it.care));
        let is_in_turn = has_care(|care| care == Care::InTurn);
        let is_ordered = has_care(|care| matches!(care, Care::Ordered { .. }));
        // Several ranks run such loops by declared numbers.
        if !is_alone && (is_in_turn || is_ordered) {
            return Order::Stored;
        }
        let is_watched = conduct.throws || conduct.prints && is_alone;
        let on_one_thread = !conduct.is_shared_out || self.pool.threads() == 1;
        if conduct.has_state || is_in_turn || pattern.is_sequential() || is_watched && on_one_thread {
            return Order::Former;
        }

        let is_flag =
            |position: usize| conduct.usages.is_some_and(|it| matches!(it[position].change, Change::Flags(_)));
        let picks_an_element = record.picked().any(|field| !is_flag(field.position));
        // Threads leave a tie to the earlier of their shares, whatever the kernel does.
        let first_wins = conduct.keeps_first_of_equals || !on_one_thread;
        let picks_by_value = record.picked().all(|field| field.rule != Rule::Written || is_flag(field.position));
        let is_plain = contested_columns.is_empty() && conduct.precautions.is_empty() && !call.sums_an_own_type();
        if picks_an_element && picks_by_value && first_wins && is_plain && !conduct.prints && !conduct.throws {
            return Order::Tallied;
        }
        if picks_an_element && (on_one_thread || contested_columns.is_empty()) {
            return Order::Former;
        }
        let mut contested =
            (0..call.args.len()).filter(|&at| call.args[at].dat().is_some() && pattern.is_contested(at));
        let has_a_winner = is_alone
            && contested.any(|at| !commutes(analysis, conduct.usages, at) && self.elements_meet(call, analysis, at));
        let is_short = self.mesh[call.set].sizes.owned < FEW_ELEMENTS;
        match contested_columns[..] {
            _ if !has_a_winner => Order::Stored,
            _ if is_ordered || is_short => Order::Former,
            [column] if !conduct.throws && !picks_an_element => Order::ByTarget(column),
            _ if on_one_thread => Order::Former,
            // Threads would not keep the declared order either.
            _ => Order::Stored,
        }
    }

    /// The order that a loop runs in now.
    #[inline]
    pub fn order_of(&self, analysis: &Analysis) -> Order {
        match analysis.order {
            Order::Former | Order::ByTarget(_) if !self.keeps_former_order() => Order::Stored,
            order => order,
        }
    }
}

/// Whether it makes no difference which of two elements comes first at a row of the dat at `position`.
fn commutes(analysis: &Analysis, usages: Option<&[Usage]>, position: usize) -> bool {
    let pattern = &analysis.pattern;
    let Some(usages) = usages else { return false };
    let sharing = pattern.dats().filter(|(_, arg)| arg.same_dat_as == pattern.0[position].same_dat_as);
    let mut usages = sharing.map(|(at, _)| usages[at]);
    let change = usages.clone().map(|usage| usage.change).find(|&change| change != Change::None);
    match change {
        None => true,
        Some(change @ (Change::Adds | Change::Lowers | Change::Raises | Change::Flags(_))) => {
            usages.all(|usage| usage.change == change && !usage.leaks())
        }
        Some(_) => false,
    }
}

/// A body, and the way to the elements that it runs on.
pub(super) struct Walk<'a> {
    body: Body<'a>,
    list: Option<List<'a>>,
    /// New temporary dats, whose rows it clears as it comes to them.
    uncleared: &'a [DatId],
}

struct List<'a> {
    elements: &'a [Local],
    /// The maps that the arguments go through, each once.
    maps: Vec<MapId>,
    /// The positions of the arguments that do.
    indirect: Vec<(usize, Via)>,
    /// Those of the direct dats and indices.
    direct: Vec<usize>,
}

impl<'a> Walk<'a> {
    pub fn stored(body: Body<'a>, uncleared: &'a [DatId]) -> Self {
        Self { body, list: None, uncleared }
    }

    /// `body` is the call's own.
    pub fn listed(call: &Loop<'_>, elements: &'a [Local], body: Body<'a>) -> Self {
        let mut list = List { elements, maps: Vec::new(), indirect: Vec::new(), direct: Vec::new() };
        for (position, arg) in call.args.iter().enumerate() {
            match arg.via() {
                Some(via) => list.indirect.push((position, via)),
                None if matches!(arg, Arg::Dat(_) | Arg::Index(_)) => list.direct.push(position),
                None => {}
            }
        }
        list.maps.extend(list.indirect.iter().map(|(_, via)| via.map));
        list.maps.sort_unstable();
        list.maps.dedup();
        Self { body, list: Some(list), uncleared: &[] }
    }

    /// Runs some elements, or some positions of the list.
    #[inline]
    pub fn run(&self, mesh: &Mesh, bindings: &[Binding], positions: Range<usize>) {
        match &self.list {
            None if self.uncleared.is_empty() => (self.body)(bindings, positions),
            None => self.clear_and_run(mesh, bindings, positions),
            Some(list) => list.run(mesh, bindings.to_vec(), positions, self.body),
        }
    }

    fn clear_and_run(&self, mesh: &Mesh, bindings: &[Binding], elements: Range<usize>) {
        let row_bytes: usize = self.uncleared.iter().map(|&dat| mesh[dat].shape.row_bytes()).sum();
        for block in layout::blocks(elements, (CLEARED_AT_ONCE / row_bytes).max(1).next_multiple_of(WORTH_SHARING)) {
            for &dat in self.uncleared {
                // SAFETY: the loop reaches these rows only as its elements' own, and this thread has those elements.
                let bytes = unsafe { Shared::new(mesh.buffer(dat)) }.cells::<u8>();
                for byte in &bytes[layout::span(block.clone(), mesh[dat].shape.row_bytes())] {
                    byte.set(0);
                }
            }
            (self.body)(bindings, block);
        }
    }
}

impl List<'_> {
    fn run(&self, mesh: &Mesh, mut bindings: Vec<Binding>, positions: Range<usize>, body: Body<'_>) {
        let mut copies: Vec<Vec<Local>> =
            self.maps.iter().map(|&map| vec![Local(0); layout::extent(BLOCK, mesh[map].dim)]).collect();
        for &position in &self.direct {
            (bindings[position].map, bindings[position].map_dim) = (self.elements.as_ptr().expose_provenance(), 1);
        }
        let block_at = |start: usize| &self.elements[start.min(positions.end)..(start + BLOCK).min(positions.end)];
        for block in layout::blocks(positions.clone(), BLOCK) {
            // Nothing streams in this order, so rows are asked for a block ahead, and the entries that lead to them two.
            self.ask_for_entries(mesh, block_at(block.end + BLOCK));
            self.ask_for_rows(mesh, &bindings, block_at(block.end));
            for (&map, copy) in self.maps.iter().zip(&mut copies) {
                mesh[map].local().gather(&self.elements[block.clone()], copy);
                let row_0 = copy.as_ptr().wrapping_sub(layout::row_start(block.start, mesh[map].dim));
                for &(position, via) in self.indirect.iter().filter(|(_, via)| via.map == map) {
                    bindings[position].map = row_0.wrapping_add(via.slot).expose_provenance();
                }
            }
            body(&bindings, block);
        }
    }

    fn ask_for_entries(&self, mesh: &Mesh, elements: &[Local]) {
        for table in self.maps.iter().map(|&map| mesh[map].local()) {
            let row_bytes = layout::extent(table.width(), size_of::<Local>());
            ask_for(table.values().as_ptr().addr(), row_bytes, elements.iter().copied());
        }
    }

    fn ask_for_rows(&self, mesh: &Mesh, bindings: &[Binding], elements: &[Local]) {
        for dat in self.direct.iter().map(|&position| bindings[position]) {
            ask_for(dat.data, dat.row_bytes as usize, elements.iter().copied());
        }
        for &(position, via) in &self.indirect {
            let dat = bindings[position];
            let table = mesh[via.map].local();
            for slot in via.slots() {
                ask_for(dat.data, dat.row_bytes as usize, elements.iter().map(|it| table.row(it.index())[slot]));
            }
        }
    }
}

/// Starts loading some rows of the table at `address`. An index has none.
fn ask_for(address: usize, row_bytes: usize, rows: impl Iterator<Item = Local>) {
    const LINE: usize = 64;
    if row_bytes == 0 {
        return;
    }
    let may_cross_lines = !LINE.is_multiple_of(row_bytes);
    for row in rows.map(|row| address + layout::row_start(row.index(), row_bytes)) {
        prefetch(row);
        if may_cross_lines {
            prefetch(row + row_bytes - 1);
        }
    }
}
