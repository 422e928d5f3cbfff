// Every kind of argument, and rows of every length.
#include <algorithm>

#include "op_seq.h"

template <class T, int Dim> void move_rows(const T *a, const T *b, T *own, T *first, T *second) {
  for (int i = 0; i < Dim; i++) {
    first[i] += a[i] * own[i];
    second[Dim - 1 - i] -= b[i];
    own[i] = a[i] - b[Dim - 1 - i];
  }
}

template <class T, int Dim> void rows_of(const char *type) {
  op_dat sums = dat(nodes, Dim, type);
  op_par_loop(move_rows<T, Dim>, "lanes", edges, op_arg_dat(dat(nodes, Dim, type), 3, ends, Dim, type, OP_READ),
              op_arg_dat(dat(edges, Dim, type), -1, OP_ID, Dim, type, OP_READ),
              op_arg_dat(dat(edges, Dim, type), -1, OP_ID, Dim, type, OP_RW),
              op_arg_dat(sums, 0, ends, Dim, type, OP_INC), op_arg_dat(sums, 1, ends, Dim, type, OP_INC));
}

void mixed(const float *f, const int *i, const bool *flag, const long *big, double *out, bool *sign, float *sum) {
  out[1] = *flag ? f[0] * i[2] : f[2] / 3.0 + *big;
  *sign = f[1] < 0;
  sum[1] += out[1];
}

void vectors(const double **x, double *const *sums, const int *pick) {
  for (int i = 0; i < 3; i++) sums[i][1] += x[(i + 1) % 3][0] * x[*pick & 1][1];
}

void optional(const double *in, double *out, double *sum, const double *scale, double *total, double *result) {
  *result = in ? in[1] : -1;
  if (out != nullptr) out[0] = *result;
  if (sum) *sum += scale ? *scale : 2;
  if (total) *total += *result;
}

void reduce(const double *x, const int *k, double *sum, double *least, int *most, int *count) {
  sum[0] += x[0] * x[1];
  sum[2] -= x[1];
  least[0] = std::min(least[0], x[0]);
  least[1] = fmin(x[1], least[1]);
  if (*k > *most) *most = *k;
  if (x[0] > 0) ++*count;
}

// The values tie often, and the first element must win.
void locate(const int *k, const int *element, const int *node, double *most, int *where, int *least, double *value) {
  for (int i = 0; i < 2; i++) {
    if (k[i] > *most) {
      *most = k[i];
      where[0] = *element;
      where[1] = *node;
    }
  }
  if (k[0] < *least) *least = k[0], *value = *element * 0.5;
}

void locate_last(const int *k, const int *element, int *most, int *where) {
  if (*k >= *most) *most = *k, *where = *element;
}

void scale_sum(const double *x, double *sum) { *sum = *sum * 0.5 + *x; }
void running_total(double *x, double *sum) { *x = *sum += *x; }
void set(const double *x, double *y) { *y = *x; }
void relax(const double *x, double *y, float *z) { y[0] = 0.5 * y[0] + *x * y[1], *z = 1 - *z * float(y[0]); }
void halve_if_given(double *x) {
  if (x) *x = *x / 2 + 1;
}

// Most batches have nothing to do.
void seldom(const int *k, float *x, double *y, int *count) {
  if (*k != 7) return;
  x[1] *= x[0], y[0] += x[2], y[1] -= x[1], ++*count;
}

void seldom_after_all(const int *k, double *x) {
  if (*k == 7) x[0] = 3;
  if (*k == 8) x[1] = printf("%s", "") + 1.5;
}

void transfer(const double *x, double *gains, double *loses, double *both) {
  for (int i = 0; i < 2; i++) gains[i] += x[i] * x[0], loses[i] -= x[i] * x[0];
  both[0] -= x[0], both[1] += x[1];
}

void combine(const double *x, double *y) { y[0] += x[0] * x[2]; }
void weigh(const double *weights, const int *k, double *x) { *x = weights[1] * (*k >= 0 && *k < 5 ? weights[*k] : *x); }

void each_value(const int *n, const double *x, double *y) {
  for (int i = 0; i < *n; i++) y[i] = 2 * x[i];
}

struct Point {
  double x, y;
};
void as_struct(const Point *p, Point *q) { *q = {p->y * q->x, p->x}; }

op_arg reading(op_dat values, int dim) { return op_arg_dat(values, -1, OP_ID, dim, "double", OP_READ); }

template <class Kernel> void wrapped(Kernel kernel, int dim) {
  op_par_loop(kernel, "lanes", edges, reading(dat(edges, dim, "double"), dim), DIRECT(2, double, OP_RW));
}

