//! What the translator finds that kernels do with their parameters.

mod common;

use std::fmt::Write;

use lop2_translator::{Options, Report};

const PRELUDE: &str = r#"
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstring>
#include <vector>
#include "op_seq.h"
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
#define BARE_MIN(a, b) ((a < b) ? (a) : (b))
#define EACH(i, count) for (int i = 0; i < (count); i++)
int n = 3;
std::vector<double> weights;
void add(double *to, double term) { *to += term; }
void keep_larger(double &most, double a) { if (a <= most) return; most = a; }
double larger(double a, double b) { if (a > b) return a; return b; }
double norm(const double *a, int count) { double sum = 0; EACH(i, count) sum += a[i] * a[i]; return sqrt(sum); }
void halve(double *a, int times) { if (times) *a /= 2, halve(a, times - 1); }
void unseen(double *), looks(const double *);
struct Sum { double &total; explicit Sum(double &to) : total(to) {} void take(double a) const { total += a; } };
int next(int &counter) { return counter++; }
struct Later { double *target; ~Later() { *target += 1; } };
"#;

/// The body of a kernel that takes `const double *x, double *s, double *t`, and a part of what is said of it.
const KERNELS: &[(&str, &str)] = &[
    ("*t = *s + *x;", "reads x, s; assigns t"),
    ("*s += *x; t[1] -= x[1];", "adds to s, t"),
    ("*s = *x + *s - x[1]; t[0]++;", "adds to s, t"),
    ("EACH(i, n) s[i] = s[i] + x[i];", "adds to s; ignores t"),
    ("s[int(*x) % 4] = s[int(*x) % 4] + 1; add(t + 1, *x);", "adds to s, t"),
    ("double c[2]; for (int i = 0; i < 2; i++) c[i] = s[i]; c[1] += *x; std::copy_n(c, 2, s);", "adds to s;"),
    ("double sum = *s; EACH(i, n) if (x[i] > 0) sum += x[i]; *s = sum;", "adds to s;"),
    ("for (double *p = s; p != s + n; p++) *p += *x++;", "adds to s;"),
    ("double *upwind = *x > 0 ? s : t; *upwind += *x;", "adds to s, t"),
    ("auto take = [&](int i) { s[i] += x[i]; }; take(0), take(1); Sum(*t).take(*x);", "adds to s, t"),
    ("*s = fma(x[0], x[1], *s); assert(*s < 1e9); if (std::isnan(*s)) printf(\"%g\", *s);", "adds to s;"),
    ("switch (n) { case 1: *s += 1; case 2: *s -= *x; break; default: *t += 1; }", "adds to s, t"),
    ("double copy[2]; memcpy(copy, s, sizeof copy); copy[0] += *x; memcpy(s, copy, sizeof copy);", "adds to s;"),
    ("s[n + 1] = (s + n)[1] + *x; *t = *x > 0 ? *t + *x : *t;", "adds to s, t"),
    ("if (*x * 2 > *s) *s = 2 * *x; *t = MAX(*t, weights[n] * *x);", "takes a maximum in s, t"),
    ("*s = MAX(*s, fabs(*x)); *t = BARE_MIN(*t, x[0] / x[1]);", "takes a maximum in s; takes a minimum in t"),
    ("if (*x < *s) *s = *x; if (n && !(*x <= *t)) *t = *x;", "takes a minimum in s; takes a maximum in t"),
    ("*s = std::min(*s, std::max(x[0], x[1])); *t = fmin(*x, *t);", "takes a minimum in s, t"),
    ("keep_larger(*s, *x); *t = larger(larger(x[0], *t), x[1]);", "takes a maximum in s, t"),
    ("EACH(i, n) s[i] = MAX(s[i], x[i]); *t = MAX(*t, norm(x, n));", "takes a maximum in s, t"),
    ("double most = *s; EACH(i, n) if (x[i] > most) most = x[i]; *s = float(most);", "takes a maximum in s;"),
    ("if (*x > *s) *s = *x, *t = x[1];", "reads and takes a maximum in s; assigns t"),
    ("*s = 0; EACH(i, n) *s += x[i]; if (*x > 5) *t = 1;", "assigns s, t"),
    ("s[0] = *x; s[1] = std::max(s[0], 1.0); if (s[1] > 2) s[0] = 0;", "assigns s;"),
    ("memset(s, 0, 2 * sizeof *s); std::fill(t, t + n, *x);", "assigns s, t"),
    ("std::copy(x, x + 2, s); *const_cast<double *>(x) = 1;", "reads and assigns x; assigns s"),
    ("*s = 0.5 * *s + *x; if (*t < 9) *t += 1;", "updates s, t"),
    ("if (fabs(*x) > fabs(*s)) *s = *x; if (*x > t[0]) t[0] = *x, t[1] = x[1];", "updates s, t"),
    ("s[0] += 1, s[1] = s[0]; *t = int(*t) + *x;", "updates s, t"),
    ("if (*x > *s) *s = 2 * *x; if (n || *x > *t) *t = *x;", "updates s, t"),
    ("*t = *s += *x;", "reads and adds to s; assigns t"),
    ("s[0] += s[1]; std::swap(t[0], t[1]);", "reads and adds to s; updates t"),
    ("if (*x > *s || std::isnan(*x)) *s = *x; t[n] = t[int(*x)] + 1;", "may do anything to s, t"),
    ("if (!(*x <= *s) && *s == *s) *s = *x; if (*x > *t || *t != *t) *t = *x;", "anything to s; takes a maximum in t"),
    ("*s = *s > *x || std::isnan(*x) ? *s : *x;", "takes a maximum in s;"),
    ("unseen(s); looks(t);", "may do anything to s; reads t"),
    ("unseen((double *)x);", "may do anything to x"),
    ("halve(s, n); Later later{t};", "updates s; may do anything to t"),
    ("if (*x <= *s) goto done; *s = *x; done:;", "reads x; may do anything to s"),
];

