//! What the Fortran front end says and writes. `ffi-tests/test_fortran_translator.py` runs what it makes.

use std::fs;
use std::path::Path;

use lop2_translator::{Error, Options, Report};
use tempfile::TempDir;

/// A program whose kernel has `body` from line 8 on.
fn program(body: &str) -> String {
    format!(
        "module m\nuse elsewhere, only: unseen, norm2\nreal(8), allocatable :: heap(:)\ninteger :: n\ncontains\n\
         recursive subroutine kernel(x)\nreal(8) :: x(3)\n{body}\nend subroutine\nend module\n\
         use m\nuse op2_fortran_declarations\n\
         call op_par_loop_1(kernel, cells, op_arg_dat(d, -1, op_id, 3, 'real(8)', op_rw))\nend\n"
    )
}

fn options(folder: &Path, files: &[&str]) -> Options {
    let files = files.iter().map(|file| folder.join(file)).collect();
    Options { files, output: folder.join("out"), ..Options::default() }
}

fn translate_in(folder: &Path, text: &[u8]) -> Result<Vec<Report>, Error> {
    fs::write(folder.join("p.f90"), text).unwrap();
    lop2_translator::translate(&options(folder, &["p.f90"]))
}

/// That of the program's first loop.
fn report(text: &str, flags: &str) -> Report {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.f90"), text).unwrap();
    let flags = flags.split_whitespace().map(String::from).collect();
    lop2_translator::translate(&Options { flags, ..options(folder.path(), &["p.f90"]) }).unwrap().remove(0)
}

/// Why the kernel of `program(body)` is not converted under these flags, or nothing.
fn obstacle(body: &str, flags: &str) -> String {
    report(&program(body), flags).host_reason.unwrap_or_default()
}

fn loops(folder: &TempDir) -> String {
    fs::read_to_string(folder.path().join("out/p_loops.cpp")).unwrap()
}

fn translate(text: &str) -> (Result<Vec<Report>, Error>, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (translate_in(folder.path(), text.as_bytes()), folder)
}

#[test]
fn a_kernel_that_is_not_converted_has_a_place_and_a_reason() {
    let cases = [
        ("print *, x", 8, "a `print` statement"),
        ("x = 1\nstop", 9, "a `stop` statement"),
        ("do i = 1, 3\nwrite(*, *) i\nend do", 9, "a `write` statement"),
        ("if (x(1) < 0) read(*, *) x", 8, "a `read` statement"),
        ("if (x(1) < 0) call unknown(x)", 8, "`unknown`"),
        ("if (x(1) < 0) print *, unknown(x)", 8, "a `print` statement"),
        ("if (x(1) < 0) write(*, *, err=1) x\n1 x = 0", 8, "a `write` statement"),
        ("if (x(1) < 0) n = n + 1\nx = n", 9, "changes `n`"),
        ("if (x(1) < 0) then\ncall unknown()\nif (n > 0) return\nstop\nend if", 9, "`unknown`"),
        ("n = n + 1", 8, "changes `n`"),
        ("allocate(heap(3))", 8, "`heap`, which is no plain local"),
        ("real(8), allocatable, save :: kept(:)\nx = kept", 9, "`kept` is allocatable"),
        ("real(8), pointer :: p(:)\nif (n > 0) p => x\nx = p", 10, "depends on a branch"),
        ("x = unseen", 8, "the module `elsewhere`"),
        ("call dgemv(x)", 8, "`dgemv`"),
        ("complex :: z\nz = x(1)", 9, "`z` has type `complex`"),
        ("real(16) :: q\nq = x(1)", 9, "`real(16)`"),
        ("real(8), save :: last\nx = last", 9, "`last` is saved"),
        ("real(8) :: last = 0\nif (.false.) last = 1\nx = last", 10, "`last` is saved"),
        ("real(8) :: a, b\nequivalence (a, b)\na = 1", 10, "`equivalence`"),
        ("x = x - 1\nif (x(1) > 0) call kernel(x)", 9, "recursive"),
        ("go to 1\ndo i = 1, 2\n1 x = 0\nend do", 8, "jumps into"),
        ("forall (i = 1:3) x(i) = x(4 - i)", 8, "`forall`"),
        ("x = norm2(x)", 8, "`norm2` may come from the module `elsewhere`"),
        ("call random_number(x)", 8, "the intrinsic `random_number`"),
        ("call sum(x)", 8, "`sum` is not one of the procedures"),
        ("x = gam", 6, "`gam` is neither declared nor set"),
        ("procedure(), pointer :: p\ncall p(x)", 9, "`p` is a pointer"),
        (
            "interface\nsubroutine kernel2(x) bind(c)\nend\nend interface\ncall kernel2(x)",
            12,
            "not Fortran in the files",
        ),
        ("x(1) = x(2) + f(x(2))\ncontains\nfunction f(a)\nreal(8) a\na = 1\nf = 1\nend function", 8, "same statement"),
        ("if (n > 0 .and. f() > 0) n2 = 1\ncontains\nfunction f()\nx = 1\nf = 1\nend function", 8, "may or may not"),
        (
            "call s(x, x(2))\ncontains\nsubroutine s(a, b)\nreal(8) a(3), b\na = b\nend subroutine",
            8,
            "both `a` and `b`",
        ),
    ];
    for (body, line, words) in cases {
        let reason = obstacle(body, "");
        assert!(reason.contains(&format!("p.f90:{line}: ")) && reason.contains(words), "{body}: {reason}");
    }
}

