#include "channel.h"

#include <algorithm>
#include <vector>

#include "../common/noise.h"

namespace {

using Vector = Channel::Vector;
using Point = std::array<int, 3>; // of the lattice

constexpr double length = 2.0, bump_height = 0.08, bump_radius = 0.6; // the cross-section is the unit square

template <class T> std::array<T, 3> operator+(const std::array<T, 3> &a, const std::array<T, 3> &b) {
  return {a[0] + b[0], a[1] + b[1], a[2] + b[2]};
}

template <class T> std::array<T, 3> operator-(const std::array<T, 3> &a, const std::array<T, 3> &b) {
  return {a[0] - b[0], a[1] - b[1], a[2] - b[2]};
}

Vector operator*(double factor, const Vector &a) { return {factor * a[0], factor * a[1], factor * a[2]}; }

template <class T> std::array<T, 3> cross(const std::array<T, 3> &a, const std::array<T, 3> &b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

int node_at(const Point &p, int side) { return (p[2] * side + p[1]) * side + p[0]; }

bool is_inside(const Point &p, int side) {
  return std::min({p[0], p[1], p[2]}) >= 0 && std::max({p[0], p[1], p[2]}) < side;
}

Vector position(const Point &p, int side) {
  const std::uint64_t noise = app::mix(node_at(p, side));
  const double x = length * (app::jittered(p[0], side, noise, 0) - 0.5);
  const double y = app::jittered(p[1], side, noise, 1), z = app::jittered(p[2], side, noise, 2);
  const double nearness = std::max(1.0 - (x * x + y * y) * (1.0 / (bump_radius * bump_radius)), 0.0);
  return {x, y, z + (1.0 - z) * bump_height * nearness * nearness * nearness};
}

// Each point has an edge to the other corners of the box that starts at it. A direction has a bit for each axis.
Point step(int direction) { return {direction & 1, direction >> 1 & 1, direction >> 2}; }

bool are_joined(const Point &a, const Point &b) {
  const Point d = b - a;
  return std::max({d[0], d[1], d[2], 0}) - std::min({d[0], d[1], d[2], 0}) == 1;
}

// The points that make tetrahedra with the edge from the origin to `end`, anticlockwise around it.
std::vector<Point> ring_around(const Point &end) {
  std::vector<Point> left;
  for (int n = 0; n < 27; n++) {
    const Point p = {n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1};
    if (are_joined(p, Point{}) && are_joined(p, end))
      left.push_back(p);
  }
  for (auto last = left.begin(); last + 1 != left.end(); ++last) {
    const auto follows = [&](const Point &p) {
      const Point turn = cross(*last, p);
      return are_joined(*last, p) && turn[0] * end[0] + turn[1] * end[1] + turn[2] * end[2] > 0;
    };
    std::iter_swap(last + 1, std::find_if(last + 1, left.end(), follows));
  }
  return left;
}

struct Edge {
  Point from;
  int direction;
};

// Edges are in the order of their first points. The last point along an axis has none that go further.
Edge find_edge(int edge, int side) {
  const int reach = 2 * side - 1;
  const auto choices = [side](int at) { return at < side - 1 ? 2 : 1; };
  const auto split = [&edge](int each) {
    const int whole = edge / each;
    edge -= whole * each;
    return whole;
  };
  const int k = split(reach * reach * 2 - side * side);
  const int j = split(reach * 2 * choices(k) - side);
  const int i = split(2 * choices(j) * choices(k) - 1);
  const int blocked = (choices(i) & 1) | (choices(j) & 1) << 1 | (choices(k) & 1) << 2;
  int direction = 1;
  while ((direction & blocked) || edge-- > 0)
    direction++;
  return {{i, j, k}, direction};
}

// Which of the lattice's six sides a face is on: twice the axis, and one more at its far end.
int side_of(int face, int side) { return face / (2 * (side - 1) * (side - 1)); }

// Anticlockwise, seen from outside.
std::array<Point, 3> face_corners(int face, int side) {
  const int axis = side_of(face, side) / 2, first = (axis + 1) % 3, second = (axis + 2) % 3;
  const bool is_far = side_of(face, side) % 2;
  const bool is_upper = face % 2;
  Point corner;
  corner[axis] = is_far ? side - 1 : 0;
  corner[std::min(first, second)] = face / 2 % (side - 1);
  corner[std::max(first, second)] = face / 2 / (side - 1) % (side - 1);
  const Point beside = corner + step(1 << (is_upper ? second : first));
  const Point opposite = corner + step(1 << first | 1 << second);
  if (is_far == is_upper)
    return {corner, opposite, beside};
  return {corner, beside, opposite};
}

} // namespace

std::array<int, 2> Channel::edge_nodes(int edge) const {
  const auto [from, direction] = find_edge(edge, side);
  return {node_at(from, side), node_at(from + step(direction), side)};
}

// A tetrahedron's part is a sixth of the triangle from the edge's middle to its other two corners.
Vector Channel::edge_area(int edge) const {
  static const std::array<std::vector<Point>, 7> rings = [] {
    std::array<std::vector<Point>, 7> all;
    for (int direction = 1; direction <= 7; direction++)
      all[direction - 1] = ring_around(step(direction));
    return all;
  }();
  const auto [from, direction] = find_edge(edge, side);
  const std::vector<Point> &ring = rings[direction - 1];
  const Vector middle = 0.5 * (position(from, side) + position(from + step(direction), side));

  std::array<Vector, 6> spokes{}; // zero for a point outside the channel
  for (std::size_t n = 0; n < ring.size(); n++) {
    if (is_inside(from + ring[n], side))
      spokes[n] = position(from + ring[n], side) - middle;
  }
  Vector sum = cross(spokes[ring.size() - 1], spokes[0]);
  for (std::size_t n = 1; n < ring.size(); n++)
    sum = sum + cross(spokes[n - 1], spokes[n]);
  return 1.0 / 12.0 * sum;
}

std::array<int, 3> Channel::face_nodes(int face) const {
  const auto [a, b, c] = face_corners(face, side);
  return {node_at(a, side), node_at(b, side), node_at(c, side)};
}

Vector Channel::face_area(int face) const {
  const auto [a, b, c] = face_corners(face, side);
  return 0.5 * cross(position(b, side) - position(a, side), position(c, side) - position(a, side));
}

int Channel::face_kind(int face) const { return side_of(face, side) < 2 ? 2 * side_of(face, side) - 1 : 0; }

int Channel::parent(int node) const {
  const int coarse_side = coarser().side;
  const auto nearest = [&](int at) { return (2 * at * (coarse_side - 1) + side - 1) / (2 * (side - 1)); };
  return node_at({nearest(node % side), nearest(node / side % side), nearest(node / side / side)}, coarse_side);
}
