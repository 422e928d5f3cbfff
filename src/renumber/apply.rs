//! Moves rows to their new places. Tables stay at their addresses, and in the NUMA nodes where they are.

use std::ops::Range;

use bytemuck::Pod;

use super::Orders;
use super::workers::Workers;
use crate::base::{Local, MapId, Result, SetId};
use crate::halo::Halo;
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Entries, Mesh, Storage, fill};
use crate::sys::{HostBuffer, Pool, heap};

/// Longer rows move in parts of this many bytes, so that the scratch table stays small beside the mesh.
const LONGEST_PART: usize = 128;

/// Reorders owned rows in maps, dats, halos and origins. A set that has no origin gets none.
pub fn apply(mesh: &mut Mesh, halos: &mut [Halo], orders: &Orders, pool: Option<&Pool>) -> Result<()> {
    let orders = mesh.set_ids().zip(orders).filter_map(|(set, order)| Some((set, order.as_deref()?)));
    let orders: Vec<(SetId, &[Local])> = orders.filter(|(_, order)| !order.is_sorted()).collect();
    let bytes = orders.iter().map(|(_, order)| size_of_val(*order)).sum();
    heap::trim_before(bytes);
    let mut mover = Mover { pool, scratch: HostBuffer::zeroed(0)? };
    for &(set, order) in &orders {
        mover.move_rows(mesh, set, order)?;
    }
    drop(mover);

    // Entries are renamed once their rows have moved, when one row's are mostly the last one's too.
    for (set, order) in orders {
        if mesh[set].maps_to.is_empty() && halos[set.0].is_empty() {
            continue;
        }
        let places = Workers::new(pool, order.len()).inverse(order);
        let place = |row: Local| places.get(row.index()).copied().unwrap_or(row);
        halos[set.0].renumber_owned(place);
        for map in mesh[set].maps_to.clone() {
            fill(pool, entries_of(mesh, map), |_, entries| {
                for entry in entries {
                    *entry = place(*entry);
                }
            });
        }
    }
    // Dats of zeros are about to get their pages.
    heap::trim_before(bytes);
    Ok(())
}

fn entries_of(mesh: &mut Mesh, map: MapId) -> RowsMut<'_, Local> {
    let map = &mut mesh[map];
    let Entries::Local(table) = &mut map.entries else { unreachable!("halos exist") };
    RowsMut::new(table.values_mut(), map.dim)
}

struct Mover<'a> {
    pool: Option<&'a Pool>,
    /// Space for one table, which all use in turn.
    scratch: HostBuffer,
}

impl Mover<'_> {
    fn move_rows(&mut self, mesh: &mut Mesh, set: SetId, order: &[Local]) -> Result<()> {
        for map in mesh[set].maps_from.clone() {
            self.permute(entries_of(mesh, map), order)?;
        }
        for dat in mesh.stored_on(set) {
            // The program's own array keeps the declared order.
            if mesh.buffer(dat).is_lent() {
                let mut copy = mesh.allocate_dat(&mesh[dat], mesh.rows(dat).count())?;
                copy.values_mut().copy_from_slice(mesh.rows(dat).values());
                mesh[dat].storage = Storage::Buffer(copy);
            }
            self.permute(mesh.rows_mut(dat), order).map_err(|error| mesh[dat].blame(error))?;
        }
        if let Some(origin) = &mut mesh[set].origin {
            let (narrow, wide) = origin.tables_mut();
            self.permute(RowsMut::new(narrow, 1), order)?;
            self.permute(RowsMut::new(wide, 1), order)?;
        }
        Ok(())
    }

    /// Gives each of the first rows of `table` the values of the row that `order` names.
    fn permute<T: Pod>(&mut self, table: RowsMut<'_, T>, order: &[Local]) -> Result<()> {
        if table.as_rows().values().is_empty() {
            return Ok(());
        }
        let (owned, _) = table.split_at(order.len());
        let width = size_of_val(owned.as_rows().row(0));
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(owned.into_values());
        // Many dats start with the same values in every row, perhaps in pages that nothing has touched yet.
        if self.are_alike(Rows::new(bytes, width)) {
            return Ok(());
        }
        layout::blocks(0..width, LONGEST_PART)
            .try_for_each(|part| self.move_part(RowsMut::new(bytes, width), part, order))
    }

    fn are_alike(&self, rows: Rows<'_, u8>) -> bool {
        let workers = Workers::new(self.pool, rows.count());
        let equal_next =
            |some: Range<usize>| rows.slice(some.start + 1..some.end + 1).values() == rows.slice(some).values();
        workers.map(workers.shares(rows.count() - 1), equal_next).into_iter().all(|equal| equal)
    }

    /// Moves the same `part` of each row.
    fn move_part(&mut self, table: RowsMut<'_, u8>, part: Range<usize>, order: &[Local]) -> Result<()> {
        let bytes = layout::extent(order.len(), part.len());
        if self.scratch.bytes() < bytes {
            self.scratch = HostBuffer::zeroed(bytes)?;
        }
        let copy = &mut self.scratch.values_mut::<u8>()[..bytes];
        let before = table.as_rows();
        let width = before.width();
        fill(self.pool, RowsMut::new(copy, part.len()), |rows, target| {
            if part.len() == width {
                return target.copy_from_slice(before.slice(rows).values());
            }
            for (row, target) in before.slice(rows).iter().zip(target.chunks_exact_mut(part.len())) {
                target.copy_from_slice(&row[part.clone()]);
            }
        });
        let copy = Rows::new(copy, part.len());
        fill(self.pool, table, |rows, target| {
            if part.len() == width {
                return copy.gather(&order[rows], target);
            }
            for (row, target) in order[rows].iter().zip(target.chunks_exact_mut(width)) {
                target[part.clone()].copy_from_slice(copy.row(row.index()));
            }
        });
        Ok(())
    }
}
