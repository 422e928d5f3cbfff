#include <concepts>

#define STEP 10
#include "../field.h"

static double rate = 3;
// The GPU compiler must be told that this is C++20.
static auto scaled(std::floating_point auto x) { return x * rate; }
static void update(double *x) { *x = scaled(*x); }

void run_flow(op_dat x) {
  increase(x);
  step(x, "flow_step");
  op_par_loop(update, "flow_update", x->set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
}
