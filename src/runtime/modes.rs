//! The modes that a job runs in, and the executor that they make.

use std::rc::Rc;

use crate::base::{Options, Rank, Result};
use crate::comm::Comm;
use crate::context::Context;
use crate::exec::{Acquiring, Backends, Checker, Executor, Precautions};
use crate::profile::{self, Profiled, SharedProfiler};

/// Collective. Turns on each mode that any rank has: a launcher may pass a variable to one machine's ranks only.
pub fn agree_on(comm: &dyn Comm, mut options: Options) -> Result<Options> {
    const NOBODY: u32 = u32::MAX;
    let Options { check, reproducible, lenient, chains, flags, .. } = options;
    let wanted = [check, reproducible, lenient, options.profile.is_some(), !chains, flags.gpu_direct];
    let mut askers = wanted.map(|is_wanted| if is_wanted { comm.rank().0 } else { NOBODY });
    comm.reduce_each(&mut askers, u32::min);
    let [check, reproducible, lenient, profile, unchained, gpu_direct] = askers;
    options.check = check != NOBODY;
    options.reproducible = reproducible != NOBODY;
    options.lenient = lenient != NOBODY;
    options.flags.gpu_direct = gpu_direct != NOBODY;
    if profile != NOBODY {
        profile::share_settings(comm, Rank(profile), &mut options)?;
    }
    // The checker compares the data before and after each loop, and counters are for each loop.
    let counts = options.profile.is_some() && !options.profile_metrics.is_empty();
    options.chains = unchained == NOBODY && !options.check && !counts;
    Ok(options)
}

/// The back ends, within all that wraps them. A step passes through these from the last to the first.
pub fn executor(context: &Rc<Context>, profiler: &SharedProfiler) -> Box<dyn Executor> {
    let mut executor: Box<dyn Executor> = Box::new(Backends::default());
    if context.options.profile.is_some() {
        executor = Box::new(Profiled { inner: executor, profiler: Rc::clone(profiler) });
    }
    executor = Box::new(Acquiring(executor));
    executor = Box::new(Precautions(executor));
    if context.options.check {
        executor = Box::new(Checker::new(executor));
    }
    executor
}
