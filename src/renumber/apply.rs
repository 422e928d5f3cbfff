//! Moves rows to their new places. Tables stay at their addresses, and in the NUMA nodes where they are.

use std::collections::BTreeSet;

use bytemuck::Pod;

use super::Orders;
use crate::base::{Local, MapId, Result};
use crate::halo::Halo;
use crate::mesh::layout::{self, Rows, RowsMut};
use crate::mesh::{Entries, Mesh, Storage, fill};
use crate::sys::{HostBuffer, Pool};

/// Reorders owned rows in maps, dats, halos and origins. Every set that has an order must have an origin.
pub fn apply(mesh: &mut Mesh, halos: &mut [Halo], orders: Orders, pool: Option<&Pool>) -> Result<()> {
    let mut mover = Mover { pool, scratch: HostBuffer::zeroed(0)? };
    for (set, order) in mesh.set_ids().zip(orders) {
        let Some(order) = order.filter(|order| !order.is_sorted()) else { continue };
        let places = layout::inverse(&order);
        let place = |row: Local| places.get(row.index()).copied().unwrap_or(row);
        halos[set.0].renumber_owned(place);
        let maps: BTreeSet<MapId> = mesh[set].maps_from.iter().chain(&mesh[set].maps_to).copied().collect();
        for map in maps {
            let map = &mut mesh[map];
            let Entries::Local(table) = &mut map.entries else { unreachable!("halos exist") };
            if map.from == set {
                mover.permute(RowsMut::<Local>::new(table.values_mut(), map.dim), &order)?;
            }
            if map.to == set {
                fill(pool, RowsMut::new(table.values_mut(), map.dim), |_, entries: &mut [Local]| {
                    entries.iter_mut().for_each(|entry| *entry = place(*entry));
                });
            }
        }
        for dat in mesh.stored_on(set) {
            // The program's own array keeps the declared order.
            if mesh.buffer(dat).is_lent() {
                let mut copy = mesh.allocate_dat(&mesh[dat], mesh.rows(dat).count())?;
                copy.values_mut().copy_from_slice(mesh.rows(dat).values());
                mesh[dat].storage = Storage::Buffer(copy);
            }
            mover.permute(mesh.rows_mut(dat), &order).map_err(|error| mesh[dat].blame(error))?;
        }
        mover.permute(RowsMut::new(mesh[set].origin.as_mut().expect("the caller gave it one"), 1), &order)?;
    }
    Ok(())
}

struct Mover<'a> {
    pool: Option<&'a Pool>,
    /// Room for one table, which all use in turn.
    scratch: HostBuffer,
}

impl Mover<'_> {
    /// Gives each of the first rows of `table` the values of the row that `order` names.
    fn permute<T: Pod + Send + Sync>(&mut self, table: RowsMut<'_, T>, order: &[Local]) -> Result<()> {
        let (owned, _) = table.split_at(order.len());
        let (before, width) = (owned.as_rows(), owned.as_rows().width());
        // Many dats start with the same values in every row, perhaps in pages that nothing has touched yet.
        let bytes_of = |rows| bytemuck::cast_slice::<T, u8>(before.slice(rows).values());
        if bytes_of(0..order.len() - 1) == bytes_of(1..order.len()) {
            return Ok(());
        }
        let bytes = size_of_val(before.values());
        if self.scratch.values::<u8>().len() < bytes {
            self.scratch = HostBuffer::zeroed(bytes)?;
        }
        let copy: &mut [T] = bytemuck::cast_slice_mut(&mut self.scratch.values_mut::<u8>()[..bytes]);
        fill(self.pool, RowsMut::new(copy, width), |rows, room| room.copy_from_slice(before.slice(rows).values()));
        let copy = Rows::new(copy, width);
        fill(self.pool, owned, |rows, room| copy.gather(&order[rows], room));
        Ok(())
    }
}
