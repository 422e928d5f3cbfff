// C++20, and the parts of the standard library that have stand-ins.
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <complex>
#include <concepts>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "op_seq.h"

#define NTAB 12000
#define KERNEL(name) inline void name(const double *x, double *y)
#define CHECK(name, path) op_par_loop(flow::kernels::name, path, edges, DIRECT(4, double, OP_READ), DIRECT(4, double, OP_RW))
double tab[NTAB];
float ftab[40][50];
int order = 3;
bool flag = true;

namespace flow::kernels {
template <std::floating_point T> constexpr T sq(T v) { return v * v; }
inline auto twice(auto v) { return v + v; }
consteval int four() { return 4; }
struct State { double rho, u, p; double c() const { return std::sqrt(1.4 * std::abs(p) / (1 + std::abs(rho))); } };
enum class Bc { wall, far };
inline constexpr std::array<double, 3> w{0.1, 0.2, 0.7};
struct Base { double g = 2; double f(double v) const { return g * v; } };
struct Derived : Base { double h(double v) const { return f(v) + 1; } };
template <class... T> double sum(T... v) { return (v + ...); }
inline std::pair<double, double> two(double v) { return {v, -2 * v}; }
inline std::tuple<double, int, float> three(double v) { return {v, 2, 0.5f}; }
struct Two { double a, b; };
inline Two two2(double v) { return {v, v * 3}; }
template <int N> void axpy(const double (&p)[N], double (&q)[N]) { for (int i = 0; i < N; ++i) q[i] += p[i]; }
template <class F> double apply2(F f, double v) { return f(f(v)); }
inline double lim(double v) { return v / (1 + v * v); }
struct Gas { static constexpr double gamma = 1.4; static inline double R = 287; static double p(double e) { return (gamma - 1) * e / R; } };
KERNEL(concepts) { y[0] = sq(x[0]) + twice(x[1]) + four(); }
template <class T> concept Real = std::is_floating_point_v<T>;
template <class T> concept Addable = requires(T a) { a + a; };
template <Real T> T half(T v) { return v / 2; }
template <class T> requires std::integral<T> T half(T v) { return v >> 1; }
inline auto dbl(Addable auto v) { return v + v; }
template <class T, std::enable_if_t<std::is_floating_point<T>::value, int> = 0> T sf(T v) { return v * 3; }
inline std::array<double, 2> nrm(const double *x) { return {x[1], -x[0]}; }
KERNEL(own_concepts) { y[0] = half(x[0]) + half(7) + dbl(x[1]); }
namespace bare { using namespace std; template <floating_point T> T next(T v) { return v + 1; } }
KERNEL(unqualified_concepts) { y[0] = bare::next(x[0]); }
KERNEL(sfinae) { y[0] = sf(x[0]) * x[1]; }
KERNEL(array_bindings) { const auto [p, q] = nrm(x); y[0] = p * x[2] + q; }
KERNEL(bounds) { y[0] = std::upper_bound(tab, tab + NTAB, 100 * std::fabs(x[0])) - tab; }
KERNEL(numbers) { y[0] = std::numbers::pi * x[0] + std::numbers::sqrt2_v<float> + M_PI; }
KERNEL(attributes) { if (x[0] > 0) [[likely]] y[0] = 1; else [[unlikely]] y[1] = 2; }
KERNEL(blends) { y[0] = std::lerp(x[0], x[1], 0.3) + std::midpoint(x[0], x[2]); }
KERNEL(designated) { State s{.rho = x[0], .u = x[1], .p = x[2]}; y[0] = s.c(); }
KERNEL(bindings) { auto [p, q] = two2(x[0]); y[0] = p + q; }
KERNEL(pairs) { auto [p, q] = two(x[0]); y[0] = p + q; auto m = std::make_pair(x[1], 2); y[1] = m.first * m.second; }
KERNEL(tuples) { auto [p, q, r] = three(x[0]); y[0] = p + q + r; }
KERNEL(extremes) { auto [lo, hi] = std::minmax(x[0], x[1]); y[0] = hi - lo; }
KERNEL(spans) { const std::span<const double> s(x, 4); for (std::size_t i = 0; i < s.size(); i++) y[0] += s[i]; }
KERNEL(using_enum) { using enum Bc; Bc b = x[0] > 0 ? wall : far; switch (b) { case wall: y[0] = 1; break; case far: y[1] = 2; } }
KERNEL(constant_array) { for (std::size_t i = 0; i < w.size(); ++i) y[i] += w[i] * x[i]; }
KERNEL(inherits) { Derived d; y[0] = d.h(x[0]); }
KERNEL(folds) { y[0] = sum(x[0], x[1], 2, 0.5f); }
KERNEL(array_references) { double p[2] = {x[0], x[1]}, q[2] = {}; axpy(p, q); y[0] = q[0] - q[1]; }
KERNEL(callbacks) { y[0] = apply2(lim, x[0]) + apply2([](double v) { return v * 0.5; }, x[1]); }
KERNEL(statics) { y[0] = Gas::p(x[0]); }
KERNEL(functions) { y[0] = std::pow(x[0], 2) + std::pow(2, x[1]) + std::hypot(x[0], x[1]) + std::copysign(1.0, x[2]) + std::atan2(x[0], x[1]) + std::fma(x[0], x[1], x[2]) + std::cbrt(x[0]) + std::erf(x[1]) + powf(1.5f, (float)x[0]) + std::sqrt(2) + std::log1p(std::fabs(x[0])); }
KERNEL(mantissas) { int e; double i; y[0] = std::frexp(x[0], &e); y[1] = std::ldexp(x[1], 2) + e; y[2] = std::modf(x[2], &i); y[3] = i + std::hypot(x[0], x[1], x[2]); }
KERNEL(roundings) { y[0] = std::ilogb(x[0] + 5) + std::scalbn(x[1], 1) + std::llround(x[2]) + std::lrint(x[0]) + std::nextafter(x[0], 5.0) + std::fdim(x[0], x[1]) + std::remainder(x[0], 0.3) + std::tgamma(2 + x[0]) + std::isnormal(x[0]) + std::fmax(x[0], 0) + std::fmod(x[1], 1); }
KERNEL(limits) { y[0] = std::min({x[0], x[1], std::numeric_limits<double>::max()}) + DBL_EPSILON + (x[0] < INFINITY) + std::min<double>(FLT_MAX, 1) + (x[1] < HUGE_VAL); }
KERNEL(algorithms) { double t[4]; std::copy(x, x + 4, t); y[0] = std::accumulate(t, t + 4, 0.0) + *std::max_element(x, x + 4) + *std::min_element(t, t + 4) + std::inner_product(x, x + 4, t, 0.0); }
KERNEL(sorts) { double t[4] = {x[0], x[1], x[2], x[3]}; std::sort(t, t + 4); y[0] = t[1]; }
KERNEL(sizes) { double t[3] = {x[0], x[1], x[2]}; for (std::size_t i = 0; i < std::size(t); ++i) y[i] = t[i]; std::fill(std::begin(t), std::end(t), 0.0); y[3] = t[0]; }
KERNEL(moves) { double p = x[0], q = std::exchange(p, 2.0); y[0] = std::move(p) + std::forward<double>(q); }
KERNEL(bits) { y[0] = double(std::bit_cast<unsigned long>(x[0]) & 15); }
KERNEL(complex_numbers) { std::complex<double> z(x[0], x[1]); z *= z; y[0] = z.real() + std::abs(z); }
KERNEL(optionals) { std::optional<double> o; if (x[0] > 0) o = x[0]; y[0] = o.value_or(1); }
KERNEL(tables) { y[0] = tab[int(std::fabs(x[0]) * 3000) % NTAB] + ftab[order][int(std::fabs(x[1]) * 49) % 50] + (flag ? 1 : 0); }
KERNEL(includes) {
#include "library_body.inc"
}
KERNEL(asserts) { assert(x[0] < 100); static_assert(sizeof(double) == 8); y[0] = x[0] * x[1] + 1; }
KERNEL(matrix) { double m[3][3]; for (int i = 0; i < 3; i++) for (int j = 0; j < 3; j++) m[i][j] = x[i] * x[j] + (i == j); for (int k = 0; k < 2; k++) for (int i = k + 1; i < 3; i++) { double f = m[i][k] / m[k][k]; for (int j = k; j < 3; j++) m[i][j] -= f * m[k][j]; } y[0] = m[2][2]; }
KERNEL(newton) { double r = 1; int it = 0; do { r = 0.5 * (r + (1 + std::abs(x[0])) / r); } while (std::abs(r * r - 1 - std::abs(x[0])) > 1e-12 && ++it < 50); y[0] = r; }
KERNEL(casts) { const State &s = *reinterpret_cast<const State *>(x); y[0] = s.c(); }
KERNEL(nested_arrays) { std::array<std::array<double, 2>, 2> m{{{x[0], x[1]}, {x[2], x[3]}}}; auto n = m; n[0].fill(1); y[0] = n[0][1] + m.at(1).back() + std::get<0>(m[0]) + *m[1].data(); }
KERNEL(functors) { y[0] = std::plus<double>()(x[0], x[1]) + std::max(x[0], x[1], std::greater<>()); }
KERNEL(range_algorithms) { y[0] = std::ranges::max(x[0], x[1]) + std::clamp(x[2], -0.5, 0.5); }
KERNEL(traits) { using T = std::remove_cvref_t<decltype(*x)>; using U = std::conditional_t<std::is_floating_point_v<T>, T, int>; std::common_type_t<U, float> v = x[0]; y[0] = v * v; }
KERNEL(skipped_fields) { const State s{.u = x[1]}; y[0] = s.rho + s.u * x[0] + s.p; }
KERNEL(bound_references) { Two t{x[0], x[1]}; auto &[a, b] = t; auto [c, d] = t; a *= 2, c += 1; y[0] = t.a * b + c * d; }
} // namespace flow::kernels

