// Generated from src/ffi/support.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_SUPPORT_ABI_H
#define LOP2_SUPPORT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

#endif  /* LOP2_SUPPORT_ABI_H */
