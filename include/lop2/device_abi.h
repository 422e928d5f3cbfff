// Generated from src/ffi/device/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_DEVICE_ABI_H
#define LOP2_DEVICE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include "../op_lib_core.h"

// For `op_f2c_helpers.h`: a variable of the program's that a kernel reads.
typedef struct lop2_jit_parameter {
  // Its name in the kernel's source.
  const char *name;
  // The C++ name of its values' type; NULL if that is not arithmetic.
  const char *type;
  // The variable.
  void *values;
  // Its size.
  size_t bytes;
  // Its number of values if it is an array, else 0.
  size_t length;
} lop2_jit_parameter;

// For `op_f2c_helpers.h`: a kernel's source. The library knows it by its address.
typedef struct lop2_jit_kernel {
  // The name of its `__global__` function.
  const char *name;
  // The texts that come before its parameters, or NULL.
  const char *headers[2];
  // The text that comes after them.
  const char *source;
  // Its parameters.
  const struct lop2_jit_parameter *parameters;
  // Their number.
  size_t count;
} lop2_jit_kernel;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The host's side of the values that a `cuda` loop reads.
extern char *OP_consts_h;

// The GPU's side of them.
extern char *OP_consts_d;

// The host's side of a `cuda` loop's partial reductions.
extern char *OP_reduct_h;

// The GPU's side of them.
extern char *OP_reduct_d;

// Makes `OP_consts_h` and `OP_consts_d` at least this long. They may move and lose their contents.
void reallocConstArrays(int consts_bytes);

// Makes `OP_reduct_h` and `OP_reduct_d` at least this long. They may move and lose their contents.
void reallocReductArrays(int reduct_bytes);

// Copies the start of `OP_consts_h` to `OP_consts_d`, for the kernels launched after it.
void mvConstArraysToDevice(int consts_bytes);

// Waits for the kernels launched so far, and copies the start of `OP_consts_d` to `OP_consts_h`.
void mvConstArraysToHost(int consts_bytes);

// Copies the start of `OP_reduct_h` to `OP_reduct_d`, for the kernels launched after it.
void mvReductArraysToDevice(int reduct_bytes);

// Waits for the kernels launched so far, and copies the start of `OP_reduct_d` to `OP_reduct_h`.
void mvReductArraysToHost(int reduct_bytes);

// Says whether the loops that follow add to their `OP_INC` globals atomically, and so need only one copy of each.
void setGblIncAtomic(bool enable);

// The most blocks for which the threads' copies of reductions fit in `OP_CUDA_REDUCTIONS_MIB`, and at least 1. A loop
// that increments through a map has no limit: its generated kernel goes wrong if a thread takes a second element.
int getBlockLimit(op_arg *args, int nargs, int block_size, const char *name);

// Sets `data_d` in each active global and info. Reductions, infos and `OP_WORK` get `max_threads` copies for the caller
// to fill, with value `d` of thread `t` at `d * max_threads + t`. A single `OP_READ` value gets none, and any other
// global one copy of its variable.
void prepareDeviceGbls(op_arg *args, int nargs, int max_threads);

// Folds the first `nthreads` copies of each reduction into its variable, with the winners' infos, and fetches the other
// globals that kernels write. It waits for the GPU only if there are any, and returns false: the caller need not wait.
bool processDeviceGbls(op_arg *args, int nargs, int nthreads, int max_threads);

// For `op_f2c_helpers.h`: says, before `op_init`, that the program has `c_cuda` or `c_hip` loops.
void lop2_announce_jit(void);

// For `op_f2c_helpers.h`: launches a kernel that is compiled for its parameters' present values. If there is none yet,
// it returns false, and the caller launches its own.
bool lop2_jit_launch(const struct lop2_jit_kernel *kernel, int blocks, int block_size, void **arguments);

// For `extern/rapidhash.h`: a hash that is good within one run.
unsigned long long lop2_hash(const void *data, size_t bytes, unsigned long long seed);

// For the GPU headers: reports that a call of the program's to the GPU has failed, and stops all ranks.
void lop2_gpu_failure(const char *file, int line, const char *message);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_DEVICE_ABI_H */