int main() {
  for (int i = 0; i < NTAB; i++) tab[i] = i, ftab[3][i % 50] = float(i % 50);
  CHECK(concepts, "lanes"), CHECK(own_concepts, "lanes"), CHECK(sfinae, "lanes"), CHECK(numbers, "lanes");
  CHECK(attributes, "lanes"), CHECK(blends, "lanes"), CHECK(designated, "lanes"), CHECK(bindings, "lanes");
  CHECK(pairs, "lanes"), CHECK(tuples, "lanes"), CHECK(extremes, "lanes"), CHECK(spans, "lanes");
  CHECK(using_enum, "lanes"), CHECK(constant_array, "lanes"), CHECK(array_references, "lanes"), CHECK(statics, "lanes");
  CHECK(functions, "lanes"), CHECK(limits, "lanes"), CHECK(algorithms, "lanes"), CHECK(sorts, "lanes");
  CHECK(sizes, "lanes"), CHECK(moves, "lanes"), CHECK(complex_numbers, "lanes"), CHECK(tables, "lanes");
  CHECK(includes, "lanes"), CHECK(asserts, "lanes"), CHECK(matrix, "lanes"), CHECK(newton, "lanes");
  CHECK(nested_arrays, "lanes"), CHECK(functors, "lanes"), CHECK(traits, "lanes"), CHECK(skipped_fields, "lanes");
  CHECK(bounds, "lanes"), CHECK(bound_references, "lanes"), CHECK(unqualified_concepts, "lanes");
  CHECK(inherits, "scalar"), CHECK(folds, "scalar"), CHECK(callbacks, "scalar");
  CHECK(mantissas, "scalar"), CHECK(roundings, "scalar"), CHECK(bits, "scalar"), CHECK(casts, "scalar");
  CHECK(array_bindings, "scalar");
  CHECK(optionals, "scalar host"), CHECK(range_algorithms, "scalar host");
}
