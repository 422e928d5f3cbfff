#include "element.h"

#include <algorithm>
#include <array>

#include "../common/run.h"
#include "matrix.h"

int cell_points, side_points;
double TABLE(point_r, CELL_POINTS);
double TABLE(point_s, CELL_POINTS);
double TABLE(point_weight, CELL_POINTS);
int TABLE(side_point, 3 * SIDE_POINTS);
double TABLE(side_fraction, SIDE_POINTS);
double TABLE(weak_r, CELL_POINTS * CELL_POINTS);
double TABLE(weak_s, CELL_POINTS * CELL_POINTS);
double TABLE(lift, CELL_POINTS * 3 * SIDE_POINTS);

namespace {

using Values = std::vector<long double>;

// Names both the monomial r^i s^j, and the point that is i steps along r and j along s.
struct Pair {
  int i, j;
  bool operator==(const Pair &other) const { return i == other.i && j == other.j; }
};

template <class T, class From> void fill(T *&table, const std::vector<From> &values) {
  table = new T[values.size()];
  std::copy(values.begin(), values.end(), table);
}

template <class T, std::size_t Length, class From> void fill(T (&table)[Length], const std::vector<From> &values) {
  app::require(values.size() == Length, "this program was built with -DDG_ORDER for another order");
  std::copy(values.begin(), values.end(), table);
}

// Of r^i s^j over the triangle.
long double integral(int i, int j) { return std::tgamma(i + 1.0L) * std::tgamma(j + 1.0L) / std::tgamma(i + j + 3.0L); }

// Chebyshev's points on [0, 1], which keep interpolation tame at the ends.
Values fractions(int order) {
  Values along;
  for (int k = 0; k <= order; k++)
    along.push_back((1 - std::cos(std::acos(-1.0L) * k / order)) / 2);
  return along;
}

// The mass matrix of a side of length 1.
Matrix side_mass(const Values &along) {
  const int n = int(along.size());
  const Matrix basis = Matrix(n, n, [&](int point, int power) { return std::pow(along[point], power); }).inverse();
  return basis.transposed() * Matrix(n, n, [](int a, int b) { return 1.0L / (a + b + 1); }) * basis;
}

std::vector<int> points_of_sides(const std::vector<Pair> &pairs, int order) {
  std::vector<int> points;
  for (int side = 0; side < 3; side++) {
    for (int k = 0; k <= order; k++) {
      const std::array<Pair, 3> on_each_side = {{{k, 0}, {order - k, k}, {0, order - k}}};
      points.push_back(int(std::find(pairs.begin(), pairs.end(), on_each_side[side]) - pairs.begin()));
    }
  }
  return points;
}

} // namespace

void make_element(int order) {
  cell_points = (order + 1) * (order + 2) / 2;
  side_points = order + 1;
  const int n = cell_points;

  // The grid of Blyth and Pozrikidis, which has the points `along` on each side.
  const Values along = fractions(order);
  std::vector<Pair> pairs;
  Values r, s;
  for (int j = 0; j <= order; j++) {
    for (int i = 0; i + j <= order; i++) {
      pairs.push_back({i, j});
      r.push_back((1 + 2 * along[i] - along[j] - along[order - i - j]) / 3);
      s.push_back((1 + 2 * along[j] - along[i] - along[order - i - j]) / 3);
    }
  }

  // Column k has the monomials' coefficients in the function that is 1 at point k, and 0 at the others.
  const auto monomial = [&](int k, int m) { return std::pow(r[k], pairs[m].i) * std::pow(s[k], pairs[m].j); };
  const Matrix basis = Matrix(n, n, monomial).inverse();
  const auto in_basis = [&](auto integral_of) {
    return basis.transposed() * Matrix(n, n, [&](int a, int b) { return integral_of(pairs[a], pairs[b]); }) * basis;
  };
  const Matrix mass = in_basis([](Pair a, Pair b) { return integral(a.i + b.i, a.j + b.j); });
  const Matrix stiffness_r =
      in_basis([](Pair a, Pair b) { return a.i ? a.i * integral(a.i + b.i - 1, a.j + b.j) : 0; });
  const Matrix stiffness_s =
      in_basis([](Pair a, Pair b) { return a.j ? a.j * integral(a.i + b.i, a.j + b.j - 1) : 0; });

  const std::vector<int> on_sides = points_of_sides(pairs, order);
  const Matrix along_side = side_mass(along);
  const Matrix over_sides(n, 3 * side_points, [&](int point, int column) {
    const auto first = on_sides.begin() + column / side_points * side_points;
    const int k = int(std::find(first, first + side_points, point) - first);
    return k < side_points ? along_side(k, column % side_points) : 0;
  });

  const Matrix inverse_mass = mass.inverse();
  fill(point_r, r);
  fill(point_s, s);
  fill(point_weight, (mass * Matrix(n, 1, [](int, int) { return 1; })).by_rows());
  fill(side_point, on_sides);
  fill(side_fraction, along);
  fill(weak_r, (inverse_mass * stiffness_r).by_rows());
  fill(weak_s, (inverse_mass * stiffness_s).by_rows());
  fill(lift, (inverse_mass * over_sides).by_rows());
}
