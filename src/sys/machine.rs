//! What the system says of this machine and this process.

use std::fs;

use super::{affinity, loader, threads};

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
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

/// The threads that the program's own OpenMP regions have had: 1 if it has no OpenMP, or has started none.
pub fn openmp_threads() -> usize {
    let most = affinity::openmp_max_threads().unwrap_or(1);
    most.min(threads::of_the_process().len()).max(1)
}

/// How far into its executable or library some code is, which unlike its address is the same in every process. It is 0 for
/// code that is in neither, such as a trampoline.
pub fn offset_of_code(address: usize) -> usize {
    loader::segment_holding(address).map_or(0, |segment| address.wrapping_sub(segment.bias))
}
