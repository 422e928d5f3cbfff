// None of its loops waits, and the translator cannot tell whether it uses the library's arrays.
#include "shared.h"

void set_up() {
  cells = op_decl_set(CELLS, "cells");
  x = op_decl_dat_temp(cells, 1, "double", static_cast<double *>(nullptr), "x");
  LOOP(clear);
#ifdef __INTEL_COMPILER
  x->data[0] = 0;
#endif
}
