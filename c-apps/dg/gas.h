// An ideal gas, whose state is (rho, rho u, rho v, E), and the flow that the solver follows.
#pragma once

#include <math.h>

extern double gam;

inline double pressure(const double *state) {
  return (gam - 1.0) * (state[3] - 0.5 * (state[1] * state[1] + state[2] * state[2]) / state[0]);
}

// The flux of a state at pressure p in the direction (nx, ny), which may have any length.
inline void flux_along(const double *state, double p, double nx, double ny, double *flux) {
  const double speed = (state[1] * nx + state[2] * ny) / state[0];
  flux[0] = speed * state[0];
  flux[1] = speed * state[1] + p * nx;
  flux[2] = speed * state[2] + p * ny;
  flux[3] = speed * (state[3] + p);
}

inline double fastest_wave(const double *state, double p, double nx, double ny) {
  return fabs((state[1] * nx + state[2] * ny) / state[0]) + sqrt(gam * p / state[0]);
}

// Rusanov's flux from one state to another, across a side with the unit normal (nx, ny).
inline void flux_between(const double *inner, const double *outer, double nx, double ny, double *flux) {
  const double inner_p = pressure(inner), outer_p = pressure(outer);
  double inner_flux[4], outer_flux[4];
  flux_along(inner, inner_p, nx, ny, inner_flux);
  flux_along(outer, outer_p, nx, ny, outer_flux);
  const double wave = fmax(fastest_wave(inner, inner_p, nx, ny), fastest_wave(outer, outer_p, nx, ny));
  for (int field = 0; field < 4; field++)
    flux[field] = 0.5 * (inner_flux[field] + outer_flux[field] + wave * (inner[field] - outer[field]));
}

// An isentropic vortex, which starts in the middle of the unit square and drifts along x at speed 1.
inline void vortex(double x, double y, double time, double *state) {
  const double radius = 0.15;
  const double strength = 0.8;
  const double dx = (x - 0.5 - time) / radius, dy = (y - 0.5) / radius;
  const double swirl = strength * exp(0.5 * (1.0 - dx * dx - dy * dy));
  const double u = 1.0 - swirl * dy, v = swirl * dx;
  const double temperature = 1.0 - 0.5 * (gam - 1.0) / gam * swirl * swirl;
  const double rho = pow(temperature, 1.0 / (gam - 1.0));
  state[0] = rho;
  state[1] = rho * u;
  state[2] = rho * v;
  state[3] = rho * (temperature / (gam - 1.0) + 0.5 * (u * u + v * v));
}
