//! GPUs, and a stand-in for one on the host. Kernels are compiled at run time, so no toolkit is needed to build.
//!
//! All work goes to one queue, which on a GPU is the default stream that the program's own CUDA code also uses.

mod batching;
mod builder;
mod cache;
mod compiler;
mod emulated;
mod gpu;
mod graphs;
mod interface;
mod open;
mod placed;
mod sampler;
mod timer;

pub(crate) use builder::Compilation;
pub use cache::CacheSettings;
#[cfg(fuzzing)]
pub use cache::DiskCache;
pub(crate) use compiler::UNFUSED;
#[cfg(test)]
pub(crate) use emulated::Emulated;
pub use gpu::{CUDA, Gpu, HIP, RuntimeCompiler, Vendor};
pub use interface::Device;
pub(crate) use interface::{BLOCK_THREADS, Buffer, Event, Grid, Memory, Module};
pub(crate) use open::{OpenDevice, open};
pub(crate) use placed::PlacedBuffer;
pub(crate) use timer::{Method, Stretch, Timer};
