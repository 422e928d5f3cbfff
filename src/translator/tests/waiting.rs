//! Which loops may wait, in programs that can each tell in one way.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use lop2_translator::{Options, Report, translate};

fn reports(files: Vec<PathBuf>, output: &Path) -> Vec<Report> {
    let flags = ["../../include", "tests/waiting"].map(|name| format!("-I{}", common::folder(name).display())).to_vec();
    translate(&Options { files, output: output.into(), flags, ..Options::default() }).unwrap()
}

/// Whether an outcome is as a comment says: `waits`, `waits, unless`, `drops`, or `ends:` and some of the reason.
fn is_as_said(outcome: &str, said: &str) -> bool {
    let outcome = outcome.trim_start_matches("in some calls, ");
    match said.strip_prefix("ends: ") {
        Some(reason) => outcome.starts_with("ends here") && outcome.contains(reason),
        None if said == "drops" => outcome == "waits, and nothing reads its results",
        None => outcome == said || said == "waits, unless" && outcome.starts_with(said),
    }
}

/// Compares the first loop of each line that has a comment.
fn check(name: &str) {
    let work = tempfile::tempdir().unwrap();
    let file = common::folder("tests/waiting").join(name);
    let reports = reports(vec![file.clone()], work.path());
    let mut wrong = String::new();
    for (line, text) in std::iter::zip(1.., fs::read_to_string(file).unwrap().lines()) {
        let Some((_, comment)) = text.split_once(" // ") else { continue };
        let report = reports.iter().find(|report| report.call.contains(&format!("{name}:{line}:")));
        let mut outcomes: Vec<&String> = report.iter().flat_map(|report| &report.chain).collect();
        // `AFTER` has a second loop on the same line.
        if text.contains("AFTER") && outcomes.len() > 1 {
            outcomes.retain(|outcome| !outcome.contains("`unseen`"));
        }
        let said: Vec<&str> = comment.split("; ").collect();
        if outcomes.len() != said.len() || !std::iter::zip(&outcomes, said).all(|(it, said)| is_as_said(it, said)) {
            wrong += &format!("{name}:{line}: {text}\n    {outcomes:?}\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_chain_ends_before_whatever_could_tell() {
    check("between.cpp");
}

#[test]
fn a_result_waits_only_while_nothing_uses_it() {
    check("results.cpp");
}

#[test]
fn a_loop_waits_only_in_the_calls_that_allow_it() {
    check("contexts.cpp");
}

#[test]
fn exported_functions_have_known_callers_only_in_a_whole_program() {
    const STEP: &str = "#include \"loops.h\"\nvoid step() { LOOP(clear); }\nvoid last() { LOOP(scale); }\n";
    let outcome = |main: &str| {
        let work = tempfile::tempdir().unwrap();
        let files = ["step.cpp", "main.cpp"].map(|name| work.path().join(name));
        fs::write(&files[0], STEP).unwrap();
        fs::write(&files[1], format!("void step(), last(), unseen(), (*hook)();\n{main}")).unwrap();
        reports(files.to_vec(), &work.path().join("out")).remove(0).chain.concat()
    };
    assert_eq!(outcome("int main() { step(); last(); }"), "waits");
    for open in [
        "void run() { step(); last(); }",
        "int main() { unseen(); step(); last(); }",
        "int main() { hook(); step(); last(); }",
        "int main() { hook = step; step(); last(); }",
    ] {
        assert!(outcome(open).contains("any code may call"), "{open}");
    }
}
