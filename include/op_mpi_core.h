// Halos by hand, and OP2's communicators. Including this makes the program an MPI one.
#ifndef LOP2_OP_MPI_CORE_H
#define LOP2_OP_MPI_CORE_H

#include "lop2/mpi_abi.h"

LOP2_ANNOUNCE(mpi_header, LOP2_USES_MPI)

// The space for a name in the statistics below. A longer one is cut short there, but not in reports.
#define NAMESIZE 20

// The messages that one loop has sent for one dat.
typedef struct {
  char name[NAMESIZE];
  int size;  // of a row
  int index; // of the dat
  int count;
  idx_g_t bytes;
} op_dat_mpi_comm_info_core, *op_dat_mpi_comm_info;

// What op_mpi_perf_time returns: a loop's totals on this rank.
typedef struct {
  char name[NAMESIZE];
  double time;
  int count;
  int num_indices; // the length of comm_info
  op_dat_mpi_comm_info *comm_info;
  int cap; // the same
} op_mpi_kernel;

// For programs that keep their own record of a partition. The library has no use for it.
typedef struct {
  op_set set;
  idx_g_t *g_index;
  int *elem_part;
  int is_partitioned;
} part_core, *part;

#ifndef OP_MPI_CORE_NOMPI
#include <mpi.h>

// For programs that keep their own halo buffers. The library has no use for it.
typedef struct {
  char *buf_exec, *buf_nonexec;
  MPI_Request *s_req, *r_req;
  int s_num_req, r_num_req;
} op_mpi_buffer_core, *op_mpi_buffer;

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

extern "C++" {
#include <type_traits>

// MPI's type for local or global indices.
template <class T> MPI_Datatype get_mpi_type() {
  typedef typename std::remove_cv<T>::type Index;
  if (!std::is_same<Index, idx_l_t>::value && !std::is_same<Index, idx_g_t>::value)
    throw std::runtime_error("get_mpi_type knows only int and long long");
  return std::is_same<Index, idx_l_t>::value ? MPI_INT : MPI_LONG_LONG;
}
template <class T> MPI_Datatype get_mpi_type(T *) { return get_mpi_type<T>(); }
}
#endif
#endif

#endif
