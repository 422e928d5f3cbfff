// OP2 for C programs.
#ifndef LOP2_OP_LIB_C_H
#define LOP2_OP_LIB_C_H

#include "lop2/partition_abi.h"
#include "op_hdf5.h"
#include "op_lib_core.h"
#include "op_rt_support.h"

#endif
