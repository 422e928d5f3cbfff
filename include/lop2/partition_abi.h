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

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_PARTITION_ABI_H */
