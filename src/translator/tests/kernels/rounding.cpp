// What lanes work out in another way than the kernel, which must give the very same numbers.
#include "op_seq.h"

void powers(const double *x, double *y) {
  const double size = fabs(x[0]), tiny = size * 1e-70;
  for (int i = 0; i < 8; i++) {
    const double base = size + fabs(x[1]) / (i + 1);
    y[i] = pow(base, 1.5), y[8 + i] = pow(base - 1, 6), y[16 + i] = pow(base, -2.5), y[24 + i] = pow(base, 0.5);
  }
  y[32] = pow(x[0], 3), y[33] = x[1] > 0 ? pow(x[0], 2.5) : 0, y[34] = pow(tiny, 4.5), y[35] = pow(int(x[0]), -3);
}

// The integers make floats that are next to the doubles with which they are compared, on either side.
void promotions(const float *x, const int *k, float *y, int *signs) {
  const float tenths = *k / 10.0f;
  y[0] = 1.0 / x[0], y[1] = sqrt(fabs(double(x[1]))), y[2] = -1.0 * x[0] / x[1], y[3] = 0.1 * x[0];
  y[4] = fmax(double(x[0]), 0.25) + (x[1] > 0 ? 0.5 : x[0]), y[5] = 3.0 * x[0] + x[1];
  *signs = (tenths < 0.1) + 2 * (tenths <= 0.7) + 4 * (tenths > 0.3) + 8 * (tenths >= 0.9) + 16 * (0.1 < tenths) +
           32 * (0.7 <= tenths) + 64 * (tenths == 0.5) + 128 * (tenths != 0.2) + 256 * (tenths > -0.1) + 512 * (tenths < 1e-300);
}

int main() {
  for (int repeat = 0; repeat < 20; repeat++) {
    op_par_loop(powers, "lanes", edges, DIRECT(2, double, OP_READ), DIRECT(36, double, OP_WRITE));
  }
  op_par_loop(promotions, "lanes", edges, DIRECT(2, float, OP_READ), DIRECT(1, int, OP_READ), DIRECT(6, float, OP_WRITE),
              DIRECT(1, int, OP_WRITE));
}
