//! What differs between GPU vendors, beside the names of their functions.

use std::ffi::c_int;
use std::path::PathBuf;

/// A vendor's software.
#[derive(Debug)]
pub struct Vendor {
    /// The platform's name, for messages.
    pub name: &'static str,
    /// Which of each function's names is this vendor's.
    pub(super) column: usize,
    pub(super) driver_libraries: &'static [&'static str],
    pub(super) compiler_libraries: &'static [&'static str],
    /// What to tell a user who lacks the compiler.
    pub(super) compiler_advice: &'static str,
    /// Variables that may name the toolkit's folder, and where it is otherwise.
    toolkit_variables: &'static [&'static str],
    toolkit_default: &'static str,
    pub(super) compiler_options: &'static [&'static str],
    /// What `loop.cuh` needs from a vendor.
    pub(super) dialect: &'static str,
    pub(super) multiprocessors_attribute: c_int,
}

/// NVIDIA's.
pub const CUDA: Vendor = Vendor {
    name: "CUDA",
    column: 0,
    driver_libraries: &["libcuda.so.1"],
    compiler_libraries: &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"],
    compiler_advice: "install the CUDA toolkit or `pip install nvidia-cuda-nvrtc`, and set CUDA_HOME or LD_LIBRARY_PATH",
    toolkit_variables: &["CUDA_HOME", "CUDA_PATH", "CUDA_INSTALL_PATH"],
    toolkit_default: "/usr/local/cuda",
    compiler_options: &["--std=c++17", "--device-as-default-execution-space", "--disable-warnings"],
    dialect: include_str!("../source/cuda.cuh"),
    multiprocessors_attribute: 16,
};

impl Vendor {
    /// Where the toolkit's libraries may be.
    pub(super) fn toolkit_folders(&self) -> Vec<PathBuf> {
        let roots = self.toolkit_variables.iter().filter_map(std::env::var_os).map(PathBuf::from);
        roots.chain([self.toolkit_default.into()]).flat_map(|root| [root.join("lib64"), root.join("lib")]).collect()
    }
}
