// Loops that stay loops, and rows and local arrays that stay in memory.
#include <algorithm>

#include "op_seq.h"

int points, fields = 2;
double matrix[17 * 17];
int side_point[12] = {0, 1, 2, 2, 4, 5, 5, 3, 0, 1, 3, 4};

template <class T> void transform(const T *scale, const T *u, T *out) {
  T scaled[34];
  for (int i = 0; i < fields * points; i++) scaled[i] = *scale * u[i];
  for (int field = 0; field < fields; field++) {
    for (int i = 0; i < points; i++) {
      T sum = 0;
      for (int j = 0; j < points; j++) sum += T(matrix[i * points + j]) * scaled[field * points + j];
      out[field * points + i] = sum;
    }
  }
}

// It sums in memory, returns early, and leaves the end of its row alone.
void sum_in_place(const int *k, const double *u, double *out, double *norm) {
  if (*k < 0) return;
  for (int i = 0; i < points; i++) {
    out[i] *= 0.5;
    for (int j = 0; j < i; j++) out[i] += matrix[i + points * j] * u[j];
    *norm += out[i] * out[i];
  }
}

// Each round needs what the one before has stored.
void substitute(double *x) {
  for (int i = 0; i < points; i++) {
    double rest = x[i];
    for (int j = 0; j < points; j++) rest -= 0.1 * matrix[j * points + i] * x[j];
    x[i] = rest;
  }
}

void by_columns(const double *a, const double *x, double *first, double *second) {
  for (int j = 0; j < points; j++) {
    for (int i = 0; i < points; i++) first[i] += a[j] * x[i], second[j] -= x[i];
  }
}

// Only the first nest can update each sum once for several columns.
void columns_in_place(const int *k, const double *x, double *y, double *z) {
  for (int j = 0; j < points && *k != 3; j++) y[j] += 1;
  if (*k == 5) return;
  for (int j = 0; j < points; j++) {
    for (int i = 0; i < points; i++) y[i] = 0.5 * y[i] + matrix[j * points + i] * x[j];
  }
  for (int j = 0; j < points; j++) {
    for (int i = 0; i < points; i++) y[i] -= x[j], z[i] += y[i];
  }
}

void product(const double *a, double *c) {
  double b[196];
  for (int i = 0; i < 14 * 14; i++) b[i] = a[i % 5] * matrix[i];
  for (int i = 0; i < 14; i++) {
    for (int j = 0; j < 14; j++) {
      c[i * 14 + j] = 0;
      for (int k = 0; k < 14; k++) c[i * 14 + j] += matrix[i * 14 + k] * b[k * 14 + j];
    }
  }
}

void moving_pointers(const float *x, float *y) {
  const double *weight = matrix + 3;
  for (const float *end = x + points; x != end; weight += 2) *y++ = *x++ * float(*weight);
}

// The counts differ between elements: from the start, or only from the second round.
void own_counts(const int *k, const double *x, double *y) {
  int i = 0;
  for (; i < k[0]; i++) y[i] = x[i] + x[12 - i];
  y[12] = i;
  for (int round = 0, count = points; round < 2 * fields + 7; round++, count = k[1]) {
    for (int j = 0; j < count && j < 12; j++) y[j] += x[round];
    for (int j = 0; j < count; j++) y[12] += 0.25;
  }
}

void sort_and_pick(const double *x, const int *k, double *y, bool *signs) {
  double sorted[30];
  short order[30];
  for (int i = 0; i < 30; i++) {
    int at = i;
    for (; at > 0 && sorted[at - 1] > x[i]; at--) sorted[at] = sorted[at - 1], order[at] = order[at - 1];
    sorted[at] = x[i], order[at] = short(i);
  }
  y[0] = sorted[*k + 4], y[1] = order[2 * *k + 8 - (*k == 12 ? 3 : *k == 11 ? 1 : 0)];
  signs[*k + 4] = sorted[15] > 0;
}

// Lanes that skip it have indices far outside.
void far_index(const int *k, const double *x, double *y) {
  const int at = *k < 0 ? *k * 100000000 : *k, common = points * 10000000;
  if (*k >= 0) y[at] = x[at] * matrix[at];
  if (*k > 50) y[0] = x[common] + matrix[common];
}

