//! What a GPU can make use of in a kernel: the counts to specialise it on, what it is sure to store, and its form
//! for a team of threads.

use lop2_loop_abi::DefiniteStores;

use crate::call::Arg;
use crate::description::{Extent, KernelInfo, Pointer, Unit};
use crate::nest::Inputs;
use crate::team::{Team, TripCount};
use crate::tree::Program;
use crate::usage::Change;
use crate::{nest, team};

/// The fields are as in `lop2_device_facts`.
pub struct Facts {
    pub constants: Vec<Input>,
    pub params: Vec<Input>,
    /// Empty if nothing is known of any parameter.
    pub stores: Vec<DefiniteStores>,
    pub team: Option<Team>,
    pub trip_count: Option<i32>,
    pub trip_count_factor: Option<usize>,
}

/// What a constant or a parameter is to the kernel.
pub struct Input {
    pub is_count: bool,
    pub controls_stores: bool,
}

impl Facts {
    /// `None` if there are none, or it cannot run on a GPU. `args` are those of one of its loops.
    pub fn of(program: &Program, kernel: &KernelInfo, args: &[Arg]) -> Option<Self> {
        let device = kernel.device.as_ref().ok()?;
        let names: Vec<&str> = device.constants.iter().map(|constant| constant.name.qualified.as_str()).collect();
        // A GPU's kernel takes its arguments for different memory.
        let may_change: Vec<bool> = kernel.usages.iter().map(|usage| usage.change != Change::None).collect();
        let nest = kernel.body.clone().and_then(|entry| nest::of(program, entry, &kernel.params, &may_change)).ok();
        let counts = nest.as_ref().map(|nest| nest.counts()).unwrap_or_default();
        let stores = nest.as_ref().map(|nest| nest::definite_stores(nest, kernel.params.len()));
        let stores = stores.filter(|all| all.iter().any(|it| *it != DefiniteStores::default())).unwrap_or_default();
        let team = nest.and_then(|nest| team::of(nest, program, kernel, &names, args));
        let has_counts = !counts.globals.is_empty() || !counts.params.is_empty();
        if !has_counts && stores.is_empty() && team.is_none() && device.variable_arrays.is_none() {
            return None;
        }

        let controls = team.as_ref().and_then(|team| team.controls.as_ref());
        let input = |is_among: &dyn Fn(&Inputs) -> bool| Input {
            is_count: is_among(&counts),
            controls_stores: controls.is_some_and(is_among),
        };
        let name_of = |global: &usize| program.globals[*global].name.qualified.as_str();
        let constant = |name: &&str| input(&|inputs| inputs.globals.iter().any(|global| name_of(global) == *name));
        let (trip_count, factor) = match team.as_ref().and_then(|team| team.trip_count) {
            None => (Some(0), None),
            Some(TripCount::Unknown) => (None, None),
            Some(TripCount::Times(times, global)) => (Some(times.max(1)), global),
        };
        Some(Self {
            constants: names.iter().map(constant).collect(),
            params: (0..kernel.params.len()).map(|at| input(&|inputs| inputs.params.contains(&at))).collect(),
            stores,
            trip_count,
            trip_count_factor: factor.and_then(|global| names.iter().position(|name| *name == name_of(&global))),
            team,
        })
    }
}

/// Whether a GPU could need the length of a heap block, and the program lets us watch its heap.
pub fn needs_heap_blocks(unit: &Unit) -> bool {
    fn is_open_ended(pointer: &Pointer) -> bool {
        matches!(pointer.extent, Extent::WithinObject | Extent::OneValue) || pointer.pointers.iter().any(is_open_ended)
    }
    let sources = unit.kernels.iter().filter_map(|kernel| kernel.device.as_ref().ok());
    !unit.has_own_allocator
        && sources.flat_map(|source| &source.constants).flat_map(|it| &it.pointers).any(is_open_ended)
}
