#include "op_seq.h"

#include "add_scaled.h"

int scaled_sum(op_set set, op_dat values) {
  int sum = 0;
  op_par_loop(add_scaled, "add_scaled", set, op_arg_dat(values, -1, OP_ID, 1, "int", OP_READ),
              op_arg_gbl(&sum, 1, "int", OP_INC));
  return sum;
}
