// usage: time_levels FILE LAST_STEP WAY [DIFFERENCE]
// Goes on from a checkpoint if there is one, swapping its two time levels at each step, and saves one at the end.
#include <lop2.h>

#include <string>
#include <utility>

#include "op_seq.h"
#include "wheel.h"

static void advance(const double *now, double *next) { *next = *now + 1; }

int main(int argc, char **argv) {
  EXPECT(argc >= 4);
  op_init(argc, argv, 0);
  const char *file = argv[1];
  const std::string way = argv[3], difference = argc > 4 ? argv[4] : "";
  const Block rows = my_block(10);
  std::vector<double> x, drag, values(rows.count + 1);
  std::vector<int> ring;
  for (int node = rows.first; node < rows.first + rows.count; node++) {
    x.insert(x.end(), {double(node), difference == "moved" && node == 9 ? 1e-9 : 0.0});
    drag.push_back(difference == "drag" ? node : -node);
    ring.push_back((node + 1) % 10);
  }
  const op_set nodes = op_decl_set(rows.count, "nodes");
  const op_map next_node = op_decl_map(nodes, nodes, 1, ring.data(), "ring");
  op_decl_dat(nodes, 2, "double", x.data(), way == "keys" ? "p_x" : "where");
  op_decl_dat(nodes, 1, "double", drag.data(), "drag");
  op_dat now = op_decl_dat(nodes, 1, "double", values.data(), "u");
  op_dat next = op_decl_dat(nodes, 1, "double", values.data(), way == "namesakes" ? "u" : "next");
  op_partition("RANDOM", "", nodes, next_node, NULL);

  int step = 0;
  const std::vector<lop2_scalar> scalars{lop2::scalar("step", step)};
  if (lop2_checkpoint_exists(file)) {
    if (way == "keys") lop2_checkpoint_load_keyed(file, {{"next", next}, {"now", now}}, scalars);
    else if (way == "all") lop2_checkpoint_load(file, lop2::all_dats(), scalars);
    else lop2_checkpoint_load(file, {now, next}, scalars);
  }
  for (; step < atoi(argv[2]); step++) {
    op_par_loop(advance, "advance", nodes, op_arg_dat(now, -1, OP_ID, 1, "double", OP_READ),
                op_arg_dat(next, -1, OP_ID, 1, "double", OP_WRITE));
    std::swap(now, next);
  }
  op_fetch_data(now, values.data());
  for (int row = 0; row < rows.count; row++) EXPECT(values[row] == step);
  if (way == "keys") lop2_checkpoint_save_keyed(file, {{"now", now}, {"next", next}}, scalars);
  else if (way == "all") lop2_checkpoint_save(file, lop2::all_dats(), scalars);
  else lop2_checkpoint_save(file, {now, next}, scalars);
  op_exit();
}
