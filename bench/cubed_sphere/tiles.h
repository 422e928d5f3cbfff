// Cuts the panels into tiles, deals those to the ranks, and lays a tile out in memory with its ghosts.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "../../c-apps/cubed_sphere/kernels.h"

// The cells [j0, j1) x [i0, i1) of a panel.
struct Box {
  int panel, j0, j1, i0, i1;

  int width() const { return i1 - i0; }
  int cells() const { return std::max(j1 - j0, 0) * std::max(width(), 0); }
  Box within(const Box &other) const {
    if (panel != other.panel)
      return {};
    return {panel, std::max(j0, other.j0), std::min(j1, other.j1), std::max(i0, other.i0), std::min(i1, other.i1)};
  }
};

// A box whose states lie row by row in a rank's array, from `start`.
struct Patch {
  Box box;
  std::size_t start;

  std::size_t at(int j, int i) const { return start + (std::size_t(j - box.j0) * box.width() + (i - box.i0)) * STATE; }
};

struct Tile {
  Box box;
  int rank;
  Patch stored; // with its ghosts, on that rank
};

// Every rank gets as many tiles as any other, and they are as square as their number allows.
inline std::vector<Tile> make_tiles(int n, int ranks) {
  const int on_a_panel = ranks / std::gcd(ranks, PANELS);
  const int on_a_rank = PANELS * on_a_panel / ranks;
  int columns = int(sqrt(on_a_panel));
  while (on_a_panel % columns != 0)
    columns--;
  const int rows = on_a_panel / columns;
  std::vector<Tile> tiles;
  for (int t = 0; t < PANELS * on_a_panel; t++) {
    const int row = t % on_a_panel / columns, column = t % columns;
    const Box box{t / on_a_panel, n * row / rows, n * (row + 1) / rows, n * column / columns, n * (column + 1) / columns};
    if (box.cells() > 0)
      tiles.push_back({box, t / on_a_rank, {{box.panel, box.j0 - REACH, box.j1 + REACH, box.i0 - REACH, box.i1 + REACH}, 0}});
  }
  return tiles;
}
