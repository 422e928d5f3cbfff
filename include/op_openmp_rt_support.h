// Plans, for upstream's generated OpenMP code.
#ifndef LOP2_OP_OPENMP_RT_SUPPORT_H
#define LOP2_OP_OPENMP_RT_SUPPORT_H

#include "op_rt_support.h"

#endif