/// Translates files, each a name and a text. Returns the first one's output too.
fn translate(files: &[(&str, &str)]) -> (Vec<Report>, String) {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    for (path, (_, text)) in paths.iter().zip(files) {
        std::fs::write(path, text).unwrap();
    }
    let options = common::options(&paths[0], &folder.path().join("out"));
    let reports = lop2_translator::translate(&Options { files: paths, ..options }).unwrap();
    (reports, std::fs::read_to_string(folder.path().join("out").join(files[0].0)).unwrap_or_default())
}

fn reports(files: &[(&str, &str)]) -> Vec<Report> {
    translate(files).0
}

/// A program with a loop for each of these bodies.
fn program(bodies: impl IntoIterator<Item = String>) -> String {
    let mut source = String::from(PRELUDE);
    let mut main = String::from("int main() {\n");
    for (number, body) in bodies.into_iter().enumerate() {
        writeln!(source, "void k{number}(const double *x, double *s, double *t) {{ {body} }}").unwrap();
        let args = ["DIRECT(4, double, OP_RW)"; 3].join(", ");
        writeln!(main, "op_par_loop(k{number}, \"\", edges, {args});").unwrap();
    }
    source + &main + "}\n"
}

fn usages(files: &[(&str, &str)]) -> Vec<String> {
    reports(files).into_iter().map(|report| report.usage.unwrap()).collect()
}

