// Generated from src/ffi/mpi.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_MPI_ABI_H
#define LOP2_MPI_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

// The elements of one set that this rank shares with others, in one direction.
typedef struct halo_list_core {
  // The set.
  op_set set;
  // The length of `list`.
  idx_l_t size;
  // The other ranks, in ascending order.
  int *ranks;
  // Their number.
  int ranks_size;
  // Where each rank's part of `list` starts.
  idx_l_t *disps;
  // The length of each rank's part.
  idx_l_t *sizes;
  // For exports, local numbers. For imports, the owner's numbers from before it put its core first.
  idx_l_t *list;
} halo_list_core;

// A halo list's handle.
typedef struct halo_list_core *halo_list;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// By `set->index`: the owned elements that run on other ranks too.
extern halo_list *OP_export_exec_list;

// By `set->index`: the owned elements that other ranks only read.
extern halo_list *OP_export_nonexec_list;

// By `set->index`: the exec halo.
extern halo_list *OP_import_exec_list;

// By `set->index`: the non-exec halo.
extern halo_list *OP_import_nonexec_list;

// `op_init` on the communicator `local`, which is part of `global`. Both are Fortran handles, from `MPI_Comm_c2f`.
void op_mpi_init(int argc, char **argv, int diags, int global, int local);

// `op_mpi_init`, with every dat SoA on a GPU if `soa` is not 0.
void op_mpi_init_soa(int argc, char **argv, int diags, int global, int local, int soa);

// Collective. Builds halos round the elements where they are. After `op_partition`, it has nothing to do.
void op_halo_create(void);

// Collective. Starts the exchange of a dirty dat that `arg` reads: through a map, or directly if `exec_flag` is not 0.
void op_exchange_halo(op_arg *arg, int exec_flag);

// `op_exchange_halo`, for the GPU's copy.
void op_exchange_halo_cuda(op_arg *arg, int exec_flag);

// Completes the exchange that `op_exchange_halo` started.
void op_wait_all(op_arg *arg);

// Completes the exchange that `op_exchange_halo_cuda` started.
void op_wait_all_cuda(op_arg *arg);

// Collective. A plain copy of the elements that this rank declared, not for use in loops. The caller frees the result's
// `data`, its `set` and then the result, with `free`.
op_dat op_mpi_get_data(op_dat dat);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_MPI_ABI_H */
