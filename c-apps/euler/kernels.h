// The kernels of a vertex-centred, edge-based finite-volume method. The state q is (rho, rho u, rho v, rho w, E).
// Areas are vectors.
#pragma once

#include <math.h>

extern double gam;     // the ratio of specific heats
extern double qinf[5]; // the free stream

// Kernels copy their rows before they hand them on, as upstream's translator cannot follow more than that under SoA.
inline void read_state(const double *row, double *state) {
  for (int n = 0; n < 5; n++)
    state[n] = row[n];
}

inline void read_area(const double *row, double share, double *area) {
  for (int axis = 0; axis < 3; axis++)
    area[axis] = share * row[axis];
}

inline double dot_product(const double *a, const double *b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

inline double pressure(const double *q, double per_rho) {
  return (gam - 1.0) * (q[4] - 0.5 * per_rho * dot_product(q + 1, q + 1));
}

// The fastest wave across an area, times its size.
inline double wave_rate(const double *q, const double *area) {
  const double per_rho = 1.0 / q[0];
  const double sound_squared = gam * pressure(q, per_rho) * per_rho;
  return fabs(dot_product(q + 1, area) * per_rho) + sqrt(sound_squared * dot_product(area, area));
}

inline void state_flux(const double *q, const double *area, double *flux) {
  const double per_rho = 1.0 / q[0];
  const double p = pressure(q, per_rho);
  const double flow = dot_product(q + 1, area) * per_rho;
  flux[0] = flow * q[0];
  for (int axis = 0; axis < 3; axis++)
    flux[1 + axis] = flow * q[1 + axis] + p * area[axis];
  flux[4] = flow * (q[4] + p);
}

// The mean of two states' fluxes, with scalar dissipation.
inline void rusanov_flux(const double *q1, const double *q2, const double *area, double *flux) {
  double flux1[5], flux2[5];
  state_flux(q1, area, flux1);
  state_flux(q2, area, flux2);
  const double rate = 0.5 * (wave_rate(q1, area) + wave_rate(q2, area));
  for (int n = 0; n < 5; n++)
    flux[n] = 0.5 * (flux1[n] + flux2[n] + rate * (q1[n] - q2[n]));
}

// The flux out of one corner of a face: pressure alone at a wall (kind 0), and the free stream beyond the ends.
inline void corner_flux(const double *q, const double *area, int kind, double *flux) {
  if (kind == 0) {
    const double p = pressure(q, 1.0 / q[0]);
    flux[0] = 0.0;
    for (int axis = 0; axis < 3; axis++)
      flux[1 + axis] = p * area[axis];
    flux[4] = 0.0;
  } else {
    const double outside[5] = {qinf[0], qinf[1], qinf[2], qinf[3], qinf[4]};
    rusanov_flux(q, outside, area, flux);
  }
}

inline void fill_free_stream(double *q) {
  for (int n = 0; n < 5; n++)
    q[n] = qinf[n];
}

// The areas around a node sum to zero if its volume is closed. These three check that, with the residual as scratch.
inline void edge_closure(const double *area, double *gap1, double *gap2) {
  for (int axis = 0; axis < 3; axis++) {
    gap1[axis] += area[axis];
    gap2[axis] -= area[axis];
  }
}

inline void face_closure(const double *area, double *gap1, double *gap2, double *gap3) {
  for (int axis = 0; axis < 3; axis++) {
    gap1[axis] += area[axis] / 3.0;
    gap2[axis] += area[axis] / 3.0;
    gap3[axis] += area[axis] / 3.0;
  }
}

inline void widest_gap(double *gap, double *widest) {
  for (int axis = 0; axis < 3; axis++) {
    *widest = fmax(*widest, fabs(gap[axis]));
    gap[axis] = 0.0;
  }
}

inline void begin_step(const double *q, double *qold, double *rate) {
  for (int n = 0; n < 5; n++)
    qold[n] = q[n];
  *rate = 0.0;
}

// The sum of these rates is a node's volume over its time step.
inline void edge_rate(const double *area, const double *q1, const double *q2, double *rate1, double *rate2) {
  double a[3], left[5], right[5];
  read_area(area, 1.0, a);
  read_state(q1, left);
  read_state(q2, right);
  const double rate = 0.5 * (wave_rate(left, a) + wave_rate(right, a));
  *rate1 += rate;
  *rate2 += rate;
}

inline void face_rate(const double *area, const double *q1, const double *q2, const double *q3, double *rate1,
                      double *rate2, double *rate3) {
  double a[3], q[3][5];
  read_area(area, 1.0 / 3.0, a);
  read_state(q1, q[0]);
  read_state(q2, q[1]);
  read_state(q3, q[2]);
  *rate1 += wave_rate(q[0], a);
  *rate2 += wave_rate(q[1], a);
  *rate3 += wave_rate(q[2], a);
}

inline void edge_flux(const double *area, const double *q1, const double *q2, double *res1, double *res2) {
  double a[3], left[5], right[5], flux[5];
  read_area(area, 1.0, a);
  read_state(q1, left);
  read_state(q2, right);
  rusanov_flux(left, right, a, flux);
  for (int n = 0; n < 5; n++) {
    res1[n] += flux[n];
    res2[n] -= flux[n];
  }
}

inline void face_flux(const double *area, const int *kind, const double *q1, const double *q2, const double *q3,
                      double *res1, double *res2, double *res3) {
  double a[3], q[3][5];
  read_area(area, 1.0 / 3.0, a);
  read_state(q1, q[0]);
  read_state(q2, q[1]);
  read_state(q3, q[2]);
  double flux[3][5];
  for (int corner = 0; corner < 3; corner++)
    corner_flux(q[corner], a, *kind, flux[corner]);
  for (int n = 0; n < 5; n++) {
    res1[n] += flux[0][n];
    res2[n] += flux[1][n];
    res3[n] += flux[2][n];
  }
}

// One stage of a Runge-Kutta step, whose Courant number is `courant`.
inline void stage(const double *courant, const double *qold, const double *forcing, const double *rate, double *res,
                  double *q) {
  const double step = *courant / *rate;
  for (int n = 0; n < 5; n++) {
    q[n] = qold[n] - step * (res[n] + forcing[n]);
    res[n] = 0.0;
  }
}

inline void sum_changes(const double *q, const double *qold, double *sum) {
  for (int n = 0; n < 5; n++)
    *sum += (q[n] - qold[n]) * (q[n] - qold[n]);
}

inline void count_child(double *children) { *children += 1.0; }

inline void clear_coarse(double *q, double *forcing) {
  for (int n = 0; n < 5; n++) {
    q[n] = 0.0;
    forcing[n] = 0.0;
  }
}

// A coarse node takes the mean of its children's states, and the sum of their residuals.
inline void restrict_down(const double *q, const double *forcing, double *res, const double *children, double *coarse_q,
                          double *coarse_forcing) {
  const double share = 1.0 / *children;
  for (int n = 0; n < 5; n++) {
    coarse_q[n] += share * q[n];
    coarse_forcing[n] += res[n] + forcing[n];
    res[n] = 0.0;
  }
}

// Makes the coarse level start from the residual that it was handed, not from its own.
inline void set_forcing(const double *q, double *res, double *forcing, double *qstart) {
  for (int n = 0; n < 5; n++) {
    forcing[n] -= res[n];
    res[n] = 0.0;
    qstart[n] = q[n];
  }
}

// All children get the same correction, which overshoots unless it is relaxed.
inline void prolong_up(const double *coarse_q, const double *coarse_qstart, double *q) {
  for (int n = 0; n < 5; n++)
    q[n] += 0.6 * (coarse_q[n] - coarse_qstart[n]);
}

// Sums the mass that enters, the mass that leaves, and the force of the flow on the walls along the channel.
inline void face_totals(const double *area, const int *kind, const double *q1, const double *q2, const double *q3,
                        double *totals) {
  double a[3], q[3][5];
  read_area(area, 1.0 / 3.0, a);
  read_state(q1, q[0]);
  read_state(q2, q[1]);
  read_state(q3, q[2]);
  for (int corner = 0; corner < 3; corner++) {
    double flux[5];
    corner_flux(q[corner], a, *kind, flux);
    if (*kind < 0)
      totals[0] -= flux[0];
    else if (*kind > 0)
      totals[1] += flux[0];
    else
      totals[2] += flux[1];
  }
}
