//! What the Fortran front end says and writes. `ffi-tests/test_fortran_translator.py` runs what it makes.

use std::fs;
use std::path::Path;

use lop2_translator::{Error, Options, Report};
use tempfile::TempDir;

/// A program whose kernel has `body` from line 8 on.
fn program(body: &str) -> String {
    format!(
        "module m\nuse elsewhere, only: unseen\nreal(8), allocatable :: heap(:)\ninteger :: n\ncontains\n\
         recursive subroutine kernel(x)\nreal(8) :: x(3)\n{body}\nend subroutine\nend module\n\
         use m\nuse op2_fortran_declarations\n\
         call op_par_loop_1(kernel, cells, op_arg_dat(d, -1, op_id, 3, 'real(8)', op_rw))\nend\n"
    )
}

fn translate_in(folder: &Path, text: &[u8]) -> Result<Vec<Report>, Error> {
    fs::write(folder.join("p.f90"), text).unwrap();
    let files = vec![folder.join("p.f90")];
    lop2_translator::translate(&Options { files, output: folder.join("out"), ..Options::default() })
}

fn translate(text: &str) -> (Result<Vec<Report>, Error>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (translate_in(folder.path(), text.as_bytes()), folder)
}

#[test]
fn a_kernel_that_is_not_converted_has_a_place_and_a_reason() {
    let cases = [
        ("print *, x", 8, "a `print` statement"),
        ("x = 1\nif (x(1) < 0) stop", 9, "a `stop` statement"),
        ("n = n + 1", 8, "changes `n`"),
        ("x = heap(1)", 8, "`heap` is allocatable"),
        ("x = unseen", 8, "the module `elsewhere`"),
        ("call dgemv(x)", 8, "`dgemv`"),
        ("real(8) :: work(n)\nwork = 1", 9, "the size of `work`"),
        ("complex :: z\nz = x(1)", 9, "`z` has type `complex`"),
        ("real(16) :: q\nq = x(1)", 9, "`real(16)`"),
        ("real(8), save :: last\nx = last", 9, "`last` is saved"),
        ("real(8) :: last = 0\nif (.false.) last = 1\nx = last", 10, "`last` is saved"),
        ("real(8) :: a, b\nequivalence (a, b)\na = 1", 10, "`equivalence`"),
        ("if (x(1) > 0) call kernel(x)", 8, "recursive"),
        ("go to 1\ndo i = 1, 2\n1 x = 0\nend do", 8, "jumps into"),
        ("forall (i = 1:3) x(i) = i", 8, "`forall`"),
    ];
    for (body, line, words) in cases {
        let reports = translate(&program(body)).0.unwrap();
        let reason = reports[0].host_reason.clone().unwrap_or_default();
        assert!(reason.contains(&format!("p.f90:{line}: ")) && reason.contains(words), "{body}: {reason}");
    }
}

#[test]
fn a_mistake_has_a_file_and_a_line_and_leaves_no_output() {
    let cases = [
        (program("x(1) = = 2"), "p.f90:8: syntax error: expected an expression at `=2`"),
        (program("x = 1\nx(1) = (x(2) + 1"), "p.f90:9: syntax error: expected `)`"),
        (program("x = 1 2"), "p.f90:8: syntax error"),
        (program("this is no fortran"), "p.f90:8: syntax error"),
        (program("print *, 'open"), "p.f90:8: syntax error"),
        (program("if (x(1) > 0) then"), "p.f90:9: syntax error: expected `end if` for the statement on line 8"),
        (program("").replace("\nend\n", "\n"), "syntax error: expected `end`"),
        (
            program("x = 1").replace("real(8) :: x", "real(4) :: x"),
            "p.f90:13: op_par_loop_1: kernel `kernel`: argument 1",
        ),
        (program("").replace("op_par_loop_1", "op_par_loop_2"), "p.f90:13: op_par_loop_2: it has 1 arguments"),
        (program("include 'p.f90'"), "includes itself"),
        // Left to recover from this error, gfortran 12 never ends.
        ("interface a\nend interfac\ninterface operator(.b.)\nmodule procedure c\n".into(), "p.f90:2: syntax error"),
    ];
    for (text, words) in cases {
        let (outcome, folder) = translate(&text);
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
        assert!(!folder.path().join("out").exists());
    }
}

#[test]
fn only_an_output_that_changes_is_written() {
    let (_, folder) = translate(&program("x = 1"));
    let modified = |name| fs::metadata(folder.path().join("out").join(name)).unwrap().modified().unwrap();
    let before = ["p.f90", "p_loops.cpp"].map(modified);
    std::thread::sleep(std::time::Duration::from_millis(20));
    translate_in(folder.path(), program("x = 1 ! the same kernel").as_bytes()).unwrap();
    assert!(modified("p.f90") > before[0] && modified("p_loops.cpp") == before[1]);
}

#[test]
fn other_encodings_and_line_ends_are_read_and_kept() {
    let folder = tempfile::tempdir().unwrap();
    let text = [b"\xef\xbb\xbf! caf\xe9\r\n", program("x = 1").replace('\n', "\r\n").as_bytes()].concat();
    assert_eq!(translate_in(folder.path(), &text).unwrap()[0].host_reason, None);
    let output = fs::read(folder.path().join("out/p.f90")).unwrap();
    assert!(output.windows(7).any(|window| window == b"! caf\xe9\n"));
}

/// Time must not grow exponentially with nesting, and the stack must hold whatever is accepted.
#[test]
#[ignore = "it takes seconds, and gfortran judges what is not read"]
fn long_chains_and_deep_nests_end() {
    let labels = |form: fn(usize) -> String| (1..1000).map(form).collect::<String>();
    let bodies = [
        format!("x = {}1{}", "[real(".repeat(60), ")]".repeat(60)),
        labels(|label| format!("{label} continue\n")) + &labels(|label| format!("if (n > 0) go to {}\n", 1000 - label)),
        format!("n = 1{}", "+1".repeat(19_000)),
        format!("n = 1{}", "+1".repeat(30_000)),
        format!("if (n > 0) then\n{}end if", "else if (n > 0) then\n".repeat(9000)),
        format!("if (n > 0) then\n{}end if x y", "else if (n > 0) then\n".repeat(11_000)),
    ];
    for body in bodies {
        let outcome = translate(&program(&body)).0.map(|reports| reports.len()).map_err(|error| error.to_string());
        assert!(outcome.as_ref().map_or_else(|message| message.contains("p.f90:"), |count| *count == 1), "{outcome:?}");
    }
}

/// Whatever is wrong with a program, the outcome is a translation or an error.
#[test]
#[ignore = "fuzzing is for make test-long"]
fn damaged_programs_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| {
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../ffi-tests/fortran/constructs").join(name))
    };
    let all = ["a_constants.f90", "b_helpers.f90", "c_kernels.F90", "main.F90"].map(|name| read(name).unwrap());
    let whole = all.concat().into_bytes();
    let mut state = 1_u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let (pieces, mut translated) = ([":", "0", "9", "-", "(1)", ",1", "x", "k", "y", "*", "", "", "(:)", "%a"], 0);
    for _ in 0..400 {
        let (mut text, piece) = (whole.clone(), pieces[below(pieces.len())]);
        let start = below(whole.len() - 8);
        text.splice(start..start + below(3), piece.bytes());
        translated += usize::from(translate_in(folder.path(), &text).is_ok());
    }
    assert!(translated > 100, "only {translated} programs got past the parser");
}
