// A vortex that drifts through the unit square: the 2-D Euler equations by nodal discontinuous Galerkin on triangles,
// at an order that is chosen when it runs.
#include <float.h>
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "../common/unit_square.h"
#include "kernels.h"
#include "problem.h"

double gam = 1.4;

// A little more than the vortex has anywhere.
static const double fastest_wave_speed = 3.0;

static void declare_constants() {
  op_decl_const(1, "double", &gam);
  op_decl_const(1, "int", &cell_points);
  op_decl_const(1, "int", &side_points);
  op_decl_const(CELL_POINTS, "double", point_r);
  op_decl_const(CELL_POINTS, "double", point_s);
  op_decl_const(CELL_POINTS, "double", point_weight);
  op_decl_const(3 * SIDE_POINTS, "int", side_point);
  op_decl_const(SIDE_POINTS, "double", side_fraction);
  op_decl_const(CELL_POINTS * CELL_POINTS, "double", weak_r);
  op_decl_const(CELL_POINTS * CELL_POINTS, "double", weak_s);
  op_decl_const(CELL_POINTS * 3 * SIDE_POINTS, "double", lift);
}

static Problem declare_problem(const app::TriangleSource &source) {
  Problem p{};
  p.declare(source);
  p.corners = app::declare_zeros<double>(p.cells, 6, "corners");
  p.metric = app::declare_zeros<double>(p.cells, 4, "metric");
  p.edge_sides = app::declare_zeros<int>(p.edges, 2, "edge_sides");
  p.edge_normal = app::declare_zeros<double>(p.edges, 3, "edge_normal");
  p.bedge_side = app::declare_zeros<int>(p.bedges, 1, "bedge_side");
  p.bedge_normal = app::declare_zeros<double>(p.bedges, 3, "bedge_normal");
  p.q = app::declare_zeros<double>(p.cells, 4 * cell_points, "q");
  p.rhs = app::declare_zeros<double>(p.cells, 4 * cell_points, "rhs");
  p.carry = app::declare_zeros<double>(p.cells, 4 * cell_points, "carry");
  p.flux = app::declare_zeros<double>(p.cells, 12 * side_points, "flux");
  return p;
}

// Returns the longest step in time that is stable.
static double measure_mesh(const Problem &p) {
  double least_radius = DBL_MAX;
  op_par_loop(measure_cell, "measure_cell", p.cells,
              op_arg_dat(p.x, 0, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 1, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 2, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.corners, -1, OP_ID, 6, "double", OP_WRITE),
              op_arg_dat(p.metric, -1, OP_ID, 4, "double", OP_WRITE),
              op_arg_gbl(&least_radius, 1, "double", OP_MIN));
  app::require(least_radius > 0.0, "the mesh has a cell that is clockwise, or has no area");

  op_par_loop(measure_edge, "measure_edge", p.edges,
              op_arg_dat(p.x, 1, p.edge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 0, p.edge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.corners, 0, p.edge_cells, 6, "double", OP_READ),
              op_arg_dat(p.corners, 1, p.edge_cells, 6, "double", OP_READ),
              op_arg_dat(p.edge_sides, -1, OP_ID, 2, "int", OP_WRITE),
              op_arg_dat(p.edge_normal, -1, OP_ID, 3, "double", OP_WRITE));
  op_par_loop(measure_bedge, "measure_bedge", p.bedges,
              op_arg_dat(p.x, 1, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 0, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.corners, 0, p.bedge_cell, 6, "double", OP_READ),
              op_arg_dat(p.bedge_side, -1, OP_ID, 1, "int", OP_WRITE),
              op_arg_dat(p.bedge_normal, -1, OP_ID, 3, "double", OP_WRITE));
  return least_radius / (fastest_wave_speed * cell_points);
}

// Returns how much the density has changed, in the L2 norm.
static double march(const Problem &p, app::Run &run) {
  const double step = measure_mesh(p);
  op_par_loop(fill_cell, "fill_cell", p.cells,
              op_arg_dat(p.corners, -1, OP_ID, 6, "double", OP_READ),
              op_arg_dat(p.q, -1, OP_ID, 4 * CELL_POINTS, "double", OP_WRITE));

  double time = 0.0;
  while (run.next()) {
    advance(p, time, step);
    time = run.iteration() * step;
    if (run.is_due(100))
      op_printf("iteration %5d: time %.6f\n", run.iteration(), time);
  }

  double change = 0.0;
  double error = 0.0;
  op_par_loop(assess, "assess", p.cells,
              op_arg_gbl(&time, 1, "double", OP_READ),
              op_arg_dat(p.corners, -1, OP_ID, 6, "double", OP_READ),
              op_arg_dat(p.metric, -1, OP_ID, 4, "double", OP_READ),
              op_arg_dat(p.q, -1, OP_ID, 4 * CELL_POINTS, "double", OP_READ),
              op_arg_gbl(&change, 1, "double", OP_INC),
              op_arg_gbl(&error, 1, "double", OP_MAX));
  app::require(isfinite(change), "the flow is not finite; look for misdirected edges in the mesh");
  op_printf("time %.6e\nerror %.6e\n", time, error);
  return sqrt(fabs(change));
}

int main(int argc, char **argv) {
  app::start("dg", &argc, &argv);
  app::TriangleSource source(51);
  int order = 2;
  std::vector<app::Flag> flags = source.flags();
  flags.push_back({"--order", "N", "the polynomials' degree, from 1 to 6 (default 2)",
                   [&](const std::string &value) { order = app::int_between(value, 1, HIGHEST_ORDER); }});
  const app::Schedule schedule =
      app::parse_schedule(argc, argv, "Follows a vortex by a discontinuous Galerkin method.", 200, flags);

  op_init(argc, argv, 1);
  app::Run run("dg", schedule);
  make_element(order);
  declare_constants();
  const Problem p = declare_problem(source);
  op_partition("PARMETIS", "KWAY", p.cells, p.edge_cells, NULL);

  fit_to_unit_square(source, p);
  run.finish("change", march(p, run));
  op_exit();
}
