#define STEP 10
#include "../field.h"

static double rate = 3;
static void update(double *x) { *x *= rate; }

void run_flow(op_dat x) {
  increase(x);
  step(x, "flow_step");
  op_par_loop(update, "flow_update", x->set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
}
