// A lake that circles in a bowl: shallow water on triangles, with a moving shore and a time step that cells agree on.
#include <float.h>
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "../common/triangle_mesh.h"
#include "../common/unit_square.h"
#include "kernels.h"

float gravity = 9.81f;
float dry_depth = 1e-5f;
float lake_depth = 0.1f;
float orbit_radius = 0.3f;

static const float courant = 0.9f;

struct Problem : app::TriangleMesh {
  op_dat basin_x, centre, area, bed, edge_side, wall_side;
  op_dat w, res, rate; // rate: the sum over a cell's sides of length times wave speed
};

struct Lake {
  double volume, x, y; // and its centre of mass
  double error;        // of the depth, as a part of the volume
};

static Problem declare_problem(const app::TriangleSource &source) {
  Problem p{};
  p.declare(source);
  p.basin_x = app::declare_zeros<float>(p.nodes, 2, "basin_x");
  p.centre = app::declare_zeros<float>(p.cells, 2, "centre");
  p.area = app::declare_zeros<float>(p.cells, 1, "area");
  p.bed = app::declare_zeros<float>(p.cells, 1, "bed");
  p.edge_side = app::declare_zeros<float>(p.edges, 3, "edge_side");
  p.wall_side = app::declare_zeros<float>(p.bedges, 3, "wall_side");
  p.w = app::declare_zeros<float>(p.cells, 3, "w");
  p.res = app::declare_zeros<float>(p.cells, 3, "res");
  p.rate = app::declare_zeros<float>(p.cells, 1, "rate");
  return p;
}

static void measure_sides(op_set edges, op_map ends, op_dat x, op_dat side) {
  op_par_loop(measure_side, "measure_side", edges,
              op_arg_dat(x, 1, ends, 2, "float", OP_READ),
              op_arg_dat(x, 0, ends, 2, "float", OP_READ),
              op_arg_dat(side, -1, OP_ID, 3, "float", OP_WRITE));
}

static void fill_basin(const Problem &p) {
  op_par_loop(place_node, "place_node", p.nodes,
              op_arg_dat(p.x, -1, OP_ID, 2, "double", OP_READ),
              op_arg_dat(p.basin_x, -1, OP_ID, 2, "float", OP_WRITE));
  op_par_loop(fill_cell, "fill_cell", p.cells,
              op_arg_dat(p.basin_x, 0, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.basin_x, 1, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.basin_x, 2, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.centre, -1, OP_ID, 2, "float", OP_WRITE),
              op_arg_dat(p.area, -1, OP_ID, 1, "float", OP_WRITE),
              op_arg_dat(p.bed, -1, OP_ID, 1, "float", OP_WRITE),
              op_arg_dat(p.w, -1, OP_ID, 3, "float", OP_WRITE));
  measure_sides(p.edges, p.edge_nodes, p.basin_x, p.edge_side);
  measure_sides(p.bedges, p.bedge_nodes, p.basin_x, p.wall_side);
}

// Returns the length of the step.
static float take_step(const Problem &p) {
  op_par_loop(edge_flux, "edge_flux", p.edges,
              op_arg_dat(p.edge_side, -1, OP_ID, 3, "float", OP_READ),
              op_arg_dat(p.w, 0, p.edge_cells, 3, "float", OP_READ),
              op_arg_dat(p.w, 1, p.edge_cells, 3, "float", OP_READ),
              op_arg_dat(p.bed, 0, p.edge_cells, 1, "float", OP_READ),
              op_arg_dat(p.bed, 1, p.edge_cells, 1, "float", OP_READ),
              op_arg_dat(p.res, 0, p.edge_cells, 3, "float", OP_INC),
              op_arg_dat(p.res, 1, p.edge_cells, 3, "float", OP_INC),
              op_arg_dat(p.rate, 0, p.edge_cells, 1, "float", OP_INC),
              op_arg_dat(p.rate, 1, p.edge_cells, 1, "float", OP_INC));

  op_par_loop(wall_flux, "wall_flux", p.bedges,
              op_arg_dat(p.wall_side, -1, OP_ID, 3, "float", OP_READ),
              op_arg_dat(p.w, 0, p.bedge_cell, 3, "float", OP_READ),
              op_arg_dat(p.res, 0, p.bedge_cell, 3, "float", OP_INC),
              op_arg_dat(p.rate, 0, p.bedge_cell, 1, "float", OP_INC));

  float step = FLT_MAX;
  op_par_loop(limit_step, "limit_step", p.cells,
              op_arg_dat(p.area, -1, OP_ID, 1, "float", OP_READ),
              op_arg_dat(p.rate, -1, OP_ID, 1, "float", OP_READ),
              op_arg_gbl(&step, 1, "float", OP_MIN));
  step *= courant;

  op_par_loop(advance, "advance", p.cells,
              op_arg_gbl(&step, 1, "float", OP_READ),
              op_arg_dat(p.area, -1, OP_ID, 1, "float", OP_READ),
              op_arg_dat(p.w, -1, OP_ID, 3, "float", OP_RW),
              op_arg_dat(p.res, -1, OP_ID, 3, "float", OP_RW),
              op_arg_dat(p.rate, -1, OP_ID, 1, "float", OP_WRITE));
  return step;
}

static Lake survey_lake(const Problem &p, float time) {
  double sums[4] = {0.0, 0.0, 0.0, 0.0};
  op_par_loop(survey, "survey", p.cells,
              op_arg_gbl(&time, 1, "float", OP_READ),
              op_arg_dat(p.centre, -1, OP_ID, 2, "float", OP_READ),
              op_arg_dat(p.area, -1, OP_ID, 1, "float", OP_READ),
              op_arg_dat(p.w, -1, OP_ID, 3, "float", OP_READ),
              op_arg_gbl(sums, 4, "double", OP_INC));
  return {sums[0], sums[1] / sums[0], sums[2] / sums[0], sums[3] / sums[0]};
}

// Returns how far the lake's centre of mass is from where it began.
static double march(const Problem &p, app::Run &run) {
  const Lake before = survey_lake(p, 0.0f);
  double time = 0.0;
  while (run.next()) {
    time += take_step(p);
    if (run.is_due(100))
      op_printf("iteration %5d: time %.6f\n", run.iteration(), time);
  }
  const Lake after = survey_lake(p, float(time));
  const double leak = fabs(after.volume / before.volume - 1.0);
  op_printf("time %.6e\nerror %.6e\nleak %.6e\n", time, after.error, leak);
  app::require(leak < 1e-6 + 1e-8 * run.iteration(), "the lake's volume has changed by more than rounding");
  return hypot(after.x - before.x, after.y - before.y);
}

int main(int argc, char **argv) {
  app::start("shallow", &argc, &argv);
  app::TriangleSource source(151);
  const app::Schedule schedule =
      app::parse_schedule(argc, argv, "Follows a lake that circles in a parabolic bowl.", 1000, source.flags());

  op_init(argc, argv, 1);
  app::Run run("shallow", schedule);
  op_decl_const(1, "float", &gravity);
  op_decl_const(1, "float", &dry_depth);
  op_decl_const(1, "float", &lake_depth);
  op_decl_const(1, "float", &orbit_radius);
  const Problem p = declare_problem(source);
  op_partition("PARMETIS", "KWAY", p.cells, p.edge_cells, NULL);

  fit_to_unit_square(source, p);
  fill_basin(p);
  run.finish("travel", march(p, run));
  op_exit();
}
