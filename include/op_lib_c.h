// OP2 for C programs.
#ifndef LOP2_OP_LIB_C_H
#define LOP2_OP_LIB_C_H

#include "op_lib_core.h"

#endif
