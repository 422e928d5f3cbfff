// One step in time, by Williamson's method of three stages and third order.
#include "op_seq.h"

#include "problem.h"
#include "step_kernels.h"

static void find_rhs(const Problem &p, double time) {
  op_par_loop(volume_terms, "volume_terms", p.cells,
              op_arg_dat(p.metric, -1, OP_ID, 4, "double", OP_READ),
              op_arg_dat(p.q, -1, OP_ID, 4 * CELL_POINTS, "double", OP_READ),
              op_arg_dat(p.rhs, -1, OP_ID, 4 * CELL_POINTS, "double", OP_WRITE));

  op_par_loop(edge_terms, "edge_terms", p.edges,
              op_arg_dat(p.edge_sides, -1, OP_ID, 2, "int", OP_READ),
              op_arg_dat(p.edge_normal, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(p.q, 0, p.edge_cells, 4 * CELL_POINTS, "double", OP_READ),
              op_arg_dat(p.q, 1, p.edge_cells, 4 * CELL_POINTS, "double", OP_READ),
              op_arg_dat(p.flux, 0, p.edge_cells, 12 * SIDE_POINTS, "double", OP_WRITE),
              op_arg_dat(p.flux, 1, p.edge_cells, 12 * SIDE_POINTS, "double", OP_WRITE));

  op_par_loop(boundary_terms, "boundary_terms", p.bedges,
              op_arg_gbl(&time, 1, "double", OP_READ),
              op_arg_dat(p.bedge_side, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(p.bedge_normal, -1, OP_ID, 3, "double", OP_READ),
              op_arg_dat(p.x, 1, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 0, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.q, 0, p.bedge_cell, 4 * CELL_POINTS, "double", OP_READ),
              op_arg_dat(p.flux, 0, p.bedge_cell, 12 * SIDE_POINTS, "double", OP_WRITE));

  op_par_loop(lift_terms, "lift_terms", p.cells,
              op_arg_dat(p.metric, -1, OP_ID, 4, "double", OP_READ),
              op_arg_dat(p.flux, -1, OP_ID, 12 * SIDE_POINTS, "double", OP_READ),
              op_arg_dat(p.rhs, -1, OP_ID, 4 * CELL_POINTS, "double", OP_RW));
}

void advance(const Problem &p, double time, double step) {
  const struct {
    double time, carried, applied;
  } stages[] = {{0.0, 0.0, 1.0 / 3}, {1.0 / 3, -5.0 / 9, 15.0 / 16}, {3.0 / 4, -153.0 / 128, 8.0 / 15}};

  for (const auto &stage : stages) {
    find_rhs(p, time + stage.time * step);
    double weights[2] = {stage.carried, stage.applied * step};
    op_par_loop(take_stage, "take_stage", p.cells,
                op_arg_gbl(weights, 2, "double", OP_READ),
                op_arg_dat(p.rhs, -1, OP_ID, 4 * CELL_POINTS, "double", OP_READ),
                op_arg_dat(p.carry, -1, OP_ID, 4 * CELL_POINTS, "double", OP_RW),
                op_arg_dat(p.q, -1, OP_ID, 4 * CELL_POINTS, "double", OP_RW));
  }
}
