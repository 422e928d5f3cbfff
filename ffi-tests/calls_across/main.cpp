// Kernels that come from other files through pointers. See test_calls.py.
#include <vector>

#include "files.h"

static void add_three(const double *x, double *y) { *y = *x * *x + 3; }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  std::vector<double> values(500, 3);
  const op_set set = op_decl_set(500, "set");
  const op_dat x = op_decl_dat(set, 1, "double", values.data(), "x"), y = op_decl_dat(set, 1, "double", values.data(), "y");
  const op_arg from = op_arg_dat(x, -1, OP_ID, 1, "double", OP_READ), to = op_arg_dat(y, -1, OP_ID, 1, "double", OP_WRITE);
  int wrong = 0;
  const auto expect = [&](double added) {
    op_fetch_data(y, values.data());
    for (double value : values) wrong += value != 9 + added;
  };
  for (int number = 1; number <= 2; ++number) {
    op_par_loop(chosen(number), "chosen elsewhere: lanes", set, from, to);
    expect(number);
    sweep(add_three, x, y);
    expect(3);
    op_par_loop(Scale{4}, "object elsewhere: lanes", set, from, to);
    expect(4);
    op_par_loop(stranger(), "stranger: serial", set, from, to);
    expect(5);
    unread_loop(x, y);
    expect(6);
  }
  op_printf("%d wrong rows\n", wrong);
  op_exit();
}
