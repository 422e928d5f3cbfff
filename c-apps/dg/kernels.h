// What runs once: the geometry, the first state, and the comparison with the exact flow.
#pragma once

#include <math.h>

#include "element.h"
#include "gas.h"

inline void measure_cell(const double *a, const double *b, const double *c, double *corners, double *metric,
                         double *least_radius) {
  for (int axis = 0; axis < 2; axis++) {
    corners[axis] = a[axis];
    corners[2 + axis] = b[axis];
    corners[4 + axis] = c[axis];
  }
  const double xr = b[0] - a[0], yr = b[1] - a[1], xs = c[0] - a[0], ys = c[1] - a[1];
  const double jacobian = xr * ys - xs * yr;
  metric[0] = ys / jacobian;
  metric[1] = -xs / jacobian;
  metric[2] = -yr / jacobian;
  metric[3] = xr / jacobian;
  // Of the circle within the cell.
  const double radius = jacobian / (hypot(xr, yr) + hypot(xs, ys) + hypot(xs - xr, ys - yr));
  *least_radius = fmin(*least_radius, radius);
}

// Finds the side of a cell that starts at `node`.
inline int side_from(const double *corners, const double *node) {
  int side = 0;
  for (int corner = 1; corner < 3; corner++) {
    if (corners[2 * corner] == node[0] && corners[2 * corner + 1] == node[1])
      side = corner;
  }
  return side;
}

inline void measure_normal(const double *from, const double *to, double *normal) {
  const double dx = to[0] - from[0], dy = to[1] - from[1];
  const double length = hypot(dx, dy);
  normal[0] = dy / length;
  normal[1] = -dx / length;
  normal[2] = length;
}

inline void measure_edge(const double *from, const double *to, const double *corners1, const double *corners2,
                         int *sides, double *normal) {
  sides[0] = side_from(corners1, from);
  sides[1] = side_from(corners2, to);
  measure_normal(from, to, normal);
}

inline void measure_bedge(const double *from, const double *to, const double *corners, int *side, double *normal) {
  *side = side_from(corners, from);
  measure_normal(from, to, normal);
}

inline void exact_state(const double *corners, int point, double time, double *state) {
  const double r = point_r[point], s = point_s[point];
  const double x = corners[0] + r * (corners[2] - corners[0]) + s * (corners[4] - corners[0]);
  const double y = corners[1] + r * (corners[3] - corners[1]) + s * (corners[5] - corners[1]);
  vortex(x, y, time, state);
}

inline void fill_cell(const double *corners, double *q) {
  const int n = cell_points;
  for (int i = 0; i < n; i++) {
    double state[4];
    exact_state(corners, i, 0.0, state);
    for (int field = 0; field < 4; field++)
      q[field * n + i] = state[field];
  }
}

// Of the density: the integral of its change since the start, squared, and its largest error.
inline void assess(const double *time, const double *corners, const double *metric, const double *q, double *change,
                   double *error) {
  const double jacobian = 1.0 / (metric[0] * metric[3] - metric[1] * metric[2]);
  for (int i = 0; i < cell_points; i++) {
    double first[4], exact[4];
    exact_state(corners, i, 0.0, first);
    exact_state(corners, i, *time, exact);
    *change += jacobian * point_weight[i] * (q[i] - first[0]) * (q[i] - first[0]);
    *error = fmax(*error, fabs(q[i] - exact[0]));
  }
}
