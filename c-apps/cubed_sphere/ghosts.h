// The panels and their ghosts, for any number of ranks or threads, and for a GPU.
#pragma once

#include <vector>

#include <lop2/operators.h>

#include "interpolation.h"
#include "kernels.h"

// The cells of all panels, widened by so many ghosts at each end of j and of i.
inline lop2::Region panels(int n, int past_j, int past_i) {
  return {{0, PANELS}, {-past_j, n + past_j}, {-past_i, n + past_i}};
}

// In the order that `advance` expects.
inline lop2::Integers cross_offsets() {
  std::vector<std::vector<int>> offsets = {{0, 0, 0}};
  for (int away = 1; away <= REACH; away++)
    offsets.insert(offsets.end(), {{0, 0, -away}, {0, 0, away}});
  for (int away = 1; away <= REACH; away++)
    offsets.insert(offsets.end(), {{0, -away, 0}, {0, away, 0}});
  return offsets;
}

struct Sphere {
  lop2::Block block;
  op_map cross;
  lop2::Operator fill_ghosts;

  explicit Sphere(int n)
      : block(panels(n, 0, 0), panels(n, REACH, REACH), "sphere"), cross(block.stencil(cross_offsets(), "cross")),
        fill_ghosts(block.points(), STATE, "fill_ghosts") {
    const lop2::Region past_edges = (panels(n, REACH, 0) | panels(n, 0, REACH)) - block.data();
    fill_ghosts.rows(past_edges, [n](lop2::Point ghost, lop2::Row row) {
      for (const Donor &donor : donors(n, ghost[0], ghost[1], ghost[2]))
        row.add({donor.panel, donor.j, donor.i}, donor.weight);
    });
    fill_ghosts.serves(cross);
    fill_ghosts.build();
  }
};
