// Generated from src/ffi/device/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_DEVICE_ABI_H
#define LOP2_DEVICE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

#endif  /* LOP2_DEVICE_ABI_H */
