// Ordinary C++: namespaces, templates, structs, constants, lambdas and macros.
#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "op_seq.h"

#define ARGS DIRECT(4, double, OP_READ), DIRECT(4, double, OP_RW)
#define SQUARE(a) ((a) * (a))
#define LENGTH 3000

namespace physics {
using real = double;
constexpr int vars = 4;
const real third = 1.0 / 3;
const int next[vars] = {1, 2, 3, 0};
constexpr real weights[2][2] = {{0.5, vars > 0 ? 1.5 : 0}, {2.5, 3.5}};
enum class Side : char { left, right = 3 };
enum { density, energy = vars - 1 };
template <class T> constexpr T pi = T(3.14159265358979);
real gamma_, large[LENGTH];
const real root = sqrt(third + rand() % 2);

inline namespace v1 {
inline real limit(real a) { return a > 1 ? 1 : a; }
inline float limit(float a, float most = 0.5f) { return a > most ? most : a; }
} // namespace v1

void constants(const real *x, real *y) {
  static const real local[] = {1, 2};
  for (std::size_t i = 0; i < vars; i++) y[i] = SQUARE(x[next[i]]) * third + weights[i / 2][i % 2] + local[i & 1];
  y[density] += limit(x[energy]) + limit(float(x[0])) + int(Side::right) + ::physics::gamma_ * root + pi<float>;
  y[1] += large[int64_t(fabs(x[0]) * 1000)] + weights[x[1] > 0][1];
}
} // namespace physics

namespace {
struct Vec {
  double x = 1, y = 2;
  Vec() = default;
  Vec(double a, double b) : x(a), y(b) { y += 1; }
  Vec &operator+=(const Vec &other) { x += other.x, y += other.y; return *this; }
  double norm() const;
  friend Vec operator-(Vec a, const Vec &b) { a.x -= b.x; return {a.x, a.y - b.y}; }
  void print(FILE *file) const { fprintf(file, "%f", x); }
};
double Vec::norm() const { return ::sqrt(x * x + this->y * y); }
Vec operator*(double s, const Vec &v) { return Vec(s * v.x, s * v.y); }

typedef struct {
  float gain;
  int order;
  double offsets[2];
} Settings;
Settings settings = {1.5f, 2, {3, 4}};

template <class T, int N> struct Small {
  T v[N];
  T &operator[](int i) { return v[i]; }
  T sum() const { T total{}; for (const T &each : v) total += each; return total; }
};

void split(double a, double &whole, double *rest) { *rest = a - (whole = floor(a)); }

void structs(const double *x, double *y) {
  Vec a(x[0], x[1]), b, several[2];
  b += 2 * a - Vec{x[2], x[3]};
  several[1] = x[0] > 0 ? a : b;
  const Vec &kept = several[0] - several[1];
  Settings copy = settings;
  copy.offsets[1] *= copy.gain;
  Small<double, 3> small = {x[0], kept.norm()};
  split(x[1], small[2], &y[3]);
  std::array<double, 2> pair{x[2], copy.offsets[1]};
  for (double &each : pair) each *= settings.order;
  y[0] = small.sum() + pair[0] - pair[1];
}
} // namespace

enum class Scheme { central, upwind };
template <int N> double power(double a) {
  [[maybe_unused]] const int depth = N;
  const double base = a;
  (void)base;
  if constexpr (N == 0) return 1;
  else return a * power<N - 1>(a);
}
template <class T> struct Traits { static constexpr int order = 1; };
template <> struct Traits<double> { static constexpr int order = 3; };
template <class T, Scheme S, bool Negate> void templated(const T *x, T *y) {
  using std::abs;
  y[0] = (S == Scheme::upwind ? abs(x[0]) : x[1]) * power<Traits<T>::order>(x[2]) * (Negate ? -1 : 1);
  if constexpr (std::is_same_v<T, float>) y[1] = 0;
}

void overloaded(const float *x, float *y) { *y = *x; }
void overloaded(const double *x, double *y) { *y = 2 * *x; }
extern "C" void c_linkage(const double *__restrict__ x, double *__restrict__ y) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) y[i] *= x[i];
}

class Solver {
  std::vector<op_dat> handles;
  static double factor;
  static constexpr double shifts[2] = {0.25, 0.75};
  static void hidden(const double *x, double *y) { *y = *x * factor + shifts[x[1] > 0]; }

public:
  void run() { op_par_loop(hidden, "lanes", edges, ARGS); }
};
double Solver::factor = 3;

