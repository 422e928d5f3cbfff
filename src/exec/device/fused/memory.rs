//! What fused kernels need on the device beside the mesh: inverse maps, and second copies. Chains share both, and each
//! is freed when the last route that uses it goes.

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::time::Instant;

use bytemuck::cast_slice;

use crate::base::{DatId, Result};
use crate::events::ActivityKind;
use crate::schedule::{InverseMap, LoopPlan, LoopStep};
use crate::store::{Cache, Dispensable, Store};

/// A list of visits.
pub struct DeviceList {
    words: Rc<Dispensable>,
    /// Its slices' first layers, unless all have one depth.
    starts: Option<Rc<Dispensable>>,
}

impl DeviceList {
    pub fn addresses(&self) -> [u64; 2] {
        [self.words.address(), self.starts.as_ref().map_or(0, |starts| starts.address())]
    }

    /// For the loop that `step` runs. `None` if there is no room for it.
    fn build(inverse: &InverseMap, step: &LoopStep<'_>, store: &Store) -> Result<Option<Self>> {
        let mirrors = store.on_device();
        let Some(words) = mirrors.allocate_dispensable(inverse.bytes()) else { return Ok(None) };
        let started = Instant::now();
        let declared = if let LoopPlan::Ordered(plan) = &step.plan { Some(&*plan.numbers) } else { None };
        let former = store.mesh[step.call.set].former_numbers();
        let number = |element: usize| match (declared, former) {
            (Some(declared), _) => declared.number(element),
            (None, Some(former)) => former[element].index() as u64,
            (None, None) => element as u64,
        };
        let write = |offset: usize, batch: &[u32]| words.write(offset * size_of::<u32>(), cast_slice(batch));
        let first_layers = inverse.build(&store.mesh, store.context.loop_pool(), number, write)?;
        let mut list = Self { words, starts: None };
        if inverse.list.depth.is_none() {
            let Some(starts) = mirrors.allocate_dispensable(size_of_val(&first_layers[..])) else { return Ok(None) };
            list.starts.insert(starts).write(0, cast_slice(&first_layers))?;
        }
        store.context.events.activity(ActivityKind::Plan, step.call.name, started);
        Ok(Some(list))
    }
}

/// The second copies that one chain's dats have.
pub type SecondCopies = Vec<(DatId, Rc<Dispensable>)>;

#[derive(Default)]
pub struct SharedMemory {
    lists: Cache<InverseMap, Rc<RefCell<Weak<DeviceList>>>>,
    /// They hold nothing between chains, so any dat of their size can use them.
    copies: Vec<Weak<Dispensable>>,
}

impl SharedMemory {
    /// A list for the loop that `step` runs, if there is room for it.
    pub fn list(&mut self, inverse: &InverseMap, step: &LoopStep<'_>, store: &Store) -> Result<Option<Rc<DeviceList>>> {
        let slot =
            self.lists.get_or_make(store.version_of_maps(inverse.maps()), inverse.clone(), |_| Ok(Rc::default()))?;
        if let Some(list) = slot.borrow().upgrade() {
            return Ok(Some(list));
        }
        let Some(list) = DeviceList::build(inverse, step, store)?.map(Rc::new) else { return Ok(None) };
        slot.replace(Rc::downgrade(&list));
        Ok(Some(list))
    }

    /// Sees that a chain's `own` copies have one for `dat`, and returns whether there was room for it.
    pub fn add_copy(&mut self, own: &mut SecondCopies, dat: DatId, store: &Store) -> bool {
        if own.iter().any(|(other, _)| *other == dat) {
            return true;
        }
        let bytes = store.device_copy(dat).expect("dats are mirrored").0.bytes();
        let fits = |copy: &Rc<Dispensable>| copy.bytes() == bytes && !own.iter().any(|(_, it)| Rc::ptr_eq(it, copy));
        self.copies.retain(|copy| copy.strong_count() > 0);
        let copy = self.copies.iter().filter_map(Weak::upgrade).find(fits).or_else(|| {
            let copy = store.on_device().allocate_dispensable(bytes)?;
            self.copies.push(Rc::downgrade(&copy));
            Some(copy)
        });
        copy.map(|copy| own.push((dat, copy))).is_some()
    }
}
