//! The command line of `lop2 translate`.

use std::fs;
use std::process::{Command, Output};

const SOURCE: &str = r#"
#include "op_seq.h"
extern "C" double outside(double);
void twice(double *x) { *x *= FACTOR; }
void calls(double *x) { *x = outside(*x); }
void run(op_set set, op_dat x) {
  op_par_loop(twice, "twice", set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
  op_par_loop(calls, "calls", set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
}
"#;

fn translate(arguments: &[&str], environment: &[(&str, &str)]) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("solver.cpp"), SOURCE).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lop2"));
    command.current_dir(&folder).envs(environment.iter().copied()).args(["translate", "solver.cpp"]).args(arguments);
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert_eq!(status.success(), folder.path().join("generated/solver.cpp").exists());
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[test]
fn explain_gives_each_loops_path() {
    let (succeeded, output, _) = translate(&["--explain", "--", "-O3", "-DFACTOR=2"], &[]);
    assert!(succeeded);
    assert!(
        output.contains("solver.cpp:7: twice\n  CPU: SIMD lanes\n  GPU: on the device\n  Kernel: updates x\n"),
        "{output}"
    );
    assert!(output.contains("GPU: on the host: it calls `outside`"), "{output}");
}

#[test]
fn a_gpu_target_notes_the_loops_that_stay_on_the_host() {
    let (succeeded, _, notes) = translate(&["--target", "cuda", "-DFACTOR=2"], &[]);
    assert!(succeeded && notes.lines().count() == 1 && notes.contains("calls will run on the host"), "{notes}");
}

#[test]
fn an_error_is_one_line() {
    let (succeeded, _, error) = translate(&[], &[]);
    assert!(!succeeded && error.lines().count() == 1 && error.contains("solver.cpp:4:"), "{error}");
}

#[test]
fn missing_libclang_says_what_to_install() {
    let (succeeded, _, error) = translate(&[], &[("LIBCLANG_PATH", "/nonexistent")]);
    assert!(!succeeded && error.contains("libclang-dev"), "{error}");
}
