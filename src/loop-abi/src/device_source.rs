//! The contract between the translator, which writes a kernel's device source, and the library, which compiles that
//! inside a loop of its own.
//!
//! The source is self-contained C++17, and may call the C math functions. It defines [`KERNEL`] and, for each argument,
//! [`value_type`]. If the kernel reads variables of the program, it has
//! `LOP2_CONSTANT lop2_constants_t lop2_constants;`, a struct with a field for each, in order. It reads field `n` as
//! `LOP2_VARIABLE(n, field)`, which it defines unless the library has.
//!
//! The library may put the source in a namespace, beside other kernels'. So the source names nothing of its own from the
//! global scope but [`ROOT`], gives nothing C linkage, and starts the names of its own macros with `LOP2_`.
//!
//! A team's source follows that, and defines [`TEAM_KERNEL`]. The library gives it `LOP2_ADDRESS(n)`, the address of
//! constant `n`, and `team.scratch`, which is `lop2::SCRATCH_BYTES` of shared memory.

/// The function that runs one element.
pub const KERNEL: &str = "lop2_kernel";

/// The namespace that holds what a source takes from a C++ program.
pub const ROOT: &str = "lop2_device";

/// The function by which several threads run one element. It takes different parameters for different memory.
pub const TEAM_KERNEL: &str = "lop2_team_kernel";

/// The line by which a source asks to be compiled as C++20.
pub const NEEDS_CXX20: &str = "#define LOP2_CXX20";

/// The type of one value of the argument at `position`.
pub fn value_type(position: usize) -> String {
    format!("lop2_arg{position}_t")
}

/// The macro for the length of a local array whose size is known only when the loop is called. The source defines it
/// unless the library has.
pub fn capacity(array: usize) -> String {
    format!("LOP2_CAPACITY_{array}")
}
