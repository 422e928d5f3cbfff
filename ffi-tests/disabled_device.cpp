// op_disable_device_execution moves translated loops to the CPU and back, and their dats follow.
#include "op_seq.h"

void count_up(int *count) { ++*count; }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  int counts[3] = {0, 10, 20};
  op_set set = op_decl_set(3, "set");
  op_dat dat = op_decl_dat(set, 1, "int", counts, "counts");
  bool right = true;
  for (bool disabled : {false, true, false}) {
    op_disable_device_execution(disabled);
    op_par_loop(count_up, "count_up", set, op_arg_dat(dat, -1, OP_ID, 1, "int", OP_RW));
    right &= dat->dirty_hd == (disabled ? 1 : 2) && op_check_whitelist("count_up") == !disabled;
  }
  op_fetch_data(dat, counts);
  op_exit();
  return !(right && counts[0] == 3 && counts[2] == 23);
}
