//! The arrays of temporary dats, which many solvers make and free in each step.
//!
//! A new dat takes the array of an old one, and must then be cleared. On the host that is left to its first loop, which
//! clears each block of rows just before it uses them, and so spares a pass through memory.

use crate::base::{DatId, FreeList};
use crate::context::Context;
use crate::mesh::Mesh;
use crate::mesh::layout::WORTH_SHARING;
use crate::store::cache::PerEpoch;
use crate::sys::HostBuffer;

#[derive(Default)]
pub struct Temporaries {
    /// The arrays of freed dats.
    pub spares: PerEpoch<FreeList<HostBuffer>>,
    /// The dats that the loop which is starting must clear.
    pub for_the_loop: Vec<DatId>,
    /// The other dats whose owned rows still have an earlier dat's values.
    uncleared: Vec<DatId>,
    /// Whether nothing reads a dat but through the library, which can then clear it late.
    may_clear_late: bool,
}

impl Temporaries {
    /// Says whether the program may read its dats' arrays, which must then always hold their values.
    pub fn expect_raw_reads(&mut self, mesh: &mut Mesh, context: &Context, may_read: bool) {
        self.may_clear_late = !may_read;
        for dat in self.uncleared.drain(..) {
            clear(mesh, context, dat);
        }
    }

    /// Records that a dat's owned rows must become zeros. Returns whether that may wait until they are used.
    pub fn request_clearing(&mut self, dat: DatId) -> bool {
        self.uncleared.push(dat);
        self.may_clear_late
    }

    #[inline]
    pub fn has_uncleared(&self) -> bool {
        !self.uncleared.is_empty()
    }

    /// Takes a dat off the list of uncleared ones, and returns whether it was there.
    #[inline]
    pub fn cancel_clearing(&mut self, dat: DatId) -> bool {
        let Some(position) = self.uncleared.iter().position(|&uncleared| uncleared == dat) else { return false };
        self.uncleared.swap_remove(position);
        true
    }

    /// Gives a dat its zeros, if it still lacks them.
    #[inline]
    pub fn clear_if_due(&mut self, mesh: &mut Mesh, context: &Context, dat: DatId) {
        if self.cancel_clearing(dat) {
            clear(mesh, context, dat);
        }
    }
}

fn clear(mesh: &mut Mesh, context: &Context, dat: DatId) {
    let rows = mesh.rows_mut(dat);
    match context.loop_pool().filter(|_| rows.as_rows().count() >= WORTH_SHARING) {
        // Each share is still in the cache of the thread that had it last.
        Some(pool) => pool.distribute(rows.into_shares(pool.threads()), |(_, share)| share.into_values().fill(0)),
        None => rows.into_values().fill(0),
    }
}
