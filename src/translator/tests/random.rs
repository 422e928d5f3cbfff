//! Seeded random kernels, compared with their translations.

mod common;

use std::fmt::Write;

const KERNELS: usize = 16;
/// The first so many keep to what their calls declare.
const ORDERLY: usize = 10;

struct Generator {
    state: u64,
    /// The counters of the loops around the present statement.
    counters: Vec<String>,
    /// Whether the present kernel may break the rules.
    is_unruly: bool,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    /// Into one of the long arrays.
    fn far_index(&mut self) -> String {
        match self.counters.len() {
            depth @ 1.. if self.below(3) > 0 => {
                let [a, b] = [(); 2].map(|()| format!("i{}", self.below(depth)));
                [a.clone(), format!("{a} + {b}"), format!("2 * {a} + order"), format!("{a} + (m & 7)")][self.below(4)]
                    .clone()
            }
            _ if self.below(2) == 0 => self.below(32).to_string(),
            _ => format!("({}) & 31", self.integer(1)),
        }
    }

    fn index(&mut self) -> String {
        if self.below(4) == 0 { format!("({}) & 3", self.integer(1)) } else { self.below(4).to_string() }
    }

    /// Small enough that nothing overflows.
    fn integer(&mut self, depth: usize) -> String {
        let counter = self.below(self.counters.len() + 1);
        match self.below(if depth == 0 { 3 } else { 9 }) {
            0 => self.counters.get(counter).cloned().unwrap_or_else(|| self.below(5).to_string()),
            1 | 2 => self.pick(&["k[0]", "k[1]", "m", "int(s)", "order", "*element", "int(Side::right)"]).into(),
            3 | 4 => format!(
                "({} {} {})",
                self.integer(depth - 1),
                self.pick(&["+", "-", "&", "^"]),
                self.integer(depth - 1)
            ),
            5 => {
                let divisor = self.integer(depth - 1);
                format!("({divisor} ? {} {} {divisor} : 7)", self.integer(depth - 1), self.pick(&["/", "%"]))
            }
            6 => format!("int(std::clamp<double>({}, -50, 50))", self.real(depth - 1)),
            7 => format!("int({})", self.test(depth - 1)),
            _ => format!("({} * 3 % 11)", self.integer(depth - 1)),
        }
    }

