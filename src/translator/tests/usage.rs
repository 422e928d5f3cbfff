//! What the translator finds that kernels do with their parameters.

mod common;

use std::fmt::Write;

const PRELUDE: &str = r#"
#include <algorithm>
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
    ("unseen(s); looks(t);", "may do anything to s; reads t"),
    ("unseen((double *)x);", "may do anything to x"),
    ("halve(s, n); Later later{t};", "updates s; may do anything to t"),
    ("if (*x <= *s) goto done; *s = *x; done:;", "reads x; may do anything to s"),
];

/// A kernel with `prefix` before each body. Returns what is said of each.
fn usages(prefix: &str) -> Vec<String> {
    let mut source = String::from(PRELUDE);
    let mut main = String::from("int main() {\n");
    for (number, (body, _)) in KERNELS.iter().enumerate() {
        writeln!(source, "void k{number}(const double *x, double *s, double *t) {{ {prefix} {body} }}").unwrap();
        let args = ["DIRECT(4, double, OP_RW)"; 3].join(", ");
        writeln!(main, "op_par_loop(k{number}, \"\", edges, {args});").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("kernels.cpp");
    std::fs::write(&file, source + &main + "}\n").unwrap();
    let reports = lop2_translator::translate(&common::options(&file, &folder.path().join("out"))).unwrap();
    reports.into_iter().map(|report| report.usage.unwrap()).collect()
}

fn check(prefix: &str) {
    let usages = usages(prefix);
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
