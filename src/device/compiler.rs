//! What a compiler of kernels does, and the options that a source may ask of it.

use crate::base::Result;

/// Turns source into an image that a device loads. It works on any thread.
pub trait Compiler: Send + Sync {
    /// Everything but the source that decides the result.
    fn identity(&self) -> &str;
    /// Compiles; an error holds the compiler's log.
    fn compile(&self, source: &str) -> Result<Vec<u8>>;
}

/// The line by which a source asks that every multiplication be rounded, and none fused with an addition.
pub const UNFUSED: &str = "#define LOP2_UNFUSED";

/// The options that a source asks for, given a compiler's own for `UNFUSED`.
pub fn options_of(source: &str, unfused: &'static str) -> impl Iterator<Item = &'static str> + use<> {
    let has = |wanted: &str| source.lines().any(|line| line == wanted);
    let standard = if has(lop2_loop_abi::device_source::NEEDS_CXX20) { "-std=c++20" } else { "-std=c++17" };
    std::iter::once(standard).chain(has(UNFUSED).then_some(unfused))
}
