// Loops go on from a loaded checkpoint, whatever halos and device copies there were before it.
#include <lop2.h>

#include "support/whole.h"

static void pull(const double *from, double *to) {
  to[0] += from[1];
  to[1] += 1;
}

static void mix(const double *pulled, double *height) {
  height[0] += pulled[1];
  height[1] = pulled[0] - height[1];
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  whole::Grid grid;
  whole::Dat<double> height(grid.nodes, 2, "double", "height"), pulled(grid.nodes, 2, "double", "pulled");
  const auto pull_heights = [&] {
    op_par_loop(pull, "pull", grid.edges.handle, op_arg_dat(height.handle, 0, grid.ends.handle, 2, "double", OP_READ),
                op_arg_dat(pulled.handle, 1, grid.ends.handle, 2, "double", OP_INC));
    for (int edge = 0; edge < grid.edges.size; ++edge) pull(height[grid.ends(edge, 0)], pulled[grid.ends(edge, 1)]);
  };
  const auto step = [&] {
    op_par_loop(mix, "mix", grid.nodes.handle, op_arg_dat(pulled.handle, -1, OP_ID, 2, "double", OP_READ),
                op_arg_dat(height.handle, -1, OP_ID, 2, "double", OP_RW));
    for (int node = 0; node < grid.nodes.size; ++node) mix(pulled[node], height[node]);
    pull_heights();
  };

  step();
  long steps = 1;
  float corners[2][2] = {{1, 2}, {3, 4}};
  std::vector<short> history{5, 6, 7};
  const std::vector<lop2_scalar> scalars{lop2::scalar("steps", steps), lop2::scalar("corners", corners),
                                         lop2::scalar("history", history.data(), 3)};
  lop2_checkpoint_save("state.h5", lop2::all_dats(), scalars);
  const std::vector<double> saved_height = height.values, saved_pulled = pulled.values;

  grid.on_each_partition([&] {
    // This leaves the dats on the device, and the halo of `height` current.
    step();
    steps = corners[1][1] = history[2] = 0;
    lop2_checkpoint_load("state.h5", {pulled.handle, height.handle}, scalars);
    height.values = saved_height;
    pulled.values = saved_pulled;
    CHECK(steps == 1 && corners[1][1] == 4 && history[2] == 7);
    pull_heights();
    height.check();
    pulled.check();
  });
  op_exit();
}
