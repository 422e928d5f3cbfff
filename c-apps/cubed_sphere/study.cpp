#include "study.h"

#include <algorithm>
#include <cstdio>
#include <string>

#include "../common/flags.h"
#include "../common/ranks.h"

namespace {

double depth_error(const Results &results) {
  return sqrt(results.integrals[DEPTH_ERROR] / results.integrals[DEPTH_NORM]);
}

double velocity_error(const Results &results) {
  return sqrt(results.integrals[VELOCITY_ERROR] / results.integrals[VELOCITY_NORM]);
}

void print_errors(const Resolution &resolution, const Results &results) {
  std::printf("6x%dx%d cells, %d steps, %.4g days: depth error %.6e (at most %.3e m), velocity error %.6e\n",
              resolution.n, resolution.n, resolution.steps, resolution.steps * resolution.step_seconds() / DAY,
              depth_error(results), results.worst_depth, velocity_error(results));
}

// The lowest that either error shows, from any resolution to the next.
double order(const std::vector<Results> &runs) {
  double least_gain = INFINITY;
  for (std::size_t fine = 1; fine < runs.size(); fine++) {
    for (const auto error : {depth_error, velocity_error})
      least_gain = std::min(least_gain, error(runs[fine - 1]) / error(runs[fine]));
  }
  return log2(least_gain);
}

} // namespace

// Carpenter and Kennedy's scheme, of fourth order.
std::array<std::array<double, STAGE>, 5> Resolution::stages() const {
  const double kept[] = {0.0, -567301805773.0 / 1357537059087.0, -2404267990393.0 / 2016746695238.0,
                         -3550918686646.0 / 2091501179385.0, -1275806237668.0 / 842570457699.0};
  const double share[] = {1432997174477.0 / 9575080441755.0, 5161836677717.0 / 13612068292357.0,
                          1720146321549.0 / 2090206949498.0, 3134564353537.0 / 4481467310338.0,
                          2277821191437.0 / 14882151754819.0};
  std::array<std::array<double, STAGE>, 5> stages;
  for (std::size_t s = 0; s < stages.size(); s++) {
    stages[s][KEPT] = kept[s];
    stages[s][SECONDS] = share[s] * step_seconds();
    stages[s][CROSSINGS] = (JET + sqrt(GEOPOTENTIAL)) / (RADIUS * spacing(n));
  }
  return stages;
}

std::vector<Resolution> parse_resolutions(int argc, char **argv) {
  int n = 0;
  int steps = 0;
  using Value = const std::string &;
  app::parse_flags(argc, argv, "Solves steady geostrophic flow on three cubed spheres, and finds the order of accuracy.",
                   {{"--size", "N", "solve only on 6 x N x N cells, and time that",
                     [&](Value v) { n = app::int_between(v, 8, 8000); }},
                    {"--iters", "N", "with --size: time steps (default: a day's, 3 for each cell along an edge)",
                     [&](Value v) { steps = app::positive_int(v); }}});
  app::together([&] {
    if (steps && !n)
      throw app::Error("--iters needs --size");
  });
  if (n)
    return {{n, steps ? steps : 3 * n}};
  return {{10, 30}, {20, 60}, {40, 120}};
}

void report(const std::vector<Resolution> &resolutions, const std::vector<Results> &runs) {
  for (std::size_t run = 0; run < runs.size(); run++) {
    if (app::is_root())
      print_errors(resolutions[run], runs[run]);
    app::together([&] {
      if (!(depth_error(runs[run]) < 1.0))
        throw app::Error("the flow blew up");
    });
  }
  if (!app::is_root())
    return;
  if (runs.size() > 1)
    std::printf("order %.3f\n", order(runs));
  else
    std::printf("boundary_seconds %.6f\nerror %.16e\nsolve_seconds %.6f\n", runs[0].boundary_seconds,
                depth_error(runs[0]), runs[0].solve_seconds);
}
