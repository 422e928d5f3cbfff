//! Which ranks get a GPU, and how their halos reach MPI.

use super::accelerator::Accelerator;
use crate::base::{Options, Result, Target};
use crate::comm::Comm;
use crate::device::{self, CUDA, Gpu, HIP};
use crate::sys::console;

/// Collective. The device of a machine's `turn`th rank, if it is to have one.
///
/// Ranks share their machine's GPUs. In a hybrid job, the first ranks take one each instead, and the rest use the CPU.
pub fn accelerator(comm: &dyn Comm, options: &Options, target: Target, turn: usize) -> Result<Option<Accelerator>> {
    let spare = target.is_device() && options.hybrid_balance.is_some() && turn >= count_devices(target, options);
    // If no rank has a GPU, all try for one, and say why there is none.
    let job_has_devices = comm.sum(usize::from(target.is_device() && !spare)) > 0;
    let wanted = target.is_device() && !(spare && job_has_devices);
    let device = comm.agree(wanted.then(|| device::open(target, turn, options)).transpose())?;
    let mut accelerator = device.map(|device| Accelerator::new(device, options));
    if options.gpu_direct && comm.size() > 1 {
        // The emulated device's memory is the host's.
        if options.emulate_device || comm.takes_device_memory(target) {
            accelerator.iter_mut().for_each(Accelerator::send_from_device);
        } else if comm.is_root() && job_has_devices {
            console::notice("-gpudirect: this MPI cannot take GPU memory, so halos go through the host");
        }
    }
    Ok(accelerator)
}

fn count_devices(target: Target, options: &Options) -> usize {
    let vendor = if target == Target::Hip { &HIP } else { &CUDA };
    if options.emulate_device { 1 } else { Gpu::list(vendor).map_or(0, |names| names.len()) }
}
