// OP2 for programs that also call MPI themselves.
#ifndef LOP2_OP_LIB_MPI_H
#define LOP2_OP_LIB_MPI_H

#include "op_lib_c.h"
#include "op_mpi_core.h"

#endif
