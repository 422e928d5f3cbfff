//! What the system says of this machine and this process.

use std::ffi::{c_int, c_void};
use std::fs;

use libc::pid_t;

/// The machine's name.
pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// The processor's model, or else its architecture.
pub fn cpu_model() -> String {
    let text = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = text.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned()
}

/// The program and its arguments, which a Fortran program does not pass to `op_init`.
pub fn command() -> Vec<String> {
    let text = fs::read("/proc/self/cmdline").unwrap_or_default();
    String::from_utf8_lossy(&text).split_terminator('\0').map(str::to_owned).collect()
}

/// The system's number for the calling thread.
pub fn this_thread() -> pid_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as pid_t }
}

/// The system's numbers for this process's threads.
pub fn threads() -> Vec<pid_t> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The threads that the program's own OpenMP regions have had: 1 if it has no OpenMP, or has started none.
pub fn openmp_threads() -> usize {
    let most = super::affinity::openmp_max_threads().unwrap_or(1);
    most.min(threads().len()).max(1)
}

/// How far into its executable or library some code is, which unlike its address is the same in every process. It is 0 for
/// code that is in neither, such as a trampoline.
pub fn offset_of_code(address: usize) -> usize {
    unsafe extern "C" fn find(object: *mut libc::dl_phdr_info, _: usize, address: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object and its segments, and `address` is the caller's variable.
        let (object, address) = unsafe { (&*object, &mut *address.cast::<u64>()) };
        // SAFETY: as above.
        let segments = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let offset = address.wrapping_sub(object.dlpi_addr);
        let holds_it = segments.iter().any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz);
        if holds_it {
            *address = offset;
        }
        holds_it.into()
    }
    let mut address = address as u64;
    // SAFETY: the callback gets the variable that it expects.
    if unsafe { libc::dl_iterate_phdr(Some(find), (&raw mut address).cast()) } == 0 { 0 } else { address as usize }
}