#[test]
fn error_paths_are_converted() {
    let bodies = [
        "if (x(1) < 0) stop",
        "if (x(1) > 0) return\nprint *, x\nerror stop 2",
        "if (x(1) < 0) then\ncall unknown(x)\ncall mpi_abort(1, 2, i)\nend if",
        "if (x(1) < 0) then\ncall mpi_finalize(i)\ncall op_exit()\nend if",
        "if (x(1) < 0) n = n + 1",
        "use ieee_arithmetic\ncharacter(9) :: place\nplace = 'kernel'\nif (.not. all(ieee_is_finite(x))) print *, place",
        "integer, save :: told = 0\nif (x(1) < 0 .and. told < 5) then\ntold = told + 1\nprint *, told\nend if",
        "do i = 1, 9\nx = x / 2\nif (x(1) < 1) return\nend do\nwrite(6, '(3f8.2)') (x(i), i = 1, 3)\nflush(6)",
    ];
    for body in bodies {
        assert_eq!(obstacle(body, ""), "", "{body}");
    }
}

#[test]
fn a_kernel_that_is_not_converted_runs_on_threads_only_if_it_has_no_state() {
    let is_threaded = |body: &str, flags: &str| {
        let text =
            program(&format!("complex(8) :: z\n{body}\nz = x(1)")).replace("use elsewhere, only: unseen, norm2", "");
        let report = report(&text, flags);
        assert!(report.host_reason.is_some(), "{body}");
        report.serial_reason.is_none()
    };
    let with_helper =
        |body| format!("call helper(heap)\nz = 1\ncontains\nsubroutine helper(a)\nreal(8) a(*)\n{body}\nend");
    let stateless = ["x = heap(n)", "real(8) :: work(n)\nwork = 1", "call dgetrs('N', 3, 1, heap, 3, n, x, 3, i)"];
    let stateful = [
        "n = 1",
        "real(8) :: t = 0\nt = t + 1",
        "real(8) :: big(9000)\nbig = 1",
        "x = rand()",
        "call unknown(x)",
        "call dscal(3, 2d0, heap, 1)",
        "associate (alias => heap)\nalias = 1\nend associate",
        "common /all/ t\nt = 1",
        "if (x(1) < 0) print *, z",
    ];
    assert_eq!(stateless.iter().find(|body| !is_threaded(body, "")), None);
    assert_eq!(stateful.iter().find(|body| is_threaded(body, "")), None);
    for flag in ["-fno-automatic", "-fcheck=recursion", "-fcheck=all"] {
        assert!(!is_threaded("", flag), "{flag}");
    }
    for (body, expected) in [("x = a(1)", true), ("a(1) = 1", false)] {
        let text = program(&format!("complex(8) :: z\n{}", with_helper(body)));
        assert_eq!(report(&text, "").serial_reason.is_none(), expected, "{body}");
    }
}

#[test]
fn a_local_that_outlives_the_call_or_starts_as_a_nan_must_be_set_before_it_is_read() {
    let always_set = [
        "t = x(1)\nx = t",
        "if (x(1) > 0) then\nt = 1\nelse\nt = 2\nend if\nx = t",
        "do i = 1, 3\nw(i) = x(i)\nend do\nx = w(3:1:-1) + w(n)",
        "do i = 1, n\nt = i\nx = t\nif (t > 2) exit\nend do",
        "w(1) = 1\ndo i = 2, 3\nw(i) = w(i - 1)\nend do\nx = w",
    ];
    let maybe_unset = [
        "if (x(1) > 0) t = 1\nx = t",
        "w(:2) = 1\nx = w",
        "w(n) = 1\nx = w(1)",
        "do i = 1, n\nt = i\nend do\nx = t",
        "do i = 1, 3\nif (x(i) > 0) exit\nw(i) = 1\nend do\nx = w",
        "if (x(1) > 0) go to 1\nt = 1\n1 x = t",
    ];
    let ways = [("", "-fno-automatic"), ("", "-fmax-stack-var-size=4"), ("", "-finit-real=snan"), ("save", "")];
    for (statement, flags) in ways {
        let obstacle = |body| obstacle(&format!("real(8) :: t, w(3)\n{statement}\n{body}"), flags);
        for body in always_set {
            assert_eq!(obstacle(body), "", "{body} with {statement}{flags}");
        }
        for body in maybe_unset {
            assert!(["`t`", "`w`"].iter().any(|name| obstacle(body).contains(name)), "{body} with {statement}{flags}");
        }
    }
    assert_eq!(obstacle("real(8) :: t\nif (x(1) > 0) t = 1\nx = t", ""), "");
    assert!(obstacle("real(8) :: big(9000)\nx = big(1)\nbig(1) = 2", "").contains("`big` is saved"));
}

