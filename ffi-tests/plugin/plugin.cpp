#include "op_lib_c.h"

extern "C" void double_into_new_array(op_dat dat) {
  double *doubled = static_cast<double *>(malloc(sizeof(double) * dat->set->size));
  for (int row = 0; row < dat->set->size; ++row) doubled[row] = 2 * reinterpret_cast<double *>(dat->data)[row];
  free(dat->data);
  dat->data = reinterpret_cast<char *>(doubled);
}
