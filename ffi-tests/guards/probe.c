/* Says when a map's table is guarded: a system call then cannot read the field. */
#include <unistd.h>

#include "op_lib_c.h"

static const char *state_of(op_map map) {
  int ends[2];
  if (pipe(ends)) return "unknown";
  return write(ends[1], &map->map, sizeof map->map) == sizeof map->map ? "open" : "guarded";
}

int main(int argc, char **argv) {
  int entries[] = {1, 0};
  op_init(argc, argv, 0);
  op_set set = op_decl_set(2, "set");
  op_map map = op_decl_map(set, set, 1, entries, "map");
  printf("%s, ", state_of(map));
  printf("%s %d ", map->name, map->dim);
  printf("%s, ", state_of(map));
  printf("%d ", map->map[0]);
  printf("%s\n", state_of(map));
  op_exit();
  return 0;
}