#[test]
fn a_saved_local_that_another_caller_may_read_is_state() {
    for rest in ["if (mode == 1) then\nt = a\nelse\na = t\nend if", "if (mode == 1) then\nt = a\nreturn\nend if\na = t"]
    {
        let body = format!(
            "call keep(1, x(1))\ncontains\nsubroutine keep(mode, a)\ninteger mode\nreal(8) a, t\n{rest}\nend subroutine"
        );
        assert_eq!(obstacle(&body, ""), "");
        assert!(obstacle(&body, "-fno-automatic").contains("`t` is saved"));
    }
}

#[test]
fn a_kernel_that_runs_as_fortran_still_says_what_it_does_with_its_argument() {
    let with_helper = |body: &str| {
        format!("call helper(b=x(2:), a=1d0)\ncontains\nsubroutine helper(a, b)\nreal(8) a, b(2)\n{body}\nend")
    };
    let cases = [
        ("t = abs(x(1))".into(), "CONST"),
        ("if (x(1) > 0) write(*, *) x".into(), "CONST"),
        (with_helper("t = b(1) + x(1)"), "CONST"),
        ("x(n) = 2 + x(n) - heap(1)".into(), "TO_ADD"),
        (with_helper("b = b + a"), "TO_ADD"),
        ("if (n > 0) x = n".into(), "TO_ASSIGN"),
        (with_helper("x(1) = a"), "TO_ASSIGN"),
        ("x(1) = 2 - x(1)".into(), "MUTABLE"),
        ("x(1) = x(1) + x(2)".into(), "MUTABLE"),
        ("x(1) = x(1) + 1\nx(2) = 0".into(), "MUTABLE"),
        ("read(*, *) x".into(), "MUTABLE"),
        ("t = unknown(x)".into(), "MUTABLE"),
        ("call random_number(x)".into(), "MUTABLE"),
        ("associate (y => x)\ny = 1\nend associate".into(), "MUTABLE"),
    ];
    for (body, bit) in cases {
        let text = loops(&translate(&program(&format!("print *, n\n{body}"))).1);
        assert!(text.contains(&format!("{{LOP2_TAKES_{bit}}}")), "{body}");
    }
}

#[test]
fn a_global_that_is_also_read_by_name_is_not_converted() {
    let reason = |body| {
        let text =
            program(body).replace("op_arg_dat(d, -1, op_id, 3,", "op_arg_gbl(total, 3,").replace("op_rw", "op_inc");
        translate(&text.replace("integer :: n", "real(8) :: total(3)")).0.unwrap()[0].host_reason.clone()
    };
    assert_eq!(reason("x = x + 1"), None);
    assert!(reason("x = x + total").unwrap().contains("`total`"));
}

#[test]
fn large_locals_keep_a_kernel_off_a_gpu() {
    assert!(obstacle("real(8) :: big(40000)\nbig = 1\nx = big(n)", "").contains("too many for a GPU"));
}

#[test]
fn a_flag_that_is_not_followed_is_named() {
    assert!(obstacle("x = 1", "-O2 -fcheck=bounds").contains("-fcheck=bounds"));
}

#[test]
fn code_grows_with_the_source_and_not_with_the_depth_of_calls() {
    let level = |n: usize| {
        let calls = format!("f{0}(a - 1) * f{0}(a / 2)", n - 1);
        [
            format!("real(8) function f{n}(a)\nreal(8) a\nf{n} = {calls} + x(3)\nend function\n"),
            format!("f{n}(a) = {calls}\n"),
        ]
    };
    let size = |depth: usize, form: usize| {
        let levels: String = (1..=depth).map(|n| level(n)[form].clone()).collect();
        let body = match form {
            0 => format!(
                "x(1) = f{depth}(x(2))\ncontains\nreal(8) function f0(a)\nreal(8) a\nf0 = a\nend function\n{levels}"
            ),
            _ => format!("f0(a) = a * x(3)\n{levels}x(1) = f{depth}(real(x(2)))"),
        };
        let (reports, folder) = translate(&program(&body));
        assert_eq!(reports.unwrap()[0].host_reason, None);
        // Lanes inline all calls, but only in a kernel that is short.
        loops(&folder).find("namespace lop2_kernel0").unwrap()
    };
    for form in 0..2 {
        assert!(size(10, form) < 3 * size(7, form));
    }
}

