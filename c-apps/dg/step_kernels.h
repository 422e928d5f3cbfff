// The weak form of the Euler equations, with fluxes interpolated from the points.
// A row's subscript names only locals, or upstream's translator could not give the row its SoA layout.
#pragma once

#include "element.h"
#include "gas.h"

inline void volume_terms(const double *metric, const double *q, double *rhs) {
  const int n = cell_points;
  double flux_r[4 * MOST_CELL_POINTS], flux_s[4 * MOST_CELL_POINTS];
  for (int i = 0; i < n; i++) {
    double state[4], along_r[4], along_s[4];
    for (int field = 0; field < 4; field++)
      state[field] = q[field * n + i];
    const double p = pressure(state);
    flux_along(state, p, metric[0], metric[1], along_r);
    flux_along(state, p, metric[2], metric[3], along_s);
    for (int field = 0; field < 4; field++) {
      flux_r[field * n + i] = along_r[field];
      flux_s[field * n + i] = along_s[field];
    }
  }
  for (int field = 0; field < 4; field++) {
    for (int i = 0; i < n; i++) {
      double sum = 0.0;
      for (int j = 0; j < n; j++)
        sum += weak_r[i * n + j] * flux_r[field * n + j] + weak_s[i * n + j] * flux_s[field * n + j];
      rhs[field * n + i] = sum;
    }
  }
}

// The two cells run along the edge in opposite directions. Each gets the flux out of it, times the edge's length.
inline void edge_terms(const int *sides, const double *normal, const double *q1, const double *q2, double *flux1,
                       double *flux2) {
  const int n = cell_points, m = side_points;
  for (int k = 0; k < m; k++) {
    const int place1 = sides[0] * m + k, place2 = sides[1] * m + m - 1 - k;
    const int point1 = side_point[place1], point2 = side_point[place2];
    double state1[4], state2[4], across[4];
    for (int field = 0; field < 4; field++) {
      state1[field] = q1[field * n + point1];
      state2[field] = q2[field * n + point2];
    }
    flux_between(state1, state2, normal[0], normal[1], across);
    for (int field = 0; field < 4; field++) {
      flux1[field * 3 * m + place1] = normal[2] * across[field];
      flux2[field * 3 * m + place2] = -normal[2] * across[field];
    }
  }
}

// Beyond the boundary, the flow is the exact one.
inline void boundary_terms(const double *time, const int *side, const double *normal, const double *from,
                           const double *to, const double *q, double *flux) {
  const int n = cell_points, m = side_points;
  for (int k = 0; k < m; k++) {
    const int place = side[0] * m + k;
    const int point = side_point[place];
    const double part = side_fraction[k];
    double inner[4], outer[4], across[4];
    for (int field = 0; field < 4; field++)
      inner[field] = q[field * n + point];
    vortex(from[0] + part * (to[0] - from[0]), from[1] + part * (to[1] - from[1]), *time, outer);
    flux_between(inner, outer, normal[0], normal[1], across);
    for (int field = 0; field < 4; field++)
      flux[field * 3 * m + place] = normal[2] * across[field];
  }
}

inline void lift_terms(const double *metric, const double *flux, double *rhs) {
  const int n = cell_points, m = 3 * side_points;
  const double inverse_jacobian = metric[0] * metric[3] - metric[1] * metric[2];
  for (int field = 0; field < 4; field++) {
    for (int i = 0; i < n; i++) {
      double sum = 0.0;
      for (int j = 0; j < m; j++)
        sum += lift[i * m + j] * flux[field * m + j];
      rhs[field * n + i] -= inverse_jacobian * sum;
    }
  }
}

// One stage of a low-storage Runge-Kutta method.
inline void take_stage(const double *weights, const double *rhs, double *carry, double *q) {
  for (int i = 0; i < 4 * cell_points; i++) {
    carry[i] = weights[0] * carry[i] + rhs[i];
    q[i] += weights[1] * carry[i];
  }
}
