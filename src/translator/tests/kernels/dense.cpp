// Loops within an element. The name "vectors" asks for a body that runs them in vectors, and "rounds" for one without.
#include <algorithm>

#include "op_seq.h"

const int MOST = 19;
int points = 10, points_of_order[5] = {1, 3, 6, 10, 15}, lookup[2 * MOST];
double matrix[3 * MOST * MOST], *behind_pointer = matrix;
float weights[MOST];

void streams(const double *w, const double *a, float *b, double *c) {
  for (int i = 0; i < points; i++) {
    b[i] = w[0] * b[i] + a[i];
    c[i] -= w[1] * b[i];
  }
}

void by_order(const int *order, const float *m, const float *a, float *b) {
  const int n = points_of_order[(*order + 4) % 5];
  for (int i = n - 1; i >= 0; i--) b[i] = m[0] * a[n - 1 - i] + m[1] * weights[i] + i;
}

void row_major(const double *x, double *y) {
  for (int field = 0; field < 2; field++)
    for (int i = 0; i < points; i++) {
      double sum = 0;
      for (int j = 0; j < points; j++) sum += behind_pointer[(field * points + i) * points + j] * x[field * points + j];
      y[field * points + i] -= sum;
    }
}

static void add_column(unsigned n, double factor, const double *column, double *y) {
  for (const double *end = column + n; column != end; column++) *y++ += factor * *column;
}

void column_major(const double *x, double *y) {
  const int n = points;
  for (int j = 0; j < n; j++) add_column(n, x[j], matrix + j * n, y);
}

void sums_in_memory(const int *side, const double *x, double *y) {
  const double *table = matrix + (*side & 1) * MOST * MOST;
  for (size_t i = 0; i < size_t(points); i++) {
    y[i] = 0;
    for (int j = 0; j < points; j++) {
      y[i] += table[i * MOST + j] * x[j];
      y[points + i] += table[j * MOST + i] * y[i];
    }
  }
}

// The second product reads a local matrix across its rows, which each element fills anew.
void products(const double *x, double *y) {
  const int n = std::min(points, 6);
  double a[36];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i + j * n] = matrix[i + j * n] * x[i];
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[k + i * n] * a[k + j * n];
      y[i + j * n] = sum;
    }
}

static double limited(double a, double b) {
  if (a * b <= 0) return 0;
  return fabs(a) < fabs(b) ? a / sqrt(1 + b * b) : copysign(fmin(a / b, 3.0), a) / sqrt(2 + a * a);
}

void branches(const double *a, const double *b, double *c) {
  for (int i = 0; i < points; i++) {
    const double slope = limited(a[i], b[i]) / sqrt(3 + a[i]) / sqrt(3 + b[i]) / sqrt(5 + a[i] + b[i]);
    c[i] = slope;
    if (slope > 0.1 && i > 0) c[points + i] = a[i - 1];
  }
}

void folds(const double *q, double *each, double *sum, double *most) {
  double own = 0;
  for (int i = 0; i < points; i++) {
    const double speed = sqrt(3 + q[i]) / (3 + q[points + i]) / (4 + q[i]);
    own += speed;
    each[lookup[i] % 3] += own;
    *sum += speed;
    *most = fmax(*most, speed);
  }
}

void interleaved(const double *q, double *out) {
  int k = 0;
  for (int i = 0; i < points; i++) {
    const double inverse = 1 / sqrt(3 + q[2 * i]) / (3 + q[2 * i + 1]);
    for (int field = 0; field < 2; field++) out[k++] = q[2 * i + field] * inverse;
  }
}

// The two rows are sometimes one, and then the second store of a round meets the first of another.
void two_rows(const double *w, double **rows) {
  for (int i = 0; i < points; i++) {
    rows[0][i] = rows[0][i] * 0.5 + w[i];
    rows[1][points - 1 - i] *= 0.25;
  }
}

void fixed_pitch(const double *x, double *y) {
  for (int i = 0; i < points; i++) {
    y[i] = x[i] * 3;
    y[8 + i] = y[8 + i] * 0.5 + x[i];
  }
}

void in_place(const double *from, double *to) {
  for (int i = 0; i < points; i++) to[i] = from[i] * 0.5 + 1;
}

void shifted(const double *from, double *to) {
  for (int i = 0; i < points; i++) to[i + 1] = from[i] * 0.5;
}

