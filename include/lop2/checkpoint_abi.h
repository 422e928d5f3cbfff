// Generated from src/ffi/checkpoint.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_CHECKPOINT_ABI_H
#define LOP2_CHECKPOINT_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

// In the place of a count of dats, this stands for all that exist.
#define LOP2_ALL_DATS -1

// A variable of the program's, or a small array, that has the same value on all ranks.
typedef struct lop2_scalar {
  // Any text, which no other scalar of the call has.
  const char *name;
  // How many values there are.
  int dim;
  // Their type, as for a dat.
  const char *type;
  // The size of one.
  int size;
  // Where they are.
  void *data;
} lop2_scalar;

// A dat, and the key by which a checkpoint knows it in the place of its name.
typedef struct lop2_keyed_dat {
  // Any text, which no other dat of the call has on the same set.
  const char *key;
  // The dat that has this role now.
  op_dat dat;
} lop2_keyed_dat;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Collective. Writes the dats, and rank 0's values of the scalars, to an HDF5 file. That replaces any old one only when
// it is complete.
void lop2_checkpoint_save(const char *file,
                          int ndats,
                          const op_dat *dats,
                          int nscalars,
                          const struct lop2_scalar *scalars);

// Collective. Fills the dats and scalars from a checkpoint, which may have more and be from any number of ranks. A file
// that is missing, damaged, ambiguous, or for another mesh stops the program.
void lop2_checkpoint_load(const char *file,
                          int ndats,
                          const op_dat *dats,
                          int nscalars,
                          const struct lop2_scalar *scalars);

// `lop2_checkpoint_save`, for a program that swaps the handles of its dats, or gives several of them one name.
void lop2_checkpoint_save_keyed(const char *file,
                                int ndats,
                                const struct lop2_keyed_dat *dats,
                                int nscalars,
                                const struct lop2_scalar *scalars);

// `lop2_checkpoint_load`, which fills each dat with what was saved under its key.
void lop2_checkpoint_load_keyed(const char *file,
                                int ndats,
                                const struct lop2_keyed_dat *dats,
                                int nscalars,
                                const struct lop2_scalar *scalars);

// Collective. Whether there is a file of this name, sound or not. All ranks get the same answer. Without HDF5 it stops
// the program, as saving and loading would.
bool lop2_checkpoint_exists(const char *file);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_CHECKPOINT_ABI_H */
