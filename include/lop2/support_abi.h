// Generated from src/ffi/support.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_SUPPORT_ABI_H
#define LOP2_SUPPORT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A set's core elements.
idx_l_t op_get_size_local_core(op_set set);

// A set's owned elements.
idx_l_t op_get_size_local(op_set set);

// A set's owned elements and its exec halo.
idx_l_t op_get_size_local_exec(op_set set);

// A set's owned elements and both halos.
idx_l_t op_get_size_local_full(op_set set);

// The address of an `idx_g_t` for each owned element: its place in the declared order. 0 while none has moved.
unsigned long op_get_g_index(op_set set);

// The address of `dat->data`. On a GPU, the library keeps that array current from then on.
unsigned long op_get_data_ptr(op_dat dat);

// `op_get_data_ptr`, of the dat that was declared with the array at `address`.
unsigned long op_get_data_ptr2(unsigned long address);

// The address of `map->map`.
unsigned long op_get_map_ptr(op_map map);

// The same as `op_download_dat`.
void op_get_dat(op_dat dat);

// The same as `op_upload_dat`.
void op_put_dat(op_dat dat);

// The same as `op_mpi_barrier`.
void op_barrier(void);

// The same as `op_rank`.
void op_mpi_rank(int *rank);

// The number of ranks.
int op_mpi_size(void);

// `OP_TEST_FREQ`.
int op_mpi_get_test_frequency(void);

// Frees what `op_mpi_get_data` returned.
void op_mpi_free_data(op_dat copy);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_SUPPORT_ABI_H */
