// Plans, for upstream's generated code.
#ifndef LOP2_OP_RT_SUPPORT_H
#define LOP2_OP_RT_SUPPORT_H

#include "lop2/plan_abi.h"

#endif