double other_matrix[20] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2}, *far_matrix = other_matrix + 2;
void chosen_table(const int *k, double *y) {
  const double *table = k[0] < 0 ? matrix + 5 : k[0] < 6 ? other_matrix : far_matrix;
  for (int i = 0; i < points; i++) y[0] += table[i] * table[k[1] + 4];
}

void traces(const int *side, const double **u, double **trace) {
  for (int k = 0; k < 3; k++) {
    trace[0][(side[0] & 3) * 3 + k] = u[1][side_point[(side[1] & 3) * 3 + k]];
    trace[1][(side[1] & 3) * 3 + k] = -trace[0][(side[0] & 3) * 3 + k];
  }
}

void jumps(const int *side, const float *const *u, float **jump) {
  if (side[0] == 7) return;
  for (int k = 0; k < fields + 1; k++) {
    const int left = (side[0] & 3) * 3 + k, right = (side[1] & 3) * 3 + k;
    const float by = u[0][side_point[left]] - u[1][side_point[right]];
    jump[0][left] += by, jump[1][right] -= by, jump[0][left] += 1;
  }
}

void smooth(const double *w, double **x) {
  const double mean = 0.5 * (x[0][0] + x[1][0]);
  x[0][0] = mean + *w, x[1][0] = mean - *w, x[2][1] *= 0.5;
}

// Rows are so long that the lanes of a batch seldom touch the same number.
void update_own_slots(const int *element, double *left, double *right, const double *seen) {
  left[*element] = 2 * left[*element] + seen[*element + 1];
  if (right[*element] > 0) right[*element] = 0;
}

void write_much(const int *k, double *left, double *right) {
  for (int i = 0; i < 40 * points; i++) left[*k + 4 + i] = i, right[i] = *k;
}

void histogram(const int *k, const double *x, int *counts, double *sums, double *most) {
  counts[*k + 4]++;
  if (*x > 0) sums[*k & 1] += *x;
  most[*k + 4] = std::max(most[*k + 4], *x);
}

void sum_rows(const double *x, double *sums) {
  for (int i = 0; i < points; i++) sums[i] += x[i];
}

void sum_from_elsewhere(const int *k, double *sums) { sums[*k & 1] = sums[0] + 1; }
void follow_links(const int *k, int **next, double *x) { *x = matrix[next[0][*k & 1] & 15], next[1][0] = *k; }

void long_scratch(const int *k, double *x) {
  double scratch[1 << 18];
  for (int i = 0; i < 64; i++) scratch[i << 12] = i * *x;
  *x = scratch[(*k & 63) << 12];
}

void optional_rows(const double *in, double *out, double *sums) {
  for (int i = 0; i < points; i++) {
    const double value = in ? in[i] : 1;
    if (out) out[i] = value;
    if (sums) sums[i] += value;
  }
}

struct Dual {
  short value, slope;
  void operator+=(const Dual &other) { value += other.value, slope += other.slope; }
};
void tangent(const Dual *a, Dual *total) { *total += {short(a->value * a->value), short(2 * a->value + a->slope)}; }