    /// Always finite.
    fn real(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 4 } else { 15 }) {
            0 => self.pick(&["a", "b", "f", "0.3", "1.7f", "gain", "p.u", "p.v", "*w", "gas::ratio", "alias"]).into(),
            1 => format!("{}[{}]", self.pick(&["u", "v", "work", "curve"]), self.far_index()),
            2..4 => format!("{}[{}]", self.pick(&["x", "y", "t", "table", "g"]), self.index()),
            4..7 => format!("({} {} {})", self.real(depth - 1), self.pick(&["+", "-", "*"]), self.real(depth - 1)),
            7 => format!("({} / (2 + fabs({})))", self.real(depth - 1), self.real(depth - 1)),
            8 => format!("({} ? {} : {})", self.test(depth - 1), self.real(depth - 1), self.real(depth - 1)),
            9 => format!("{}(fabs({}))", self.pick(&["sqrt", "std::tanh", "-std::floor"]), self.real(depth - 1)),
            10 => format!(
                "{}({}, {})",
                self.pick(&["fmin", "std::max<double>", "minmod"]),
                self.real(depth - 1),
                self.real(depth - 1)
            ),
            11 => format!("({} + {})", self.real(depth - 1), self.integer(depth - 1)),
            12 => format!(
                "{}({})",
                self.pick(&["halved", "gas::eased", "gas::power<2>", "looked_up"]),
                self.real(depth - 1)
            ),
            13 => self.guarded(),
            _ => format!("float({})", self.real(depth - 1)),
        }
    }

    /// An operation that fails where its condition does not hold.
    fn guarded(&mut self) -> String {
        let real = self.real(0);
        let integer = self.integer(0);
        match self.below(4) {
            0 => format!("({integer} ? {real} / {integer} : 0.5)"),
            1 => format!("({real} > 0.1 ? {}({real}) : 0.5)", self.pick(&["sqrt", "log"])),
            2 => format!("(fabs({real}) < 1 ? int({real} * 2e9) % 5 : 1.0)"),
            _ => format!("(k[0] >= 0 && k[0] < 4 ? g[k[0] * ({integer} != 0)] : 0.5)"),
        }
    }

    /// What a kernel should not do, given its call; or what compilers do in different orders.
    fn misdeed(&mut self) -> String {
        let target = self.pick(&["r[0]", "r[1]", "*sum", "*most", "*writable"]);
        let value = format!("tamed({})", self.real(1));
        match self.below(10) {
            0 => format!("{target} = {value};\n"),
            1 => format!("if ({}) {target} = 1;\n", self.test(0)),
            2 => format!("{target} = 0.5 * {target} + {value};\n"),
            3 => format!("{target} = std::{}<double>({target}, {value});\n", self.pick(&["min", "max"])),
            4 => format!("if (fabs({value}) > fabs({target})) {target} = {value};\n"),
            5 => format!("b = tamed({target});\n"),
            6 => format!("{target} = {target} + {value};\n"),
            7 => format!("memset(&{target}, 0, sizeof(double));\n"),
            8 => "a = minmod(drawn(m), drawn(m) + 1);\n".into(),
            _ => format!("t[drawn(m) & 3] {} m;\n", self.pick(&["=", "+="])),
        }
    }

    fn test(&mut self, depth: usize) -> String {
        let comparison = self.pick(&["<", ">", "<=", "!=", "=="]);
        match self.below(if depth == 0 { 3 } else { 6 }) {
            0 => format!("{} {} {}", self.real(depth), self.pick(&["<", ">="]), self.real(0)),
            1 => format!("{} {comparison} {}", self.integer(depth), self.integer(0)),
            2 => self.pick(&["flag", "order > 1", "order > 5", "x[0] > 0"]).into(),
            3 => format!("!({})", self.test(depth - 1)),
            _ => format!("(({}) {} ({}))", self.test(depth - 1), self.pick(&["&&", "||"]), self.test(depth - 1)),
        }
    }

    fn block(&mut self, depth: usize, length: usize) -> String {
        format!("{{\n{}}}\n", (0..length).map(|_| self.statement(depth)).collect::<String>())
    }

    /// A matrix times a vector, summed in a variable or in place. Some have rounds that depend on one another.
    fn product(&mut self) -> String {
        let to = self.pick(&["v", "work"]);
        let from = self.pick(&["u", "u", "v", "work"]);
        let at = self.pick(&["row", "row + order", "2 * row", "row / 2", "3", "j", "j", "j + row"]);
        let rounds = self.pick(&["points", "order", "row"]);
        let term = format!("0.01 * curve[row * points + j] * {from}[{}]", self.pick(&["j", "j + row", "row"]));
        let body = match if at.contains('j') { 0 } else { self.below(3) } {
            0 => format!("for (int j = 0; j < {rounds}; j++) {to}[{at}] += {term};"),
            1 => format!(
                "double dot = b; for (int j = 0; j < {rounds}; j++) dot += {term}; {to}[{at}] = dot, a += 0.1 * dot;"
            ),
            _ => format!("for (int j = 0; j < {rounds}; j++) a += {term}; {to}[{at}] = a;"),
        };
        format!("for (int row = 0; row < points; row++) {{ {body} }}\n")
    }

    fn statement(&mut self, depth: usize) -> String {
        if self.is_unruly && self.below(8) == 0 {
            return self.misdeed();
        }
        match self.below(if depth == 0 { 9 } else { 15 }) {
            0 | 1 => format!("{} = tamed({});\n", self.pick(&["a", "b", "f", "p.u", "p.v", "alias"]), self.real(2)),
            2 => {
                let (array, change) =
                    [("v", "="), ("v", "+="), ("work", "="), ("work", "+="), ("z[0]", "+="), ("z[1]", "-=")]
                        [self.below(6)];
                format!("{array}[{}] {change} tamed({});\n", self.far_index(), self.real(2))
            }
            3 => format!(
                "{}[{}] {} tamed({});\n",
                self.pick(&["y", "t"]),
                self.index(),
                self.pick(&["=", "+="]),
                self.real(2)
            ),
            4 => format!(
                "{} {} tamed({});\n",
                self.pick(&["r[0]", "r[2]", "*sum"]),
                self.pick(&["+=", "-="]),
                self.real(1)
            ),
            5 => format!("{} = {} % 100;\n", self.pick(&["m", "s"]), self.integer(2)),
            6 => match self.below(4) {
                0 => format!("flag = {};\n", self.test(1)),
                1 => format!("p = turned(p, tamed({}));\n", self.real(1)),
                2 => "{ const double *q = a > b ? x : t; b = q[1]; }\n".into(),
                _ => format!("if (const double c = {}; c > *most) *most = c, *where = *element;\n", self.real(1)),
            },
            7 | 8 => {
                let jumps: &[&str] =
                    if self.counters.is_empty() { &["return"] } else { &["break", "continue", "return"] };
                format!("if (({}) && ({})) {};\n", self.test(1), self.test(0), self.pick(jumps))
            }
            9..12 => format!("if ({}) {}else {}", self.test(2), self.block(depth - 1, 3), self.block(depth - 1, 1)),
            12 if self.below(2) == 0 => self.product(),
            12 => {
                let [first, second, other] = [(); 3].map(|()| self.block(depth - 1, 1));
                format!("switch ({}) {{\ncase 1: {first}default: {other}break;\ncase 3: {second}}}\n", self.integer(1))
            }
            _ => {
                let counter = format!("i{}", self.counters.len());
                let bound = self.pick(&["2", "3", "order", "k[0]", "points", "points", "14"]);
                self.counters.push(counter.clone());
                let body = self.block(depth - 1, 3);
                self.counters.pop();
                format!("for (int {counter} = 0; {counter} < {bound}; {counter}++) {body}")
            }
        }
    }
}

