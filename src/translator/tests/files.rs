//! Inputs, outputs and errors.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use lop2_translator::{Options, Report, translate};
use tempfile::TempDir;

const KERNEL: &str = "void twice(double *x) { *x *= FACTOR; }\n";
const LOOP: &str = "void run() { op_par_loop(twice, \"\", edges, DIRECT(1, double, OP_RW)); }\n";

const STUBS: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <lop2/loop_abi.h>
void lop2_register_loops(int, int, const lop2_loop_spec *, int) {}
void lop2_announce_raw_access(const lop2_raw_access *) {}
void lop2_announce_digest(unsigned long long) {}
void lop2_left_untranslated(const char *, int, const char *) {}
bool lop2_has_thrown() { return false; }
void lop2_refuse(const char *message) { fputs(message, stderr), exit(1); }
int main() {}
"#;

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("the kernel.h", KERNEL);
        project.write("main.cpp", &format!("#include \"op_seq.h\"\n#include \"the kernel.h\"\n{LOOP}"));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn options(&self, files: &[&str]) -> Options {
        let mut options = common::options(Path::new(""), &self.path("out"));
        options.files = files.iter().map(|name| self.path(name)).collect();
        options.flags.push("-DFACTOR=2".into());
        options
    }

    /// Builds the translation of `main.cpp` and starts it. Returns the first complaint.
    fn run(&self, flags: &str) -> Result<(), String> {
        self.write("stubs.cpp", STUBS);
        let includes = self.options(&[]).flags[..2].join(" ");
        let script = format!("g++ -std=c++17 -Wall -Werror {includes} {flags} out/main.cpp stubs.cpp && ./a.out");
        let output = Command::new("sh").args(["-c", &script]).current_dir(&self.0).output().unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
    }
}

fn error(options: &Options) -> String {
    translate(options).unwrap_err().to_string()
}

#[test]
fn an_error_names_its_line_and_nothing_is_written() {
    let project = Project::new();
    project.write("syntax.cpp", "int a;\nint b = ;\n");
    project.write("missing.cpp", "#include \"nowhere.h\"\n");
    assert!(error(&project.options(&["main.cpp", "syntax.cpp"])).contains("syntax.cpp:2:9: expected expression"));
    assert!(error(&project.options(&["missing.cpp"])).contains("missing.cpp:1:10: 'nowhere.h' file not found"));
    assert!(error(&project.options(&["absent.cpp"])).contains("absent.cpp: No such file"));
    assert!(!project.path("out").exists());
}

#[test]
fn sources_are_never_overwritten() {
    let project = Project::new();
    let original = project.read("main.cpp");
    assert!(
        error(&Options { output: project.path("."), ..project.options(&["main.cpp"]) }).contains("not a translation")
    );
    let depfile = Some(project.path("the kernel.h"));
    assert!(error(&Options { depfile, ..project.options(&["main.cpp"]) }).contains("would overwrite"));
    assert_eq!((project.read("main.cpp"), project.read("the kernel.h")), (original, KERNEL.into()));
}

#[test]
fn two_sources_with_one_name_are_refused() {
    let project = Project::new();
    project.write("other/main.cpp", "");
    assert!(error(&project.options(&["main.cpp", "other/main.cpp"])).contains("would both become"));
    assert_eq!(translate(&project.options(&["main.cpp", "other/../main.cpp"])).unwrap().len(), 1);
}

#[test]
fn a_translation_is_not_translated_again() {
    let project = Project::new();
    translate(&project.options(&["main.cpp"])).unwrap();
    assert!(error(&project.options(&["out/main.cpp"])).contains("already a translation"));
}

#[test]
fn only_what_changed_is_translated_and_the_rules_stay_whole() {
    let project = Project::new();
    let mut options = Options { depfile: Some(project.path("rules.d")), ..project.options(&["main.cpp"]) };
    let translated = |options: &Options| translate(options).unwrap().len();
    assert_eq!(translated(&options), 1);
    let rules = project.read("rules.d");
    assert!(rules.contains("out/main.cpp:") && rules.contains("the\\ kernel.h:\n") && !rules.contains("stdio.h"));
    assert_eq!((translated(&options), project.read("rules.d")), (0, rules));

    project.write("the kernel.h", &KERNEL.replace("*=", "+="));
    assert_eq!(translated(&options), 1);
    options.force_soa = true;
    assert_eq!(translated(&options), 1);
    assert!(project.read("out/main.cpp").contains("lop2_announce(LOP2_USES_SOA)"));
}