double state[2], *indirect = state;
std::vector<double> container{1, 2};
double first(double *values) { return values[0]; }
void clear(double values[2]) { values[1] = 0; }
double elsewhere(double);

void reads_by_pointer(const double *x, double *y) { *y = *x + first(state); }
void reads_in_lists(const double *x, double *y) {
  const double both[][2] = {{state[0], *x}, {state[1]}};
  (void)state;
  for (const double each : state) y[1] += each;
  for (auto &each : state) y[2] *= each;
  *y = both[0][0] * both[1][0] + std::max({*x, state[1]});
}
void writes_in_a_range(const double *x, double *) { for (auto &each : state) each += *x; }
void writes_from_a_list(const double *x, double *) { double *const both[] = {state, state + 1}; *both[1] = *x; }
void declares_inside(const double *x, double *y) {
  extern double later;
  if (const double product = *x * later; product > 0) *y = product;
}
double later = 4;
void writes_global(const double *x, double *) { state[0] += *x; }
void writes_by_pointer(const double *, double *) { clear(state); }
void writes_through_global(const double *x, double *) { indirect[1] = *x; }
void counts(const double *, double *y) { static int calls; *y = calls++; }
void reads_container(const double *x, double *y) { *y = *x * container[1] + *indirect; }
void calls_library(const double *x, double *y) { *y = *x + atof("1"); }
void precise(const double *x, double *y) { *y = double((long double)*x / 3); }

void puns(const double *x, double *y) {
  union { double real; long bits; } both;
  both.real = *x;
  *y = double(both.bits & 255);
}

void inner_lambda(const double *x, double *y) {
  const double scale = x[3];
  const auto add = [&, scale](int i) { y[i] += scale * x[i]; };
  const auto twice = [=](int i) { add(i), add(i + 1); };
  double total = 0;
  auto gather = [&total, x](auto weight) { return total += weight * x[0]; };
  add(0), twice(2), gather(2), y[1] = gather(0.5);
}

void stale_capture(const double *x, double *y) {
  double scale = x[0];
  const auto scaled = [=] { return scale * 2; };
  scale = x[1];
  *y = scaled();
}

int main() {
  using namespace physics;
  gamma_ = 1.4;
  for (int i = 0; i < LENGTH; i++) large[i] = i;
  [[maybe_unused]] double state = 5;
  op_par_loop(constants, "lanes", edges, ARGS);
  op_par_loop(&structs, "lanes", edges, ARGS);
  op_par_loop(templated<double, Scheme::upwind, true>, "lanes", edges, ARGS);
  op_par_loop(static_cast<void (*)(const double *, double *)>(overloaded), "lanes", edges, ARGS);
  op_par_loop(c_linkage, "lanes", edges, ARGS);
  Solver().run();

  constexpr int last = 3;
  op_par_loop([](const real *x, real *y) { y[last] = limit(x[0]) * gamma_; }, "lanes", edges, ARGS);
  const auto named = [](const double *x, double *y) { y[1] -= x[1]; };
  op_par_loop(named, "lanes", edges, ARGS);
  op_par_loop([state](const double *, double *y) { *y = state; }, "lanes", edges, ARGS);
  op_par_loop(rand() % 2 ? puns : precise, "", edges, ARGS);

  op_par_loop(reads_by_pointer, "lanes", edges, ARGS);
  op_par_loop(reads_in_lists, "lanes", edges, ARGS);
  op_par_loop(writes_in_a_range, "scalar serial", edges, ARGS);
  op_par_loop(writes_from_a_list, "scalar serial", edges, ARGS);
  op_par_loop(declares_inside, "lanes", edges, ARGS);
  op_par_loop(writes_global, "scalar serial", edges, ARGS);
  op_par_loop(writes_by_pointer, "scalar serial", edges, ARGS);
  op_par_loop(writes_through_global, "scalar serial", edges, ARGS);
  op_par_loop(counts, "scalar serial", edges, ARGS);
  op_par_loop(reads_container, "lanes", edges, ARGS);
  op_par_loop(calls_library, "scalar host", edges, ARGS);
  op_par_loop(precise, "scalar host", edges, ARGS);
  op_par_loop(puns, "scalar", edges, ARGS);
  op_par_loop(inner_lambda, "lanes", edges, ARGS);
  op_par_loop(stale_capture, "scalar", edges, ARGS);
}

// Generated code must not be hurt by these.
#define n 1
#define kernel 2
#define args 3
#define L 4
#define data 5
