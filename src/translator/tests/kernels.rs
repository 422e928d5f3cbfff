//! Kernels for each construct, run on every translated path.

mod common;

fn check(name: &str, flags: &[&str]) {
    common::check_program(&common::folder("tests/kernels").join(name), flags);
}

#[test]
fn arguments_at_this_machines_width() {
    check("arguments.cpp", &["-O2", "-march=native"]);
}

#[test]
fn arguments_at_the_portable_width() {
    check("arguments.cpp", &["-O0"]);
}

#[test]
fn control_at_this_machines_width() {
    check("control.cpp", &["-O2", "-march=native"]);
}

#[test]
fn control_at_half_width() {
    check("control.cpp", &["-O1", "-march=native", "-DLOP2_VECTOR_BYTES=(__BIGGEST_ALIGNMENT__ > 16 ? 32 : 16)"]);
}

#[test]
fn language() {
    check("language.cpp", &["-O1", "-march=native"]);
}

#[test]
fn library() {
    check(
        "library.cpp",
        &["-O1", "-std=c++20", "-march=native", "-fno-strict-aliasing", "-Wno-missing-field-initializers"],
    );
}

#[test]
fn tables() {
    check("tables.cpp", &["-O1", "-std=c++20", "-march=native"]);
}

#[test]
fn corners() {
    check("corners.cpp", &["-O0", "-std=c++20", "-Wno-parentheses", "-Wno-missing-field-initializers"]);
}

#[test]
fn flags() {
    check("flags.cpp", &["-O2", "-march=native"]);
}

#[test]
fn arrays_at_this_machines_width() {
    check("arrays.cpp", &["-O2", "-march=native"]);
}

#[test]
fn arrays_at_the_portable_width() {
    check("arrays.cpp", &["-O0"]);
}

#[test]
fn dense_at_this_machines_width() {
    let reports = common::check_program(&common::folder("tests/kernels/dense.cpp"), &["-O1", "-march=native"]);
    let cpu = |kernel: &str| &reports.iter().find(|report| report.call.ends_with(kernel)).unwrap().cpu;
    // From a table's initialiser; and from a row's dim, which is no use where the loop streams, and a variable's.
    assert!(cpu("by_order").ends_with("counts of 15, 10, 6"), "{}", cpu("by_order"));
    assert!(cpu("column_major").ends_with("counts of 19, 10"), "{}", cpu("column_major"));
    assert!(cpu("streams").ends_with("counts of 10"), "{}", cpu("streams"));
}

#[test]
fn dense_candidates_have_the_same_bits_where_the_compiler_would_fuse() {
    check("dense.cpp", &["-O2", "-march=native", "-ffp-contract=fast", "-DFUSED", "-DLOP2_VECTOR_BYTES=16"]);
}

#[test]
fn rounding() {
    check("rounding.cpp", &["-O1", "-march=native"]);
}
