// The steps of conjugate gradients.
#pragma once

#include <math.h>

#include "problem.h"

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
