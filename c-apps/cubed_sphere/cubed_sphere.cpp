// Shallow water on the cubed sphere: loops advance the cells of a block, and an operator interpolates its ghosts.
#include <utility>

#include "op_seq.h"

#include "../common/ranks.h"
#include "ghosts.h"
#include "study.h"

inline void start_cell(const int *n, const int *cell, double *frame, double *q) {
  make_frame(*n, cell[0], cell[1], cell[2], frame);
  steady_flow(frame, q);
}

struct Fields {
  op_dat q, next; // with ghosts
  op_dat frames, trends;
};

static op_dat zeros(op_set set, int dim, const char *name) {
  return op_decl_dat_temp(set, dim, "double", static_cast<double *>(nullptr), name);
}

static Fields initial_fields(int n, const lop2::Block &block) {
  const Fields f{zeros(block.points(), STATE, "q"), zeros(block.points(), STATE, "next"),
                 zeros(block.interior(), FRAME, "frames"), zeros(block.interior(), STATE, "trends")};
  op_par_loop(start_cell, "start_cell", block.interior(),
              op_arg_gbl(&n, 1, "int", OP_READ),
              op_arg_dat(block.coordinates(block.interior(), "cells"), -1, OP_ID, 3, "int", OP_READ),
              op_arg_dat(f.frames, -1, OP_ID, FRAME, "double", OP_WRITE),
              op_arg_dat(f.q, 0, block.centre(), STATE, "double", OP_WRITE));
  return f;
}

static void take_stage(const Sphere &sphere, double *stage, Fields &f) {
  sphere.fill_ghosts.apply(f.q);
  op_par_loop(advance, "advance", sphere.block.interior(),
              op_arg_gbl(stage, STAGE, "double", OP_READ),
              op_arg_dat(f.q, -CROSS, sphere.cross, STATE, "double", OP_READ),
              op_arg_dat(f.frames, -1, OP_ID, FRAME, "double", OP_READ),
              op_arg_dat(f.trends, -1, OP_ID, STATE, "double", OP_RW),
              op_arg_dat(f.next, 0, sphere.block.centre(), STATE, "double", OP_WRITE));
  std::swap(f.q, f.next);
}

static double now() {
  double cpu, wall;
  op_timers(&cpu, &wall);
  return wall;
}

static Results solve(const Resolution &resolution) {
  Results results;
  const double began = now();
  const Sphere sphere(resolution.n);
  results.boundary_seconds = now() - began;

  Fields fields = initial_fields(resolution.n, sphere.block);
  auto stages = resolution.stages();
  const double started = now();
  for (int step = 0; step < resolution.steps; step++) {
    for (auto &stage : stages)
      take_stage(sphere, stage.data(), fields);
  }
  // It is timed too, as its sums wait for every rank and for a GPU.
  op_par_loop(compare, "compare", sphere.block.interior(),
              op_arg_dat(fields.frames, -1, OP_ID, FRAME, "double", OP_READ),
              op_arg_dat(fields.q, 0, sphere.block.centre(), STATE, "double", OP_READ),
              op_arg_gbl(results.integrals, INTEGRALS, "double", OP_INC),
              op_arg_gbl(&results.worst_depth, 1, "double", OP_MAX));
  results.solve_seconds = now() - started;
  return results;
}

int main(int argc, char **argv) {
  app::start("cubed_sphere", &argc, &argv);
  const std::vector<Resolution> resolutions = parse_resolutions(argc, argv);
  op_init(argc, argv, 1);
  std::vector<Results> runs;
  for (const Resolution &resolution : resolutions)
    runs.push_back(solve(resolution));
  report(resolutions, runs);
  op_exit();
}