int main(int argc, char **) {
  rows_of<double, 1>("double"), rows_of<double, 2>("double"), rows_of<double, 4>("double"), rows_of<double, 7>("double");
  rows_of<float, 1>("float"), rows_of<float, 3>("float"), rows_of<float, 13>("float");
  rows_of<double, 3>("double"), rows_of<double, 6>("double"), rows_of<float, 5>("float"), rows_of<float, 12>("float");
  rows_of<int, 2>("int"), rows_of<short, 2>("short");
  op_par_loop(mixed, "lanes", edges, MAPPED(0, 3, float, OP_READ), DIRECT(4, int, OP_READ), DIRECT(1, bool, OP_READ),
              MAPPED(0, 1, long, OP_READ), DIRECT(2, double, OP_WRITE), DIRECT(1, bool, OP_WRITE), MAPPED(1, 2, float, OP_INC));
  op_par_loop(vectors, "lanes", edges, MAPPED(-3, 2, double, OP_READ), MAPPED(-3, 2, double, OP_INC), DIRECT(1, int, OP_READ));

  double scale = 3, total = 1, sums[3] = {1, 2, 3}, least[2] = {9, -9}, most = -9, value = 0, weights[5] = {1, 2, 3, 4, 5};
  int largest = 0, smallest = 99, count = 5, where[2] = {-1, -1}, three = 3;
  for (int on = 0; on < 32; on += 5) {
    op_par_loop(optional, "lanes", edges, op_opt_arg_dat(on & 1, dat(nodes, 2, "double"), 0, ends, 2, "double", OP_READ),
                op_opt_arg_dat(on & 2, dat(edges, 2, "double"), -1, OP_ID, 2, "double", OP_WRITE),
                op_opt_arg_dat(on & 4, dat(nodes, 1, "double"), 0, ends, 1, "double", OP_INC),
                op_opt_arg_gbl(on & 8, &scale, 1, "double", OP_READ), op_opt_arg_gbl(on & 16, &total, 1, "double", OP_INC),
                DIRECT(1, double, OP_WRITE));
  }
  op_par_loop(reduce, "lanes", edges, DIRECT(2, double, OP_READ), DIRECT(1, int, OP_READ), op_arg_gbl(sums, 3, "double", OP_INC),
              op_arg_gbl(least, 2, "double", OP_MIN), op_arg_gbl(&largest, 1, "int", OP_MAX), op_arg_gbl(&count, 1, "int", OP_INC));
  for (int repeat = 0; repeat < 20; repeat++) {
    if (repeat % 4) most = -9, smallest = 99;
    op_par_loop(locate, "lanes", edges, MAPPED(1, 2, int, OP_READ), op_arg_idx(-1, OP_ID), op_arg_idx(2, ends),
                op_arg_gbl(&most, 1, "double", OP_MAX), op_arg_info(where, 2, "int", 3),
                op_arg_gbl(&smallest, 1, "int", OP_MIN), op_arg_info(&value, 1, "double", 5));
  }
  op_par_loop(weigh, "lanes", edges, op_arg_gbl(weights, 5, "double", OP_READ), DIRECT(1, int, OP_READ), DIRECT(1, double, OP_RW));
  op_par_loop(each_value, "lanes", edges, op_arg_gbl(&three, 1, "int", OP_READ), DIRECT(3, double, OP_READ), DIRECT(5, double, OP_WRITE));

  // Through `ends`, elements of a batch may or may not have one row.
  op_par_loop(set, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(0, 1, double, OP_WRITE));
  op_par_loop(set, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(1, 3, double, OP_WRITE));
  op_par_loop(relax, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(2, 2, double, OP_RW), MAPPED(1, 1, float, OP_RW));
  for (int on = 0; on < 2; on++) {
    op_par_loop(halve_if_given, "lanes", edges, op_opt_arg_dat(on, dat(nodes, 1, "double"), 0, ends, 1, "double", OP_RW));
  }
  op_par_loop(seldom, "lanes", edges, DIRECT(1, int, OP_READ), DIRECT(3, float, OP_RW), MAPPED(0, 2, double, OP_INC),
              op_arg_gbl(&count, 1, "int", OP_INC));
  op_par_loop(seldom_after_all, "lanes", edges, DIRECT(1, int, OP_READ), DIRECT(2, double, OP_RW));
  op_par_loop(transfer, "lanes", edges, DIRECT(2, double, OP_READ), MAPPED(0, 2, double, OP_INC), MAPPED(1, 2, double, OP_INC),
              MAPPED(2, 2, double, OP_INC));

  // These depend on the order of the elements.
  op_par_loop(locate_last, "scalar", edges, DIRECT(1, int, OP_READ), op_arg_idx(-1, OP_ID),
              op_arg_gbl(&largest, 1, "int", OP_MAX), op_arg_info(where, 1, "int", 2));
  op_par_loop(scale_sum, "scalar", edges, DIRECT(1, double, OP_READ), op_arg_gbl(&total, 1, "double", OP_INC));
  op_par_loop(running_total, "scalar", edges, DIRECT(1, double, OP_RW), op_arg_gbl(&total, 1, "double", OP_INC));

  // Lanes go by what the kernel does, and not by what is declared.
  op_par_loop(scale_sum, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(0, 1, double, OP_INC));
  op_par_loop(set, "lanes", edges, DIRECT(1, double, OP_READ), MAPPED(0, 1, double, OP_INC));
  op_par_loop(combine, "lanes", edges, DIRECT(3, double, OP_READ), MAPPED(0, 1, double, OP_READ));
  op_par_loop(reduce, "lanes", edges, DIRECT(2, double, OP_READ), DIRECT(1, int, OP_READ), op_arg_gbl(sums, 3, "double", OP_MAX),
              op_arg_gbl(least, 2, "double", OP_INC), op_arg_gbl(&largest, 1, "int", OP_MIN), op_arg_gbl(&count, 1, "int", OP_READ));

  // A dim that is known only at run time may or may not be the one that the kernel suggests.
  for (int dim = 2 + argc; dim < 6; dim++) {
    op_par_loop(combine, "lanes", edges, op_arg_dat(dat(nodes, dim, "double"), dim - 3, ends, dim, "double", OP_READ),
                DIRECT(1, double, OP_INC));
  }
  wrapped(combine, 4);
  op_arg changed = DIRECT(1, double, OP_READ);
  changed = DIRECT(3, double, OP_RW);
  op_par_loop(set, "lanes", edges, DIRECT(5, double, OP_READ), changed);
  op_par_loop(as_struct, "lanes", edges, op_arg_dat(dat(nodes, 2, "double"), 0, ends, 1, "Point", OP_READ),
              op_arg_dat(dat(edges, 2, "double"), -1, OP_ID, 1, "Point", OP_RW));
}
