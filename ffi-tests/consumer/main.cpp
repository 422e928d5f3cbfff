// With loops/main.cpp: a program whose sources share a name, and which needs an -I and a -D to translate.
#include "op_seq.h"

int scaled_sum(op_set set, op_dat values);

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  int values[] = {1, 2, 3, 4};
  op_set set = op_decl_set(4, "set");
  op_printf("scaled sum %d\n", scaled_sum(set, op_decl_dat(set, 1, "int", values, "values")));
  op_exit();
}
