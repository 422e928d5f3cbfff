// Writes a series of a strip of quadrilaterals, before and after partitioning; or makes the mistake that is named.
#include "support/whole.h"

#include "lop2.h"

inline void heat_up(const double *x, int *count, float *heat) {
  heat[0] += float(x[0]);
  *count += 1;
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const std::string mistake = argc > 1 ? argv[1] : "";
  const whole::Set nodes(42, "nodes"), cells(20, "cells"), others(3, "others");
  const whole::Map corners(cells, nodes, 4, "corners", [](int cell, int slot) { return 2 * cell + "0231"[slot] - '0'; });
  std::vector<double> points;
  for (int node = nodes.first; node < nodes.first + nodes.count; ++node) points.insert(points.end(), {node / 2 * 1.0, node % 2 * 1.0});
  std::vector<int> zeros(42);
  std::vector<float> cold(42);
  op_dat x = op_decl_dat(nodes.handle, 2, "double", points.data(), "x");
  op_dat count = op_decl_dat(nodes.handle, 1, "int", zeros.data(), "<count>");
  op_dat heat = op_decl_dat(cells.handle, 2, "float", cold.data(), "heat");
  op_dat stray = op_decl_dat(others.handle, 1, "int", zeros.data(), "stray");

  if (mistake == "set") lop2_vtk_write("a.pvd", 0, corners.handle, x, {stray});
  if (mistake == "folder") lop2_vtk_write("none/a.pvd", 0, corners.handle, x);
  if (mistake == "name") lop2_vtk_write("a.png", 0, corners.handle, x);
  if (mistake == "ranks") lop2_vtk_write("a.pvd", 0, corners.handle, x, {whole::rank() ? count : heat});
  for (int step = 0; step < 3; ++step) {
    lop2_vtk_write("a.pvd", 0.5 * step, corners.handle, x, {count, heat});
    if (step == 0) op_partition("RANDOM", NULL, cells.handle, NULL, NULL);
    op_par_loop(heat_up, "heat_up", cells.handle, op_arg_dat(x, 1, corners.handle, 2, "double", OP_READ),
                op_arg_dat(count, 0, corners.handle, 1, "int", OP_INC), op_arg_dat(heat, -1, OP_ID, 2, "float", OP_RW));
  }
  op_exit();
}
