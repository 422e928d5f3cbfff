// Conjugate gradients on a 27-point stencil, preconditioned by a V-cycle of multigrid, in the manner of HPCG.
#include <math.h>

#include "op_seq.h"

#include "../common/run.h"
#include "kernels.h"
#include "levels.h"

// Symmetric Gauss-Seidel: through the colours, and back.
static void smooth(const Level &level) {
  for (const lop2::Operator &colour : level.colours)
    colour.apply(level.x, {level.b});
  for (auto colour = level.colours.rbegin() + 1; colour != level.colours.rend(); ++colour)
    colour->apply(level.x, {level.b});
}

// Sets a level's x to an estimate of the solution for its b.
static void v_cycle(const Hierarchy &hierarchy, std::size_t depth) {
  const Level &level = hierarchy.levels[depth];
  op_par_loop(clear, "clear", level.block.points(), op_arg_dat(level.x, -1, OP_ID, 1, "double", OP_WRITE));
  smooth(level);
  if (depth + 1 == hierarchy.levels.size())
    return;
  level.find_residual.apply(level.residual, {level.x, level.b});
  const Level &coarse = hierarchy.levels[depth + 1];
  hierarchy.transfers[depth].restriction.apply(coarse.b, {level.residual});
  v_cycle(hierarchy, depth + 1);
  hierarchy.transfers[depth].prolongation.apply(level.x, {coarse.x});
  smooth(level);
}

// Vectors are zero on the walls, so the loops that combine them run over all points, and need no map.
struct Search {
  op_set points;
  op_dat r, z;    // the residual, and what the V-cycle makes of it: the finest level's b and x
  op_dat u, p, v; // the solution, the direction of search, and A times that
  lop2::Operator matrix;
  double r_dot_z = INFINITY; // so that the first direction is z

  explicit Search(const Level &finest)
      : points(finest.block.points()), r(finest.b), z(finest.x), u(zeros(points, "u")), p(zeros(points, "p")),
        v(zeros(points, "v")), matrix(points, 1, "matrix") {
    finest.add_matrix(matrix.input(points, 1), 1.0);
  }
};

static double dot(op_set points, op_dat a, op_dat b) {
  double sum = 0.0;
  op_par_loop(add_product, "add_product", points,
              op_arg_dat(a, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(b, -1, OP_ID, 1, "double", OP_READ),
              op_arg_gbl(&sum, 1, "double", OP_INC));
  return sum;
}

// Returns the length of the new residual.
static double iterate(const Hierarchy &hierarchy, Search &s) {
  v_cycle(hierarchy, 0);
  const double r_dot_z = dot(s.points, s.r, s.z);
  double beta = r_dot_z / s.r_dot_z;
  s.r_dot_z = r_dot_z;
  op_par_loop(turn, "turn", s.points,
              op_arg_gbl(&beta, 1, "double", OP_READ),
              op_arg_dat(s.z, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_RW));

  s.matrix.apply(s.v, {s.p});
  double alpha = r_dot_z / dot(s.points, s.p, s.v);
  double r_dot_r = 0.0;
  op_par_loop(descend, "descend", s.points,
              op_arg_gbl(&alpha, 1, "double", OP_READ),
              op_arg_dat(s.p, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.v, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(s.u, -1, OP_ID, 1, "double", OP_RW),
              op_arg_dat(s.r, -1, OP_ID, 1, "double", OP_RW),
              op_arg_gbl(&r_dot_r, 1, "double", OP_INC));
  return sqrt(r_dot_r);
}

static op_dat declare_exact_solution(const lop2::Block &block) {
  const op_dat exact = zeros(block.points(), "exact");
  op_par_loop(sample, "sample", block.interior(),
              op_arg_dat(block.coordinates(block.interior(), "coordinates"), -1, OP_ID, 3, "int", OP_READ),
              op_arg_dat(exact, 0, block.centre(), 1, "double", OP_WRITE));
  return exact;
}

static void solve(const Cube &cube, app::Run &run) {
  const Hierarchy hierarchy(cube);
  const Level &finest = hierarchy.levels[0];
  Search s(finest);
  const op_dat exact = declare_exact_solution(finest.block);
  s.matrix.apply(s.r, {exact});

  const double first = sqrt(dot(s.points, s.r, s.r));
  double residual = 1.0;
  while (residual >= TOLERANCE && run.next()) {
    residual = iterate(hierarchy, s) / first;
    op_printf("iteration %3d: residual %.5e\n", run.iteration(), residual);
  }
  run.stop();

  double error = 0.0;
  op_par_loop(assess, "assess", s.points,
              op_arg_dat(s.u, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(exact, -1, OP_ID, 1, "double", OP_READ),
              op_arg_gbl(&error, 1, "double", OP_MAX));
  app::require(isfinite(residual), "the iterations broke down");
  op_printf("error %.6e\n", error);
  run.finish("residual", residual);
}

int main(int argc, char **argv) {
  app::start("multigrid", &argc, &argv);
  Cube cube;
  const app::Schedule schedule = app::parse_schedule(
      argc, argv, "Solves a 27-point problem by multigrid and conjugate gradients.", USUAL_ITERATIONS, cube.flags());
  cube.check();

  op_init(argc, argv, 1);
  app::Run run("multigrid", schedule);
  op_printf("mesh: %d^3 unknowns, %d levels\n", cube.size - 1, cube.levels);
  solve(cube, run);
  op_exit();
}
