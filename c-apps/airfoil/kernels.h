// The kernels of a cell-centred finite-volume method. The state q is (rho, rho u, rho v, E).
#pragma once

#include <math.h>

extern double gam;     // the ratio of specific heats
extern double cfl;     // the Courant number
extern double eps;     // the strength of the artificial dissipation
extern double qinf[4]; // the free stream

inline double pressure(double energy, double rho_u, double rho_v, double per_rho) {
  return (gam - 1.0) * (energy - 0.5 * per_rho * (rho_u * rho_u + rho_v * rho_v));
}

// The fastest wave across the side (dx, dy), times that side's length.
inline double wave_rate(double dx, double dy, double u, double v, double c) {
  return fabs(u * dy - v * dx) + c * sqrt(dx * dx + dy * dy);
}

inline void save_soln(const double *q, double *qold) {
  for (int n = 0; n < 4; n++)
    qold[n] = q[n];
}

// A cell's area over its time step.
inline void adt_calc(const double *x1, const double *x2, const double *x3, const double *x4, const double *q,
                     double *adt) {
  const double per_rho = 1.0 / q[0];
  const double u = q[1] * per_rho;
  const double v = q[2] * per_rho;
  const double c = sqrt(gam * per_rho * pressure(q[3], q[1], q[2], per_rho));
  const double rate = wave_rate(x2[0] - x1[0], x2[1] - x1[1], u, v, c) +
                      wave_rate(x3[0] - x2[0], x3[1] - x2[1], u, v, c) +
                      wave_rate(x4[0] - x3[0], x4[1] - x3[1], u, v, c) +
                      wave_rate(x1[0] - x4[0], x1[1] - x4[1], u, v, c);
  adt[0] = rate / cfl;
}

// The flux across an edge, out of cell 1 and into cell 2.
inline void res_calc(const double *x1, const double *x2, const double *q1, const double *q2, const double *adt1,
                     const double *adt2, double *res1, double *res2) {
  const double dx = x1[0] - x2[0];
  const double dy = x1[1] - x2[1];

  const double per_rho1 = 1.0 / q1[0];
  const double p1 = pressure(q1[3], q1[1], q1[2], per_rho1);
  const double flow1 = per_rho1 * (q1[1] * dy - q1[2] * dx);

  const double per_rho2 = 1.0 / q2[0];
  const double p2 = pressure(q2[3], q2[1], q2[2], per_rho2);
  const double flow2 = per_rho2 * (q2[1] * dy - q2[2] * dx);

  const double sum[4] = {flow1 * q1[0] + flow2 * q2[0], flow1 * q1[1] + flow2 * q2[1] + (p1 + p2) * dy,
                         flow1 * q1[2] + flow2 * q2[2] - (p1 + p2) * dx, flow1 * (q1[3] + p1) + flow2 * (q2[3] + p2)};
  const double damping = 0.5 * eps * (adt1[0] + adt2[0]);
  for (int n = 0; n < 4; n++) {
    const double flux = 0.5 * sum[n] + damping * (q1[n] - q2[n]);
    res1[n] += flux;
    res2[n] -= flux;
  }
}

// The flux across a boundary edge: pressure alone at a wall (kind 1), and the free stream beyond any other.
inline void bres_calc(const double *x1, const double *x2, const double *q, const double *adt, double *res,
                      const int *kind) {
  const double dx = x1[0] - x2[0];
  const double dy = x1[1] - x2[1];
  const double per_rho = 1.0 / q[0];
  const double p = pressure(q[3], q[1], q[2], per_rho);

  if (kind[0] == 1) {
    res[1] += p * dy;
    res[2] -= p * dx;
  } else {
    const double flow = per_rho * (q[1] * dy - q[2] * dx);
    const double per_rho_inf = 1.0 / qinf[0];
    const double p_inf = pressure(qinf[3], qinf[1], qinf[2], per_rho_inf);
    const double flow_inf = per_rho_inf * (qinf[1] * dy - qinf[2] * dx);

    const double sum[4] = {flow * q[0] + flow_inf * qinf[0], flow * q[1] + flow_inf * qinf[1] + (p + p_inf) * dy,
                           flow * q[2] + flow_inf * qinf[2] - (p + p_inf) * dx,
                           flow * (q[3] + p) + flow_inf * (qinf[3] + p_inf)};
    for (int n = 0; n < 4; n++)
      res[n] += 0.5 * sum[n] + eps * adt[0] * (q[n] - qinf[n]);
  }
}

// Steps q, and reduces the squares of its changes: their sum, the largest, and the cell that has it.
inline void update(const double *qold, double *q, double *res, const double *adt, double *sum, double *largest,
                   const int *cell, int *largest_cell) {
  const double step = 1.0 / adt[0];
  for (int n = 0; n < 4; n++) {
    const double change = step * res[n];
    q[n] = qold[n] - change;
    res[n] = 0.0;

    const double squared = change * change;
    *sum += squared;
    if (squared > *largest) {
      *largest = squared;
      *largest_cell = *cell;
    }
  }
}
