// Tables behind pointers and in containers, and arrays whose sizes are expressions.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "op_seq.h"

#pragma GCC diagnostic ignored "-Wvla"

#define KERNEL(name) inline void name(const double *x, double *y)
#define CHECK(name, path) op_par_loop(name, path, edges, DIRECT(4, double, OP_READ), DIRECT(4, double, OP_RW))
#define FIELDS 2
#define AXES 3

double values[12] = {1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233};
int slots[4] = {0, 1, 3, 2};
double *pointer = values, *rows[2] = {values + 4, values}, **matrix = rows, (*triples)[3] = new double[2][3]{{1}, {2, 3}};
const double *const fixed = values + 1;
std::vector<double> listed(values, values + 12);
const std::vector<std::vector<int>> ragged{{1, 2}, {}, {3}};
std::vector<std::array<double, 2>> points{{1, 2}, {3, 4}};
std::unique_ptr<double[]> owned(new double[2]{4, 5});
std::span<const double> view(values, 3);
std::vector<bool> bits(3, true);
std::map<int, double> sparse;

inline int which(const double *x) { return x[0] > 0; }
inline double *row_of(int i) { return pointer + 4 * i; }
inline double *shifted(double *table, int by) { return table + by; }

class Matrix {
public:
  explicit Matrix(int n) : columns(n), entries(new double[n * n]{1, 2, 3, 4}) {}
  ~Matrix() { delete[] entries; }
  double &operator()(int i, int j) { return entries[i * columns + j]; }
  double trace() { return (*this)(0, 0) + this->entries[3]; }
  std::string name = "matrix";
  std::vector<double> scales{2, 3};

private:
  int columns;
  double *entries;
};
Matrix square(2), *current = &square;
struct Node { double value; Node *next; } last{1, nullptr}, head{2, &last};
namespace model { struct Law { static std::vector<double> terms; }; std::vector<double> Law::terms{1, 2}; }

KERNEL(pointers) { y[0] = pointer[which(x)] * x[1] + fixed[2] + matrix[1][2] + rows[0][1] + triples[1][1]; }
KERNEL(assigned) { int *row; if (x[0] > 0) row = slots; else row = &slots[2]; y[0] = x[row[0]] / x[row[1]]; }
KERNEL(stepped) { double *at = pointer; at = at + 1, at += 2; for (int i = 0; i < 4; i++) y[i] = *at++ * x[i]; }
KERNEL(returned) { y[0] = row_of(1)[which(x)] * x[1] + *shifted(values, 2); }
KERNEL(gathered) { const double *tables[] = {pointer, values + 1}; for (int i = 0; i < 2; i++) y[i] = tables[i][2] * x[i]; }
KERNEL(vectors) { y[0] = listed[which(x)] * x[1] + listed.back() + listed.data()[2] + double(listed.size()) + points[1][0]; }
KERNEL(ranges) { for (double value : listed) y[0] += value * x[0]; for (double value : view) y[1] += value * x[1]; }
KERNEL(nested) { for (const auto &row : ragged) for (int value : row) y[0] += value * x[value]; }
KERNEL(iterators) { for (auto it = listed.begin(); it != listed.end(); ++it) y[0] += *it * x[0]; }
KERNEL(searches) { y[0] = double(std::lower_bound(listed.begin(), listed.end() - 1, 50 * x[0]) - listed.begin()); }
KERNEL(sums) { y[0] = x[0] * std::accumulate(std::begin(listed), std::end(listed), 0.0); }
KERNEL(owners) { y[0] = owned[which(x)] * x[1] + *owned.get() + model::Law::terms[1]; }
KERNEL(methods) { y[0] = square(1, which(x)) * x[1] + current->trace(); }
KERNEL(fields) { y[0] = square.scales[1] * x[0]; }
KERNEL(checked) { y[0] = listed.at(3) * x[0]; }
KERNEL(compared) { y[0] = pointer == values ? x[0] : x[1]; }
KERNEL(linked) { y[0] = head.next->value * x[0]; }
KERNEL(packed) { y[0] = bits.size() * x[0]; }
KERNEL(mapped) { y[0] = sparse.size() * x[0]; }
KERNEL(copied) { const std::vector<double> mine = listed; y[0] = mine[1] * x[0]; }

template <class T> class Buffer {
public:
  Buffer() : start(new T[2]{6, 7}) {}
  ~Buffer() { delete[] start; }
  T &operator[](int i) const { return start[i]; }

private:
  T *start;
};
Buffer<double> buffer;
struct Base { double *table = values; double *get() const { return table; } } base;
struct Derived : Base { int extra = 2; } derived;
struct { double *table; int length; } unnamed = {values, 3};
template <int N> struct Order { static double *table; };
template <int N> double *Order<N>::table = values + N;
void *untyped = values, *to_rows = rows;
int count = 3;

