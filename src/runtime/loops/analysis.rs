//! What follows from a loop's set and arguments, and so is worked out once for all calls that repeat them.

use super::super::{HaloRead, KernelMark, Runtime};
use super::{Loop, Stream};
use crate::pattern::{Pattern, Record};
use crate::plan::{Column, Reach};

/// It holds until the runtime's epoch changes, or one of the dats is freed.
#[derive(Debug)]
pub struct Analysis {
    /// The pattern of the arguments.
    pub pattern: Pattern,
    /// For the caller to fill in, so that ranks which run different kernels are found.
    pub kernel: KernelMark,
    pub(in crate::runtime) record: Record,
    pub(in crate::runtime) reach: Reach,
    pub(in crate::runtime) contested_columns: Vec<Column>,
    /// Its increments through maps, if they are added in the declared order.
    pub(in crate::runtime) streams: Vec<Stream>,
    pub(super) halo_reads: Vec<HaloRead>,
    pub(in crate::runtime) traffic: usize,
}

impl Runtime {
    /// Analyses a call for [`Runtime::run_loop`].
    pub fn analyse(&self, call: &Loop<'_>) -> Analysis {
        let pattern = self.pattern(call.args);
        Analysis {
            kernel: KernelMark::default(),
            record: Record::of(&pattern),
            reach: call.reach(),
            contested_columns: call.contested_columns(&self.mesh, &pattern),
            streams: match self.options.reproducible && !pattern.needs_colours() && !pattern.is_sequential() {
                true => Stream::all_of(call, &self.mesh, &pattern),
                false => Vec::new(),
            },
            halo_reads: call.halo_reads(),
            traffic: call.traffic(&self.mesh, &pattern),
            pattern,
        }
    }
}
