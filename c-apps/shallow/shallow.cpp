// A lake that circles in a bowl: shallow water on triangles, with a moving shore and a time step that cells agree on.
#include <float.h>
#include <math.h>

#include "op_seq.h"

#include "../common/declare.h"
#include "../common/run.h"
#include "../common/triangles.h"
#include "kernels.h"

float gravity = 9.81f, dry_depth = 1e-5f, lake_depth = 0.1f, orbit_radius = 0.3f;

static const double basin_width = 2.8;
static const float courant = 0.9f;

struct Problem {
  op_set nodes, cells, edges, walls;
  op_map cell_nodes, edge_nodes, edge_cells, wall_nodes, wall_cell;
  op_dat x, centre, area, bed, edge_side, wall_side;
  op_dat w, res, rate; // rate: the sum over a cell's sides of length times wave speed
};

struct Lake {
  double volume, x, y; // and its centre of mass
  double error;        // of the depth, as a part of the volume
};

static Problem declare_problem(const app::Triangles &mesh) {
  const app::Set nodes = app::declare_set(mesh.nodes(), mesh.shuffled, "nodes");
  const app::Set cells = app::declare_set(mesh.cells(), mesh.shuffled, "cells");
  const app::Set edges = app::declare_set(mesh.inner_edges(), mesh.shuffled, "edges");
  const app::Set walls = app::declare_set(mesh.boundary_edges(), mesh.shuffled, "walls");
  Problem p;
  p.nodes = nodes.handle;
  p.cells = cells.handle;
  p.edges = edges.handle;
  p.walls = walls.handle;
  p.cell_nodes = app::declare_map(cells, nodes, "cell_nodes", [&](int cell) { return mesh.corners(cell); });
  p.edge_nodes = app::declare_map(edges, nodes, "edge_nodes", [&](int edge) { return mesh.inner_edge(edge).nodes; });
  p.edge_cells = app::declare_map(edges, cells, "edge_cells", [&](int edge) { return mesh.inner_edge(edge).cells; });
  p.wall_nodes = app::declare_map(walls, nodes, "wall_nodes", [&](int wall) { return mesh.boundary_edge(wall).nodes; });
  p.wall_cell = app::declare_map(walls, cells, "wall_cell",
                                 [&](int wall) { return std::array{mesh.boundary_edge(wall).cells[0]}; });
  p.x = app::declare_dat(nodes, "x", [&](int node) {
    const std::array<double, 2> at = mesh.position(node);
    return std::array{float(basin_width * (at[0] - 0.5)), float(basin_width * (at[1] - 0.5))};
  });
  p.centre = app::declare_zeros<float>(cells, 2, "centre");
  p.area = app::declare_zeros<float>(cells, 1, "area");
  p.bed = app::declare_zeros<float>(cells, 1, "bed");
  p.edge_side = app::declare_zeros<float>(edges, 3, "edge_side");
  p.wall_side = app::declare_zeros<float>(walls, 3, "wall_side");
  p.w = app::declare_zeros<float>(cells, 3, "w");
  p.res = app::declare_zeros<float>(cells, 3, "res");
  p.rate = app::declare_zeros<float>(cells, 1, "rate");
  return p;
}

static void measure_sides(op_set edges, op_map ends, op_dat x, op_dat side) {
  op_par_loop(measure_side, "measure_side", edges,
              op_arg_dat(x, 0, ends, 2, "float", OP_READ),
              op_arg_dat(x, 1, ends, 2, "float", OP_READ),
              op_arg_dat(side, -1, OP_ID, 3, "float", OP_WRITE));
}

static void fill_basin(const Problem &p) {
  op_par_loop(fill_cell, "fill_cell", p.cells,
              op_arg_dat(p.x, 0, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.x, 1, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.x, 2, p.cell_nodes, 2, "float", OP_READ),
              op_arg_dat(p.centre, -1, OP_ID, 2, "float", OP_WRITE),
              op_arg_dat(p.area, -1, OP_ID, 1, "float", OP_WRITE),
              op_arg_dat(p.bed, -1, OP_ID, 1, "float", OP_WRITE),
              op_arg_dat(p.w, -1, OP_ID, 3, "float", OP_WRITE));
  measure_sides(p.edges, p.edge_nodes, p.x, p.edge_side);
  measure_sides(p.walls, p.wall_nodes, p.x, p.wall_side);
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

  op_par_loop(wall_flux, "wall_flux", p.walls,
              op_arg_dat(p.wall_side, -1, OP_ID, 3, "float", OP_READ),
              op_arg_dat(p.w, 0, p.wall_cell, 3, "float", OP_READ),
              op_arg_dat(p.res, 0, p.wall_cell, 3, "float", OP_INC),
              op_arg_dat(p.rate, 0, p.wall_cell, 1, "float", OP_INC));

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
  app::Triangles mesh{151};
  const app::Schedule schedule =
      app::parse_schedule(argc, argv, "Follows a lake that circles in a parabolic bowl.", 1000, mesh.flags());

  op_init(argc, argv, 1);
  app::Run run("shallow", schedule);
  op_decl_const(1, "float", &gravity);
  op_decl_const(1, "float", &dry_depth);
  op_decl_const(1, "float", &lake_depth);
  op_decl_const(1, "float", &orbit_radius);
  const Problem p = declare_problem(mesh);
  op_printf("mesh: %d nodes, %d cells, %d edges\n", mesh.nodes(), mesh.cells(), mesh.inner_edges());
  op_partition("PARMETIS", "KWAY", p.cells, p.edge_cells, NULL);

  fill_basin(p);
  run.finish("travel", march(p, run));
  op_exit();
}
