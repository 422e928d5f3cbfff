//! `lop2/device_abi.h`: what upstream's generated GPU code needs from the library.

mod arrays;
pub mod c_cuda;
mod copies;
mod jit;
mod shrink;
mod specialised;
mod support;