const PRELUDE: &str = r#"
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <vector>
#include "op_seq.h"
int order = 3, points = 11;
double gain = 0.7, table[4] = {1, -2, 0.5, 3};
struct Pair { double u; float v; };
double tamed(double a) { return a / (1 + fabs(a) / 4); }
double minmod(double a, const double &b) { if (a * b <= 0) return 0; return fabs(a) < fabs(b) ? a : b; }
double halved(double a) { while (fabs(a) > 1) { a /= 2; if (a > 100) return 1; } return a; }
Pair turned(Pair p, double by) { p.u = tamed(p.u + by); return {p.v, float(p.u)}; }
int drawn(int &seed) { return seed = (seed * 7 + 3) % 11; }
// A kernel that reads this is not copied, and is analysed as it is written.
std::vector<double> ones(1, 1.0);
enum class Side { left, right = 2 };
namespace gas {
using real = double;
constexpr real ratio = 7.0 / 5;
inline real eased(real a) { return tamed(a) * ratio; }
inline float eased(float a) { return a / 2; }
template <int N, class T> T power(T a) { if constexpr (N == 0) return 1; else return T(tamed(a)) * power<N - 1>(a); }
}
#define ENTRIES 2000
double curve[ENTRIES] = {1, 2, 3};
double looked_up(double a) { return curve[int(fabs(tamed(a))) * (ENTRIES / 1000)]; }
#define PARAMETERS(real) (const real *x, const float *w, const int *k, const double *g, const int *element, \
                          real *y, double *r, double *sum, double *most, int *where, const double *u, double *v, double **z)
