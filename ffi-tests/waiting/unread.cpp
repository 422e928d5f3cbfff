#include "outside.h"

void call_from_outside() {
  LOOP(clear);
  add_three();
  EXPECT(*reinterpret_cast<double *>(x->data) == 3);
  add_two();
  EXPECT(*reinterpret_cast<double *>(x->data) == 5);
}
