// The solvers on triangles pose their problems on the unit square. It has loops, so include it in a translated file.
#pragma once

#include <float.h>
#include <math.h>

#include "op_seq.h"

#include "run.h"
#include "triangle_mesh.h"

inline void bound_node(const double *x, double *low, double *high) {
  for (int axis = 0; axis < 2; axis++) {
    low[axis] = fmin(low[axis], x[axis]);
    high[axis] = fmax(high[axis], x[axis]);
  }
}

inline void scale_node(const double *low, const double *high, double *x) {
  for (int axis = 0; axis < 2; axis++)
    x[axis] = (x[axis] - low[axis]) / (high[axis] - low[axis]);
}

// Stretches a mesh from a file until its bounding box is that square. Call it after op_partition.
inline void fit_to_unit_square(const app::TriangleSource &source, const app::TriangleMesh &mesh) {
  if (source.file.empty())
    return;
  double low[2] = {DBL_MAX, DBL_MAX}, high[2] = {-DBL_MAX, -DBL_MAX};
  op_par_loop(bound_node, "bound_node", mesh.nodes,
              op_arg_dat(mesh.x, -1, OP_ID, 2, "double", OP_READ),
              op_arg_gbl(low, 2, "double", OP_MIN),
              op_arg_gbl(high, 2, "double", OP_MAX));
  app::require(low[0] < high[0] && low[1] < high[1], "the nodes of " + source.file + " lie on one line");
  op_par_loop(scale_node, "scale_node", mesh.nodes,
              op_arg_gbl(low, 2, "double", OP_READ),
              op_arg_gbl(high, 2, "double", OP_READ),
              op_arg_dat(mesh.x, -1, OP_ID, 2, "double", OP_RW));
}
