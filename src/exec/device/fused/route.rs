//! One way through a chain: its parts in their order, each with all that it takes to launch.

use std::ops::Range;
use std::rc::Rc;

use super::memory::{DeviceList, SecondCopies};
use crate::base::DatId;
use crate::exec::device::kernels::LoadedKernel;
use crate::schedule::{Destination, FusionPlan, KernelPlan, Placement};
use crate::store::Dispensable;

/// A kernel that could run.
#[derive(Clone)]
pub struct ReadyKernel {
    pub loaded: Rc<LoadedKernel>,
    /// For each of its plan's inverse maps.
    pub lists: Vec<Rc<DeviceList>>,
}

/// Where a dat's held rows go.
pub struct Output {
    pub dat: DatId,
    pub destination: Destination,
    /// If that takes one.
    pub second_copy: Option<Rc<Dispensable>>,
}

pub struct FusedKernel {
    /// Its place in the chain's plan.
    pub(super) number: usize,
    pub plan: Rc<KernelPlan>,
    pub(super) ready: ReadyKernel,
    pub(super) outputs: Vec<Output>,
    /// Whether a warp sums its increments to one row before it adds them.
    pub(super) merges: bool,
}

pub enum Part {
    /// The loop at this position, by itself.
    Loop(usize),
    /// A kernel, after its hoisted loops.
    Kernel(FusedKernel),
}

impl Part {
    pub fn loops(&self) -> Range<usize> {
        match self {
            Self::Loop(at) => *at..at + 1,
            Self::Kernel(kernel) => kernel.plan.loops.clone(),
        }
    }
}

pub type Route = Rc<[Part]>;

/// All that a chain's routes can be made of.
pub struct Stock {
    /// For each of its plan's kernels.
    pub kernels: Vec<Option<ReadyKernel>>,
    pub copies: SecondCopies,
}

impl Stock {
    pub fn has(&self, kernel: usize) -> bool {
        self.kernels[kernel].is_some()
    }

    /// The route through those of the `chosen` kernels that there are.
    pub fn route(&self, plan: &FusionPlan, chosen: &[usize], merges: impl Fn(usize) -> bool) -> Route {
        let chosen: Vec<usize> = chosen.iter().copied().filter(|&kernel| self.has(kernel)).collect();
        let mut parts = Vec::new();
        let mut next = 0;
        for placement in plan.arrange(&chosen, |kernel| self.has(kernel)).0 {
            let Range { start, end } = plan.kernels[placement.kernel].loops;
            parts.extend((next..start).map(Part::Loop));
            parts.push(Part::Kernel(self.kernel(plan, &placement, merges(placement.kernel))));
            next = end;
        }
        parts.into_iter().chain((next..plan.loops).map(Part::Loop)).collect()
    }

    fn kernel(&self, plan: &FusionPlan, placement: &Placement, merges: bool) -> FusedKernel {
        let number = placement.kernel;
        let plan = Rc::clone(&plan.kernels[number]);
        let ready = self.kernels[number].clone().expect("only kernels in stock are placed");
        let output = |(dat, &destination): (DatId, &Destination)| {
            let is_apart = matches!(destination, Destination::OtherCopy | Destination::OtherCopyAndBack);
            let second_copy =
                self.copies.iter().find(|(of, _)| is_apart && *of == dat).map(|(_, copy)| Rc::clone(copy));
            assert_eq!(second_copy.is_some(), is_apart, "a kernel is in stock only with its second copies");
            Output { dat, destination, second_copy }
        };
        let outputs = plan.outputs.iter().map(|output| output.dat).zip(&placement.destinations).map(output).collect();
        let merges = merges && ready.loaded.program.can_merge();
        FusedKernel { number, plan, ready, outputs, merges }
    }
}