#define LOCALS double a = x[0], b = 1, t[4] = {x[1], 2}, work[32] = {x[2]}; float f = *w; int m = k[1]; short s = 2; bool flag = false; Pair p{}; \
  gas::real &alias = t[2], *writable = const_cast<double *>(x) + 3
#define RUN(name) most = -9, op_par_loop(name, "", edges, MAPPED(0, 4, double, OP_READ), DIRECT(1, float, OP_READ), \
  DIRECT(2, int, OP_READ), op_arg_gbl(table, 4, "double", OP_READ), op_arg_idx(-1, OP_ID), DIRECT(4, double, OP_RW), \
  MAPPED(1, 3, double, OP_INC), op_arg_gbl(&sum, 1, "double", OP_INC), op_arg_gbl(&most, 1, "double", OP_MAX), \
  op_arg_info(&where, 1, "int", 8), MAPPED(2, 32, double, OP_READ), DIRECT(29 + order, double, OP_RW), \
  MAPPED(-2, 32, double, OP_INC))
"#;

/// Lanes must have run most orderly kernels, or the comparison says little. One seed alone may have few.
fn check_seeds(seeds: std::ops::Range<u64>) {
    let in_lanes: Vec<usize> = seeds.map(check).collect();
    assert!(in_lanes.iter().sum::<usize>() >= in_lanes.len() * (ORDERLY * 2 / 3), "kernels in lanes: {in_lanes:?}");
}

/// Returns how many kernels have lanes.
fn check(seed: u64) -> usize {
    let mut generator = Generator { state: seed, counters: Vec::new(), is_unruly: false };
    let mut source = String::from(PRELUDE);
    let mut main = String::from(
        "int main() {\ndouble sum = 0, most;\nint where = 0;\nfor (int i = 3; i < 200; i++) curve[i] = i % 7 - 3;\n",
    );
    if seed.is_multiple_of(3) {
        main += "checked_flags = FE_DIVBYZERO | FE_INVALID | fetestexcept(0);\n";
    }
    for number in 0..KERNELS {
        generator.is_unruly = number >= ORDERLY;
        let start = if generator.is_unruly && number % 2 == 1 { "a *= ones[0];" } else { "" };
        let body = format!("{{\nLOCALS;{start}\n{}y[0] += a + b + f + m + s + p.v;\n}}", generator.block(2, 6));
        let (definition, kernel) = match generator.below(4) {
            0 => (format!("void k{number} PARAMETERS(double) {body}"), format!("k{number}")),
            1 => (format!("namespace gas {{ void k{number} PARAMETERS(real) {body} }}"), format!("gas::k{number}")),
            2 => (format!("template <class T> void k{number} PARAMETERS(T) {body}"), format!("k{number}<double>")),
            _ => (format!("const auto k{number} = [] PARAMETERS(double) {body};"), format!("k{number}")),
        };
        writeln!(source, "{definition}").unwrap();
        writeln!(main, "RUN({kernel});").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(format!("seed{seed}.cpp"));
    std::fs::write(&file, source + &main + "}\n").unwrap();
    let reports = common::check_program(&file, &["-O1", "-march=native", "-w"]);
    for usage in reports[..ORDERLY].iter().filter_map(|report| report.usage.as_ref()) {
        let mut misuses = usage
            .split("; ")
            .filter(|it| !["adds", "ignores", "reads and takes"].iter().any(|verb| it.starts_with(verb)));
        assert!(
            !misuses.any(|it| it.split([' ', ',']).any(|name| ["r", "z", "sum", "most"].contains(&name))),
            "{usage}"
        );
    }
    reports.iter().filter(|report| report.cpu.contains("SIMD lanes")).count()
}

#[test]
fn random_kernels_agree_with_their_translations() {
    check_seeds(1..2);
}

#[test]
#[ignore = "slow; make test-long runs it"]
fn many_random_kernels_agree_with_their_translations() {
    check_seeds(2..22);
}
