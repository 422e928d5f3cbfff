//! Copies of dats and maps, in the order that the program declared them.

use std::ops::Range;

use bytemuck::Pod;

use super::numbering::{self, declared_blocks};
use super::{Place, Store};
use crate::base::{DatId, Global, Local, MapId, Result, ensure};
use crate::forest::{Blocks, Forest};
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Map, Mesh, fill};
use crate::sys::heap;

/// The size of the rows that this rank declared of a dat.
pub(crate) fn bytes(mesh: &Mesh, dat: DatId) -> usize {
    layout::extent(mesh[mesh[dat].set].declared, mesh[dat].shape.row_bytes())
}

/// Collective. Copies the rows that this rank declared into `out`.
pub fn dat(store: &mut Store, dat: DatId, out: &mut [u8]) -> Result<()> {
    let blocks = declared_blocks(store, store.mesh[dat].set);
    own_part(store, dat, &blocks, 0..blocks.total(), out)
}

/// Collective. Calls `visit` with the rows that this rank declared, which are copied only if any have moved.
pub(crate) fn with_rows<T>(
    store: &mut Store,
    id: DatId,
    visit: impl FnOnce(&Store, Rows<'_, u8>) -> Result<T>,
) -> Result<T> {
    let set = store.mesh[id].set;
    if !numbering::has_moved(store, set) {
        store.make_current(id, Place::Host)?;
        return visit(store, store.mesh.owned_rows(id));
    }
    let mut copy = store.mesh[id].allocate(store.mesh[set].declared)?;
    dat(store, id, copy.values_mut())?;
    visit(store, Rows::new(copy.values(), store.mesh[id].shape.row_bytes()))
}

/// Collective. Checks an inclusive range of a dat's declared global rows, numbered from `base`, and numbers it from 0.
pub(crate) fn checked_range(store: &Store, dat: DatId, first: i64, last: i64, base: i64) -> Result<Range<u64>> {
    let name = &store.mesh[dat].name;
    let total = declared_blocks(store, store.mesh[dat].set).total();
    let within = first >= base && first <= last + 1 && last - base < total as i64;
    ensure!(within, "dat {name:?} has {total} elements, numbered from {base}, so it has no range {first} to {last}");
    Ok((first - base) as u64..(last + 1 - base) as u64)
}

/// Collective. Copies a range of the declared global rows into `out`. Each rank may ask for its own.
pub(crate) fn range(store: &mut Store, dat: DatId, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
    let blocks = declared_blocks(store, store.mesh[dat].set);
    let width = store.mesh[dat].shape.row_bytes();
    let mut bounds = [[rows.start; 2], [rows.end; 2]];
    store.comm().reduce_each(&mut bounds, |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    if bounds.iter().any(|[least, greatest]| least != greatest) {
        return with_rows(store, dat, |store, declared| {
            let forest = Forest::of_rows(store.comm(), &blocks, rows.map(Global));
            let pull = || forest.pull(store.comm(), declared, RowsMut::new(out, width));
            heap::for_object("dat", &store.mesh[dat].name, pull);
            Ok(())
        });
    }
    let within = |row: u64| (row.clamp(rows.start, rows.end) - rows.start) as usize;
    let part_of = |block: Range<u64>| layout::span(within(block.start)..within(block.end), width);
    own_part(store, dat, &blocks, rows.clone(), &mut out[part_of(blocks.mine())])?;
    for rank in store.comm().ranks().filter(|&rank| !part_of(blocks.of(rank)).is_empty()) {
        store.comm().broadcast(rank, &mut out[part_of(blocks.of(rank))]);
    }
    Ok(())
}

/// Collective. Gives each rank those of `rows` that it declared.
fn own_part(store: &mut Store, dat: DatId, blocks: &Blocks, rows: Range<u64>, out: &mut [u8]) -> Result<()> {
    store.make_current(dat, Place::Host)?;
    let comm = store.comm();
    let owned = store.mesh.owned_rows(dat);
    let set = &store.mesh[store.mesh[dat].set];
    if let Some(former) = set.former_rows().filter(|_| comm.size() == 1) {
        let wanted = &former[rows.start as usize..rows.end as usize];
        let out = RowsMut::new(out, owned.width());
        fill(store.context.loop_pool(), out, |part, share| owned.gather(&wanted[part], share));
        return Ok(());
    }
    // A rank's part starts where its block or the range does, whichever is later.
    let skipped = |block: Range<u64>| rows.start.clamp(block.start, block.end) - block.start;
    if !numbering::has_moved(store, store.mesh[dat].set) {
        out.copy_from_slice(&owned.slice(skipped(blocks.mine()) as usize..owned.count()).values()[..out.len()]);
        return Ok(());
    }
    let origin_of = |row| set.origin.as_ref().map_or(blocks.global(row), |origin| origin.of(row));
    let origins = (0..owned.count()).map(|row| (Local::new(row), origin_of(row)));
    let leaves = origins.filter(|(_, origin)| rows.contains(&origin.0)).map(|(row, origin)| {
        let (rank, home) = blocks.locate(origin);
        (row, (rank, Local(home.0 - skipped(blocks.of(rank)) as u32)))
    });
    let push = || Forest::new(comm, leaves).push(comm, owned, RowsMut::new(out, owned.width()));
    heap::for_object("dat", &store.mesh[dat].name, push);
    Ok(())
}

/// Collective. The rows that this rank declared of a map, with the entries that it declared, from 0.
pub(crate) fn map<T: Pod>(store: &Store, map: MapId, narrow: fn(Global) -> T) -> Result<Vec<T>> {
    let Map { from, dim, .. } = store.mesh[map];
    let owned = store.comm().agree(numbering::declared_entries(store, map, narrow))?;
    if !numbering::has_moved(store, from) {
        return Ok(owned);
    }
    let mut declared = bytemuck::zeroed_vec(layout::extent(store.mesh[from].declared, dim));
    let forest = numbering::declared_to_owned(store, from);
    forest.push(store.comm(), Rows::new(&owned, dim), RowsMut::new(&mut declared, dim));
    Ok(declared)
}
