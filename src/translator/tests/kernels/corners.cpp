// Corners of C++ where a translator could go wrong silently. Any path will do, if its answer is right.
#include <algorithm>
#include <array>
#include <cstring>

#include "op_seq.h"

#define KERNEL(name) void name([[maybe_unused]] const double *x, double *y)
#define CHECK(name) op_par_loop(name, "", edges, DIRECT(4, double, OP_READ), DIRECT(4, double, OP_RW))

struct Base { double a = 1; };
struct Derived : Base { double b = 2; };
struct Nested { Base inner; int counts[2] = {3, 4}; double last = inner.a + 1; };
template <class T> struct Boxed { T value = T(5); T twice() const { return 2 * value; } };
template <class T> struct Built { T value; Built() : value(7) {} explicit Built(T v) : value(v + 1) {} };
struct Scoped { double &target; ~Scoped() { target += 1; } };
struct Bits { unsigned low : 3, high : 5; };
struct Pair { double first, second; };
struct Number { double value; operator double() const { return 2 * value; } Number operator-() const { return {1 - value}; } };
struct __attribute__((packed)) Packed { char tag; double value; };
struct Limits { static const int count = 3; static constexpr double most = 0.5; static const double table[2]; };
const double Limits::table[2] = {6, 7};
extern const double declared_first;
const double declared_first = 2.5;
const Nested nested_constant = {{8}, {1}};
constexpr std::array<double, 2> standard{1.5, 2.5};
const float sparse[3][2] = {{1}, {2, 3}};
double matrix[2][2] = {{1, 2}, {3, 4}};
Packed packed = {1, 9};
Derived derived_global;
const bool switches[2] = {false, true};
namespace outer::inner { double value = 3; double twice(double a) { return 2 * a; } }
namespace alias = outer::inner;
using outer::inner::twice;
enum Kind { first = -1, second };
typedef enum { red, green } Colour;
Colour colour = green;

double &pick(double *values, int i) { return values[i]; }
double by_value(Nested n) { return n.last += 1; }
double defaulted(double a, double b = matrix[1][0], int c = Limits::count) { return a * b + c; }
double trace(const double (&m)[2][2]) { return m[0][0] + m[1][1]; }
double corner(const double m[][2]) { return m[1][0]; }
template <class... T> double total(T... values) { return (values + ...); }
template <class F> double apply(F function, double a) { return function(a); }
int next(int &counter) { return counter++; }

