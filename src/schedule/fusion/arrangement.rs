//! Where a choice of kernels stores its rows.
//!
//! A dat that neighbours still read is stored to a second copy, which then takes the first one's place. A program may
//! keep `data_d`, so each chain ends with every dat in the copy that it began in.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::kernel::{KernelPlan, Output};
use crate::base::DatId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// The copy that the kernel reads.
    InPlace,
    /// The other one, in which later loops then find the dat.
    OtherCopy,
    /// The other one, from which it is copied back at once.
    OtherCopyAndBack,
    /// Neither: the next kernel that has the dat knows its values, and replaces them.
    Nowhere,
}

/// One kernel of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub kernel: usize,
    /// For each of its outputs.
    pub destinations: Vec<Destination>,
}

/// The kernels that run, in their order. Other loops run by themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arrangement(pub Vec<Placement>);

impl Arrangement {
    /// For the `chosen` ones of the `plans`, and those of the `singles` that help them.
    pub(super) fn new(plans: &[Rc<KernelPlan>], chosen: &[usize], singles: impl Iterator<Item = usize>) -> Self {
        let kernel_of = |at: usize| chosen.iter().map(|&it| &plans[it]).find(|it| it.loops.contains(&at));
        let is_free = |&single: &usize| kernel_of(plans[single].loops.start).is_none();
        let mut kernels: Vec<usize> = chosen.iter().copied().chain(singles.filter(is_free)).collect();
        kernels.sort_by_key(|&kernel| plans[kernel].loops.start);
        kernels.dedup();

        let destination = |output: &Output| match output.next_use.and_then(kernel_of) {
            Some(next) if next.replaced.contains(&output.dat) => Destination::Nowhere,
            _ if output.must_go_apart => Destination::OtherCopy,
            _ => Destination::InPlace,
        };
        let place =
            |kernel: usize| Placement { kernel, destinations: plans[kernel].outputs.iter().map(destination).collect() };
        let mut arrangement = Self(kernels.into_iter().map(place).collect());
        arrangement.end_in_first_copies(plans);
        let helps = |placement: &Placement| placement.destinations.iter().any(|&it| it != Destination::InPlace);
        arrangement.0.retain(|placement| chosen.contains(&placement.kernel) || helps(placement));
        arrangement
    }

    /// A kernel stores whole rows, so one that may store in place can as well make the changes of copy even.
    fn end_in_first_copies(&mut self, plans: &[Rc<KernelPlan>]) {
        let mut stores: BTreeMap<DatId, Vec<&mut Destination>> = BTreeMap::new();
        for Placement { kernel, destinations } in &mut self.0 {
            for (output, destination) in plans[*kernel].outputs.iter().zip(destinations) {
                stores.entry(output.dat).or_default().push(destination);
            }
        }
        for mut stores in stores.into_values() {
            if stores.iter().filter(|it| ***it == Destination::OtherCopy).count().is_multiple_of(2) {
                continue;
            }
            let last = |wanted: Destination| stores.iter().rposition(|it| **it == wanted);
            if let Some(free) = last(Destination::InPlace) {
                *stores[free] = Destination::OtherCopy;
            } else if let Some(forced) = last(Destination::OtherCopy) {
                *stores[forced] = Destination::OtherCopyAndBack;
            }
        }
    }
}
