// Kernels whose meaning is in another file.
#include <cmath>
#include <cstdio>
#include <functional>
#include <vector>

#include "op_seq.h"

double erf(double x) noexcept, lerp(double t, double a, double b), max(double a, double b), ticket();
thread_local double step;
double total;
const struct Setting { mutable double gain; } setting = {1};
std::function<double()> next_ticket = ticket;

void own_names(const double *x, double *y) { *y = lerp(0.25, *x, 3 * *x) + max(-*x, 0.5) + erf(*x); }
void in_order(const double *, double *y) { *y = ticket(); }
void through_a_function(const double *, double *y) { *y = next_ticket(); }
void per_thread(const double *x, double *y) { *y = step * *x; }
void running_sum(double *y, double *sum) { *y = total, *sum += 2; }
void sum_so_far(double *y, const double *so_far, double *sum) { *y = *so_far, *sum += 2; }
void amplified(const double *x, double *y) { *y = setting.gain * std::sqrt(*x * *x); }

const int size = 40000;

int wrong_rows(op_dat dat, double start, double slope) {
  std::vector<double> rows(size);
  op_fetch_data(dat, rows.data());
  int wrong = 0;
  for (int row = 1; row < size; ++row) wrong += rows[row] != start + slope * row;
  return wrong;
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  std::vector<double> numbers(size);
  for (int row = 0; row < size; ++row) numbers[row] = row;
  op_set set = op_decl_set(size, "set");
  op_dat x = op_decl_dat(set, 1, "double", numbers.data(), "x");
  op_dat y = op_decl_dat(set, 1, "double", numbers.data(), "y");
  const op_arg read = op_arg_dat(x, -1, OP_ID, 1, "double", OP_READ);
  const op_arg write = op_arg_dat(y, -1, OP_ID, 1, "double", OP_WRITE);

  op_par_loop(own_names, "own_names", set, read, write);
  int wrong = wrong_rows(y, 0, 1.5 - 1 + 8);
  op_par_loop(in_order, "in_order", set, read, write);
  wrong += wrong_rows(y, 0, 1);
  op_par_loop(through_a_function, "through_a_function", set, read, write);
  wrong += wrong_rows(y, size, 1);
  step = 0.5;
  op_par_loop(per_thread, "per_thread", set, read, write);
  wrong += wrong_rows(y, 0, 0.5);
  op_par_loop(running_sum, "running_sum", set, write, op_arg_gbl(&total, 1, "double", OP_INC));
  wrong += wrong_rows(y, 0, 2);
  double sum = 0;
  op_par_loop(sum_so_far, "sum_so_far", set, write, op_arg_gbl(&sum, 1, "double", OP_READ),
              op_arg_gbl(&sum, 1, "double", OP_INC));
  wrong += wrong_rows(y, 0, 2);
  setting.gain = 4;
  op_par_loop(amplified, "amplified", set, read, write);
  wrong += wrong_rows(y, 0, 4);
  std::printf("%d wrong rows\n", wrong);
  op_exit();
}