KERNEL(generic) { y[0] = buffer[1] * x[0] + Order<2>::table[1] + base.get()[2] + (owned != nullptr); }
KERNEL(inherited) { y[0] = derived.table[derived.extra] * x[0]; }
KERNEL(nameless) { y[0] = unnamed.table[unnamed.length] * x[0]; }
KERNEL(cast) { y[0] = static_cast<double *>(untyped)[1] * x[0]; }
KERNEL(cast_to_pointers) { y[0] = static_cast<double **>(to_rows)[1][1] * x[0]; }
KERNEL(bytes) { double t[4]; memset(t, 0, sizeof t); memcpy(t, pointer, count * sizeof(double)); y[0] = t[2] * x[0] + t[3]; }
KERNEL(some_bytes) { int t[2] = {}; memset(t, 1, 5); memcpy(t, slots + 1, 2); y[0] = t[0] * x[0] + t[1]; }
inline double reversed(int n, const double *x) { double t[n]; for (int i = 0; i < n; i++) t[n - 1 - i] = x[i] * i; return t[0]; }
KERNEL(variable) { double t[count]; for (int i = 0; i < count; i++) t[i] = x[i] * x[3]; y[0] = reversed(count, t); }
KERNEL(varying) { y[0] = reversed(2 + which(x), x); }
KERNEL(variable_size) { double t[count]; y[0] = x[0] * sizeof t; }

constexpr int twice(int n) { return 2 * n; }
const int points_per_side = 2;
enum { LAST = 1 };
inline double corner(const double all[FIELDS * AXES]) { return all[5]; }
template <int N> double extremes(const double *x) { double t[N * FIELDS + 1]; t[0] = x[0], t[N * FIELDS] = x[1]; return t[0] - t[N * FIELDS]; }

KERNEL(products) { double a[FIELDS * AXES], b[FIELDS + 1][AXES - 1] = {}; a[5] = x[0], b[2][1] = x[1]; y[0] = corner(a) * b[2][1]; }
KERNEL(computed) {
  const int n = points_per_side * (points_per_side + 1) / 2;
  double a[n + 1], b[twice(LAST + 1)], c[FIELDS > AXES ? FIELDS : AXES], d[sizeof slots / sizeof *slots], e[std::max(1, 2)];
  a[3] = b[3] = c[2] = d[3] = e[1] = x[0];
  y[0] = a[3] * b[3] + c[2] * d[3] + e[1] + extremes<LAST + 1>(x) + double(sizeof(double[FIELDS * AXES]));
}
KERNEL(in_types) {
  typedef double Row[FIELDS * 1];
  using Block = std::array<double, FIELDS * FIELDS>;
  struct Pair { double both[LAST + 1]; };
  static const double weights[FIELDS + 1] = {1, 2, 3};
  const Row row = {x[0], x[1]};
  const Block block = {x[0], x[1], x[2], x[3]};
  const std::array<double, 1 + 1> two = {x[2], x[3]};
  const Pair pair = {{x[1], x[2]}};
  const double(*pairs)[FIELDS * 1];
  pairs = (const double(*)[FIELDS * 1])x;
  y[0] = row[1] * block[2] + two[0] * pair.both[1] + pairs[1][0] * weights[2];
}

int main() {
  CHECK(products, "lanes"), CHECK(computed, "lanes"), CHECK(in_types, "lanes");
  CHECK(pointers, "lanes"), CHECK(assigned, "lanes"), CHECK(stepped, "lanes"), CHECK(returned, "lanes");
  CHECK(gathered, "lanes"), CHECK(vectors, "lanes"), CHECK(ranges, "lanes"), CHECK(nested, "lanes");
  CHECK(iterators, "lanes"), CHECK(searches, "lanes"), CHECK(sums, "lanes"), CHECK(owners, "lanes");
  CHECK(methods, "lanes"), CHECK(fields, "lanes");
  CHECK(generic, "lanes"), CHECK(nameless, "lanes"), CHECK(bytes, "lanes");
  CHECK(inherited, "scalar"), CHECK(cast, "scalar"), CHECK(some_bytes, "scalar"), CHECK(cast_to_pointers, "scalar host");
  CHECK(variable, "lanes"), CHECK(varying, "lanes host"), CHECK(variable_size, "scalar host");
  CHECK(checked, "lanes host"), CHECK(compared, "scalar host");
  CHECK(linked, "scalar host"), CHECK(packed, "scalar host"), CHECK(mapped, "scalar host"), CHECK(copied, "scalar host");
}