fn check(prefix: &str) {
    let usages = usages(&[("kernels.cpp", &program(KERNELS.iter().map(|(body, _)| format!("{prefix} {body}"))))]);
    assert_eq!(usages.len(), KERNELS.len());
    let wrong: Vec<_> = KERNELS.iter().zip(usages).filter(|((_, expected), said)| !said.contains(expected)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn in_kernels_that_stand_alone() {
    check("");
}

#[test]
fn in_kernels_that_are_read_with_their_macros_and_libraries() {
    check("if (weights.size() > 9) return;");
}

#[test]
fn through_functions_in_other_files() {
    let declarations = "void gather(double *, const double *), lift(double &, double), clear(double *), peek(double *);
        void scale(double *, double), flip(double *, const double *, double); double count(double *);";
    let helpers = "void gather(double *to, const double *terms) { to[0] += terms[0], to[1] -= terms[1]; }
        void lift(double &most, double a) { if (a > most) most = a; }
        void clear(double *a) { *a = 0; }
        void scale(double *a, double by) { *a *= by; }
        double count(double *a) { return *a += 1; }
        void flip(double *a, const double *, double b) { *a = b - *a; }
        void peek(double *a) { double copy = *a; (void)copy; }";
    let kernels = program(
        [
            "gather(s, x); lift(*t, *x);",
            "clear(s); peek(t);",
            "scale(s, *x); *t = count(s + 1);",
            "flip(s, s + 1, *x);",
        ]
        .map(String::from),
    );
    assert_eq!(
        usages(&[("kernels.cpp", &format!("{declarations}{kernels}")), ("helpers.cpp", helpers)]),
        [
            "reads x; adds to s; takes a maximum in t",
            "ignores x; assigns s; reads t",
            "reads x; updates s; assigns t",
            "reads x; updates s; ignores t"
        ]
    );
}

#[test]
fn in_fortran() {
    let kernels = [
        ("s = s + x\nt(1) = max(t(1), maxval(abs(x)))", "adds to s; takes a maximum in t"),
        ("s(1:n) = s(1:n) - x(1:n)\nwhere (x < t) t = x", "adds to s; takes a minimum in t"),
        ("s(1) = maxval([s(1), x(1)])\nt(1) = minval([x(1), t(1)])", "a maximum in s; takes a minimum in t"),
        ("if (x(1) > 5) s(1) = 1\nt = t / 2 + x", "assigns s; updates t"),
        ("s(1) = s(1) + 1\nt(1) = s(1)\nx(2) = 0", "assigns x, t; reads and adds to s"),
    ];
    let mut module = String::from("module kernels\ninteger :: n\ncontains\n");
    let mut caller = String::from("subroutine run(set, a)\nuse op2_fortran_reference\nuse kernels\n");
    caller += "type(op_set) :: set\ntype(op_dat) :: a(3)\n";
    for (number, (body, _)) in kernels.iter().enumerate() {
        writeln!(module, "subroutine k{number}(x, s, t)\nreal(8) :: x(4), s(4), t(4)\n{body}\nend subroutine").unwrap();
        let args = [1, 2, 3].map(|dat| format!("op_arg_dat(a({dat}), -1, OP_ID, 4, 'real(8)', OP_RW)"));
        writeln!(caller, "call op_par_loop_3(k{number}, set, {})", args.join(", &\n")).unwrap();
    }
    let usages = usages(&[("kernels.f90", &format!("{module}end module\n{caller}end subroutine\n"))]);
    assert_eq!(usages.len(), kernels.len());
    for (said, (body, expected)) in usages.iter().zip(kernels) {
        assert!(said.ends_with(expected), "{body}: {said}");
    }
}

#[test]
fn a_result_that_depends_on_the_order_of_evaluation_stays_with_its_compiler() {
    let kernels = [
        ("*s = larger(next(i), 2 * next(i));", true),
        ("*s = i - next(i);", true),
        ("s[i++] = i;", true),
        ("s[next(i)] += i;", true),
        ("*t = pow(*s = *x, *s);", true),
        ("assert(*x > 0); *s = larger(i++, i);", true),
        ("int j = 0; s[i++] = x[j++]; *t = larger(next(i), next(j));", false),
        ("*s = next(i) && next(i) ? i++ : (i++, i); *t = norm(x, 2) / norm(x, 3);", false),
    ];
    let source = program(kernels.map(|(body, _)| format!("int i = 0; {body}")));
    let reports = reports(&[("kernels.cpp", &source)]);
    assert_eq!(reports.len(), kernels.len());
    for (report, (body, depends)) in reports.iter().zip(kernels) {
        let reasons = [Some(&report.cpu), report.host_reason.as_ref()];
        let blame_order = reasons.map(|reason| reason.is_some_and(|it| it.contains("its own order")));
        assert_eq!((blame_order, &report.serial_reason), ([depends; 2], &None), "{body}");
    }
}

#[test]
fn an_index_that_may_throw_leaves_the_lanes() {
    let body = "const std::array<double, 2> pair{x[0], x[1]}; *s = sqrt(pair.at(int(*t))) / *t;";
    let reports = reports(&[("kernels.cpp", &program([body.to_owned()]))]);
    assert!(reports[0].cpu.starts_with("SIMD lanes, but scalar for elements"), "{}", reports[0].cpu);
}

#[test]
fn what_a_kernel_is_sure_to_store() {
    // The bytes of `s` that are overwritten, left as zeros, and copied from `x`.
    let kernels = [
        ("EACH(i, 4) s[i] = x[i];", [32, 0, 32]),
        ("EACH(i, 3) EACH(j, 7) s[7 * i + j] = 0;", [168, 168, 0]),
        ("memset(s, 0, 16); s[3] = 0;", [16, 16, 0]),
        ("EACH(i, 8) t[i + 1] += s[i], s[i] = 0;", [0, 64, 0]),
        ("s[0] = 0; s[1] = 0; t[1] = 1; s[1] += s[0] + *x;", [16, 8, 0]),
        ("s[0] = -0.0; s[1] = 0;", [16, 0, 0]),
        ("s[0] = x[0]; s[1] = x[0]; s[2] = x[2];", [24, 0, 8]),
        ("s[0] = float(x[0]);", [8, 0, 0]),
        ("s[0] = 0; if (*x > 0) return; s[1] = 0;", [8, 8, 0]),
        ("if (*x > 0) s[0] = s[1] = 0; else s[0] = 0, s[1] = 1;", [16, 8, 0]),
        ("EACH(i, 8) { if (x[i] < 0) break; s[i] = 0; }", [0, 0, 0]),
        ("EACH(i, n) s[i] = 0;", [0, 0, 0]),
        ("s[0] = s[1] = 0; s[n] = 1;", [16, 0, 0]),
        ("s[0] = 0; EACH(i, n) { if (x[i] < 0) return; s[0] = 1; } s[0] = 0;", [8, 0, 0]),
        ("s[0] = 0; *(*x > 0 ? s : t + 1) = 2;", [8, 0, 0]),
        ("t[1] = s[n]; s[0] = 0;", [0, 8, 0]),
    ];
    // Each is sure to store something, and so has the facts.
    let (_, output) = translate(&[("kernels.cpp", &program(kernels.map(|(body, _)| format!("*t = 1; {body}"))))]);
    let of_s = output.split("lop2_definite_stores stores[] = {\n").skip(1).map(|facts| facts.lines().nth(1).unwrap());
    assert_eq!(of_s.clone().count(), kernels.len());
    for (said, (body, [overwritten, zeros, copied])) in of_s.zip(kernels) {
        let expected = format!("{{.overwritten = {overwritten}, .zeros = {zeros}, .copied = {copied}, .source = 0}},");
        assert_eq!(said.trim(), expected, "{body}");
    }
}
