#include "files.h"

static void add_one(const double *x, double *y) { *y = *x * *x + 1; }
static void add_two(const double *x, double *y) { *y = *x * *x + 2; }

Kernel chosen(int number) { return number == 1 ? add_one : add_two; }

void sweep(Kernel kernel, op_dat from, op_dat to) {
  op_par_loop(kernel, "wrapper elsewhere: lanes", from->set, op_arg_dat(from, -1, OP_ID, 1, "double", OP_READ),
              op_arg_dat(to, -1, OP_ID, 1, "double", OP_WRITE));
}

void Scale::operator()(const double *x, double *y) const { *y = *x * *x + by; }
