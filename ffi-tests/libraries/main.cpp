// It is not translated, so its own `step` must not find a library's.
#define STEP 3000
#include "field.h"

#include <op_profile.h>

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  std::vector<double> x(100, 2);
  std::vector<float> y(100, 10);
  const op_set set = op_decl_set(100, "set");
  const op_dat x_dat = op_decl_dat(set, 1, "double", x.data(), "x"), y_dat = op_decl_dat(set, 1, "float", y.data(), "y");
  op_profile_start("libraries");
  run_flow(x_dat);
  run_heat(x_dat, y_dat);
  step(x_dat, "main_step");
  op_profile_end();
  op_profile_output();
  op_fetch_data(x_dat, x.data());
  op_fetch_data(y_dat, y.data());
  printf("x %g y %g\n", x[99], y[99]);
  op_exit();
}
