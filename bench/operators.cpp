// Times operators on one thread: against themselves in CSR, against a plain CSR loop, and with and without pruning.
// usage: operators_seq [SECONDS for each figure]. bench/boundaries.py reads its lines.
#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <random>

#include "op_lib_cpp.h"

#include <lop2/operators.h>

namespace {

using Point = std::array<int, 3>;
using Offsets = std::vector<std::vector<int>>;
using Action = std::function<void()>;

double seconds_for_a_figure = 0.2;

// The best time of each. They take turns, so a slow spell hurts all alike.
std::vector<double> best_times(const std::vector<Action> &actions) {
  using Clock = std::chrono::steady_clock;
  constexpr int TURNS = 20;
  std::vector<double> best(actions.size(), INFINITY);
  for (int turn = 0; turn < TURNS; turn++) {
    for (std::size_t which = 0; which < actions.size(); which++) {
      const Clock::time_point began = Clock::now();
      double taken = 0;
      int calls = 0;
      for (; taken < seconds_for_a_figure / TURNS; calls++) {
        actions[which]();
        taken = std::chrono::duration<double>(Clock::now() - began).count();
      }
      best[which] = std::min(best[which], taken / calls);
    }
  }
  return best;
}

// A cube, or panels that are numbered by the first axis and have no ghosts along it.
struct Grid {
  int panels, n, depth, dim;
  lop2::Block block;
  std::vector<double> start;

  Grid(int panel_count, int side, int ghost_depth, int components)
      : panels(panel_count), n(side), depth(ghost_depth), dim(components), block(box(0), box(depth), "grid"),
        start(block.full().size() * dim) {
    for (std::size_t at = 0; at < start.size(); at++)
      start[at] = std::sin(0.37 * at);
  }

  lop2::Region box(int past) const {
    const lop2::Range along(-past, n + past);
    return {panels ? lop2::Range(0, panels) : along, along, along};
  }
  int width() const { return n + 2 * depth; }
  int size() const { return int(start.size()) / dim; }
  int element(Point p) const { return ((p[0] + (panels ? 0 : depth)) * width() + p[1] + depth) * width() + p[2] + depth; }
  Point point(int at) const {
    return {at / width() / width() - (panels ? 0 : depth), at / width() % width() - depth, at % width() - depth};
  }
  int wrapped(int at) const { return (at + n) % n; }
  int mirrored(int at) const { return at < 0 ? -1 - at : at >= n ? 2 * n - 1 - at : at; }

  op_dat new_dat() { return op_decl_dat(block.points(), dim, "double", start.data(), "u"); }
  std::vector<double> fetch(op_dat dat) const {
    std::vector<double> values(start.size());
    op_fetch_data(dat, values.data());
    return values;
  }
};

struct Csr {
  std::vector<int> rows, starts{0}, columns;
  std::vector<double> weights;

