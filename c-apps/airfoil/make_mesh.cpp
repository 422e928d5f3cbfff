// The NACA 0012 C-mesh. A rectangle of the complex plane, whose floor is the square root of the wing's
// outline, is squared. Each row is a function of its index, so a rank makes only its own.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <complex>
#include <cstdio>

#include "../common/ranks.h"
#include "../common/shuffle.h"
#include "mesh.h"
#include "replace_file.h"
#include "spline.h"

namespace {

using Row = std::array<int, 4>;

constexpr int decimals = 6;
constexpr double half_width = 3, height = 3;
constexpr int wall = 1, far_field = 2;

// Point i of n + 1, evenly spaced. Many coordinates lie halfway between two six-decimal numbers, so the
// mesh would depend on the compiler if it could fuse this multiply and add.
double between(double first, double last, int i, int n) {
  const volatile double offset = i * ((last - first) / n);
  return i == n ? last : first + offset;
}

// The benchmark's coordinates are those that its text file holds.
double rounded(double value) {
  char text[32];
  const char *end = std::to_chars(text, text + sizeof text, value, std::chars_format::fixed, decimals).ptr;
  std::from_chars(text, end, value);
  return value;
}

Spline unwrapped_outline() {
  constexpr int steps = 99;
  constexpr double focus = 0.0077; // just behind the nose
  std::vector<double> x(2 * steps + 1), y(x.size());
  for (int k = 0; k <= steps; ++k) {
    const double s = std::pow(std::sin(between(0, M_PI / 2, k, steps)), 2);
    const double taper = (((-0.105174696 * s + 0.291984971) * s - 0.357907906) * s - 0.127125232) * s;
    const double thickness = k == steps ? 0 : 0.594689181 * (0.298222773 * std::sqrt(s) + taper);
    const std::complex<double> root = std::sqrt(std::complex<double>(s - focus, thickness));
    x[steps - k] = -root.real();
    x[steps + k] = root.real();
    y[steps - k] = y[steps + k] = root.imag();
  }
  return {x, y};
}

class CMesh {
public:
  explicit CMesh(const Grid &grid) : wake_(grid.along), columns_(3 * grid.along), layers_(grid.outward) {
    const Spline outline = unwrapped_outline();
    floor_.resize(columns_ + 1);
    for (int i = wake_ + 1; i < 2 * wake_; ++i)
      floor_[i] = outline(between(-half_width, half_width, i, columns_));
    if (grid.shuffled) {
      node_order_ = {counts().nodes, 1};
      cell_order_ = {counts().cells, 2};
      edge_order_ = {counts().edges, 3};
    }
  }

  MeshCounts counts() const {
    return {(columns_ + 1) * (layers_ + 1), columns_ * layers_,
            wake_ + columns_ * (layers_ - 1) + (columns_ - 1) * layers_, wake_ + 2 * layers_ + columns_};
  }

  std::array<double, 2> node(int index) const {
    const auto [j, i] = divide(node_order_.backward(index), columns_ + 1);
    const double re = between(-half_width, half_width, i, columns_), im = between(floor_[i], height, j, layers_);
    const volatile double im_squared = im * im;
    return {rounded(std::fma(re, re, -im_squared)), rounded(2 * re * im)};
  }

  Row cell(int index) const {
    const auto [j, i] = divide(cell_order_.backward(index), columns_);
    return {node_at(i, j), node_at(i + 1, j), node_at(i + 1, j + 1), node_at(i, j + 1)};
  }

  // Cell by cell: the edge across the wake, the one above and the one to the right, of those that it has.
  Row edge(int index) const {
    index = edge_order_.backward(index);
    const int per_wake_cell = layers_ > 1 ? 3 : 2;
    if (index < per_wake_cell * wake_) {
      const auto [i, which] = divide(index, per_wake_cell);
      return which == 0 ? wake_edge(i) : which == per_wake_cell - 1 ? right_edge(i, 0) : upper_edge(i, 0);
    }
    const auto [j, k] = divide(index - wake_, 2 * columns_ - 1);
    if (j == layers_ - 1)
      return right_edge(k, j);
    return k % 2 == 0 ? upper_edge(k / 2, j) : right_edge(k / 2, j);
  }

