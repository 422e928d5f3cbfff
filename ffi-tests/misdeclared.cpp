// Kernels that do other things than their calls declare, against plain loops. An argument names a loop that several
// ranks cannot run; without one, only those run that the ranks can.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>

#include "support/whole.h"

using whole::Dat;

std::vector<double> ones(4, 1.0); // a kernel that reads this is not copied, and stays on the host

void set_flag(const int *id, int *found, int *is_fine) {
  if (*id > 5) *found = 1;
  if (*id == 9) *is_fine = 0;
}
void other_reductions(const int *id, int *most, int *least, int *count, const int *limit, int *tally) {
  *most = MAX(*most, *id % 1000);
  *least = std::min(*least, *id + 3);
  *count += *id < *limit;
  ++*tally;
}
// They are declared rightly, though only algebra shows it.
void in_disguise(const int *id, double *step, double *most, int *any, double *sum) {
  const double speed = *id % 64, signed_value = 9 - *id % 30;
  if (*step * speed > 1) *step = 1 / speed;
  if (signed_value > *most) *most = signed_value;
  else if (-signed_value > *most) *most = -signed_value;
  if (!*any && *id > 6) *any = 1;
  const double term = *id - sum[1], total = sum[0] + term;
  sum[1] = (total - sum[0]) - term, sum[0] = total;
}
void probe(const int *id, double *value) {
  if (*id == 1234) value[1] = *id * 0.5;
}
void mark(double *a, double *b) { a[0] = b[0] = 1; }
void widen(const int *id, double *node) { *node = fmax(*node, *id % 50); }
void keep_last(const int *id, double *a, double *b) { *a = *id, *b = -*id; }
void blend(const int *id, double *node) { *node = (int(*node) * 3 + *id) % 101; }
void clear(double *node) { memset(node, 0, size_t(ones[0]) * sizeof *node); }
void bump(double *x) { *x += 1; }
void bump_const(const double *x) { *const_cast<double *>(x) += 2; }
void look(double *a, double *b, double *difference) { *difference = *a - *b; }
void look_const(const double *a, const double *b, double *difference) { *difference = *a - *b; }
void spread(double *weight, double *node) { *node += *weight, *weight = 7; }

void largest_and_place(const int *id, double *best) {
  const int value = *id * 7919 % 4099;
  if (value > best[0]) best[0] = value, best[1] = *id;
}
void largest_magnitude(const int *id, double *best) {
  const double value = 500 - *id * ones[0];
  if (fabs(value) > fabs(*best)) *best = value;
}
void last(const int *id, double *value) { *value = *id; }
void number(double *own, double *counter) { *own = *counter += 1; }
void take_turns(double *node, double *own) { *own = *node += 1; }

void invert(double *x) {
  if (*x > 0) *x = 16 / *x + sqrt(*x - 1) * 0;
}

inline double draw(unsigned &seed) { return (seed = seed * 1664525u + 1013904223u) >> 24; }
inline double weigh(double a, double b) { return a + 1000 * b; }
void noise(const int *id, double *out) {
  unsigned seed = *id;
  *out = weigh(draw(seed), draw(seed));
}

struct Fixture : whole::Grid {
  Dat<double> x{nodes, 1, "double", "x"}, y{edges, 1, "double", "y"};
  std::vector<int> numbers;
  op_dat id;

  Fixture() {
    for (int edge = 0; edge < edges.count; ++edge) numbers.push_back(edges.first + edge);
    id = op_decl_dat(edges.handle, 1, "int", numbers.data(), "id");
  }

  template <class Step> void each_edge(Step step) {
    for (int edge = 0; edge < edges.size; ++edge) step(edge, x[ends(edge, 0)], x[ends(edge, 1)]);
  }
  void check_through_halos();
};

