//! The readers of Gmsh and airfoil files, and all that follows from them without a file.
#![no_main]

use lop2_mesh_tools::{Progress, describe, faults, parse, renumber};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let progress = Progress::default();
    match parse(input, &[], &progress) {
        Ok(mut mesh) => {
            describe(&mesh, &progress).unwrap();
            faults(&mesh, &progress).unwrap();
            renumber(&mut mesh, &progress).unwrap();
        }
        Err(error) => {
            let text = error.to_string();
            assert!(text.starts_with("line ") || text.starts_with("offset "), "{text}");
        }
    }
});
