// Poisson's equation on the unit square, by finite elements and conjugate gradients: short loops, and many reductions.
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "../common/triangles.h"
#include "kernels.h"

struct Problem {
  op_set nodes, cells, boundary;
  op_map cell_nodes, boundary_node;
  op_dat x, stiffness, diagonal, load;
  op_dat u, r, p, v; // the solution, its residual, the direction of search, and K times that
};

static Problem declare_problem(const app::Triangles &mesh) {
  const app::Set nodes = app::declare_set(mesh.nodes(), mesh.shuffled, "nodes");
  const app::Set cells = app::declare_set(mesh.cells(), mesh.shuffled, "cells");
  const app::Set boundary = app::declare_set(mesh.boundary_edges(), mesh.shuffled, "boundary");
  Problem s;
  s.nodes = nodes.handle;
  s.cells = cells.handle;
  s.boundary = boundary.handle;
  s.cell_nodes = app::declare_map(cells, nodes, "cell_nodes", [&](int cell) { return mesh.corners(cell); });
  s.boundary_node = app::declare_map(boundary, nodes, "boundary_node",
                                     [&](int edge) { return std::array{mesh.boundary_edge(edge).nodes[0]}; });
  s.x = app::declare_dat(nodes, "x", [&](int node) { return mesh.position(node); });
  s.stiffness = app::declare_zeros<double>(cells, 6, "stiffness");
  s.diagonal = app::declare_zeros<double>(nodes, 1, "diagonal");
  s.load = app::declare_zeros<double>(nodes, 1, "load");
  s.u = app::declare_zeros<double>(nodes, 1, "u");
  s.r = app::declare_zeros<double>(nodes, 1, "r");
  s.p = app::declare_zeros<double>(nodes, 1, "p");
  s.v = app::declare_zeros<double>(nodes, 1, "v");
  return s;
}

static void zero_boundary(const Problem &s, op_dat values) {
  op_par_loop(clamp_boundary, "clamp_boundary", s.boundary,
              op_arg_dat(values, 0, s.boundary_node, 1, "double", OP_WRITE));
}

static void assemble_system(const Problem &s) {
  op_par_loop(assemble, "assemble", s.cells,
              op_arg_dat(s.x, 0, s.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(s.x, 1, s.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(s.x, 2, s.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(s.stiffness, -1, OP_ID, 6, "double", OP_WRITE),
              op_arg_dat(s.diagonal, 0, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.diagonal, 1, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.diagonal, 2, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.load, 0, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.load, 1, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.load, 2, s.cell_nodes, 1, "double", OP_INC));
  zero_boundary(s, s.load);
}

// Adds K times `factor` to v.
static void apply_stiffness(const Problem &s, op_dat factor) {
  op_par_loop(multiply, "multiply", s.cells,
              op_arg_dat(s.stiffness, -1, OP_ID, 6, "double", OP_READ),
              op_arg_dat(factor, 0, s.cell_nodes, 1, "double", OP_READ),
              op_arg_dat(factor, 1, s.cell_nodes, 1, "double", OP_READ),
              op_arg_dat(factor, 2, s.cell_nodes, 1, "double", OP_READ),
              op_arg_dat(s.v, 0, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.v, 1, s.cell_nodes, 1, "double", OP_INC),
              op_arg_dat(s.v, 2, s.cell_nodes, 1, "double", OP_INC));
  zero_boundary(s, s.v);
}

// One iteration. It takes and returns the residual's product with itself, preconditioned.
static double iterate(const Problem &s, double r_dot_z) {
  apply_stiffness(s, s.p);
  double p_dot_v = 0.0;
  op_par_loop(curvature, "curvature", s.nodes,
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.v, -1, OP_ID, 1, "double", OP_READ),
              op_arg_gbl(&p_dot_v, 1, "double", OP_INC));

  double alpha = r_dot_z / p_dot_v, next_r_dot_z = 0.0;
  op_par_loop(descend, "descend", s.nodes,
              op_arg_gbl(&alpha, 1, "double", OP_READ),
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.diagonal, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.v, -1, OP_ID, 1, "double", OP_RW),
              op_arg_dat(s.u, -1, OP_ID, 1, "double", OP_RW),
              op_arg_dat(s.r, -1, OP_ID, 1, "double", OP_RW),
              op_arg_gbl(&next_r_dot_z, 1, "double", OP_INC));

  double beta = next_r_dot_z / r_dot_z;
  op_par_loop(turn, "turn", s.nodes,
              op_arg_gbl(&beta, 1, "double", OP_READ),
              op_arg_dat(s.r, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.diagonal, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_RW));
  return next_r_dot_z;
}

static void solve(const Problem &s, app::Run &run) {
  const double tolerance = 1e-12;
  double first = 0.0;
  op_par_loop(begin_search, "begin_search", s.nodes,
              op_arg_dat(s.load, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.diagonal, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.r, -1, OP_ID, 1, "double", OP_WRITE),
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_WRITE),
              op_arg_gbl(&first, 1, "double", OP_INC));

  for (double r_dot_z = first; run.next();) {
    r_dot_z = iterate(s, r_dot_z);
    const double residual = sqrt(r_dot_z / first);
    if (run.is_due(100) || residual < tolerance)
      op_printf("iteration %5d: residual %.5e\n", run.iteration(), residual);
    if (residual < tolerance)
      return run.stop();
  }
}

// Returns the work of the load, which each iteration brings nearer to that of the solution.
static double report(const Problem &s) {
  apply_stiffness(s, s.u);
  double work = 0.0, error = 0.0, drift = 0.0;
  op_par_loop(assess, "assess", s.nodes,
              op_arg_dat(s.x, -1, OP_ID, 2, "double", OP_READ),
              op_arg_dat(s.u, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.load, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.v, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.r, -1, OP_ID, 1, "double", OP_READ),
              op_arg_gbl(&work, 1, "double", OP_INC),
              op_arg_gbl(&error, 1, "double", OP_MAX),
              op_arg_gbl(&drift, 1, "double", OP_MAX));
  op_printf("error %.6e\ndrift %.6e\n", error, drift);
  app::require(isfinite(work) && drift < 1e-12, "the residual that was iterated is not that of the solution");
  return work;
}

int main(int argc, char **argv) {
  app::start("poisson", &argc, &argv);
  app::Triangles mesh{213};
  const app::Schedule schedule =
      app::parse_schedule(argc, argv, "Solves Poisson's equation on the unit square.", 2000, mesh.flags());

  op_init(argc, argv, 1);
  app::Run run("poisson", schedule);
  const Problem s = declare_problem(mesh);
  op_printf("mesh: %d nodes, %d cells\n", mesh.nodes(), mesh.cells());
  op_partition("PARMETIS", "KWAY", s.nodes, s.cell_nodes, NULL);

  assemble_system(s);
  solve(s, run);
  run.finish("work", report(s));
  op_exit();
}
