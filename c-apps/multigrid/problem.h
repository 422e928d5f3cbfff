// HPCG's matrix, on the points (k, j, i) inside a cube: 26 on the diagonal, and -1 for each of the 26 neighbours.
// The benchmark's hand-written version shares this.
#pragma once

#include <math.h>

#include <string>
#include <vector>

#include "../common/flags.h"
#include "../common/ranks.h"

constexpr double DIAGONAL = 26.0;
// A level's matrix leaves out the square of its spacing, which is four times as large on the next.
constexpr double COARSENING = 4.0;
// The residual at which a solve ends, over the first.
constexpr double TOLERANCE = 1e-10;
constexpr int USUAL_ITERATIONS = 50;

// The right-hand side is made from this. Unlike HPCG's ones, it shows if two points or axes are confused.
inline double exact_solution(int k, int j, int i) { return 1.0 + 0.5 * sin(0.1 * k + 0.2 * j + 0.3 * i); }

struct Cube {
  int size = 64; // the walls are at 0 and here
  int levels = 4;

  std::vector<app::Flag> flags() {
    using Value = const std::string &;
    return {{"--size", "N", "intervals along an edge, which give (N - 1)^3 unknowns (default 64)",
             [this](Value v) { size = app::int_between(v, 2, 1024); }},
            {"--levels", "N", "levels of multigrid (default 4)", [this](Value v) { levels = app::int_between(v, 1, 10); }}};
  }

  // Stops unless the coarsest level has unknowns, and the same walls as the others. Collective.
  void check() const {
    app::together([this] {
      const int step = 1 << (levels - 1);
      if (size % step != 0 || size == step)
        throw app::Error("--size " + std::to_string(size) + " does not suit --levels " + std::to_string(levels) +
                         ": it must be a multiple of " + std::to_string(step) + ", and at least " +
                         std::to_string(2 * step));
    });
  }
};
