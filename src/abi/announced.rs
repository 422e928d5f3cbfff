//! What the program has said that it needs, before `op_init`.

use std::ffi::c_int;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};

use lop2_loop_abi::{LOP2_LINKED, LOP2_USES_CUDA, LOP2_USES_HIP, LOP2_USES_MPI, LOP2_USES_OPENMP, LOP2_USES_SOA};

use super::boundary::lock;
use super::ranks::Job;
use crate::base::Target;
use crate::sys::console;
use crate::task::Registry;

static BY_LINK_NAME: AtomicI32 = AtomicI32::new(0);
static BY_SOURCE: AtomicI32 = AtomicI32::new(0);

pub fn announce(needs: c_int) {
    if needs & LOP2_LINKED != 0 { &BY_LINK_NAME } else { &BY_SOURCE }.fetch_or(needs, Relaxed);
}

pub struct Announced {
    mpi: bool,
    linked: bool,
    device: Option<Target>,
    pub soa: bool,
    pub openmp: bool,
}

pub fn announced() -> Announced {
    let link = BY_LINK_NAME.load(Relaxed);
    let source = BY_SOURCE.load(Relaxed);
    let devices = [(LOP2_USES_CUDA, Target::Cuda), (LOP2_USES_HIP, Target::Hip)];
    Announced {
        mpi: (if link != 0 { link } else { source }) & LOP2_USES_MPI != 0,
        linked: link != 0,
        device: devices.into_iter().find(|(flag, _)| (link | source) & flag != 0).map(|(_, target)| target),
        soa: (link | source) & LOP2_USES_SOA != 0,
        openmp: (link | source) & LOP2_USES_OPENMP != 0,
    }
}

impl Announced {
    pub fn job(&self) -> Job {
        if self.mpi {
            return Job::World;
        }
        let launcher = |name| std::env::var(name).ok()?.parse::<u32>().ok();
        let launched = [("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"), ("PMI_SIZE", "PMI_RANK")];
        if !self.linked && launched.iter().any(|&(size, rank)| launcher(size) > Some(1) && launcher(rank) == Some(0)) {
            console::notice(
                "each rank runs this program alone: for MPI, compile with -DUSE_MPI or link with -lop2_mpi",
            );
        }
        Job::Alone
    }

    /// The most demanding target of the program, given that of its `translated` loops and the user's `choice` for those.
    pub fn target(&self, translated: Option<Target>, choice: Option<Target>) -> Target {
        match (translated, choice) {
            (Some(_), Some(choice)) => choice,
            (Some(target), None) if target.is_device() => target,
            _ => self.device.or(translated).unwrap_or(Target::Sequential),
        }
    }
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry::new());

/// The process's one registry, which translated files fill before `main`.
pub fn registry() -> MutexGuard<'static, Registry> {
    lock(&REGISTRY)
}
