// The shallow-water equations on a rotating sphere, by fifth-order upwind differences at the cells' centres.
// A state is a Cartesian velocity and a depth, so its components mean the same on every panel.
#pragma once

#include "sphere.h"

constexpr int DEPTH = 3, STATE = 4;

// A cell, and then its neighbours at -1, 1, -2, 2, -3 and 3: first in i, and then in j.
constexpr int CROSS = 1 + 4 * REACH;

// Williamson's second case, with the axis tilted so that the jet crosses four of the cube's corners.
constexpr double DAY = 86400.0;
constexpr double GRAVITY = 9.80616;
constexpr double SPIN = 7.292e-5;
constexpr double JET = 2.0 * M_PI * RADIUS / (12.0 * DAY);
constexpr double GEOPOTENTIAL = 2.94e4;
constexpr double AXIS[3] = {-M_SQRT1_2, 0.0, M_SQRT1_2};

inline double sine_of_latitude(const double *up) { return AXIS[0] * up[0] + AXIS[1] * up[1] + AXIS[2] * up[2]; }

inline void steady_flow(const double *frame, double *q) {
  const double *up = frame + UP;
  const double sine = sine_of_latitude(up);
  for (int c = 0; c < 3; c++)
    q[c] = JET * (AXIS[(c + 1) % 3] * up[(c + 2) % 3] - AXIS[(c + 2) % 3] * up[(c + 1) % 3]);
  q[DEPTH] = (GEOPOTENTIAL - (RADIUS * SPIN + 0.5 * JET) * JET * sine * sine) / GRAVITY;
}

// The sixth-order derivative of component c, given the six neighbours on a line.
inline double slope(const double *const *line, int c) {
  return 0.75 * (line[1][c] - line[0][c]) - 0.15 * (line[3][c] - line[2][c]) + 1.0 / 60.0 * (line[5][c] - line[4][c]);
}

// What upwinding adds to that, for a wave that crosses a cell in unit time.
inline double upwinding(const double *centre, const double *const *line, int c) {
  return 0.25 * (line[1][c] + line[0][c]) - 0.1 * (line[3][c] + line[2][c]) + 1.0 / 60.0 * (line[5][c] + line[4][c]) -
         1.0 / 3.0 * centre[c];
}

// The rate at which a cell's state changes. The fastest wave crosses `crossings` cells in a second.
inline void tendency(const double *const *q, const double *frame, double crossings, double *rate) {
  const double *here = q[0], *const *line_i = q + 1, *const *line_j = q + 1 + 2 * REACH;
  const double *up = frame + UP, *gradient_i = frame + GRADIENT_I, *gradient_j = frame + GRADIENT_J;
  const double speed_i = dot(here, gradient_i), speed_j = dot(here, gradient_j);
  double slope_i[STATE], slope_j[STATE];
  for (int c = 0; c < STATE; c++) {
    slope_i[c] = slope(line_i, c);
    slope_j[c] = slope(line_j, c);
    rate[c] = crossings * (upwinding(here, line_i, c) + upwinding(here, line_j, c)) -
              (speed_i * slope_i[c] + speed_j * slope_j[c]);
  }
  rate[DEPTH] -= here[DEPTH] * (dot(slope_i, gradient_i) + dot(slope_j, gradient_j));

  const double coriolis = 2.0 * SPIN * sine_of_latitude(up);
  for (int c = 0; c < 3; c++) {
    rate[c] -= GRAVITY * (slope_i[DEPTH] * gradient_i[c] + slope_j[DEPTH] * gradient_j[c]) +
               coriolis * (up[(c + 1) % 3] * here[(c + 2) % 3] - up[(c + 2) % 3] * here[(c + 1) % 3]);
  }
  // The sphere bears whatever would lift the flow off it.
  const double lift = dot(rate, up);
  for (int c = 0; c < 3; c++)
    rate[c] -= lift * up[c];
}

// What a stage of a low-storage Runge-Kutta scheme is given.
constexpr int KEPT = 0, SECONDS = 1, CROSSINGS = 2, STAGE = 3;

// One such stage. `trend` carries the earlier stages' tendencies.
inline void advance(const double *stage, const double **q, const double *frame, double *trend, double *next) {
  double rate[STATE];
  tendency(q, frame, stage[CROSSINGS], rate);
  for (int c = 0; c < STATE; c++) {
    const double sum = stage[KEPT] * trend[c] + rate[c];
    rate[c] = q[0][c] + stage[SECONDS] * sum;
    trend[c] = sum;
  }
  for (int c = 0; c < STATE; c++)
    next[c] = rate[c];
}

// Integrals of squares: of the errors, and of the steady flow itself.
constexpr int DEPTH_ERROR = 0, DEPTH_NORM = 1, VELOCITY_ERROR = 2, VELOCITY_NORM = 3, INTEGRALS = 4;

inline void compare(const double *frame, const double *q, double *integrals, double *worst_depth) {
  double exact[STATE], error[STATE];
  steady_flow(frame, exact);
  for (int c = 0; c < STATE; c++)
    error[c] = q[c] - exact[c];
  const double area = cell_area(frame);
  integrals[DEPTH_ERROR] += area * error[DEPTH] * error[DEPTH];
  integrals[DEPTH_NORM] += area * exact[DEPTH] * exact[DEPTH];
  integrals[VELOCITY_ERROR] += area * dot(error, error);
  integrals[VELOCITY_NORM] += area * dot(exact, exact);
  *worst_depth = fmax(*worst_depth, fabs(error[DEPTH]));
}
