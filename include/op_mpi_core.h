// Halos by hand, and OP2's communicators. Including this makes the program an MPI one.
#ifndef LOP2_OP_MPI_CORE_H
#define LOP2_OP_MPI_CORE_H

#include "lop2/mpi_abi.h"

LOP2_ANNOUNCE(mpi_header, LOP2_USES_MPI)

#ifndef OP_MPI_CORE_NOMPI
#include <mpi.h>

// OP2 programs use this as the number of the root rank, which is not its meaning in MPI.
#undef MPI_ROOT
#define MPI_ROOT 0

#ifdef __cplusplus
extern "C" {
#endif

// The ranks that run OP2.
extern MPI_Comm OP_MPI_WORLD;
// All ranks of a coupled job: the first communicator given to op_mpi_init.
extern MPI_Comm OP_MPI_GLOBAL;

#ifdef __cplusplus
}
#endif
#endif

#endif
