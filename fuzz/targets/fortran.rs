//! The Fortran front end, from a file's bytes to its translation.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(lop2_translator::fuzzing::translate_fortran(input)));