#define ID op_arg_dat(f.id, -1, OP_ID, 1, "int", OP_READ)
#define X(slot, access) op_arg_dat(f.x.handle, slot, f.ends.handle, 1, "double", access)
#define OWN(dat, access) op_arg_dat(f.dat.handle, -1, OP_ID, 1, "double", access)
#define INT(variable, access) op_arg_gbl(&variable, 1, "int", access)
#define ON_EDGES(kernel, ...) op_par_loop(kernel, #kernel, f.edges.handle, __VA_ARGS__)

// Every copy of x must be current, on other ranks and on a device.
void Fixture::check_through_halos() {
  Fixture &f = *this;
  ON_EDGES(look_const, X(0, OP_READ), X(1, OP_READ), OWN(y, OP_WRITE));
  each_edge([&](int edge, double *a, double *b) { look(a, b, y[edge]); });
  x.check(), y.check();
}

// A lambda that captures runs untranslated, so only its types show what it may do.
void what_types_show(Fixture &f) {
  const double step = f.numbers.size() * 0 + 3;
  f.check_through_halos();
  op_par_loop([=](double *x) { *x += step; }, "capture", f.nodes.handle, OWN(x, OP_READ));
  for (double &value : f.x.values) value += step;
  f.check_through_halos();

  op_par_loop(bump, "bump", f.nodes.handle, OWN(x, OP_READ));
  for (double &value : f.x.values) bump(&value);
  ON_EDGES(look_const, X(0, OP_WRITE), X(1, OP_INC), OWN(y, OP_WRITE));
  f.each_edge([&](int edge, double *a, double *b) { look(a, b, f.y[edge]); });
  f.y.check();
  ON_EDGES(look, X(0, OP_READ), X(1, OP_READ), OWN(y, OP_WRITE));
  f.y.check();

  int found = 0, is_fine = 1;
  ON_EDGES(set_flag, ID, INT(found, OP_WRITE), INT(is_fine, OP_WRITE));
  CHECK(found == 1 && is_fine == 0);
}

void globals(Fixture &f) {
  int found = 0, is_fine = 1;
  ON_EDGES(set_flag, ID, INT(found, OP_INC), INT(is_fine, OP_MAX));
  CHECK(found == 1 && is_fine == 0);

  int most = 4, least = 99, count = 10, limit = 50, tally = 1;
  ON_EDGES(other_reductions, ID, INT(most, OP_INC), INT(least, OP_MAX), INT(count, OP_MIN), INT(limit, OP_INC), INT(tally, OP_READ));
  CHECK(most == 999 && least == 3 && count == 60 && limit == 50 && tally == 1 + f.edges.size);

  double step = 9, largest = 0, sum[2] = {};
  int any = 0;
  ON_EDGES(in_disguise, ID, op_arg_gbl(&step, 1, "double", OP_MIN), op_arg_gbl(&largest, 1, "double", OP_MAX), INT(any, OP_MAX),
           op_arg_gbl(sum, 2, "double", OP_INC));
  CHECK(step == 1.0 / 63 && largest == 20 && any == 1 && sum[0] == f.edges.size * (f.edges.size - 1) / 2);

  double value[2] = {5, 6};
  ON_EDGES(probe, ID, op_arg_gbl(value, 2, "double", OP_INC));
  CHECK(value[0] == 5 && value[1] == 617);
}

