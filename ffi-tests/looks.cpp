// A program that looks at its arrays now and then, but keeps no pointer. A GPU's dats stay there between the looks.
#include "op_seq.h"

#define EXPECT(condition) \
  if (!(condition)) return printf("line %d fails\n", __LINE__), 1

void add_one(double *value) { *value += 1; }
void gather(const double *from, double *to) { *to = *from; }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const int size = 3;
  double values[size] = {0, 10, 20};
  int entries[size] = {0, 1, 2};
  op_set set = op_decl_set(size, "set");
  op_map map = op_decl_map(set, set, 1, entries, "map");
  op_dat x = op_decl_dat(set, 1, "double", values, "x"), y = op_decl_dat(set, 1, "double", values, "y");
  op_dat front = op_decl_dat_overlay(op_decl_set(2, "front"), x);
  const int after_a_loop = OP_hybrid_gpu ? 2 : 1;
  for (int step = 1; step <= 6; ++step) {
    op_par_loop(add_one, "add_one", set, op_arg_dat(x, -1, OP_ID, x->dim, "double", OP_RW));
    EXPECT(x->dirty_hd == after_a_loop);
    if (step % 2) continue;
    EXPECT(((double *)x->data)[1] == 10 + step);
    ((double *)front->data)[0] = 100 * step;
    map->map[2] = step / 2 % 3;
    op_par_loop(gather, "gather", set, op_arg_dat(x, 0, map, 1, "double", OP_READ), op_arg_dat(y, -1, OP_ID, 1, "double", OP_WRITE));
    op_fetch_data(y, values);
    EXPECT(values[0] == 100 * step && values[2] == (step == 6 ? 600 : 6 * step));
  }
  op_exit();
}
