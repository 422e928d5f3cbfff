// One operator fills a block's ghosts from a stretched neighbour, a turned one and two walls. See docs/blocks.md.
#include <math.h>

#include <algorithm>

#include "op_seq.h"

#include <lop2/operators.h>

// The field is zero on the walls, at y = -1 and y = 5. Its Laplacian is -2 x.
static double field(double x, double y) { return x * (y + 1) * (5 - y); }

// The height of a cell in column i of the western block.
static double stretch(int i) { return 1 + (4.5 - i) / 5; }

// A dat whose data points hold `value(j, i)`.
template <class Value> static op_dat sample(const lop2::Block &block, const char *name, Value value) {
  const op_dat dat = op_decl_dat_temp(block.points(), 1, "double", static_cast<double *>(nullptr), name);
  const lop2::Operator set_values(block.points(), 1, name);
  set_values.values(block.data(), [&](lop2::Point p, double *y) { *y = value(p[0], p[1]); });
  set_values.apply(dat);
  return dat;
}

// A parabola through the three nearest cells of the western block's last column.
static void interpolate(lop2::Point ghost, lop2::Row row) {
  const double at = 2 + (ghost[0] - 2) / stretch(4);
  const int j = std::clamp(int(round(at)), 1, 3);
  const double t = at - j;
  row.add({j - 1, 4}, t * (t - 1) / 2);
  row.add({j, 4}, 1 - t * t);
  row.add({j + 1, 4}, t * (t + 1) / 2);
}

inline void check_laplacian(const double **u, const int *cell, double *error) {
  const double laplacian = *u[1] + *u[2] + *u[3] + *u[4] - 4 * *u[0];
  *error = fmax(*error, fabs(laplacian + 2 * cell[1]));
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);

  const lop2::Region cells{{0, 5}, {0, 5}}, with_ghosts{{-1, 6}, {-1, 6}};
  const lop2::Block west(cells, cells, "west"), middle(cells, with_ghosts, "middle"), east(cells, cells, "east");
  const op_map cross = middle.stencil({{0, 0}, {0, -1}, {0, 1}, {-1, 0}, {1, 0}}, "cross");

  const op_dat u = sample(middle, "u", [](int j, int i) { return field(i, j); });
  const op_dat u_west = sample(west, "u_west", [](int j, int i) { return field(i - 5, 2 + (j - 2) * stretch(i)); });
  const op_dat u_east = sample(east, "u_east", [](int j, int i) { return field(9 - j, i); });

  const lop2::Region left{{0, 5}, -1}, right{{0, 5}, 5};
  const lop2::Operator fill(middle.points(), 1, "fill");
  fill.input(west.points(), 1).rows(left, interpolate);
  fill.input(east.points(), 1).mapped(right, {{0, -1, 9}, {1, 0, 0}});
  fill.zero(middle.ghosts() - left - right);
  fill.serves(cross);

  double error = 0;
  fill.apply(u, {u_west, u_east});
  op_par_loop(check_laplacian, "check_laplacian", middle.interior(),
              op_arg_dat(u, -5, cross, 1, "double", OP_READ),
              op_arg_dat(middle.coordinates(middle.interior(), "cells"), -1, OP_ID, 2, "int", OP_READ),
              op_arg_gbl(&error, 1, "double", OP_MAX));
  op_printf("largest error in the Laplacian: %.6f\n", error);
  op_exit();
}