void recurrence(double *x) {
  for (int i = 1; i < points; i++) x[i] += 0.5 * x[i - 1];
}

void searches(const double *x, double *y) {
  int i = 0;
  for (; i < points; i++) {
    if (x[i] > 1.5) break;
    if (x[i] < -1) continue;
    y[i] = x[i];
  }
  switch (i % 3) {
  case 0: y[MOST] = i; [[fallthrough]];
  case 1: y[MOST + 1] = -i; break;
  default: return;
  }
  y[MOST + 2] = 1;
}

void checks_first(const double *x, double *y) {
  if (x[0] > 1.9) printf("%s", "");
  for (int i = 0; i < points; i++) y[i] += x[i] * x[i];
}

int main() {
  for (int i = 0; i < 3 * MOST * MOST; i++) matrix[i] = sin(i) / 4;
  for (int i = 0; i < 2 * MOST; i++) lookup[i] = i * 7 % MOST, weights[i / 2] = 1.0f / (i + 1);
#ifdef FUSED
  are_products_fused = true;
#endif
  double w[2] = {0.3, 0.7}, sum = 0, most = 0;
  const int ROW = 2 * MOST;
  for (int count : {10, 0, 1, 2, 3, 7, 8, 13, 15, MOST}) {
    points = count;
    int order = count % 5;
    op_par_loop(streams, "vectors", edges, op_arg_gbl(w, 2, "double", OP_READ), DIRECT(MOST, double, OP_READ),
                DIRECT(MOST, float, OP_RW), DIRECT(MOST, double, OP_RW));
    op_par_loop(by_order, "vectors", edges, op_arg_gbl(&order, 1, "int", OP_READ), DIRECT(2, float, OP_READ),
                DIRECT(15, float, OP_READ), DIRECT(15, float, OP_WRITE));
    op_par_loop(by_order, "vectors", edges, DIRECT(1, int, OP_READ), DIRECT(2, float, OP_READ),
                DIRECT(15, float, OP_READ), DIRECT(15, float, OP_WRITE));
    op_par_loop(row_major, "vectors", edges, DIRECT(ROW, double, OP_READ), MAPPED(1, ROW, double, OP_INC));
    op_par_loop(column_major, "vectors", edges, DIRECT(MOST, double, OP_READ), DIRECT(MOST, double, OP_RW));
    op_par_loop(sums_in_memory, "vectors", edges, DIRECT(1, int, OP_READ), DIRECT(MOST, double, OP_READ),
                DIRECT(ROW, double, OP_RW));
    op_par_loop(products, "vectors", edges, DIRECT(6, double, OP_READ), DIRECT(36, double, OP_WRITE));
    op_par_loop(branches, "vectors", edges, DIRECT(MOST, double, OP_READ), DIRECT(MOST, double, OP_READ),
                DIRECT(ROW, double, OP_RW));
    op_par_loop(folds, "vectors", edges, DIRECT(ROW, double, OP_READ), DIRECT(3, double, OP_RW),
                op_arg_gbl(&sum, 1, "double", OP_INC), op_arg_gbl(&most, 1, "double", OP_MAX));
    op_par_loop(interleaved, "vectors", edges, DIRECT(ROW, double, OP_READ), DIRECT(ROW, double, OP_WRITE));
    op_par_loop(two_rows, "vectors", edges, DIRECT(MOST, double, OP_READ), MAPPED(-2, MOST, double, OP_RW));
    op_par_loop(fixed_pitch, "vectors", edges, DIRECT(MOST, double, OP_READ), DIRECT(ROW, double, OP_RW));
    const op_dat both = dat(edges, ROW, "double");
    const op_arg from = op_arg_dat(both, -1, OP_ID, ROW, "double", OP_READ);
    const op_arg to = op_arg_dat(both, -1, OP_ID, ROW, "double", OP_RW);
    op_par_loop(in_place, "vectors", edges, from, to);
    op_par_loop(shifted, "", edges, from, to);
    op_par_loop(recurrence, "", edges, DIRECT(MOST, double, OP_RW));
    op_par_loop(searches, "rounds", edges, DIRECT(MOST, double, OP_READ), DIRECT(ROW, double, OP_RW));
    op_par_loop(checks_first, "vectors", edges, DIRECT(MOST, double, OP_READ), DIRECT(MOST, double, OP_RW));
  }
}
