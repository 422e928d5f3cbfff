//! Deciding how each of a file's loops runs: which bodies it gets on the CPU (`cpu`), and what a GPU is told of its
//! kernel (`gpu`). `emit` spells these decisions, and `explain` reports them.

mod cpu;
mod gpu;

pub use cpu::{Bodies, Reproducible};
pub use gpu::{Facts, Input};

use crate::call::Loop;
use crate::description::{KernelInfo, Unit};

pub struct Plan<'a> {
    /// Those that have loops.
    pub kernels: Vec<KernelPlan<'a>>,
    /// Whether the program must report its heap blocks, as a GPU could need the length of one.
    pub watches_heap: bool,
}

pub struct KernelPlan<'a> {
    /// Its position in the unit.
    pub number: usize,
    pub kernel: &'a KernelInfo,
    /// Its calls, each with the position of its pattern.
    pub loops: Vec<(&'a Loop, usize)>,
    /// The bodies for each pattern of arguments.
    pub patterns: Vec<Bodies<'a>>,
    /// `None` if a GPU has no use for more than its source.
    pub device_facts: Option<Facts>,
}

/// `force_lanes` plans all bodies that can run, for tests.
pub fn of(unit: &Unit, force_lanes: bool) -> Plan<'_> {
    let kernels = (0..unit.kernels.len()).filter_map(|number| of_kernel(unit, number, force_lanes)).collect();
    Plan { kernels, watches_heap: gpu::needs_heap_blocks(unit) }
}

fn of_kernel(unit: &Unit, number: usize, force_lanes: bool) -> Option<KernelPlan<'_>> {
    let kernel = &unit.kernels[number];
    let mut loops = Vec::new();
    let mut patterns: Vec<Bodies> = Vec::new();
    for par_loop in unit.loops.iter().filter(|par_loop| par_loop.kernel == number) {
        let pattern = patterns.iter().position(|bodies| bodies.args == par_loop.args).unwrap_or_else(|| {
            patterns.push(Bodies::of(unit, kernel, &par_loop.args, force_lanes));
            patterns.len() - 1
        });
        loops.push((par_loop, pattern));
    }
    let device_facts = Facts::of(&unit.program, kernel, patterns.first()?.args);
    Some(KernelPlan { number, kernel, loops, patterns, device_facts })
}
