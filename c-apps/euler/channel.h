// A channel with a bump in its floor, as tetrahedra: a lattice whose points are moved at random, and whose boxes are
// each cut into six around a diagonal. An edge-based solver sees only edges and boundary faces.
#pragma once

#include <array>

struct Channel {
  int side; // nodes along each side of the lattice

  using Vector = std::array<double, 3>;

  int nodes() const { return side * side * side; }
  int edges() const { return (2 * side - 1) * (2 * side - 1) * (2 * side - 1) - nodes(); }
  int faces() const { return 12 * (side - 1) * (side - 1); }

  std::array<int, 2> edge_nodes(int edge) const;
  // The area between the two nodes' median-dual volumes, pointing to the second.
  Vector edge_area(int edge) const;

  std::array<int, 3> face_nodes(int face) const;
  // Pointing out of the channel.
  Vector face_area(int face) const;
  // 0 for a wall, -1 for the inlet and 1 for the outlet.
  int face_kind(int face) const;

  // The next mesh of a multigrid cycle, and its node that is nearest to one of these.
  Channel coarser() const { return {(side + 1) / 2}; }
  int parent(int node) const;
};
