// A ghost continues its panel's grid. That puts it on a grid line of the next panel, but between the cells there.
#pragma once

#include <algorithm>
#include <array>

#include "sphere.h"

struct Donor {
  int panel, j, i;
  double weight;
};

// The six cells of that line that are nearest to a ghost, with Lagrange's weights. Corners have none.
inline std::array<Donor, 6> donors(int n, int panel, int j, int i) {
  const bool is_past_i = i < 0 || i >= n;
  const int across = is_past_i ? i : j, along = is_past_i ? j : i;
  const int next_panel = (panel + (is_past_i ? 1 : 2)) % 3 + (across < 0 ? 3 : 0);
  const int depth = across < 0 ? -1 - across : across - n;
  const int line = panel < 3 ? n - 1 - depth : depth;
  const double at = (atan(on_cube(n, along) / fabs(on_cube(n, across))) + M_PI / 4) / spacing(n) - 0.5;
  const int first = std::clamp(int(at) - 2, 0, n - 6);
  std::array<Donor, 6> found;
  for (int k = 0; k < 6; k++) {
    found[k] = {next_panel, is_past_i ? line : first + k, is_past_i ? first + k : line, 1.0};
    for (int other = 0; other < 6; other++)
      found[k].weight *= other == k ? 1.0 : (at - first - other) / (k - other);
  }
  return found;
}
