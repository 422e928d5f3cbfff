// A program that reads the floating-point flags finds only those that its plain kernels raise.
#include <fenv.h>

#include "op_seq.h"

double none = 0, huge = 1e300;

void on_ordinary_numbers(const double *x, const int *k, double *y) {
  if (*x > 0) y[0] = sqrt(*x) + log(*x);
  if (*k) y[1] = *x / *k + 7 % *k;
  if (fabs(*x) < 1) y[2] = int(*x * 2e9);
  if (none > 0) y[3] = 1 / none + log(none);
}

void on_huge_ones(const double *x, double *y) {
  const double marked = *x > 0 ? huge : *x;
  if (marked < 1) y[0] = marked * marked, y[1] = float(marked);
}

void on_nans(const double *x, double *y) {
  const double marked = *x > 0 ? NAN : *x;
  if (marked == marked) y[0] = marked < -1 ? 1 : 2;
  y[1] = fmax(marked, -1.0);
}

int main() {
  checked_flags = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW;
  op_par_loop(on_ordinary_numbers, "lanes", edges, DIRECT(1, double, OP_READ), DIRECT(1, int, OP_READ), DIRECT(4, double, OP_RW));
  op_par_loop(on_huge_ones, "lanes", edges, DIRECT(1, double, OP_READ), DIRECT(2, double, OP_RW));
  op_par_loop(on_nans, "lanes", edges, DIRECT(1, double, OP_READ), DIRECT(2, double, OP_RW));
  return fetestexcept(FE_DIVBYZERO | FE_OVERFLOW);
}