int main() {
  for (int i = 0; i < 17 * 17; i++) matrix[i] = i * 37 % 23 / 8.0 - 1;
  double norm = 0, sums[17] = {}, most[17] = {};
  int counts[17] = {};
  Dual total = {1, 2};
  for (int order : {0, 1, 3, 6, 15, 17}) {
    points = order;
    const int dim = 2 * points + 1;
    op_par_loop(transform<double>, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(0, dim, double, OP_READ), DIRECT(dim, double, OP_WRITE));
    op_par_loop(transform<float>, "lanes", edges, DIRECT(1, float, OP_READ), DIRECT(dim, float, OP_READ), MAPPED(1, dim, float, OP_WRITE));
    op_par_loop(sum_in_place, "lanes", edges, DIRECT(1, int, OP_READ), DIRECT(dim, double, OP_READ), DIRECT(dim, double, OP_RW),
                op_arg_gbl(&norm, 1, "double", OP_INC));
    op_par_loop(substitute, "lanes", edges, DIRECT(dim, double, OP_RW));
    op_par_loop(columns_in_place, "lanes", edges, DIRECT(1, int, OP_READ), DIRECT(dim, double, OP_READ), DIRECT(dim, double, OP_RW),
                DIRECT(dim, double, OP_RW));
    op_dat both = dat(nodes, dim, "double");
    op_par_loop(by_columns, "lanes", edges, DIRECT(dim, double, OP_READ), DIRECT(17, double, OP_READ),
                op_arg_dat(both, 0, ends, dim, "double", OP_INC), op_arg_dat(both, 1, ends, dim, "double", OP_INC));
    op_par_loop(moving_pointers, "lanes", edges, DIRECT(dim, float, OP_READ), DIRECT(17, float, OP_WRITE));
    op_par_loop(own_counts, "lanes", edges, DIRECT(2, int, OP_READ), DIRECT(13, double, OP_READ), DIRECT(13, double, OP_RW));
    op_par_loop(sum_rows, "lanes", edges, DIRECT(dim, double, OP_READ), op_arg_gbl(sums, std::max(points, 1), "double", OP_INC));
    op_dat wide = dat(nodes, 700, "double");
    op_par_loop(write_much, "lanes", edges, DIRECT(1, int, OP_READ), op_arg_dat(wide, 0, ends, 700, "double", OP_WRITE),
                op_arg_dat(wide, 1, ends, 700, "double", OP_WRITE));
    op_par_loop(optional_rows, "lanes", edges, op_opt_arg_dat(order & 1, dat(nodes, dim, "double"), 0, ends, dim, "double", OP_READ),
                op_opt_arg_dat(order & 2, dat(edges, dim, "double"), -1, OP_ID, dim, "double", OP_WRITE),
                op_opt_arg_dat(order & 4, dat(nodes, dim, "double"), 1, ends, dim, "double", OP_INC));
  }
  op_par_loop(product, "lanes", edges, DIRECT(5, double, OP_READ), DIRECT(196, double, OP_WRITE));
  op_par_loop(sort_and_pick, "lanes", edges, DIRECT(30, double, OP_READ), DIRECT(1, int, OP_READ), DIRECT(2, double, OP_WRITE),
              DIRECT(17, bool, OP_RW));
  op_par_loop(far_index, "lanes", edges, DIRECT(1, int, OP_READ), MAPPED(0, 13, double, OP_READ), DIRECT(13, double, OP_WRITE));

  op_par_loop(chosen_table, "lanes", edges, DIRECT(2, int, OP_READ), DIRECT(1, double, OP_RW));
  op_par_loop(traces, "lanes", edges, DIRECT(2, int, OP_READ), MAPPED(-2, 6, double, OP_READ), MAPPED(-2, 12, double, OP_WRITE));
  op_par_loop(jumps, "lanes", edges, DIRECT(2, int, OP_READ), MAPPED(-2, 6, float, OP_READ), MAPPED(-2, 12, float, OP_INC));
  op_par_loop(smooth, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(-3, 2, double, OP_RW));
  op_dat slots = dat(nodes, edges + 1, "double");
  op_par_loop(update_own_slots, "lanes", edges, op_arg_idx(-1, OP_ID), op_arg_dat(slots, 0, ends, edges + 1, "double", OP_RW),
              op_arg_dat(slots, 1, ends, edges + 1, "double", OP_RW), op_arg_dat(slots, 2, ends, edges + 1, "double", OP_READ));
  op_par_loop(histogram, "lanes", edges, DIRECT(1, int, OP_READ), DIRECT(1, double, OP_READ), op_arg_gbl(counts, 17, "int", OP_INC),
              op_arg_gbl(sums, 2, "double", OP_INC), op_arg_gbl(most, 17, "double", OP_MAX));
  op_par_loop(sum_from_elsewhere, "scalar", edges, DIRECT(1, int, OP_READ), op_arg_gbl(sums, 2, "double", OP_INC));
  op_par_loop(follow_links, "scalar", edges, DIRECT(1, int, OP_READ), MAPPED(-2, 2, int, OP_RW), DIRECT(1, double, OP_WRITE));
  op_par_loop(long_scratch, "scalar host", edges, DIRECT(1, int, OP_READ), DIRECT(1, double, OP_RW));
  op_par_loop(tangent, "lanes", edges, DIRECT(1, Dual, OP_READ), op_arg_gbl(&total, 1, "Dual", OP_INC));
}