  // Along the wing, then round the far field: up the right side, back along the top and down the left.
  Row bedge(int index) const {
    if (const int i = wake_ + index; i < 2 * wake_)
      return {node_at(i + 1, 0), node_at(i, 0), cell_at(i, 0), wall};
    if (const int j = index - wake_; j < layers_)
      return {node_at(columns_, j + 1), node_at(columns_, j), cell_at(columns_ - 1, j), far_field};
    const int left = counts().bedges - 1 - index;
    if (const int i = left - layers_; i >= 0)
      return {node_at(i, layers_), node_at(i + 1, layers_), cell_at(i, layers_ - 1), far_field};
    return {node_at(0, left), node_at(0, left + 1), cell_at(0, left), far_field};
  }

private:
  static std::pair<int, int> divide(int n, int by) { return {n / by, n % by}; }

  int node_at(int i, int j) const { return node_order_.forward(i + j * (columns_ + 1)); }
  int cell_at(int i, int j) const { return cell_order_.forward(i + j * columns_); }

  Row wake_edge(int i) const { return {node_at(i, 0), node_at(i + 1, 0), cell_at(columns_ - 1 - i, 0), cell_at(i, 0)}; }
  Row upper_edge(int i, int j) const {
    return {node_at(i, j + 1), node_at(i + 1, j + 1), cell_at(i, j), cell_at(i, j + 1)};
  }
  Row right_edge(int i, int j) const {
    return {node_at(i + 1, j), node_at(i + 1, j + 1), cell_at(i + 1, j), cell_at(i, j)};
  }

  int wake_, columns_, layers_;
  std::vector<double> floor_;
  app::Shuffle node_order_, cell_order_, edge_order_;
};

void write_row(std::FILE *file, const Row &row) { std::fprintf(file, "%d %d %d %d\n", row[0], row[1], row[2], row[3]); }

void write_rows(std::FILE *file, const CMesh &mesh) {
  const MeshCounts total = mesh.counts();
  write_row(file, {total.nodes, total.cells, total.edges, total.bedges});
  for (int i = 0; i < total.nodes; ++i) {
    const auto [x, y] = mesh.node(i);
    std::fprintf(file, "%.*f %.*f\n", decimals, x, decimals, y);
  }
  for (int i = 0; i < total.cells; ++i)
    write_row(file, mesh.cell(i));
  for (int i = 0; i < total.edges; ++i)
    write_row(file, mesh.edge(i));
  for (int i = 0; i < total.bedges; ++i)
    write_row(file, mesh.bedge(i));
}

} // namespace

MeshPart make_mesh(const Grid &grid) {
  MeshPart part;
  app::together([&] {
    const CMesh mesh(grid);
    part.total = mesh.counts();
    const app::Rows nodes = app::my_rows(part.total.nodes), cells = app::my_rows(part.total.cells),
                    edges = app::my_rows(part.total.edges), bedges = app::my_rows(part.total.bedges);
    part.reserve(nodes.count(), cells.count(), edges.count());
    for (int i = nodes.begin; i < nodes.end; ++i)
      part.add_node(mesh.node(i));
    for (int i = cells.begin; i < cells.end; ++i)
      part.add_cell(mesh.cell(i));
    for (int i = edges.begin; i < edges.end; ++i)
      part.add_edge(mesh.edge(i));
    for (int i = bedges.begin; i < bedges.end; ++i)
      part.add_bedge(mesh.bedge(i));
  });
  return part;
}

void write_mesh(const Grid &grid, const std::string &path) {
  app::together([&] {
    if (app::is_root())
      replace_file(path, [&](std::FILE *file) { write_rows(file, CMesh(grid)); });
  });
}
