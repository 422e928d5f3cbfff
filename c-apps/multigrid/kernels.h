// A row of the 27-point matrix, and the steps of conjugate gradients.
#pragma once

#include <math.h>

#include "problem.h"

// A point's neighbourhood, and its own place there.
constexpr int STENCIL = 27, SELF = 13;

inline double sum_of_neighbours(const double *const *x) {
  double before = 0.0, after = 0.0;
  for (int k = 0; k < SELF; k++) {
    before += *x[k];
    after += *x[SELF + 1 + k];
  }
  return before + after;
}

inline void multiply(const double **p, double *v, double *p_dot_v) {
  const double value = DIAGONAL * *p[SELF] - sum_of_neighbours(p);
  *v = value;
  *p_dot_v += *p[SELF] * value;
}

inline void sample(const int *point, double *exact) { *exact = exact_solution(point[0], point[1], point[2]); }

inline void clear(double *x) { *x = 0.0; }

inline void add_product(const double *a, const double *b, double *sum) { *sum += *a * *b; }

inline void turn(const double *beta, const double *z, double *p) { *p = *z + *beta * *p; }

inline void descend(const double *alpha, const double *p, const double *v, double *u, double *r, double *r_dot_r) {
  *u += *alpha * *p;
  *r -= *alpha * *v;
  *r_dot_r += *r * *r;
}

inline void assess(const double *u, const double *exact, double *error) { *error = fmax(*error, fabs(*u - *exact)); }
