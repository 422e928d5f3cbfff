#include "op_lib_c.h"

extern "C" bool has_entries(op_map map, const int *entries) {
  return memcmp(map->map, entries, sizeof(int) * map->dim * map->from->size) == 0;
}
