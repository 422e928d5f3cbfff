//! Which CPUs this process may use, and binding threads to them.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{size_of, transmute, zeroed};

/// The most CPUs that a mask holds.
pub const MAX_CPUS: usize = libc::CPU_SETSIZE as usize;

/// The CPUs that the launcher gave this process, in ascending order.
pub fn process_cpus() -> Vec<usize> {
    // An OpenMP runtime that binds has narrowed the main thread to one place before `main`, but remembers the rest.
    openmp_places().unwrap_or_else(thread_cpus)
}

/// The CPUs that the calling thread may run on.
pub fn thread_cpus() -> Vec<usize> {
    // SAFETY: all zeros is the empty mask, and the calls stay within its size.
    let cpus: Vec<usize> = unsafe {
        let mut mask: libc::cpu_set_t = zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut mask);
        (0..MAX_CPUS).filter(|&cpu| libc::CPU_ISSET(cpu, &mask)).collect()
    };
    if cpus.is_empty() {
        (0..std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CPUS)).collect()
    } else {
        cpus
    }
}

/// The CPU that the calling thread is on. It takes no system call.
#[inline]
pub fn present_cpu() -> Option<usize> {
    // SAFETY: the call has no preconditions.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Confines the calling thread to `cpus`. A refusal only costs speed, so it is ignored.
pub fn bind_thread(cpus: &[usize]) {
    // SAFETY: all zeros is the empty mask, and the calls stay within its size.
    unsafe {
        let mut mask: libc::cpu_set_t = zeroed();
        cpus.iter().filter(|&&cpu| cpu < MAX_CPUS).for_each(|&cpu| libc::CPU_SET(cpu, &mut mask));
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &mask);
    }
}

/// The CPUs that a container's quota pays for, if that is fewer than the calling thread may run on.
pub fn cpu_quota() -> Option<usize> {
    std::thread::available_parallelism().ok().map(usize::from).filter(|&paid| paid < thread_cpus().len())
}

/// The address of a function that the program or one of its libraries defines.
pub fn loaded_function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is terminated, and a look-up has no other effect.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }).filter(|address| !address.is_null())
}

/// The threads that the program's next OpenMP region would have, if its OpenMP runtime can be found.
pub fn openmp_max_threads() -> Option<usize> {
    loaded_function(c"omp_get_max_threads").map(|address| {
        // SAFETY: that is the function's signature in the OpenMP standard.
        let most: extern "C" fn() -> c_int = unsafe { transmute(address) };
        most().max(1) as usize
    })
}

fn openmp_places() -> Option<Vec<usize>> {
    // SAFETY: these are the functions' signatures in the OpenMP standard, and `ids` has the length that they report.
    let mut cpus: Vec<usize> = unsafe {
        let places: extern "C" fn() -> c_int = transmute(loaded_function(c"omp_get_num_places")?);
        let count: extern "C" fn(c_int) -> c_int = transmute(loaded_function(c"omp_get_place_num_procs")?);
        let list: extern "C" fn(c_int, *mut c_int) = transmute(loaded_function(c"omp_get_place_proc_ids")?);
        let ids_of = |place| {
            let mut ids = vec![0; count(place).max(0) as usize];
            list(place, ids.as_mut_ptr());
            ids
        };
        (0..places()).flat_map(ids_of).map(|id| id as usize).filter(|&cpu| cpu < MAX_CPUS).collect()
    };
    cpus.sort_unstable();
    cpus.dedup();
    (!cpus.is_empty()).then_some(cpus)
}
