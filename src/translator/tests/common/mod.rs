//! Translating, building and running programs against the stand-in `op_seq.h`.

use std::path::{Path, PathBuf};
use std::process::Command;

use lop2_translator::{Options, Report};

pub fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

pub fn options(source: &Path, output: &Path) -> Options {
    let flags = ["tests/harness", "../../include"].map(|name| format!("-I{}", folder(name).display())).to_vec();
    Options { files: vec![source.into()], output: output.into(), flags, ..Options::default() }
}

/// The harness compares every translated path of every loop with the plain kernel.
#[allow(dead_code, reason = "not every test program runs kernels")]
pub fn check_program(source: &Path, compiler_flags: &[&str]) -> Vec<Report> {
    let work = tempfile::tempdir().unwrap();
    let mut options = Options { force_lanes: true, ..options(source, work.path()) };
    options.flags.extend(compiler_flags.iter().filter(|flag| flag.starts_with("-std=")).map(ToString::to_string));
    let reports = lop2_translator::translate(&options).unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(work.path()).output().unwrap();
        assert!(
            output.status.success(),
            "{}: {}\n{}{reports:#?}",
            source.display(),
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
    };
    let compiler = || {
        let mut command = Command::new("g++");
        command
            .args(["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-ffp-contract=off"])
            .args(&options.flags);
        command
    };
    run(compiler().arg("-c").arg(folder("tests/harness/harness.cpp")));
    run(compiler().args(compiler_flags).arg(source.file_name().unwrap()).args(["harness.o", "-ldl", "-o", "program"]));
    run(&mut Command::new(work.path().join("program")));
    reports
}
