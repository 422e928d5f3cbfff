// A program that never looks at its arrays, until it loads a library that does.
#include <dlfcn.h>

#include <vector>

#include "op_seq.h"

void add_one(double *value) { *value += 1; }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  // Long enough for an array that does not come from malloc.
  std::vector<double> values(1 << 17, 1);
  op_set set = op_decl_set(int(values.size()), "set");
  op_dat dat = op_decl_dat(set, 1, "double", values.data(), "dat");
  for (int round = 0; round < 3; ++round) {
    op_par_loop(add_one, "add_one", set, op_arg_dat(dat, -1, OP_ID, 1, "double", OP_RW));
    reinterpret_cast<void (*)(op_dat)>(dlsym(dlopen("./libplugin.so", RTLD_NOW), "double_into_new_array"))(dat);
  }
  op_fetch_data(dat, values.data());
  printf("from %g to %g\n", values.front(), values.back());
  op_exit();
}
