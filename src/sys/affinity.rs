//! Which CPUs this process may use, and binding threads to them.

use std::ffi::c_int;

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

use super::loader;
use crate::base::sorted_distinct;

/// The most CPUs that a mask holds.
pub(crate) const MAX_CPUS: usize = CpuSet::count();
const THIS_THREAD: Pid = Pid::from_raw(0);

/// The CPUs that the launcher gave this process, in ascending order.
pub(crate) fn process_cpus() -> Vec<usize> {
    // An OpenMP runtime that binds has narrowed the main thread to one place before `main`, but remembers the rest.
    openmp_places().unwrap_or_else(thread_cpus)
}

/// The CPUs that the calling thread may run on.
pub fn thread_cpus() -> Vec<usize> {
    match sched_getaffinity(THIS_THREAD) {
        Ok(mask) => (0..MAX_CPUS).filter(|&cpu| mask.is_set(cpu) == Ok(true)).collect(),
        Err(_) => (0..std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CPUS)).collect(),
    }
}

/// The CPU that the calling thread is on. It takes no system call.
#[inline]
pub(crate) fn present_cpu() -> Option<usize> {
    sched_getcpu().ok()
}

/// Confines the calling thread to `cpus`. A refusal only costs speed, so it is ignored.
pub fn bind_thread(cpus: &[usize]) {
    let mut mask = CpuSet::new();
    for &cpu in cpus {
        _ = mask.set(cpu);
    }
    _ = sched_setaffinity(THIS_THREAD, &mask);
}

/// The CPUs that a container's quota pays for, if that is fewer than the calling thread may run on.
pub(crate) fn cpu_quota() -> Option<usize> {
    std::thread::available_parallelism().ok().map(usize::from).filter(|&paid| paid < thread_cpus().len())
}

/// The threads that the program's next OpenMP region would have, if its OpenMP runtime can be found.
pub(crate) fn openmp_max_threads() -> Option<usize> {
    // SAFETY: that is the function's signature in the OpenMP standard.
    let most: extern "C" fn() -> c_int = unsafe { loader::function(c"omp_get_max_threads") }?;
    Some(most().max(1) as usize)
}

fn openmp_places() -> Option<Vec<usize>> {
    // SAFETY: these are the functions' signatures in the OpenMP standard, and `ids` has the length that they report.
    let cpus = unsafe {
        let places: extern "C" fn() -> c_int = loader::function(c"omp_get_num_places")?;
        let count: extern "C" fn(c_int) -> c_int = loader::function(c"omp_get_place_num_procs")?;
        let list: extern "C" fn(c_int, *mut c_int) = loader::function(c"omp_get_place_proc_ids")?;
        let ids_of = |place| {
            let mut ids = vec![0; count(place).max(0) as usize];
            list(place, ids.as_mut_ptr());
            ids
        };
        sorted_distinct((0..places()).flat_map(ids_of).map(|id| id as usize).filter(|&cpu| cpu < MAX_CPUS))
    };
    (!cpus.is_empty()).then_some(cpus)
}
