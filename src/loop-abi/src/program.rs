//! What a source file tells the library about the program, before `main`.

use std::ffi::{c_char, c_int};

use serde::{Deserialize, Serialize};

/// Loops run on one CPU thread.
pub const LOP2_TARGET_SEQ: c_int = 0;
/// Loops run on CPU threads.
pub const LOP2_TARGET_OPENMP: c_int = 1;
/// Loops run on an NVIDIA GPU.
pub const LOP2_TARGET_CUDA: c_int = 2;
/// Loops run on an AMD GPU.
pub const LOP2_TARGET_HIP: c_int = 3;

/// The announcement comes from the library's link name, which alone decides about MPI.
pub const LOP2_LINKED: c_int = 1;
/// The program runs on MPI ranks.
pub const LOP2_USES_MPI: c_int = 2;
/// The program needs an NVIDIA GPU.
pub const LOP2_USES_CUDA: c_int = 4;
/// The program needs an AMD GPU.
pub const LOP2_USES_HIP: c_int = 8;
/// Every dat is SoA on a GPU.
pub const LOP2_USES_SOA: c_int = 16;
/// The program is built for OpenMP.
pub const LOP2_USES_OPENMP: c_int = 32;

/// How far the program reaches into one kind of array.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Exposure {
    /// It leaves them to the library.
    #[default]
    Never,
    /// It reads or writes values through the handle, and keeps no pointer from one call of the library to the next.
    Direct,
    /// It may keep the pointer, replace it, or hand it to other code.
    Escapes,
    /// It also takes the pointer from an `op_arg`, where no guard notices, and not for a loop that it runs by hand.
    InArguments,
}

/// A translated source file's raw access: how it reaches into the library's arrays, past the library's functions.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct lop2_raw_access {
    /// To the values of dats.
    pub dats: Exposure,
    /// To maps, halo lists and plans.
    pub maps: Exposure,
    /// Whether it may change a map's entries.
    pub writes_maps: bool,
    /// The file and line of the first such access, or NULL.
    pub place: *const c_char,
    /// Whether each access starts at a handle's `data` or `map`, and the file sets no signal handler.
    pub is_guardable: bool,
}
