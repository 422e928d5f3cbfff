// Kernels whose elements meet in rows that they index at run time, against plain loops.
// test_shared_rows.py reads which bodies ran.
#include <algorithm>

#include "support/whole.h"

using namespace whole;

namespace {

int points = 3, *side_point;

// Enough work for lanes to pay, with a small whole number as its result.
double mixed(double a, double b) {
  for (int round = 0; round < 8; round++) a = sqrt((a + b) * (a + b)) - sqrt(b * b);
  return a + 2 * b;
}

// An edge has its own side of each of its nodes, or a negative one if it has none.
void write_sides(const int *side, const double **u, double **trace) {
  if (side[0] < 0) return;
  for (int k = 0; k < points; k++) {
    const int left = side[0] * points + k, right = side[1] * points + k;
    trace[0][left] = trace[1][right] = mixed(u[0][side_point[left]], u[1][side_point[right]]);
  }
}

void update_sides(const int *side, double *left, double *right) {
  for (int k = 0; side[0] >= 0 && k < points; k++) {
    double &a = left[side[0] * points + k], &b = right[side[1] * points + k];
    const double both = mixed(a, b);
    a = both, b = 1 + both;
  }
}

void add_to_sides(const int *side, const double **u, double **jump, int *counts) {
  for (int k = 0; k < points; k++) {
    const double by = mixed(u[0][k], u[1][k]);
    jump[0][(side[0] & 3) * points + k] += by, jump[1][(side[1] & 3) * points + k] -= by;
    counts[int(by)]++;
  }
}

// Many edges change the same number, so that lanes often have to take their stores back.
void raise_ends(const double *weight, double **level) {
  const double to = mixed(weight[0], weight[1]);
  level[0][0] = std::max(level[0][0], to), level[1][0] = std::max(level[1][0], to + 1);
}

void copy_sides(const int *side, const double **u, double **trace) {
  for (int k = 0; k < 2; k++) trace[k][(side[k] & 3) * 3] += u[1 - k][side[k] & 1];
}

} // namespace

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  static int table[12] = {0, 1, 2, 2, 4, 5, 5, 3, 0, 1, 3, 4};
  side_point = table;
  Grid grid;
  const Set &edges = grid.edges;
  const op_map ends = grid.ends.handle;
  Dat<double> u(grid.nodes, 6, "double", "u"), trace(grid.nodes, 12, "double", "trace");
  Dat<double> level(grid.nodes, 1, "double", "level"), weight(edges, 2, "double", "weight");
  std::vector<int> side(2 * edges.size, -1);
  for (int at = 0; at < 4 * Grid::side * Grid::side; at++) side[at] = at % 2 * 2 + at / 2 % 2;
  const op_dat sides = op_decl_dat(edges.handle, 2, "int", side.data() + 2 * edges.first, "sides");

  grid.on_each_partition([&] {
    const auto for_edges = [&](auto kernel) {
      for (int edge = 0; edge < edges.size; edge++) {
        const double *from[] = {u[grid.ends(edge, 0)], u[grid.ends(edge, 1)]};
        double *to[] = {trace[grid.ends(edge, 0)], trace[grid.ends(edge, 1)]};
        kernel(&side[2 * edge], from, to);
      }
    };
    for_edges(write_sides);
    op_par_loop(write_sides, "write", edges.handle, op_arg_dat(sides, -1, OP_ID, 2, "int", OP_READ),
                op_arg_dat(u.handle, -2, ends, 6, "double", OP_READ), op_arg_dat(trace.handle, -2, ends, 12, "double", OP_WRITE));
    trace.check();

    for_edges([](const int *own, const double **, double **to) { update_sides(own, to[0], to[1]); });
    op_par_loop(update_sides, "update", edges.handle, op_arg_dat(sides, -1, OP_ID, 2, "int", OP_READ),
                op_arg_dat(trace.handle, 0, ends, 4 * points, "double", OP_RW),
                op_arg_dat(trace.handle, 1, ends, 4 * points, "double", OP_RW));
    trace.check();

    int expected[60] = {}, counts[60] = {};
    for_edges([&](const int *own, const double **from, double **to) { add_to_sides(own, from, to, expected); });
    op_par_loop(add_to_sides, "add", edges.handle, op_arg_dat(sides, -1, OP_ID, 2, "int", OP_READ),
                op_arg_dat(u.handle, -2, ends, 6, "double", OP_READ), op_arg_dat(trace.handle, -2, ends, 12, "double", OP_INC),
                op_arg_gbl(counts, 60, "int", OP_INC));
    trace.check();
    CHECK(std::equal(counts, counts + 60, expected));

    for (int call = 0; call < 6; call++) {
      for_edges(copy_sides);
      op_par_loop(copy_sides, "copy", edges.handle, op_arg_dat(sides, -1, OP_ID, 2, "int", OP_READ),
                  op_arg_dat(u.handle, -2, ends, 6, "double", OP_READ), op_arg_dat(trace.handle, -2, ends, 12, "double", OP_INC));
    }
    trace.check();

    for (int edge = 0; edge < edges.size; edge++) {
      double *levels[] = {level[grid.ends(edge, 0)], level[grid.ends(edge, 1)]};
      raise_ends(weight[edge], levels);
    }
    op_par_loop(raise_ends, "raise", edges.handle, op_arg_dat(weight.handle, -1, OP_ID, 2, "double", OP_READ),
                op_arg_dat(level.handle, -2, ends, 1, "double", OP_RW));
    level.check();
  });
  op_exit();
}
