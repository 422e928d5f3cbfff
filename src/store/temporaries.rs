//! Temporary dats, which many solvers make and free in each step.
//!
//! A new one takes the array of an old one, and must then be cleared. On the host that is left to its first loop, which
//! clears each block of rows just before it uses them, and so spares a pass through memory.

use super::{Contents, Fresh, Place, Store};
use crate::base::{DatId, Error, FreeList, Result, SetId};
use crate::mesh::layout::{self, WORTH_SHARING};
use crate::mesh::{Dat, Shape, Storage};
use crate::pattern::Reach;
use crate::sys::HostBuffer;
use crate::task::{Analysis, Loop};

#[derive(Default)]
pub struct Temporaries {
    /// The arrays of freed dats.
    pub spares: FreeList<HostBuffer>,
    /// Whether nothing reads a dat but through the library, which can then clear it late.
    may_clear_late: bool,
    /// The dats whose owned rows still have an earlier dat's values.
    uncleared: Vec<DatId>,
    /// Those that the loop which is starting must clear.
    pub for_the_loop: Vec<DatId>,
}

impl Temporaries {
    /// Takes a dat off the list of uncleared ones, and returns whether it was there.
    #[inline]
    pub fn strike(&mut self, dat: DatId) -> bool {
        let place = self.uncleared.iter().position(|&uncleared| uncleared == dat);
        place.map(|place| self.uncleared.swap_remove(place)).is_some()
    }
}

impl Store {
    /// Declares a dat of zeros that the program may free.
    pub fn declare_temporary(&mut self, name: &str, set: SetId, shape: Shape) -> Result<DatId> {
        if self.mesh.dats_named(set, name).any(|dat| dat.shape == shape) {
            let set = &self.mesh[set].name;
            return Err(Error::new(format!("dat {name:?} already exists on set {set:?}, with the same dim and type"))
                .with_status(2));
        }
        let spare = self.temporaries.spares.take(layout::extent(self.mesh[set].sizes.total(), shape.row_bytes()));
        let dat = match spare.filter(|array| array.may_be_freed() == self.mesh.has_freeable_arrays) {
            Some(array) => {
                let storage = Storage::Buffer(array);
                let dat = self.add_dat(Dat {
                    name: name.to_owned(),
                    set,
                    shape,
                    storage,
                    temporary: true,
                    stale_halo: false,
                })?;
                self.hide_old_values(dat);
                dat
            }
            None => self.store_dat(name, set, shape, Contents::Zeros)?,
        };
        self.mesh[dat].temporary = true;
        self.note_temporary(dat);
        Ok(dat)
    }

    fn hide_old_values(&mut self, dat: DatId) {
        // The device has cleared its own copy.
        if self.device_copy(dat).is_some() {
            return self.set_fresh(dat, Fresh::Only(Place::Device));
        }
        let owned = self.mesh[self.mesh[dat].set].sizes.owned;
        let (_, halo) = self.mesh.rows_mut(dat).split_at(owned);
        halo.into_values().fill(0);
        if self.temporaries.may_clear_late && self.has_halos() && self.shortened_sets().is_empty() {
            self.temporaries.uncleared.push(dat);
        } else {
            self.clear(dat);
        }
    }

    /// Keeps a freed dat's array for a later one, or frees it.
    pub fn recycle(&mut self, array: HostBuffer) {
        // A program that may hold on to an array's address must find it current, and untouched pages are that for free.
        let is_a_watched_mirror = self.mirrors.is_some() && self.mesh.has_freeable_arrays;
        if array.may_be_reused() && !is_a_watched_mirror {
            self.temporaries.spares.give(array.bytes(), array);
        }
    }

    /// Says whether the program may read its dats' arrays, which must then always hold their values.
    pub fn expect_dat_reads(&mut self, may_read: bool) {
        self.temporaries.may_clear_late = !may_read;
        for dat in std::mem::take(&mut self.temporaries.uncleared) {
            self.clear(dat);
        }
    }

    /// Gives a dat its zeros, if it still lacks them.
    #[inline]
    pub(super) fn clear_if_due(&mut self, dat: DatId) {
        if !self.temporaries.uncleared.is_empty() && self.temporaries.strike(self.mesh.holder(dat)) {
            self.clear(self.mesh.holder(dat));
        }
    }

    fn clear(&mut self, dat: DatId) {
        let rows = self.mesh.rows_mut(dat);
        if self.context.is_threaded() && rows.as_rows().count() >= WORTH_SHARING {
            // Each share is still in the cache of the thread that had it last.
            self.context
                .pool
                .distribute(rows.into_shares(self.context.pool.threads()), |(_, share)| share.into_values().fill(0));
        } else {
            rows.into_values().fill(0);
        }
    }

    /// Leaves to a host loop in storage order the uncleared dats of which each of its elements has just its own row.
    #[inline]
    pub fn leave_clearing_to(&mut self, call: &Loop<'_>, analysis: &Analysis) {
        if self.temporaries.uncleared.is_empty() {
            return;
        }

        // Blocks would change how a reduction rounds, and an exec halo needs its rows sent first.
        let sends_own_rows = analysis.reach == Reach::Exec && self.context.comm.size() > 1;
        if sends_own_rows || analysis.record.folded_bytes() > 0 || !self.shortened_sets().is_empty() {
            return;
        }
        for (position, _) in analysis.pattern.dats() {
            let Some(arg) = call.args[position].dat() else { continue };
            let is_direct = analysis.pattern.sharing(position).all(|arg| !arg.indirect);
            if is_direct && self.mesh[arg.dat].set == call.set && self.temporaries.strike(arg.dat) {
                self.temporaries.for_the_loop.push(arg.dat);
            }
        }
    }
}
