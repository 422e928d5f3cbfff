// Generated from src/ffi/partition.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_PARTITION_ABI_H
#define LOP2_PARTITION_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Collective. `op_partition("EXTERNAL", ...)`: `partvec` has, as one `int`, the rank for each element of `primary_set`.
void op_partition_external(op_set primary_set, op_dat partvec);

// Has `op_partition` keep each row's entries on one rank, for the map that was declared with the array `map`.
void op_force_part(idx_l_t *map);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_PARTITION_ABI_H */
