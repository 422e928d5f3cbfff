// With whole_setup.cpp, a whole program. Its functions are exported, and yet have no callers but these.
#include "shared.h"

op_set cells;
op_dat x;

void set_up();
void first() { LOOP(add_one); }
void second() { LOOP(add_one); }

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  set_up();
  double values[CELLS];
  for (int step = 1; step <= argc + 2; step++) {
    first();
    second();
    op_fetch_data(x, values);
    EXPECT(values[0] == 2 * step);
  }
  op_exit();
}
