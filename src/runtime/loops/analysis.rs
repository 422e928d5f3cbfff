//! What follows from a loop's set and arguments, and so is worked out once for all calls that repeat them.

use super::super::{HaloRead, KernelMark, Runtime};
use super::{Arg, Loop, Order, Stream};
use crate::base::{Arithmetic, Scalar};
use crate::pattern::{Parameter, Pattern, Record};
use crate::plan::{Column, Reach};

/// It holds until the runtime's epoch changes, or one of the dats is freed.
#[derive(Debug)]
pub struct Analysis {
    /// The pattern of the arguments.
    pub pattern: Pattern,
    /// For the caller to fill in, so that ranks which run different kernels are found.
    pub kernel: KernelMark,
    /// For the caller to fill in, from [`Runtime::choose_order`].
    pub order: Order,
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
        self.analyse_for(call, &[])
    }

    /// The same for a kernel with these parameters, which may take rows as other types than they are stored in.
    pub fn analyse_for(&self, call: &Loop<'_>, parameters: &[Parameter]) -> Analysis {
        let mut pattern = self.pattern(call.args);
        for ((shape, arg), parameter) in pattern.0.iter_mut().zip(call.args).zip(parameters) {
            *shape = shape.seen_as(*parameter, self.stored_number(arg));
        }
        Analysis {
            kernel: KernelMark::default(),
            order: Order::Stored,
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

    fn stored_number(&self, arg: &Arg<'_>) -> Option<Scalar> {
        match arg {
            Arg::Dat(arg) => {
                Scalar::identify(&self.mesh[arg.dat].shape.type_name, self.mesh[arg.dat].shape.value_bytes)
            }
            Arg::Global(global, _) | Arg::Info(global, _) => match global.arithmetic {
                Some(Arithmetic::Scalar(scalar)) => Some(scalar),
                _ => None,
            },
            Arg::Index(_) | Arg::Inactive(_) => Some(Scalar::I32),
        }
    }
}
