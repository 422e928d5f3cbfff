//! Which ranks get a GPU, and how their halos reach MPI.

use crate::base::{Options, Result, Target};
use crate::comm::Comm;
use crate::device::{self, CUDA, Gpu, HIP, OpenDevice};
use crate::sys::console;

/// Collective. The device of the rank at position `node_rank` on its machine, if it is to have one.
///
/// Ranks share their machine's GPUs. In a hybrid job, the first ranks take one each instead, and the rest use the CPU.
pub fn open_device(comm: &dyn Comm, options: &Options, target: Target, node_rank: usize) -> Result<Option<OpenDevice>> {
    let spare =
        target.is_device() && options.flags.hybrid_balance.is_some() && node_rank >= count_devices(target, options);
    // If no rank has a GPU, all try for one, and say why there is none.
    let job_has_devices = comm.sum(usize::from(target.is_device() && !spare)) > 0;
    let wanted = target.is_device() && !(spare && job_has_devices);
    let device = comm.agree(wanted.then(|| device::open(target, node_rank, options)).transpose())?;
    let is_wanted = options.flags.gpu_direct && comm.size() > 1;
    // The emulated device's memory is the host's.
    let sends_directly = is_wanted && (options.emulate_device || comm.takes_device_memory(target));
    if is_wanted && !sends_directly && comm.is_root() && job_has_devices {
        console::notice("-gpudirect: this MPI cannot take GPU memory, so halos go through the host");
    }
    Ok(device.map(|device| OpenDevice::new(device, options, sends_directly)))
}

fn count_devices(target: Target, options: &Options) -> usize {
    let vendor = if target == Target::Hip { &HIP } else { &CUDA };
    if options.emulate_device { 1 } else { Gpu::list(vendor).map_or(0, |names| names.len()) }
}
