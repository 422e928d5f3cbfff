#include "files.h"

static void add_five(const double *x, double *y) { *y = *x * *x + 5; }
static void add_six(const double *x, double *y) { *y = *x * *x + 6; }

Kernel stranger() { return add_five; }

void unread_loop(op_dat from, op_dat to) {
  op_par_loop(add_six, "unread: serial", from->set, op_arg_dat(from, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(to, -1, OP_ID, 1, "double", OP_WRITE));
}
