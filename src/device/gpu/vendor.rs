//! What differs between GPU vendors, beside the names of their functions.

use std::ffi::c_int;
use std::path::PathBuf;

use super::driver::Driver;
use crate::base::Result;

/// Whose structure describes a kernel in a graph.
#[derive(Clone, Copy, Debug)]
pub(super) enum NodeLayout {
    Cuda,
    Hip,
}

/// A vendor's software.
#[derive(Debug)]
pub struct Vendor {
    /// The platform's name, for messages.
    pub name: &'static str,
    /// Which of each function's names is this vendor's.
    pub(super) column: usize,
    pub(super) driver_libraries: &'static [&'static str],
    pub(super) compiler_libraries: &'static [&'static str],
    /// A library that the compiler opens by this name and its version, but does not look for beside itself.
    pub(super) compiler_companion: Option<&'static str>,
    /// What to tell a user who lacks the compiler.
    pub(super) compiler_advice: &'static str,
    /// Variables that may name the toolkit's folder, and where it is otherwise.
    toolkit_variables: &'static [&'static str],
    toolkit_default: &'static str,
    pub(super) compiler_options: &'static [&'static str],
    /// The option that keeps multiplications and additions apart.
    pub(super) unfused: &'static str,
    /// Whether several threads may compile at once. hiprtc 5 crashes if they do.
    pub(super) compiles_in_parallel: bool,
    /// What `loop.cuh` needs from a vendor.
    pub(super) dialect: &'static str,
    pub(super) multiprocessors_attribute: c_int,
    pub(super) node_layout: NodeLayout,
    /// Whether its manual promises that an update leaves a graph's queued launches as they were.
    pub(super) updates_graphs: bool,
    /// A device's architecture, as the compiler names it.
    pub(super) architecture: fn(&Driver, c_int) -> Result<String>,
}

/// NVIDIA's.
pub const CUDA: Vendor = Vendor {
    name: "CUDA",
    column: 0,
    driver_libraries: &["libcuda.so.1"],
    compiler_libraries: &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"],
    compiler_companion: Some("libnvrtc-builtins.so"),
    compiler_advice: "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, and set CUDA_HOME or LD_LIBRARY_PATH",
    toolkit_variables: &["CUDA_HOME", "CUDA_PATH", "CUDA_INSTALL_PATH"],
    toolkit_default: "/usr/local/cuda",
    compiler_options: &["--device-as-default-execution-space", "--disable-warnings"],
    unfused: "--fmad=false",
    compiles_in_parallel: true,
    dialect: include_str!("cuda.cuh"),
    multiprocessors_attribute: 16,
    node_layout: NodeLayout::Cuda,
    updates_graphs: true,
    architecture: Driver::compute_capability,
};

/// AMD's. Early releases of HIP 5 have the compiler in the driver's library.
pub const HIP: Vendor = Vendor {
    name: "HIP",
    column: 1,
    driver_libraries: &["libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"],
    compiler_libraries: &["libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"],
    compiler_companion: None,
    compiler_advice: "install ROCm, and set ROCM_PATH or LD_LIBRARY_PATH",
    toolkit_variables: &["ROCM_PATH", "HIP_PATH", "HIP_INSTALL_PATH"],
    toolkit_default: "/opt/rocm",
    // Hardware atomics are safe on device memory, and kernels add to no other.
    compiler_options: &["-O3", "-munsafe-fp-atomics", "-w"],
    unfused: "-ffp-contract=off",
    compiles_in_parallel: false,
    dialect: include_str!("hip.cuh"),
    multiprocessors_attribute: 63,
    node_layout: NodeLayout::Hip,
    updates_graphs: false,
    architecture: Driver::gfx_name,
};

impl Vendor {
    /// Where the toolkit's libraries may be.
    pub(super) fn toolkit_folders(&self) -> Vec<PathBuf> {
        let roots = self.toolkit_variables.iter().filter_map(std::env::var_os).map(PathBuf::from);
        roots.chain([self.toolkit_default.into()]).flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
    }
}
