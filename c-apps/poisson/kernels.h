// Linear finite elements for -div grad u = f, and the steps of conjugate gradients with a diagonal preconditioner.
#pragma once

#include <math.h>

// The solution from which f is made. It is zero on the sides of the unit square.
inline double exact_solution(double x, double y) { return x * (1.0 - x) * y * (1.0 - y) * exp(x + 2.0 * y); }

inline double source(double x, double y) {
  return (x * (x + 3.0) * y * (1.0 - y) + x * (1.0 - x) * (4.0 * y * y + 4.0 * y - 2.0)) * exp(x + 2.0 * y);
}

// A triangle's stiffness matrix, as its upper half by rows, and its shares of the diagonal and of the load.
inline void assemble(const double *x1, const double *x2, const double *x3, double *stiffness, double *diagonal1,
                     double *diagonal2, double *diagonal3, double *load1, double *load2, double *load3) {
  const double x[3][2] = {{x1[0], x1[1]}, {x2[0], x2[1]}, {x3[0], x3[1]}};
  double side[3][2]; // opposite each corner
  for (int i = 0; i < 3; i++) {
    side[i][0] = x[(i + 2) % 3][0] - x[(i + 1) % 3][0];
    side[i][1] = x[(i + 2) % 3][1] - x[(i + 1) % 3][1];
  }
  const double area = 0.5 * (side[0][0] * side[1][1] - side[0][1] * side[1][0]);
  const double f = source((x1[0] + x2[0] + x3[0]) / 3.0, (x1[1] + x2[1] + x3[1]) / 3.0);

  int entry = 0;
  for (int i = 0; i < 3; i++) {
    for (int j = i; j < 3; j++)
      stiffness[entry++] = (side[i][0] * side[j][0] + side[i][1] * side[j][1]) / (4.0 * area);
  }
  *diagonal1 += stiffness[0];
  *diagonal2 += stiffness[3];
  *diagonal3 += stiffness[5];
  *load1 += f * area / 3.0;
  *load2 += f * area / 3.0;
  *load3 += f * area / 3.0;
}

// A triangle's share of v = K p.
inline void multiply(const double *k, const double *p1, const double *p2, const double *p3, double *v1, double *v2,
                     double *v3) {
  *v1 += k[0] * *p1 + k[1] * *p2 + k[2] * *p3;
  *v2 += k[1] * *p1 + k[3] * *p2 + k[4] * *p3;
  *v3 += k[2] * *p1 + k[4] * *p2 + k[5] * *p3;
}

// The boundary's values are given, so its equations are dropped.
inline void clamp_boundary(double *value) { *value = 0.0; }

inline void begin_search(const double *load, const double *diagonal, double *r, double *p, double *r_dot_z) {
  *r = *load;
  *p = *r / *diagonal;
  *r_dot_z += *r * *p;
}

inline void curvature(const double *p, const double *v, double *p_dot_v) { *p_dot_v += *p * *v; }

inline void descend(const double *alpha, const double *p, const double *diagonal, double *v, double *u, double *r,
                    double *r_dot_z) {
  *u += *alpha * *p;
  *r -= *alpha * *v;
  *v = 0.0;
  *r_dot_z += *r * *r / *diagonal;
}

inline void turn(const double *beta, const double *r, const double *diagonal, double *p) {
  *p = *r / *diagonal + *beta * *p;
}

// Given v = K u: the work of the load, the largest error, and how far r has drifted from the true residual.
inline void assess(const double *x, const double *u, const double *load, const double *v, const double *r, double *work,
                   double *error, double *drift) {
  *work += *u * *load;
  *error = fmax(*error, fabs(*u - exact_solution(x[0], x[1])));
  *drift = fmax(*drift, fabs(*load - *v - *r));
}
