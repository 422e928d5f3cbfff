//! The way from a range of positions to the elements that a body runs on.
//!
//! A loop that would show a hidden order takes its elements from a list. A call's own body can follow a map for any
//! argument. So it runs over positions in the list, a block at a time: the list itself is the map of each direct argument,
//! and the others get copies of their maps' rows.

use std::ops::Range;

use lop2_loop_abi::Binding;

use crate::base::{DatId, Local, MapId};
use crate::mesh::Mesh;
use crate::mesh::layout::{self, WORTH_SHARING};
use crate::sys::{Shared, prefetch};
use crate::task::{Arg, HostCode, Loop, Via};

/// The elements whose rows are asked for together. Those stay in the first-level cache until the kernel has used them.
const BLOCK: usize = 32;

/// The bytes of new dats that are cleared together. They stay in the second-level cache until the kernel has used them.
const CLEARED_AT_ONCE: usize = 128 << 10;

/// A body, and the way to the elements that it runs on.
pub(super) struct Walk<'a> {
    body: &'a HostCode,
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
    pub fn stored(body: &'a HostCode, uncleared: &'a [DatId]) -> Self {
        Self { body, list: None, uncleared }
    }

    /// `body` is the call's own.
    pub fn listed(call: &Loop<'_>, elements: &'a [Local], body: &'a HostCode) -> Self {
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
            None if self.uncleared.is_empty() => self.body.run(bindings, positions),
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
            self.body.run(bindings, block);
        }
    }
}

impl List<'_> {
    fn run(&self, mesh: &Mesh, mut bindings: Vec<Binding>, positions: Range<usize>, body: &HostCode) {
        let mut copies: Vec<Vec<Local>> =
            self.maps.iter().map(|&map| vec![Local(0); layout::extent(BLOCK, mesh[map].dim)]).collect();
        for &position in &self.direct {
            bindings[position].map = self.elements.as_ptr().expose_provenance();
            bindings[position].map_dim = 1;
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
            body.run(&bindings, block);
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
