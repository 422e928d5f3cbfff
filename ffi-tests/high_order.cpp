// Kernels with long rows and dense loops, against plain loops: `high_order [ORDER]`.
// test_high_order.py reads which bodies ran, and compares the bits of several runs.
#include "support/whole.h"

using namespace whole;

namespace {

constexpr int MOST = 15;
int points_of_order[5] = {1, 3, 6, 10, MOST}, points, side_point[2 * MOST];
double *derivative;

void combine(const int *order, const double *scale, const double *from, double *to) {
  const int n = points_of_order[*order];
  for (int i = 0; i < n; i++) to[i] = scale[0] * from[i] - scale[1] * to[i];
}

void differentiate(const double *from, double *to) {
  for (int i = 0; i < points; i++) {
    double sum = 0;
    for (int j = 0; j < points; j++) sum += derivative[i * points + j] * from[j];
    to[i] += sum;
  }
}

// Too much of this goes lane by lane for the translator to tell what is fastest.
void exchange(const int *side, const double *from, const double *weight, double *to) {
  const int *own = side_point + *side % 2 * MOST;
  for (int i = 0; i < points; i++) to[i] = to[i] * weight[i] + from[own[i]];
}

void advance(const double *from, double *to) {
  if (from[0] < 0) throw from[0];
  for (int i = 0; i < points; i++) to[i] += from[i] * from[i];
}

op_arg whole_row(const Dat<double> &dat, op_access access) {
  return op_arg_dat(dat.handle, -1, OP_ID, dat.dim, "double", access);
}

// Nothing here tells the translator that the two may be one dat.
void advance_both(op_dat *dats, const Set &set, const char *name) {
  op_par_loop(advance, name, set.handle, op_arg_dat(dats[0], -1, OP_ID, points, "double", OP_READ),
              op_arg_dat(dats[1], -1, OP_ID, points, "double", OP_RW));
}

} // namespace

int main(int argc, char **argv) {
  int order = argc > 1 ? atoi(argv[1]) : 3;
  op_init(argc, argv, 0);
  points = points_of_order[order];
  std::vector<double> table(points * points);
  for (int at = 0; at < points * points; at++) table[at] = scramble(at, 5) - 2;
  for (int at = 0; at < 2 * MOST; at++) side_point[at] = scramble(at, points);
  derivative = table.data();

  Grid grid;
  const Set &cells = grid.nodes;
  Dat<double> scale(cells, 2, "double", "scale"), padded(cells, MOST, "double", "padded"), other(cells, MOST, "double", "other");
  Dat<double> u(cells, points, "double", "u"), v(cells, points, "double", "v"), rough(cells, points, "double", "rough");
  Dat<double> flux(grid.edges, points, "double", "flux");
  Dat<int> orders(cells, 1, "int", "orders");
  op_partition("RANDOM", NULL, cells.handle, NULL, NULL);

  for (int cell = 0; cell < cells.size; cell++) combine(&order, scale[cell], padded[cell], other[cell]);
  op_par_loop(combine, "one order", cells.handle, op_arg_gbl(&order, 1, "int", OP_READ), whole_row(scale, OP_READ),
              op_arg_dat(padded.handle, -1, OP_ID, MOST, "double", OP_READ),
              op_arg_dat(other.handle, -1, OP_ID, MOST, "double", OP_RW));
  other.check();

  const auto pick = [](int *own) { *own = *own < 17 ? 4 : *own % 5; };
  for (int cell = 0; cell < cells.size; cell++) pick(orders[cell]), combine(orders[cell], scale[cell], other[cell], padded[cell]);
  op_par_loop(pick, "pick", cells.handle, op_arg_dat(orders.handle, -1, OP_ID, 1, "int", OP_RW));
  op_par_loop(combine, "own orders", cells.handle, op_arg_dat(orders.handle, -1, OP_ID, 1, "int", OP_READ),
              whole_row(scale, OP_READ), op_arg_dat(other.handle, -1, OP_ID, MOST, "double", OP_READ),
              op_arg_dat(padded.handle, -1, OP_ID, MOST, "double", OP_RW));
  padded.check();

  // No copy of the table may outlive a call.
  for (int call = 0; call < 2; call++) {
    table[call] += 3;
    for (int edge = 0; edge < grid.edges.size; edge++) differentiate(flux[edge], v[grid.ends(edge, 1)]);
    op_par_loop(differentiate, "differentiate", grid.edges.handle, whole_row(flux, OP_READ),
                op_arg_dat(v.handle, 1, grid.ends.handle, points, "double", OP_INC));
    v.check();
  }

  op_dat apart[] = {u.handle, v.handle}, same[] = {u.handle, u.handle};
  for (int cell = 0; cell < cells.size; cell++) advance(u[cell], v[cell]), advance(u[cell], u[cell]);
  advance_both(apart, cells, "apart");
  advance_both(same, cells, "same");
  u.check();
  v.check();

  // These values are not whole, so a product that one body fused and another did not would show.
  op_par_loop([](double *row) { for (int i = 0; i < points; i++) row[i] = 1 / (row[i] + 3); }, "roughen", cells.handle,
              whole_row(rough, OP_RW));
  for (int call = 0; call < 8; call++) {
    op_par_loop(exchange, "exchange", cells.handle, op_arg_dat(orders.handle, -1, OP_ID, 1, "int", OP_READ),
                whole_row(u, OP_READ), whole_row(rough, OP_READ), whole_row(v, OP_RW));
  }
  std::vector<double> result(cells.count * points);
  op_fetch_data(v.handle, result.data());
  unsigned long long hash = 0;
  for (double value : result) {
    unsigned long long bits;
    memcpy(&bits, &value, sizeof bits);
    hash = hash * 1000003 + bits;
  }
  op_printf("bits %016llx\n", hash);

  if (ranks() == 1) {
    op_par_loop([](const int *cell, double *row) { row[0] = *cell == 1000 ? -1 : 1; }, "spoil", cells.handle,
                op_arg_idx(-1, OP_ID), whole_row(u, OP_RW));
    bool has_thrown = false;
    try {
      advance_both(apart, cells, "throws");
    } catch (double) {
      has_thrown = true;
    }
    CHECK(has_thrown);
  }
  op_exit();
}
