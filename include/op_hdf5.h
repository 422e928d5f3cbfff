// Generated from src/ffi/hdf5/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_OP_HDF5_H
#define LOP2_OP_HDF5_H

#include <stdbool.h>
#include <stddef.h>
#include "op_lib_core.h"

#endif  /* LOP2_OP_HDF5_H */
