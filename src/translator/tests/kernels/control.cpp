// Branches, loops and arithmetic, where lanes part.
#include <assert.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "op_seq.h"

namespace std {}

int mode = 2, rounds = 11, zero = 0;
double table[40];

#define KERNEL(name) void name([[maybe_unused]] const double *x, [[maybe_unused]] const int *k, double *y)
#define CHECK(name, expected) \
  op_par_loop(name, expected, edges, DIRECT(4, double, OP_READ), DIRECT(2, int, OP_READ), DIRECT(4, double, OP_RW))

KERNEL(branches) {
  int i;
  if (x[0] > 1.5) return;
  if (x[1] < 0 && (*k > 3 || !(x[2] < 1))) {
    for (i = 0; i < 4; i++) y[i] += i;
  } else if (mode == 2) {
    y[1] = x[3] > 0 ? exp(x[3]) : -x[3];
    if (*k == 1) return;
  }
  y[0] = *k % 2 ? y[1] : y[2]++;
}

KERNEL(jumps) {
  for (int i = 0; i < 4; ++i) {
    if (x[i] < -1) continue;
    if (x[i] > 1) break;
    for (int j = 0;; j++) {
      if (j == i) break;
      if (x[j] * x[i] > 0.5) return;
      y[j] -= x[i];
    }
  }
  y[3] = 7;
}

double root(double a) {
  double guess = 1;
  for (int step = 0; step < 100; step++) {
    const double next = (guess + a / guess) / 2;
    if (fabs(next - guess) < 1e-9) return next;
    guess = next;
  }
  return -1;
}

KERNEL(iteration) {
  if (x[0] > 0) y[0] = root(x[0]);
  int n = *k + 20, steps = 0;
  while (n != 1) n = n & 1 ? 3 * n + 1 : n >> 1, steps++;
  y[1] = steps;
  double a = x[1], b = x[2];
  do {
    std::swap(a, b);
    for (int i = 0; i < rounds; i++) a += table[i + k[1] + 4];
  } while (--steps > 15);
  y[2] = a - b;
}

KERNEL(long_loop) {
  for (int i = 0; i < 1000; i++) y[i & 1] = y[0] * 0.5 + table[i % 40] * x[0];
}

KERNEL(switches) {
  for (int i = 0; i < 2; i++) {
    switch (k[i]) {
    case 0:
    case 1: y[0] += 1; [[fallthrough]];
    case 2: y[1] *= 2; break;
    default: y[2] = x[i]; break;
    case 5: continue;
    case 7: return;
    }
    switch (mode) { case 1: y[3] = 0; }
    y[3] += 1;
  }
}

KERNEL(integers) {
  y[0] = k[1] != 0 ? k[0] / k[1] + k[0] % k[1] : ~k[0];
  if (zero) y[0] = 10 / zero;
  unsigned u = k[0];
  short s = short(k[1] * 5000);
  s += 9000;
  y[1] = (u >> 3) + (u < 5u) + s + (k[0] ^ 5) + (1L << (k[1] & 31)) + int(x[0] * 10) / 3;
  bool flag = x[1] > 0;
  flag |= k[0];
  y[2] = flag == (x[2] > 0) ? abs(k[0]) : (unsigned char)k[1];
  float f = 0.1f;
  f *= x[3];
  y[3] = f / 3 + sqrt(f * f) + k[0] / 2u;
}

KERNEL(functions) {
  y[0] = sqrt(fabs(x[0])) + std::pow(x[1], 2) + pow(std::abs(x[2]), 1.5) + std::atan2(x[0], *k) + sqrt(mode);
  y[1] = std::max(x[0], std::min(x[1], 0.5)) + fmax(x[2], NAN) + copysign(x[3], x[0]) + floor(x[1]) + sinf(x[2]);
  y[2] = std::clamp(x[0], -1.0, 1.0) + std::min({x[1], x[2], x[3]}) + std::isnan(log(x[0])) + std::isfinite(x[1] / *k);
  y[3] = x[0] > 0 ? std::numeric_limits<double>::epsilon() : x[1] > 0 ? INFINITY : std::numeric_limits<int>::min();
}

KERNEL(pointers) {
  const double *upwind = x[0] > 0 ? x : x + 2;
  double local[2][3] = {{1, x[1]}, {x[2], 4, 5}}, *p = &local[0][0];
  *++p += upwind[1];
  local[*k & 1][(k[1] + 4) % 3] = upwind[0];
  for (const double *q = local[1]; q != local[1] + 3; q++) y[0] += *q;
  (x[3] > 0 ? y[1] : y[2]) = local[0][1];
  y[k[1] & 3] += 1;
}

void array_parameters(const double x[4], const int k[], double y[4]) { *(y + 1) = *x + (x + 1)[k[0] > 0]; }

KERNEL(rare_output) {
  assert(x[0] < 5);
  y[0] += 1;
  if (*k == 3 && k[1] > 8) y[1] = printf("%s", "") + 2;
}

KERNEL(constant_output) { y[0] = printf("%s", "") + x[0]; }

int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
KERNEL(recursion) { y[0] = factorial(*k); }

KERNEL(with_goto) {
  if (x[0] > 0) goto done;
  y[0] = 1;
done:
  y[1] = 2;
}

int main() {
  for (int i = 0; i < 40; i++) table[i] = 1.0 / (i + 1);
  CHECK(branches, "lanes");
  CHECK(jumps, "lanes");
  CHECK(iteration, "lanes");
  CHECK(long_loop, "lanes");
  CHECK(switches, "lanes");
  CHECK(integers, "lanes");
  CHECK(functions, "lanes");
  CHECK(pointers, "lanes");
  CHECK(array_parameters, "lanes");
  CHECK(rare_output, "lanes");
  CHECK(constant_output, "scalar");
  CHECK(recursion, "scalar");
  CHECK(with_goto, "scalar");
}
