// Globals of every access mode, type and length, against plain loops.
#include <algorithm>

#include "support/whole.h"

using whole::Dat;

struct Span {
  int length;
  float width;
};
inline Span &operator+=(Span &sum, const Span &term) {
  sum.length += term.length;
  sum.width += term.width;
  return sum;
}
inline bool operator<(const Span &a, const Span &b) { return a.length < b.length || (a.length == b.length && a.width < b.width); }

#define FOLD(type, value)                     \
  sum_##type[0] += type(value);               \
  low_##type[0] = MIN(low_##type[0], type(value)); \
  high_##type[0] = MAX(high_##type[0], type(value))
#define PARAMETERS(type) type *sum_##type, type *low_##type, type *high_##type

typedef unsigned char byte;

// An unsigned value with its top bit set would win a minimum if it were compared as a signed one.
void fold_all(const int *w, PARAMETERS(double), PARAMETERS(float), PARAMETERS(int), PARAMETERS(uint), PARAMETERS(ll), PARAMETERS(ull),
              PARAMETERS(long), PARAMETERS(short), PARAMETERS(byte), PARAMETERS(bool)) {
  FOLD(double, *w - 4);
  FOLD(float, *w - 4);
  FOLD(int, *w - 4);
  FOLD(uint, *w - 4);
  FOLD(ll, (*w - 4) * (1ll << 35));
  FOLD(ull, *w - 4);
  FOLD(long, *w - 4);
  FOLD(short, *w - 9);
  FOLD(byte, *w - 4);
  FOLD(bool, *w == 18);
}

void fold_long_double(const int *w, long double *sum) { *sum += *w; }

void fold_spans(const int *w, Span *sum, Span *longest) {
  const Span span = {*w, float(*w % 4)};
  sum[1] += span;
  if (*longest < span) *longest = span;
}

void histogram(const int *w, const int *id, double *counts, int *last) {
  counts[*id % 100] += *w;
  last[*w] = MAX(last[*w], *id);
}

// It runs the exec halo, which must not count.
void add_and_count(const int *w, double *y, double *sum, int *most) {
  *y += *w;
  *sum += *w;
  *most = MAX(*most, *w);
}

void raise_and_count(double *y, int *count) {
  *y = MAX(*y, 3.0);
  *count += 1;
}

void extremes(const int *id, const int *w, double *high, int *high_at, int *low, double *low_at) {
  const int value = *id * 7919 % 4099;
  if (value > *high) {
    *high = value;
    high_at[0] = *id;
    high_at[1] = *w;
  }
  if (value < *low) {
    *low = value;
    *low_at = *id;
  }
}

void flag(const int *id, int *found) {
  if (*id == 1234) found[1] = 42;
}

void count_in_turn(int *count) { *count += 1; }

void add_to_both(const int *w, double *a, double *b) {
  *a += *w;
  *b += 1;
}

struct Fixture : whole::Grid {
  whole::Set empty{0, "empty"};
  Dat<int> w{edges, 1, "int", "w"}, none{empty, 1, "int", "none"};
  Dat<double> y{nodes, 1, "double", "y"};
  op_dat id;

  Fixture() {
    std::vector<int> ids(edges.count);
    for (int e = 0; e < edges.count; ++e) ids[e] = edges.first + e;
    id = op_decl_dat(edges.handle, 1, "int", ids.data(), "id");
  }
};

#define W op_arg_dat(f.w.handle, -1, OP_ID, 1, "int", OP_READ)
#define ID op_arg_dat(f.id, -1, OP_ID, 1, "int", OP_READ)

template <class T> struct Folded {
  T sum = 0, low = T(9), high = T(0);
  bool operator==(const Folded &other) const { return sum == other.sum && low == other.low && high == other.high; }
};

