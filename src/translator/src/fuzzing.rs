//! The ways in for the fuzz targets in `fuzz/`. None runs a program, or opens a file that its input names.

pub use crate::cpp::fuzzing::{read_directives, read_flags, read_printed};
pub use crate::fortran::fuzzing::translate_fortran;
