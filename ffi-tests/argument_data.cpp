// A program may reach a dat's values through an argument, and never touch the handle.
#include "op_seq.h"

void add_one(double *value) { *value += 1; }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  double values[2] = {0, 10};
  op_set set = op_decl_set(2, "set");
  op_dat dat = op_decl_dat(set, 1, "double", values, "dat");
  const op_arg arg = op_arg_dat(dat, -1, OP_ID, 1, "double", OP_RW);
  op_par_loop(add_one, "add_one", set, arg);
  reinterpret_cast<double *>(arg.data)[1] *= 2;
  op_par_loop(add_one, "add_one", set, arg);
  op_fetch_data(dat, values);
  op_exit();
  return !(values[0] == 2 && values[1] == 23);
}
