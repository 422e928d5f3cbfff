//! GPUs, and a stand-in for one on the host. Kernels are compiled at run time, so no toolkit is needed to build.
//!
//! All work goes to one queue, which on a GPU is the default stream that the program's own CUDA code also uses.

mod builder;
mod cache;
mod compiler;
mod emulated;
mod gpu;
mod interface;
mod open;
mod placed;
mod sampler;
mod timer;

pub use builder::Compilation;
pub use cache::CacheSettings;
#[cfg(fuzzing)]
pub use cache::DiskCache;
pub use compiler::UNFUSED;
pub use emulated::Emulated;
pub use gpu::{CUDA, Gpu, HIP, RuntimeCompiler, Vendor};
pub use interface::{BLOCK_THREADS, Buffer, Device, Event, Grid, Memory, Module};
pub use open::{OpenDevice, open};
pub use placed::PlacedBuffer;
pub use timer::{Method, Stretch, Timer};
