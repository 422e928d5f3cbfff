// A mesh of triangles on the unit square: a lattice whose points are moved and whose squares are cut at random.
// A node has from four to eight neighbours.
#pragma once

#include <array>

namespace app {

struct Triangles {
  int side;              // nodes along each side
  bool shuffled = false; // numbered at random, as an unordered mesher would

  // Going from the first node to the second, the first cell is on the left.
  struct Edge {
    std::array<int, 2> nodes, cells;
  };

  int nodes() const { return side * side; }
  int cells() const { return 2 * squares() * squares(); }
  int inner_edges() const { return (3 * squares() - 2) * squares(); }
  int boundary_edges() const { return 4 * squares(); }

  std::array<double, 2> position(int node) const;
  // Anticlockwise.
  std::array<int, 3> corners(int cell) const;
  Edge inner_edge(int edge) const;
  // Its second cell is -1. Each node of the boundary is the first of one edge.
  Edge boundary_edge(int edge) const;

private:
  struct Square;
  int squares() const { return side - 1; }
  Square square(int i, int j) const;
};

} // namespace app
