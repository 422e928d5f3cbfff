#include "triangles.h"

#include "noise.h"

namespace app {

// Its nodes, and the cell along each of its sides.
struct Triangles::Square {
  int south_west, south_east, north_east, north_west;
  bool rising; // whether its diagonal starts in the south-west
  int south, north, west, east;
};

Triangles::Square Triangles::square(int i, int j) const {
  const int node = j * side + i;
  const int south = 2 * (j * squares() + i);
  const int north = south + 1;
  const bool rising = mix(node) >> 63;
  return {node, node + 1, node + side + 1, node + side, rising, south, north, rising ? north : south,
          rising ? south : north};
}

std::array<double, 2> Triangles::position(int node) const {
  return {jittered(node % side, side, mix(node), 0), jittered(node / side, side, mix(node), 1)};
}

std::array<int, 3> Triangles::corners(int cell) const {
  const Square s = square(cell / 2 % squares(), cell / 2 / squares());
  if (cell == s.south)
    return {s.south_west, s.south_east, s.rising ? s.north_east : s.north_west};
  return {s.north_east, s.north_west, s.rising ? s.south_west : s.south_east};
}

// Square by square: the south side, the diagonal and the east side, less those on the boundary.
Triangles::Edge Triangles::inner_edge(int edge) const {
  const int first_row = 2 * squares() - 1, other_rows = 3 * squares() - 1;
  const bool is_in_first_row = edge < first_row;
  const int j = is_in_first_row ? 0 : 1 + (edge - first_row) / other_rows;
  const int in_row = is_in_first_row ? edge : (edge - first_row) % other_rows;
  const int i = is_in_first_row ? in_row / 2 : in_row / 3;

  const Square s = square(i, j);
  switch (is_in_first_row ? 1 + in_row % 2 : in_row % 3) {
  case 0:
    return {{s.south_west, s.south_east}, {s.south, square(i, j - 1).north}};
  case 1:
    if (s.rising)
      return {{s.north_east, s.south_west}, {s.south, s.north}};
    return {{s.south_east, s.north_west}, {s.south, s.north}};
  default:
    return {{s.south_east, s.north_east}, {s.east, square(i + 1, j).west}};
  }
}

Triangles::Edge Triangles::boundary_edge(int edge) const {
  const int along = edge % squares();
  const int last = squares() - 1;
  const Square south = square(along, 0), east = square(last, along);
  const Square north = square(along, last), west = square(0, along);
  const Edge on_each_side[] = {{{south.south_west, south.south_east}, {south.south, -1}},
                               {{east.south_east, east.north_east}, {east.east, -1}},
                               {{north.north_east, north.north_west}, {north.north, -1}},
                               {{west.north_west, west.south_west}, {west.west, -1}}};
  return on_each_side[edge / squares()];
}

} // namespace app