#[test]
fn a_program_is_known_to_have_no_raw_access_only_if_all_that_it_may_call_was_read() {
    let never = [
        "",
        "print *, d%dataPtr%dim, c_associated(d%dataCptr), sqrt(2.0), 'f(x)'",
        "nullify(ends%mapPtr)",
        "type(op_arg) :: args(2)\nargs(1) = op_arg_dat(mesh%dat, -1, mesh%map, args(2)%dim, 'real(8)', op_read)",
        "loop_reset_count = stop_get_data",
        "call metis_partgraphkway(x)",
        "block\ninterface\nsubroutine plot(d) bind(c)\nend\nend interface\ncall plot(d%dataCptr)\nend block",
        "call daxpy(x)\ncall mpi_barrier(x)\ncall own()\ncall cpu_time(t)",
        "f(t) = 2 * t\nt = f(t)\nallocate(heap(3))\nif (t > 0) write(*, *) heap(1)",
    ];
    let may_look = [
        "call c_f_pointer(d%dataPtr%dat, p)",
        "print *, op_get_data_ptr(d)",
        "call in_c(ends%mapCptr)",
        "block\ninterface\nsubroutine get(d) bind(c, name='op_upload_dat')\nend\nend interface\ncall get(d%dataCptr)\nend block",
        "type(op_arg) :: arg\ncall c_f_pointer(arg%data, p)",
        "type(op_arg) :: args(2)\ncall c_f_pointer(args(max(1, n))%map_data, p)",
        "type(op_arg) :: arg\nassociate (alias => arg)\ncall c_f_pointer(alias%data, p)\nend associate",
        "call unread()",
        "write(*, *) unread(d)",
        "external unread\ncall own(unread)",
        "block\nuse unread\nend block",
        "select type (it)\ntype is (real)\nt = unread(d)\nend select",
    ];
    let announces_never = |main: &str| {
        let program = program("x = 1").replace("use elsewhere, only: unseen, norm2\n", "");
        let text = program.replace("call op_par", &format!("{main}\ncall op_par")) + "subroutine own()\nend\n";
        loops(&translate(&text).1)
            .contains(".dats = LOP2_EXPOSURE_NEVER, .maps = LOP2_EXPOSURE_NEVER, .writes_maps = false")
    };
    assert_eq!(never.iter().find(|main| !announces_never(main)), None);
    assert_eq!(may_look.iter().find(|main| announces_never(main)), None);
}

#[test]
fn a_program_that_may_have_raw_access_says_where_and_why() {
    let announcement = |main: &str| {
        let program = program("x = 1").replace("use elsewhere, only: unseen, norm2", "");
        loops(&translate(&program.replace("call op_par", &format!("{main}\ncall op_par"))).1)
    };
    let looking = announcement("call c_f_pointer(d%dataPtr%dat, p)");
    let calling = announcement("call plot(d)");
    assert!(looking.lines().any(|line| line.contains("announce_as_read") && line.contains("p.f90:13")));
    assert!(calling.lines().any(|line| line.contains("announce_unread(\"`plot` (") && line.contains("p.f90:13")));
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
fn files_are_read_again_only_if_one_has_changed_and_only_new_text_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let loops_reported = |files: &[&str]| {
        let stamp = Some(folder.path().join("stamp"));
        lop2_translator::translate(&Options { stamp, ..options(folder.path(), files) }).unwrap().len()
    };
    let modified = |name| fs::metadata(folder.path().join("out").join(name)).unwrap().modified().unwrap();
    write("p.f90", &program("x = 1"));
    write("q.f90", "subroutine other\nend\n");
    assert_eq!([loops_reported(&["p.f90", "q.f90"]), loops_reported(&["p.f90", "q.f90"])], [1, 0]);
    let before = ["q.f90", "p_loops.cpp"].map(modified);
    std::thread::sleep(std::time::Duration::from_millis(20));
    write("q.f90", "subroutine another\nend\n");
    assert_eq!(loops_reported(&["p.f90", "q.f90"]), 1);
    assert!(modified("q.f90") > before[0] && modified("p_loops.cpp") == before[1]);
    assert_eq!(loops_reported(&["p.f90"]), 1);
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
    let pieces = [":", "0", "9", "-", "(1)", ",1", "x", "k", "y", "*", "", "", "(:)", "%a"];
    let mut translated = 0;
    for _ in 0..400 {
        let mut text = whole.clone();
        let piece = pieces[below(pieces.len())];
        let start = below(whole.len() - 8);
        text.splice(start..start + below(3), piece.bytes());
        translated += usize::from(translate_in(folder.path(), &text).is_ok());
    }
    assert!(translated > 100, "only {translated} programs got past the parser");
}
