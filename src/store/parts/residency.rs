//! Where each dat's current values are.

use crate::base::DatId;

/// Where a loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// On the CPU.
    Host,
    /// On this rank's device.
    Device,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fresh {
    #[default]
    Both,
    Only(Place),
}

/// What both copies held when the program got hold of the host's array. They count as equal until that is disproved.
#[derive(Clone, Copy)]
struct Baseline {
    fingerprint: u64,
    /// Whether the program may have written since the array was last compared with that.
    must_compare: bool,
}

#[derive(Clone, Copy, Default)]
struct Copies {
    fresh: Fresh,
    baseline: Option<Baseline>,
    is_written: bool,
}

/// The state of each *holder*, which is a dat with an array of its own, by id.
#[derive(Default)]
pub struct Residency(Vec<Copies>);

impl Residency {
    /// Takes in a new dat, whose copies are equal.
    pub fn add(&mut self, dat: DatId) {
        self.0.resize(self.0.len().max(dat.0 + 1), Copies::default());
        self.0[dat.0].fresh = Fresh::Both;
        self.0[dat.0].baseline = None;
    }

    /// Records that the device has been given all of the host's arrays.
    pub fn equalise_all(&mut self) {
        for copies in &mut self.0 {
            copies.fresh = Fresh::Both;
            copies.baseline = None;
        }
    }

    pub fn fresh(&self, holder: DatId) -> Fresh {
        self.0[holder.0].fresh
    }

    pub fn is_current(&self, holder: DatId, place: Place) -> bool {
        [Fresh::Both, Fresh::Only(place)].contains(&self.fresh(holder))
    }

    pub fn set_fresh(&mut self, holder: DatId, fresh: Fresh) {
        let copies = &mut self.0[holder.0];
        copies.fresh = fresh;
        if fresh != Fresh::Both {
            copies.baseline = None;
        }
    }

    pub fn note_write(&mut self, holder: DatId, place: Place) {
        self.0[holder.0] = Copies { fresh: Fresh::Only(place), baseline: None, is_written: true };
    }

    /// Whether a dat has been written since it was declared, and so is no fixed part of the mesh.
    pub fn is_written(&self, holder: DatId) -> bool {
        self.0[holder.0].is_written
    }

    /// Records that both copies were current, and had this `fingerprint`, when the program took the host's array.
    pub fn note_raw_access(&mut self, holder: DatId, fingerprint: impl FnOnce() -> u64) {
        let copies = &mut self.0[holder.0];
        // An earlier access that has not been looked into may have changed the array already.
        let fingerprint = copies.baseline.map_or_else(fingerprint, |baseline| baseline.fingerprint);
        copies.fresh = Fresh::Both;
        copies.baseline = Some(Baseline { fingerprint, must_compare: true });
    }

    /// Outdates the device's copy if the program has written to the host's array, which now has this `fingerprint`.
    #[inline]
    pub fn find_host_writes(&mut self, holder: DatId, fingerprint: impl FnOnce() -> u64) {
        if let Some(baseline) = &mut self.0[holder.0].baseline
            && std::mem::take(&mut baseline.must_compare)
            && baseline.fingerprint != fingerprint()
        {
            self.set_fresh(holder, Fresh::Only(Place::Host));
        }
    }
}