#[test]
fn flags_come_from_compile_commands() {
    let project = Project::new();
    let folder = project.0.path().display();
    let entry =
        format!(r#"[{{"directory": "{folder}", "file": "main.cpp", "command": "g++ -DFACTOR=7.5 -c main.cpp"}}]"#);
    project.write("compile_commands.json", &entry);
    let plain = common::options(&project.path("main.cpp"), &project.path("out"));
    assert!(error(&plain).contains("FACTOR"));
    translate(&Options { compile_commands: Some(project.path("")), ..plain }).unwrap();
    assert!(project.read("out/main.cpp").contains("* 7.5"));
}

#[test]
fn arguments_share_a_map_however_their_dat_may_be_declared() {
    let project = Project::new();
    let source = r#"#include "op_seq.h"
        op_dat op_decl_dat_char(op_set, int, const char *, int);
        struct Mesh { op_dat x; op_map map; };
        void flux(const double *a, const double *b, double *y) { *y = *a * *b * (*a - *b) / (*a + *b); }
        void read(Mesh &mesh) { mesh.x = op_decl_dat_char(nodes, 1, "double", 8); }
        void make(Mesh &mesh) { mesh.x = dat(nodes, 1, "double"); }
        void run(const Mesh &mesh) {
          op_par_loop(flux, "", edges, op_arg_dat(mesh.x, 0, mesh.map, 1, "double", OP_READ),
                      op_arg_dat(mesh.x, 3, mesh.map, 1, "double", OP_READ), DIRECT(1, double, OP_WRITE));
        }"#;
    project.write("main.cpp", source);
    translate(&Options { force_lanes: true, ..project.options(&["main.cpp"]) }).unwrap();
    assert!(project.read("out/main.cpp").contains("scalar, 4, 4, 0>"), "both take the map to have 4 slots");
}

#[test]
fn a_loop_is_translated_in_the_file_that_defines_its_kernel() {
    let project = Project::new();
    project.write("caller.cpp", &format!("#include \"op_seq.h\"\nvoid twice(double *);\n{LOOP}"));
    project.write("kernels.cpp", KERNEL);
    let alone = translate(&project.options(&["caller.cpp"])).unwrap();
    assert!(alone[0].host_reason.as_ref().unwrap().contains("defined in none of the files named"));

    let together = translate(&project.options(&["caller.cpp", "kernels.cpp"])).unwrap();
    assert_eq!((together.len(), together[0].cpu.as_str(), &together[0].host_reason), (1, "SIMD lanes", &None));
    assert!(
        project.read("out/kernels.cpp").contains("loops, 1)") && project.read("out/caller.cpp").contains("nullptr, 0)")
    );
}

/// A kernel with a helper in another file, and a file that has nothing to do with either.
fn project_with_helper() -> (Project, Options) {
    let project = Project::new();
    project.write("the kernel.h", "double factor();\nvoid twice(double *x) { *x *= factor(); }\n");
    project.write("helper.cpp", "double f = 2;\ndouble factor() { return f +1; }\n");
    project.write("other.cpp", "int other() { return 1; }\n");
    let options = project.options(&["main.cpp", "helper.cpp", "other.cpp"]);
    assert_eq!(translate(&options).unwrap()[0].serial_reason, None);
    (project, options)
}

#[test]
fn a_change_to_a_helper_reaches_its_callers_and_no_other_file() {
    let (project, options) = project_with_helper();
    let written = |name: &str| project.path(name).metadata().unwrap().modified().unwrap();
    let before = written("out/other.cpp.summary");
    project.write("other.cpp", "int other() { return 2; }\n");
    assert!(translate(&options).unwrap().is_empty());
    assert_ne!(written("out/other.cpp.summary"), before);

    let before = written("out/other.cpp.summary");
    project.write("helper.cpp", "double f = 2;\ndouble factor() { return f++; }\n");
    assert!(translate(&options).unwrap()[0].serial_reason.as_ref().unwrap().contains("the variable `f`"));
    assert_eq!(written("out/other.cpp.summary"), before);
}

#[test]
fn a_helper_that_has_changed_stops_the_program() {
    let (project, _) = project_with_helper();
    project.write("main.cpp", &project.read("main.cpp").replace("void run", "inline void run"));
    translate(&project.options(&["main.cpp", "helper.cpp"])).unwrap();
    assert_eq!(project.run("-DFACTOR=2 out/helper.cpp"), Ok(()));
    project.write("helper.cpp", &project.read("helper.cpp").replace("f +1", "f ++"));
    assert!(project.run("-DFACTOR=2 out/helper.cpp").unwrap_err().contains("helper.cpp has changed"));
}

#[test]
fn a_damaged_or_missing_summary_or_output_is_made_again() {
    let (project, options) = project_with_helper();
    let output = project.read("out/main.cpp");
    project.write("out/main.cpp.summary", "{\"inputs\": 1");
    assert_eq!(translate(&options).unwrap().len(), 1);
    fs::remove_file(project.path("out/main.cpp")).unwrap();
    assert_eq!((translate(&options).unwrap().len(), project.read("out/main.cpp")), (1, output));
}

#[test]
fn code_that_only_the_compiler_sees_counts_as_raw_access() {
    let project = Project::new();
    project.write(
        "main.cpp",
        "#ifdef DUMP\nchar first(op_dat dat) { return dat->data[0]; }\n#endif\n#ifdef QUIET\n#endif\n",
    );
    translate(&project.options(&["main.cpp"])).unwrap();
    project.write("check.cpp", "#include \"out/main.cpp\"\nstatic_assert(lop2_compiled_as_read == AS_READ);\n");
    for flags in [["-DQUIET", "-DAS_READ=true"], ["-DDUMP", "-DAS_READ=false"]] {
        let mut compiler = Command::new("g++");
        compiler.args(["-std=c++17", "-fsyntax-only", "-include", "op_lib_core.h", "check.cpp"]).args(flags);
        assert!(compiler.args(project.options(&[]).flags).current_dir(&project.0).status().unwrap().success());
    }
}

#[test]
fn sources_may_share_a_name_and_have_flags_of_their_own() {
    let project = Project::new();
    project.write("other/main.cpp", "static_assert(OWN == 3);");
    let mut options = Options { keep_folders: true, ..project.options(&["main.cpp", "other/main.cpp"]) };
    options.file_flags.push((project.path("other/main.cpp"), "-DOWN=3".into()));
    translate(&options).unwrap();
    assert!(options.files.iter().all(|file| options.output.join(file.strip_prefix("/").unwrap()).exists()));
}

#[test]
fn a_flag_keeps_just_the_kernels_that_it_bears_on_off_the_gpu() {
    let project = Project::new();
    let is_on_host = |flag: &str, body: &str| {
        project.write("the kernel.h", &format!("enum Side {{ left }};\nvoid twice(double *x) {{ {body} }}\n"));
        let mut options = project.options(&["main.cpp"]);
        options.flags.push(flag.into());
        translate(&options).unwrap()[0].host_reason.as_ref().is_some_and(|reason| reason.contains(flag))
    };
    let plain = "for (int i = 0; i < 1; i++) x[2 * i] *= 2;";
    for (flag, body) in
        [("-funsigned-char", "*x = char(*x);"), ("-fshort-enums", "*x = Side(*x);"), ("-fwrapv", "*x = int(*x) * 9;")]
    {
        assert!(is_on_host(flag, body) && !is_on_host(flag, plain), "{flag}");
    }
    assert!(is_on_host("-fsingle-precision-constant", "*x *= 0.1;"));
}

#[test]
fn a_kernel_that_only_moves_data_runs_scalar() {
    let project = Project::new();
    project.write("the kernel.h", "void twice(double *x) { *x = 0; }");
    assert_eq!(
        translate(&project.options(&["main.cpp"])).unwrap()[0].cpu,
        "scalar: it moves more data than it computes"
    );
}

#[test]
fn a_kernel_that_would_pick_another_overload_is_left_alone() {
    let project = Project::new();
    let kernel = "extern \"C\" int abs(int) noexcept;\nvoid twice(double *x) { *x += abs(*x); }\n";
    project.write("main.cpp", &format!("{kernel}#include \"op_seq.h\"\n{LOOP}"));
    let cpu = &translate(&project.options(&["main.cpp"])).unwrap()[0].cpu;
    assert!(cpu.starts_with("scalar: its copy would compute with other overloads") && cpu.contains("; cast"), "{cpu}");
}

/// A kernel whose meaning hangs on macros and constants in other places. Its loop is never run, so it needs no library.
fn configurable_project() -> Project {
    let project = Project::new();
    let settings =
        "#ifndef ORDER\n#define ORDER 2\n#endif\n#ifdef SINGLE\n#define HALF 0.5f\n#else\n#define HALF 0.5\n#endif\n";
    project.write("settings.h", &format!("{settings}constexpr int base = ORDER;\nconstexpr int order = base + 1;\n"));
    project.write("the kernel.h", "#include \"settings.h\"\nvoid twice(double *x) { *x *= FACTOR * HALF + order; }\n");
    let unrelated = "#ifdef USE_MPI\nint ranks;\n#endif\n";
    project.write("main.cpp", &format!("#include \"op_seq.h\"\n#include \"the kernel.h\"\n{unrelated}inline {LOOP}"));
    translate(&project.options(&["main.cpp"])).unwrap();
    project
}

#[test]
fn flags_that_would_change_a_kernel_stop_the_compiler() {
    let project = configurable_project();
    assert_eq!(project.run("-DFACTOR=2 -DUSE_MPI -DNDEBUG -O1 -flto"), Ok(()));
    let complaint = project.run("-DFACTOR=3 -DSINGLE -DORDER=4").unwrap_err();
    for words in ["FACTOR was 2 for the translator", "SINGLE is defined, but was not", "ORDER is defined, but was not"]
    {
        assert!(complaint.contains(words), "{complaint}");
    }
}

#[test]
fn a_header_that_has_changed_stops_the_build_or_the_program() {
    let project = configurable_project();
    let settings = project.read("settings.h");
    for (old, new) in [("HALF 0.5\n", "HALF 0.6\n"), ("base + 1", "base")] {
        project.write("settings.h", &settings.replace(old, new));
        let complaint = project.run("-DFACTOR=2").unwrap_err();
        assert!(complaint.contains("settings.h has changed since it was translated"), "{complaint}");
    }
}

#[test]
fn a_helper_is_copied_from_a_folder_that_isystem_names() {
    let project = Project::new();
    project.write("library/gas.h", "inline double scaled(double x) { return x * FACTOR; }\n");
    project.write("the kernel.h", "#include <gas.h>\nvoid twice(double *x) { *x = scaled(*x); }\n");
    let mut options = project.options(&["main.cpp"]);
    options.flags.extend(["-isystem".into(), project.path("library").display().to_string()]);
    assert_eq!(translate(&options).unwrap()[0].host_reason, None);
}

/// The reports on a program with some declarations, and a function that has `body`.
fn reports_on(declarations: &str, body: &str) -> Vec<Report> {
    let project = Project::new();
    let includes = "#include <string.h>\n#include \"op_seq.h\"\n";
    let run = "#define RUN(kernel) op_par_loop(kernel, \"\", edges, DIRECT(4, double, OP_RW))\n";
    project.write("main.cpp", &format!("{includes}{run}{declarations}\nvoid run(int turn) {{ {body} }}\n"));
    translate(&Options { force_lanes: true, ..project.options(&["main.cpp"]) }).unwrap()
}

#[test]
fn only_a_call_through_a_pointer_is_said_to_get_several_kernels() {
    let kernels = "void twice(double *x) { *x *= 2; }\nvoid halve(double *x) { *x /= 2; }";
    let is_one_of_several = |report: &&Report| report.at_run_time.iter().any(|it| it.contains("several kernels"));
    for (body, expected) in [("RUN(twice); RUN(halve);", 0), ("RUN(turn ? twice : halve);", 2)] {
        let reports = reports_on(kernels, body);
        assert_eq!((reports.len(), reports.iter().filter(is_one_of_several).count()), (2, expected), "{body}");
    }
}

#[test]
fn a_copy_of_unknown_length_is_explained_in_the_programs_terms() {
    let kernel = "int n;\nvoid copy(double *x) { double t[4] = {}; memcpy(t, x, n); x[0] = t[1]; }";
    let reports = reports_on(kernel, "RUN(copy);");
    assert!(reports[0].cpu.contains("its `memcpy` works on bytes"), "{reports:?}");
}

#[test]
fn the_hint_for_a_lambda_in_a_template_works() {
    let steps = "step<2>(); step<3>();";
    let reports = reports_on("template <int K> void step() { RUN([](double *x) { *x *= K; }); }", steps);
    assert!(reports[0].cpu.contains("function template"), "{reports:?}");
    let named = "template <int K> void scale(double *x) { *x *= K; }\ntemplate <int K> void step() { RUN(scale<K>); }";
    let reports = reports_on(named, steps);
    assert!(reports.len() == 2 && reports.iter().all(|it| it.serial_reason.is_none()), "{reports:?}");
}
