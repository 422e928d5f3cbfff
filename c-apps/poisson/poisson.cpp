// Poisson's equation on the unit square, by finite elements and conjugate gradients: short loops, and many reductions.
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "../common/triangle_mesh.h"
#include "../common/unit_square.h"
#include "kernels.h"

struct Problem : app::TriangleMesh {
  op_dat stiffness, diagonal, load;
  op_dat u, r, p, v; // the solution, its residual, the direction of search, and K times that
};

static Problem declare_problem(const app::TriangleSource &source) {
  Problem s{};
  s.declare(source, app::InnerEdges::left_out);
  s.stiffness = app::declare_zeros<double>(s.cells, 6, "stiffness");
  s.diagonal = app::declare_zeros<double>(s.nodes, 1, "diagonal");
  s.load = app::declare_zeros<double>(s.nodes, 1, "load");
  s.u = app::declare_zeros<double>(s.nodes, 1, "u");
  s.r = app::declare_zeros<double>(s.nodes, 1, "r");
  s.p = app::declare_zeros<double>(s.nodes, 1, "p");
  s.v = app::declare_zeros<double>(s.nodes, 1, "v");
  return s;
}

static void zero_boundary(const Problem &s, op_dat values) {
  op_par_loop(clamp_boundary, "clamp_boundary", s.bedges,
              op_arg_dat(values, 1, s.bedge_nodes, 1, "double", OP_WRITE));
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

  double alpha = r_dot_z / p_dot_v;
  double next_r_dot_z = 0.0;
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
  double work = 0.0;
  double error = 0.0;
  double drift = 0.0;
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
  app::TriangleSource source(213);
  const app::Schedule schedule =
      app::parse_schedule(argc, argv, "Solves Poisson's equation on the unit square.", 2000, source.flags());

  op_init(argc, argv, 1);
  app::Run run("poisson", schedule);
  const Problem s = declare_problem(source);
  op_partition("PARMETIS", "KWAY", s.nodes, s.cell_nodes, NULL);

  fit_to_unit_square(source, s);
  assemble_system(s);
  solve(s, run);
  run.finish("work", report(s));
  op_exit();
}