KERNEL(inheritance) { Derived d; d.a += x[0]; const Base &base = d; y[0] = base.a + d.b + derived_global.b; }
KERNEL(defaults) { Nested n, m{{2}}, copy = m; y[0] = n.last + m.last + by_value(copy) + copy.last + n.counts[1]; }
KERNEL(template_defaults) { Boxed<double> a, b{}; Boxed<int> c[2]; y[0] = a.twice() + b.value + c[1].value; }
KERNEL(template_constructors) { Built<double> a, b(x[0]), c[2] = {b}; y[0] = a.value + b.value + c[0].value + c[1].value; }
KERNEL(destructor) { { Scoped scoped{y[0]}; } y[1] = y[0]; }
KERNEL(temporary_destructor) { Scoped{y[0]}; y[1] = y[0]; }
KERNEL(bit_fields) { Bits bits{}; bits.low = unsigned(x[0] * 9 + 20); y[0] = bits.low; }
KERNEL(conversions) { const Number n{x[0]}; y[0] = n + -n + static_cast<double>(Number{x[1]}) + double() + int{3}; }
KERNEL(packing) { y[0] = packed.value + sizeof(Packed) + x[0]; }
KERNEL(members) { y[0] = std::min(x[0], Limits::most) + Limits::count + Limits::table[x[1] > 0] + declared_first; }
KERNEL(tables) { y[0] = nested_constant.last + standard[1] + standard[x[0] > 0] + sparse[0][1] + sparse[2 * (x[1] > 0)][0]; }
KERNEL(flags) { if (switches[x[0] > 0] && switches[1] && colour == green) y[0] = first + (second - 1 < 0); }
KERNEL(names) { using namespace outer; y[0] = twice(x[0]) + alias::value + inner::value; }
KERNEL(references) { pick(y, 1) = x[0]; double &r = pick(y, 2); const double &t = r + 1, &same = r; r *= 2; y[0] = t + same; }
KERNEL(converted_reference) { float f = 1; const double &copy = f; f = 2; y[0] = copy + f; }
KERNEL(arguments) { y[0] = defaulted(x[0]) + defaulted(x[1], 2); }
KERNEL(arrays) { const double m[2][2] = {x[0], x[1], x[2]}; y[0] = trace(m) + corner(m) + corner(matrix) + sizeof m; }
KERNEL(packs) { y[0] = total(x[0], x[1], 2); }
KERNEL(callbacks) { y[0] = apply([](double a) { return a * a; }, x[0]); }
KERNEL(capturing_callbacks) { y[0] = apply([&](double a) { return a * x[1]; }, x[0]); }
KERNEL(function_pointers) { y[0] = apply(twice, x[0]); }
KERNEL(effects) { int i = 0; y[next(i)] += 1; y[i++] *= 2; y[i] = y[3] = i; ++y[0] += 1; i += i; y[1] -= i; }
KERNEL(signs) { y[0] = - -x[0] - -1 + +x[1]; y[1] = -0.0 * x[1]; y[2] = 'a' + 1e-320 + 0x1p-3f + 4000000000 + (-7 >> 1); }
KERNEL(bindings) { const auto [a, b] = Pair{x[0], 2}; Pair p{}; auto &[c, d] = p; c = 1; y[0] = a * p.first + b + d; }
KERNEL(bytes) { double copy[4]; std::memcpy(copy, x, sizeof copy); memset(y, 0, 16); y[2] = copy[3]; }
KERNEL(algorithms) { double copy[4]; std::copy(x, x + 4, copy); std::fill_n(y, 2, 1); y[2] = copy[3] * x[0]; }
KERNEL(shadows) { double a = x[0]; { double a = x[1]; y[1] = a; } for (double a : standard) y[2] += a; y[0] = a; }
KERNEL(conditions) { if (double d = x[0] - y[0]) y[1] = d; int n = 2; while (int left = n--) y[2] += left; }
KERNEL(dangling_else) { if (x[0] > 0) { if (x[1] > 0) y[0] = 1; } else y[0] = 2; for (; y[1] < 3;) y[1]++; }
KERNEL(local_types) { struct Local { double a, b; } pair = {x[0], 2}; enum { two = 2 }; y[0] = pair.a * pair.b + int(two); }
KERNEL(designated) { const Number n = {.value = x[0]}; y[0] = n; }
KERNEL(parentheses) { double a(x[0]), (b) = 2, c{3}; decltype(a) d; d = 1; double (*rows)[2] = matrix; y[0] = a + b + c + d + rows[1][1]; }

int main() {
  CHECK(inheritance), CHECK(defaults), CHECK(template_defaults), CHECK(template_constructors), CHECK(destructor);
  CHECK(temporary_destructor), CHECK(bit_fields), CHECK(conversions), CHECK(packing), CHECK(members), CHECK(tables);
  CHECK(flags), CHECK(names), CHECK(references), CHECK(converted_reference), CHECK(arguments), CHECK(arrays), CHECK(packs);
  CHECK(callbacks), CHECK(capturing_callbacks), CHECK(function_pointers), CHECK(effects), CHECK(signs), CHECK(bindings);
  CHECK(bytes), CHECK(algorithms), CHECK(shadows), CHECK(conditions), CHECK(dangling_else), CHECK(local_types);
  CHECK(designated), CHECK(parentheses);
}