void dats(Fixture &f) {
  ON_EDGES(widen, ID, X(1, OP_INC));
  f.each_edge([](int edge, double *, double *b) { widen(&edge, b); });
  f.check_through_halos();
  ON_EDGES(blend, ID, X(1, OP_INC));
  f.each_edge([](int edge, double *, double *b) { blend(&edge, b); });
  f.check_through_halos();
  ON_EDGES(bump_const, X(0, OP_READ));
  f.each_edge([](int, double *a, double *) { bump_const(a); });
  f.check_through_halos();
  ON_EDGES(spread, OWN(y, OP_WRITE), X(0, OP_INC));
  f.each_edge([&](int edge, double *a, double *) { spread(f.y[edge], a); });
  f.check_through_halos();
  ON_EDGES(mark, X(0, OP_INC), X(1, OP_INC));
  f.each_edge([](int, double *a, double *b) { mark(a, b); });
  f.check_through_halos();
  ON_EDGES(clear, X(1, OP_INC));
  f.each_edge([](int, double *, double *b) { clear(b); });
  f.check_through_halos();
  ON_EDGES(keep_last, ID, X(0, OP_INC), X(1, OP_READ));
  f.each_edge([](int edge, double *a, double *b) { keep_last(&edge, a, b); });
  f.check_through_halos();

  // No translation has this dim, but what it has found of the kernel holds.
  Dat<double> wide(f.nodes, 2, "double", "wide");
  op_arg arg = X(0, OP_INC);
  void (*volatile chosen)(const int *, double *) = blend;
  arg = op_arg_dat(wide.handle, 0, f.ends.handle, 2, "double", OP_INC);
  op_par_loop(chosen, "chosen", f.edges.handle, ID, arg);
  for (int edge = 0; edge < f.edges.size; ++edge) blend(&edge, wide[f.ends(edge, 0)]);
  wide.check();
}

void order_and_traps(Fixture &f) {
  ON_EDGES(noise, ID, OWN(y, OP_WRITE));
  for (int edge = 0; edge < f.edges.size; ++edge) noise(&edge, f.y[edge]);
  f.y.check();

  Dat<double> z(f.nodes, 1, "double", "z");
  const op_arg arg = op_arg_dat(z.handle, -1, OP_ID, 1, "double", OP_RW);
  feenableexcept(FE_DIVBYZERO | FE_INVALID);
  op_par_loop(invert, "invert", f.nodes.handle, arg);
  fedisableexcept(FE_DIVBYZERO | FE_INVALID);
  for (double &value : z.values) invert(&value);
  z.check();
}

void only_on_one_rank(Fixture &f, const std::string &name) {
  const auto is_wanted = [&](const char *loop) { return name == loop || (name.empty() && whole::ranks() == 1); };
  double got[2] = {0, 0}, expected[2] = {0, 0};
  const auto check = [&](auto kernel) {
    for (int edge = 0; edge < f.edges.size; ++edge) kernel(&edge, expected);
    CHECK(got[0] == expected[0] && got[1] == expected[1]);
    got[0] = expected[0] = 0;
  };
  if (is_wanted("largest_and_place")) {
    ON_EDGES(largest_and_place, ID, op_arg_gbl(got, 2, "double", OP_MAX));
    check(largest_and_place);
  }
  if (is_wanted("largest_magnitude")) {
    ON_EDGES(largest_magnitude, ID, op_arg_gbl(got, 1, "double", OP_MAX));
    check(largest_magnitude);
  }
  if (is_wanted("last")) {
    ON_EDGES(last, ID, op_arg_gbl(got, 1, "double", OP_MIN));
    check(last);
  }
  if (is_wanted("number")) {
    ON_EDGES(number, OWN(y, OP_WRITE), op_arg_gbl(got, 1, "double", OP_READ));
    check([&](const int *edge, double *counter) { number(f.y[*edge], counter); });
    f.y.check();
  }
  if (is_wanted("take_turns")) {
    ON_EDGES(take_turns, X(1, OP_INC), OWN(y, OP_WRITE));
    f.each_edge([&](int edge, double *, double *b) { take_turns(b, f.y[edge]); });
    f.x.check(), f.y.check();
  }
  if (name == "bump") ON_EDGES(bump, X(1, OP_READ));
}

int main(int argc, char **argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  op_init(argc, argv, 1);
  Fixture f;
  op_partition("RANDOM", NULL, f.nodes.handle, NULL, NULL);
  if (name.empty() || name == "types") what_types_show(f);
  if (name.empty()) globals(f), dats(f), order_and_traps(f);
  only_on_one_rank(f, name);
  op_exit();
}