void every_arithmetic_type(Fixture &f) {
#define EACH(DO) DO(double) DO(float) DO(int) DO(uint) DO(ll) DO(ull) DO(long) DO(short) DO(byte) DO(bool)
#define DECLARE(type) Folded<type> got_##type, plain_##type;
#define PASS(type)                                                                                   \
  , op_arg_gbl(&got_##type.sum, 1, #type, OP_INC), op_arg_gbl(&got_##type.low, 1, #type, OP_MIN), \
      op_arg_gbl(&got_##type.high, 1, #type, OP_MAX)
#define PASS_PLAIN(type) , &plain_##type.sum, &plain_##type.low, &plain_##type.high
#define COMPARE(type) CHECK(got_##type == plain_##type);
  EACH(DECLARE)
  op_par_loop(fold_all, "fold_all", f.edges.handle, W EACH(PASS));
  for (int e = 0; e < f.edges.size; ++e) fold_all(f.w[e] EACH(PASS_PLAIN));
  EACH(COMPARE)

  long double sum = 0;
  op_par_loop(fold_long_double, "fold_long_double", f.edges.handle, W, op_arg_gbl(&sum, 1, "long double", OP_INC));
  CHECK(sum == plain_int.sum + 4 * f.edges.size);
}

void the_programs_own_type(Fixture &f) {
  Span sum[2] = {}, longest = {}, plain_sum[2] = {}, plain_longest = {};
  op_par_loop(fold_spans, "fold_spans", f.edges.handle, W, op_arg_gbl(sum, 2, "Span", OP_INC), op_arg_gbl(&longest, 1, "Span", OP_MAX));
  for (int e = 0; e < f.edges.size; ++e) fold_spans(f.w[e], plain_sum, &plain_longest);
  CHECK(memcmp(sum, plain_sum, sizeof sum) == 0 && memcmp(&longest, &plain_longest, sizeof longest) == 0);
}

void long_arrays(Fixture &f) {
  double counts[100] = {}, plain_counts[100] = {};
  int last[19] = {}, plain_last[19] = {};
  op_par_loop(histogram, "histogram", f.edges.handle, W, ID, op_arg_gbl(counts, 100, "double", OP_INC), op_arg_gbl(last, 19, "int", OP_MAX));
  for (int e = 0; e < f.edges.size; ++e) histogram(f.w[e], &e, plain_counts, plain_last);
  CHECK(std::equal(counts, counts + 100, plain_counts) && std::equal(last, last + 19, plain_last));
}

// A sum's starting value counts once for each rank.
void with_indirect_writes(Fixture &f) {
  double sum = 1000, plain_sum = 1000.0 * whole::ranks();
  int most = 99, plain_most = 99, count = 0;
  op_par_loop(add_and_count, "add_and_count", f.edges.handle, W, op_arg_dat(f.y.handle, 1, f.ends.handle, 1, "double", OP_INC),
              op_arg_gbl(&sum, 1, "double", OP_INC), op_arg_gbl(&most, 1, "int", OP_MAX));
  op_par_loop(raise_and_count, "raise_and_count", f.edges.handle, op_arg_dat(f.y.handle, 0, f.ends.handle, 1, "double", OP_RW),
              op_arg_gbl(&count, 1, "int", OP_INC));
  for (int e = 0; e < f.edges.size; ++e) add_and_count(f.w[e], f.y[f.ends(e, 1)], &plain_sum, &plain_most);
  int plain_count = 0;
  for (int e = 0; e < f.edges.size; ++e) raise_and_count(f.y[f.ends(e, 0)], &plain_count);
  CHECK(sum == plain_sum && most == plain_most && count == plain_count);
  f.y.check();
}

// With the second start, no element wins.
void infos(Fixture &f) {
  for (int margin : {-5000, 5000}) {
    double high = margin, low_at = -1, plain_high = high, plain_low_at = -1;
    int high_at[2] = {-1, -1}, low = -margin, plain_high_at[2] = {-1, -1}, plain_low = low;
    op_par_loop(extremes, "extremes", f.edges.handle, ID, W, op_arg_gbl(&high, 1, "double", OP_MAX), op_arg_info(high_at, 2, "int", 2),
                op_arg_gbl(&low, 1, "int", OP_MIN), op_arg_info(&low_at, 1, "double", 4));
    for (int e = 0; e < f.edges.size; ++e) extremes(&e, f.w[e], &plain_high, plain_high_at, &plain_low, &plain_low_at);
    CHECK(high == plain_high && high_at[0] == plain_high_at[0] && high_at[1] == plain_high_at[1]);
    CHECK(low == plain_low && low_at == plain_low_at);
  }
}

void written_globals(Fixture &f) {
  int found[2] = {7, 0}, count = 0;
  op_par_loop(flag, "flag", f.edges.handle, ID, op_arg_gbl(found, 2, "int", OP_WRITE));
  CHECK(found[0] == 7 && found[1] == 42);
  op_par_loop(count_in_turn, "count_in_turn", f.edges.handle, op_arg_gbl(&count, 1, "int", OP_RW));
  CHECK(count == f.edges.handle->size);
}

void one_variable_twice_and_no_elements(Fixture &f) {
  for (Dat<int> *dat : {&f.w, &f.none}) {
    double sum = 0, plain = 0;
    op_par_loop(add_to_both, "add_to_both", dat->set.handle, op_arg_dat(dat->handle, -1, OP_ID, 1, "int", OP_READ),
                op_arg_gbl(&sum, 1, "double", OP_INC), op_arg_gbl(&sum, 1, "double", OP_INC));
    for (int e = 0; e < dat->set.size; ++e) add_to_both((*dat)[e], &plain, &plain);
    CHECK(sum == plain);
  }
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  Fixture f;
  f.on_each_partition([&] {
    for (auto test : {every_arithmetic_type, the_programs_own_type, long_arrays, with_indirect_writes, infos, written_globals,
                      one_variable_twice_and_no_elements})
      test(f);
  });
  op_exit();
}