  void add(int column, double weight) { columns.push_back(column), weights.push_back(weight); }
};

using WriteRow = std::function<void(Point, Csr &)>;

Csr matrix_of(const Grid &grid, const lop2::Region &where, const WriteRow &write) {
  Csr csr;
  for (int row = 0; row < grid.size(); row++) {
    const Point p = grid.point(row);
    if (!where.contains({p[0], p[1], p[2]}))
      continue;
    write(p, csr);
    csr.rows.push_back(row);
    csr.starts.push_back(int(csr.columns.size()));
  }
  return csr;
}

template <int dim> [[gnu::noinline]] void plain_loop(const Csr &a, const double *__restrict x, double *__restrict y) {
  for (std::size_t row = 0; row < a.rows.size(); row++) {
    double sum[dim] = {};
    for (int entry = a.starts[row]; entry < a.starts[row + 1]; entry++) {
      for (int c = 0; c < dim; c++)
        sum[c] += a.weights[entry] * x[std::size_t(a.columns[entry]) * dim + c];
    }
    std::copy_n(sum, dim, y + std::size_t(a.rows[row]) * dim);
  }
}

double largest_difference(const std::vector<double> &a, const std::vector<double> &b) {
  double largest = 0;
  for (std::size_t at = 0; at < a.size(); at++)
    largest = std::isnan(a[at] - b[at]) ? INFINITY : std::max(largest, std::fabs(a[at] - b[at]));
  return largest;
}

// No row reads another, so all work in place. Without `add_pieces`, only the matrix is timed.
void compare(const char *title, Grid grid, const lop2::Region &where, const WriteRow &write,
             const std::function<void(const lop2::Operator &)> &add_pieces = nullptr) {
  const Csr csr = matrix_of(grid, where, write);
  std::vector<lop2::Operator> operators{{grid.block.points(), grid.dim, "csr"}};
  operators[0].csr(where, csr.starts, csr.columns, csr.weights);
  if (add_pieces)
    add_pieces(operators.emplace_back(grid.block.points(), grid.dim, "pieces"));

  std::vector<double> by_hand = grid.start;
  const auto loop = grid.dim == 1 ? plain_loop<1> : plain_loop<4>;
  std::vector<Action> actions{[&] { loop(csr, by_hand.data(), by_hand.data()); }};
  std::vector<op_dat> dats;
  for (const lop2::Operator &op : operators)
    actions.push_back([&op, dat = dats.emplace_back(grid.new_dat())] { op.apply(dat); });
  const std::vector<double> seconds = best_times(actions);

  double error = 0;
  for (const op_dat dat : dats)
    error = std::max(error, largest_difference(grid.fetch(dat), by_hand));
  // Each value is read once and written once, and so is a stored matrix.
  const std::size_t values = 2 * sizeof(double) * csr.rows.size() * grid.dim;
  const std::size_t bytes = values + (add_pieces ? 0 : csr.columns.size() * (sizeof(int) + sizeof(double)));
  std::printf("%s|%s|%zu|%zu|%g|%g|%g|%g\n", add_pieces ? "structured" : "irregular", title, csr.rows.size(), bytes,
              seconds.back(), seconds[1], seconds[0], error);
}

void compare_structured() {
  const Grid cube(0, 64, 2, 1);
  const Grid plane(1, 1024, 3, 1);
  const Grid panels(6, 90, 3, 4);
  const auto folded = [](const char *title, const Grid &g, bool wraps) {
    const auto fold = [&](int at) { return wraps ? g.wrapped(at) : g.mirrored(at); };
    compare(title, g, g.block.ghosts(),
            [&](Point p, Csr &csr) { csr.add(g.element({fold(p[0]), fold(p[1]), fold(p[2])}), 1); },
            [&](const lop2::Operator &op) { wraps ? op.periodic(g.block.ghosts()) : op.symmetric(g.block.ghosts()); });
  };
  folded("periodic, 64^3, 2 deep", cube, true);
  folded("symmetric, 64^3, 2 deep", cube, false);
  folded("periodic, 1024^2, 3 deep", plane, true);
  folded("symmetric, 6x90x90, 3 deep, dim 4", panels, false);

  const lop2::Region past_j{{0, 5}, {90, 93}, {0, 90}};
  compare("turned, 6x90x90, 3 deep, dim 4", panels, past_j,
          [&](Point p, Csr &csr) { csr.add(panels.element({p[0] + 1, 89 - p[2], p[1] - 90}), 1); },
          [&](const lop2::Operator &op) { op.mapped(past_j, {{1, 0, 0, 1}, {0, 0, -1, 89}, {0, 1, 0, -90}}); });

  const lop2::Region below{{-2, 0}, {0, 64}, {0, 64}};
  const std::vector<double> weights{6, -8, 3};
  compare("extrapolated from 3 points, 64^3", cube, below,
          [&](Point p, Csr &csr) {
            for (int k = 0; k < 3; k++)
              csr.add(cube.element({p[0] + 2 + k, p[1], p[2]}), weights[k]);
          },
          [&](const lop2::Operator &op) { op.weights(below, {{2, 0, 0}, {3, 0, 0}, {4, 0, 0}}, weights); });
}

// A ghost reads cells near its mirror image.
void compare_irregular() {
  const auto scattered = [](const char *title, const Grid &g, int shortest, int longest) {
    std::mt19937 random(1);
    const auto near = [&](int at) { return std::clamp(g.mirrored(at) + int(random() % 7) - 3, 0, g.n - 1); };
    compare(title, g, g.block.ghosts(), [&](Point p, Csr &csr) {
      for (int left = shortest + int(random() % (longest - shortest + 1)); left > 0; left--)
        csr.add(g.element({g.panels ? p[0] : near(p[0]), near(p[1]), near(p[2])}), 1.0 / left);
    });
  };
  scattered("rows of 6, 6x90x90, dim 4", Grid(6, 90, 3, 4), 6, 6);
  scattered("rows of 30 to 60, 6x90x90", Grid(6, 90, 3, 1), 30, 60);
  scattered("rows of 1 to 9, 64^3", Grid(0, 64, 2, 1), 1, 9);
  scattered("rows of 27, 64^3", Grid(0, 64, 2, 1), 27, 27);
}

// Periodic ghosts, under a stencil that reaches along the axes only.
void compare_pruning(const char *title, Grid grid) {
  Offsets star;
  for (int away = -grid.depth; away <= grid.depth; away++)
    star.insert(star.end(), {{away, 0, 0}, {0, away, 0}, {0, 0, away}});
  const lop2::Operator whole(grid.block.points(), grid.dim, "whole"), pruned(grid.block.points(), grid.dim, "pruned");
  whole.periodic(grid.block.ghosts());
  pruned.periodic(grid.block.ghosts());
  pruned.serves(grid.block.stencil(star, "star"));
  const op_dat all = grid.new_dat(), some = grid.new_dat();
  const std::vector<double> seconds = best_times({[&] { whole.apply(all); }, [&] { pruned.apply(some); }});

  std::vector<double> expected = grid.fetch(all);
  for (int row = 0; row < grid.size(); row++) {
    const Point p = grid.point(row);
    if (std::count_if(p.begin(), p.end(), [&](int at) { return at != grid.wrapped(at); }) > 1)
      std::copy_n(&grid.start[row * grid.dim], grid.dim, &expected[row * grid.dim]);
  }
  std::printf("pruning|%s|%lld|%lld|%g|%g|%g\n", title, whole.build().rows, pruned.build().rows, seconds[0], seconds[1],
              largest_difference(grid.fetch(some), expected));
}

} // namespace

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  if (argc > 1)
    seconds_for_a_figure = std::atof(argv[1]);
  compare_structured();
  compare_irregular();
  compare_pruning("16^3, 3 deep, dim 4", Grid(0, 16, 3, 4));
  compare_pruning("64^3, 3 deep", Grid(0, 64, 3, 1));
  op_exit();
}
