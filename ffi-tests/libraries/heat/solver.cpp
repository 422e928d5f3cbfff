#define STEP 200
#include "../field.h"

static double rate = 5;
static void update(double *x) { *x -= rate; }

void run_heat(op_dat x, op_dat y) {
  increase(x);
  step(x, "heat_step");
  op_par_loop(update, "heat_update", x->set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
  Levels<double>{{x}}.halve("double", x->dim);
  Levels<float>{{y, y}}.halve("float", y->dim);
}
