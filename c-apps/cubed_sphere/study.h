// The runs that the command line asks for, and the report on them. The benchmark's hand-written version shares this.
#pragma once

#include <array>
#include <vector>

#include "kernels.h"

struct Resolution {
  int n; // cells along a panel's edge
  int steps;

  double step_seconds() const { return DAY / (3 * n); }
  // What `advance` is given in each stage of a step.
  std::array<std::array<double, STAGE>, 5> stages() const;
};

// Summed over the ranks.
struct Results {
  double integrals[INTEGRALS] = {};
  double worst_depth = 0.0;
  double boundary_seconds = 0.0; // to make ready for filling the ghosts
  double solve_seconds = 0.0;
};

// One resolution, or three that double. Collective.
std::vector<Resolution> parse_resolutions(int argc, char **argv);

// Prints the errors, and then the times of one run or the order of several. Stops if a run blew up. Collective.
void report(const std::vector<Resolution> &resolutions, const std::vector<Results> &runs);
