// Generated from src/ffi/hdf5/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_OP_HDF5_H
#define LOP2_OP_HDF5_H

#include <stdbool.h>
#include <stddef.h>
#include "op_lib_core.h"

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Collective. Declares a set whose size, over all ranks, is the one value of the dataset `name`.
op_set op_decl_set_hdf5(const char *file, const char *name);

// Collective. Declares a set with an element for each row of the dataset `set_dataset_name`.
op_set op_decl_set_hdf5_infer_size(const char *file, const char *name, const char *set_dataset_name);

// Collective. Declares a map from the dataset `name`. If the file lacks that, it says so and returns NULL.
op_map op_decl_map_hdf5(op_set from, op_set to, int dim, const char *file, const char *name);

// Collective. Declares a dat from the dataset `name`. If the file lacks that, it says so and returns NULL.
op_dat op_decl_dat_hdf5(op_set set, int dim, const char *type, const char *file, const char *name);

// Collective. Reads `dim` values into `const_data` on every rank. A file that lacks them stops the program.
void op_get_const_hdf5(const char *name, int dim, const char *type, char *const_data, const char *file_name);

// Collective. Adds rank 0's `dim` values to a file, or overwrites a dataset of that name, shape and type.
void op_write_const_hdf5(const char *name, int dim, const char *type, char *const_data, const char *file_name);

// Collective. Writes all sets, maps and dats to a new file, which replaces any old one when it is complete.
void op_dump_to_hdf5(const char *file_name);

// Collective. Adds a dat to a file under its name, or overwrites a dataset of that name, shape and type.
void op_fetch_data_hdf5_file(op_dat dat, const char *file_name);

// `op_fetch_data_hdf5_file`, to the dataset `path_name`. Groups on that path are made as needed.
void op_fetch_data_hdf5_file_path(op_dat dat, const char *file_name, const char *path_name);

// `op_fetch_data_hdf5_file`, of the dat that was declared with the array `data`.
void op_fetch_data_hdf5_file_ptr(char *data, const char *file_name);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_OP_HDF5_H */
