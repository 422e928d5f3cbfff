#pragma once

#include "../common/triangle_mesh.h"

// A cell's row of q, rhs or carry has all the points of the first field, then those of the second, and so on. Its row
// of flux has the points of the three sides in that way.
struct Problem : app::TriangleMesh {
  op_dat corners;                   // x and y of each
  op_dat metric;                    // dr/dx, dr/dy, ds/dx and ds/dy
  op_dat edge_sides, bedge_side;    // which side of its cells an edge is
  op_dat edge_normal, bedge_normal; // the unit normal out of the first cell, and then the length
  op_dat q, rhs, flux;
  op_dat carry; // from one stage of a step to the next
};

// Takes q from `time` to `time + step`.
void advance(const Problem &p, double time, double step);
