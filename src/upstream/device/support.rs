//! What all generated GPU code needs, whichever target it is for.

use std::ffi::{c_int, c_ulonglong, c_void};

use crate::abi::{Text, array, boundary};
use crate::base::{Error, Result, bail};
use crate::device::OpenDevice;
use crate::runtime::Runtime;

pub fn device_of(runtime: &Runtime) -> Result<&OpenDevice> {
    let advice = "this rank has no GPU; link generated GPU code with -lop2_cuda, -lop2_hip or their MPI forms";
    runtime.context.open_device.as_ref().ok_or_else(|| Error::new(advice))
}

/// For `extern/rapidhash.h`: a hash that is good within one run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lop2_hash(data: *const c_void, bytes: usize, seed: c_ulonglong) -> c_ulonglong {
    // SAFETY: the program passes that many bytes.
    let data = boundary("lop2_hash", || unsafe { array(data.cast::<u8>(), bytes, 1, "data") });
    xxhash_rust::xxh3::xxh3_64_with_seed(data, seed)
}

/// For the GPU headers: reports that a call of the program's to the GPU has failed, and stops all ranks.
#[unsafe(no_mangle)]
pub extern "C" fn lop2_gpu_failure(file: Text<'_>, line: c_int, message: Text<'_>) {
    let [file, message] = [file, message].map(Text::to_str);
    boundary(&format!("{file}:{line}"), || bail!("a GPU call failed: {message}"))
}
