// First-order finite volumes for the shallow-water equations, in single precision. The state w is (h, h u, h v).
// A side is its unit normal and then its length.
#pragma once

#include <math.h>

extern float gravity;
extern float dry_depth;    // less water than this does not move
extern float lake_depth;   // in the middle of the lake, whose radius is 1
extern float orbit_radius; // of the lake's middle around that of the bowl

// Thacker's solution: in a parabolic bowl, a lake with a flat, tilted surface circles without changing shape.
inline float orbit_frequency() { return sqrtf(2.0f * gravity * lake_depth); }

inline float exact_depth(const float *at, float time) {
  const float x = at[0] - orbit_radius * cosf(orbit_frequency() * time);
  const float y = at[1] - orbit_radius * sinf(orbit_frequency() * time);
  return fmaxf(lake_depth * (1.0f - x * x - y * y), 0.0f);
}

// From the unit square to the basin.
inline void place_node(const double *x, float *basin_x) {
  const double width = 2.8;
  for (int axis = 0; axis < 2; axis++)
    basin_x[axis] = float(width * (x[axis] - 0.5));
}

inline void fill_cell(const float *a, const float *b, const float *c, float *centre, float *area, float *bed,
                      float *w) {
  for (int axis = 0; axis < 2; axis++)
    centre[axis] = (a[axis] + b[axis] + c[axis]) / 3.0f;
  *area = 0.5f * ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]));
  *bed = lake_depth * (centre[0] * centre[0] + centre[1] * centre[1] - 1.0f);
  w[0] = exact_depth(centre, 0.0f);
  w[1] = 0.0f;
  w[2] = w[0] * orbit_radius * orbit_frequency();
}

inline void measure_side(const float *from, const float *to, float *side) {
  const float dx = to[0] - from[0], dy = to[1] - from[1];
  side[2] = sqrtf(dx * dx + dy * dy);
  side[0] = dy / side[2];
  side[1] = -dx / side[2];
}

inline void velocity(const float *w, float *uv) {
  if (w[0] > dry_depth) {
    uv[0] = w[1] / w[0];
    uv[1] = w[2] / w[0];
  } else {
    uv[0] = 0.0f;
    uv[1] = 0.0f;
  }
}

// The exact flux of a uniform state across a side, along whose normal it moves at `speed`.
inline void state_flux(float h, const float *uv, float speed, const float *side, float *flux) {
  const float pressure = 0.5f * gravity * h * h;
  flux[0] = h * speed;
  flux[1] = flux[0] * uv[0] + pressure * side[0];
  flux[2] = flux[0] * uv[1] + pressure * side[1];
}

// The flux of Harten, Lax and van Leer between two states, of which one may be dry. Returns the fastest wave.
inline float hll_flux(float h1, const float *uv1, float h2, const float *uv2, const float *side, float *flux) {
  const float speed1 = uv1[0] * side[0] + uv1[1] * side[1];
  const float c1 = sqrtf(gravity * h1);
  const float speed2 = uv2[0] * side[0] + uv2[1] * side[1];
  const float c2 = sqrtf(gravity * h2);
  float slowest, fastest;
  if (h1 <= dry_depth) {
    slowest = speed2 - 2.0f * c2;
    fastest = speed2 + c2;
  } else if (h2 <= dry_depth) {
    slowest = speed1 - c1;
    fastest = speed1 + 2.0f * c1;
  } else {
    slowest = speed1 - c1 < speed2 - c2 ? speed1 - c1 : speed2 - c2;
    fastest = speed1 + c1 > speed2 + c2 ? speed1 + c1 : speed2 + c2;
  }

  if (slowest >= 0.0f) {
    state_flux(h1, uv1, speed1, side, flux);
  } else if (fastest <= 0.0f) {
    state_flux(h2, uv2, speed2, side, flux);
  } else {
    float flux1[3], flux2[3];
    state_flux(h1, uv1, speed1, side, flux1);
    state_flux(h2, uv2, speed2, side, flux2);
    const float jump[3] = {h2 - h1, h2 * uv2[0] - h1 * uv1[0], h2 * uv2[1] - h1 * uv1[1]};
    const float per_spread = 1.0f / (fastest - slowest);
    for (int n = 0; n < 3; n++)
      flux[n] = (fastest * flux1[n] - slowest * flux2[n] + slowest * fastest * jump[n]) * per_spread;
  }
  return fastest > -slowest ? fastest : -slowest;
}

// The depth of water that stands above a step in the bed.
inline float depth_above(float h, float step) { return step <= 0.0f ? h : step < h ? h - step : 0.0f; }

// The flux out of cell 1 and into cell 2, by Audusse's hydrostatic reconstruction, which keeps still water still.
// A cell's own pressure sums to zero around it, and is left out.
inline void edge_flux(const float *side, const float *w1, const float *w2, const float *bed1, const float *bed2,
                      float *res1, float *res2, float *rate1, float *rate2) {
  const float h1 = depth_above(w1[0], *bed2 - *bed1);
  const float h2 = depth_above(w2[0], *bed1 - *bed2);
  if (h1 <= dry_depth && h2 <= dry_depth)
    return;

  float uv1[2], uv2[2], flux[3];
  velocity(w1, uv1);
  velocity(w2, uv2);
  const float wave = hll_flux(h1, uv1, h2, uv2, side, flux);

  const float length = side[2];
  res1[0] += length * flux[0];
  res2[0] -= length * flux[0];
  for (int axis = 0; axis < 2; axis++) {
    res1[1 + axis] += length * (flux[1 + axis] - 0.5f * gravity * h1 * h1 * side[axis]);
    res2[1 + axis] -= length * (flux[1 + axis] - 0.5f * gravity * h2 * h2 * side[axis]);
  }
  *rate1 += length * wave;
  *rate2 += length * wave;
}

// Beyond a wall stands the mirror image of the water.
inline void wall_flux(const float *side, const float *w, float *res, float *rate) {
  if (w[0] <= dry_depth)
    return;
  float uv[2], flux[3];
  velocity(w, uv);
  const float speed = uv[0] * side[0] + uv[1] * side[1];
  const float mirrored[2] = {uv[0] - 2.0f * speed * side[0], uv[1] - 2.0f * speed * side[1]};
  *rate += side[2] * hll_flux(w[0], uv, w[0], mirrored, side, flux);
  for (int axis = 0; axis < 2; axis++)
    res[1 + axis] += side[2] * (flux[1 + axis] - 0.5f * gravity * w[0] * w[0] * side[axis]);
}

// The longest step in which no cell can lose more water than it has.
inline void limit_step(const float *area, const float *rate, float *step) {
  if (*rate > 0.0f) {
    const float longest = *area / *rate;
    if (longest < *step)
      *step = longest;
  }
}

inline void advance(const float *step, const float *area, float *w, float *res, float *rate) {
  const float factor = *step / *area;
  for (int n = 0; n < 3; n++) {
    w[n] -= factor * res[n];
    res[n] = 0.0f;
  }
  *rate = 0.0f;
  if (w[0] <= dry_depth) {
    w[0] = w[0] < 0.0f ? 0.0f : w[0];
    w[1] = 0.0f;
    w[2] = 0.0f;
  }
}

// Sums the volume, its two moments, and the volume that is not where Thacker has it.
inline void survey(const float *time, const float *centre, const float *area, const float *w, double *sums) {
  const double volume = double(*area) * w[0];
  sums[0] += volume;
  sums[1] += volume * centre[0];
  sums[2] += volume * centre[1];
  sums[3] += *area * fabsf(w[0] - exact_depth(centre, *time));
}
