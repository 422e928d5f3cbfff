// For upstream's generated `c_cuda` and `c_hip` code. A loop starts on the kernel that the program brings, and moves to
// one that the library compiles for its constants' values.
#ifndef LOP2_OP_F2C_HELPERS_H
#define LOP2_OP_F2C_HELPERS_H

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "extern/rapidhash.h"
#include "op_f2c_prelude.h"
#include "op_gpu_shims.h"
#include "op_lib_cpp.h"
#include "op_profile.h"
#include "op_rt_support.h"

#define CUDA_SAFE_CALL(call) __cudaSafeCall(call, __FILE__, __LINE__)
#define CUDA_SAFE_CALLN(call) CUDA_SAFE_CALL(call)
#define CU_SAFE_CALL(call) ((call) == GPU_SUCCESS ? void() : lop2_gpu_failure(__FILE__, __LINE__, #call))
#define NVRTC_SAFE_CALL(call) ((call) == GPURTC_SUCCESS ? void() : lop2_gpu_failure(__FILE__, __LINE__, #call))

// Generated code embeds these texts before it includes us.
#ifndef OP_F2C_PRELUDE_DATA
#define OP_F2C_PRELUDE_DATA nullptr
#endif
#ifndef OP_F2C_PARAMS_DATA
#define OP_F2C_PARAMS_DATA nullptr
#endif

namespace op::f2c {

__attribute__((constructor(101))) static void jit_init() { lop2_announce_jit(); }

constexpr uint64_t hash_seed_default = RAPID_SEED;

template <class T> uint64_t hash(const T *values, size_t count, uint64_t seed = hash_seed_default) {
  return rapidhash_withSeed(values, count * sizeof(T), seed);
}

// The names of the types whose values can be compiled into a kernel.
template <class T> struct JitTypes {
  static constexpr const char *name = nullptr;
};
#define LOP2_JIT_TYPE(T) \
  template <> struct JitTypes<T> { static constexpr const char *name = #T; };
LOP2_JIT_TYPE(bool)
LOP2_JIT_TYPE(double)
LOP2_JIT_TYPE(float)
LOP2_JIT_TYPE(int)
LOP2_JIT_TYPE(long)
LOP2_JIT_TYPE(long long)
LOP2_JIT_TYPE(unsigned)
LOP2_JIT_TYPE(unsigned long)
LOP2_JIT_TYPE(unsigned long long)
#undef LOP2_JIT_TYPE

using JitKernel = lop2_jit_kernel;
using JitParam = lop2_jit_parameter;

// One loop's kernel.
class KernelInfo {
  // Where the precompiled kernel finds a parameter, and the hash of what is there. Loops share that for a constant.
  struct DeviceCopy {
    const void *symbol;
    uint64_t *shared_hash, own_hash;
  };

  // Generated HIP kernels allow no more.
  static constexpr int BLOCK_SIZE = 128;

  const void *precompiled;
  JitKernel kernel;
  std::vector<JitParam> parameters;
  std::vector<DeviceCopy> copies;

  template <class T> void add(const char *name, T *values, size_t length, const void *symbol, uint64_t *shared_hash) {
    const size_t bytes = std::max<size_t>(length, 1) * sizeof(T);
    parameters.push_back({name, JitTypes<std::remove_cv_t<T>>::name, lop2::bytes(values), bytes, length});
    copies.push_back({symbol, shared_hash, 0});
    kernel.parameters = parameters.data();
    kernel.count = parameters.size();
  }

  static void update(DeviceCopy &copy, const JitParam &parameter) {
    const uint64_t present = hash(static_cast<const char *>(parameter.values), parameter.bytes);
    if (std::exchange(copy.shared_hash ? *copy.shared_hash : copy.own_hash, present) != present)
      CUDA_SAFE_CALL(gpuMemcpyToSymbolAsync(copy.symbol, parameter.values, parameter.bytes, 0, gpuMemcpyHostToDevice, 0));
  }

public:
  // The embedded texts are default arguments since each source file has its own.
  KernelInfo(const char *name, const void *function, const char *source, const char *prelude = OP_F2C_PRELUDE_DATA,
             const char *definitions = OP_F2C_PARAMS_DATA)
      : precompiled(function), kernel{name, {prelude, definitions}, source, nullptr, 0} {}
  KernelInfo(const KernelInfo &) = delete;

  // A value that the kernel reads by this name. The precompiled kernel has it in `symbol`, or else as an argument.
  template <class T> void add_param(const char *name, T *value, const void *symbol = nullptr, uint64_t *shared_hash = nullptr) {
    add(name, value, 0, symbol, shared_hash);
  }

  // The same for an array.
  template <class T>
  void add_param(const char *name, T *values, size_t length, const void *symbol = nullptr, uint64_t *shared_hash = nullptr) {
    add(name, values, length, symbol, shared_hash);
  }

  JitKernel *get_kernel() { return &kernel; }

  // The most blocks, and their size. Generated kernels that increment through a map need a thread for each element.
  std::pair<int, int> get_launch_config(JitKernel *, int) const { return {INT_MAX, BLOCK_SIZE}; }

  void invoke(JitKernel *, int blocks, int block_size, void **arguments, void **jit_arguments) {
    if (blocks == 0 || lop2_jit_launch(&kernel, blocks, block_size, jit_arguments)) return;
    for (size_t at = 0; at < copies.size(); ++at)
      if (copies[at].symbol) update(copies[at], parameters[at]);
    CUDA_SAFE_CALL(gpuLaunchKernel(precompiled, dim3(blocks), dim3(block_size), arguments, 0, 0));
  }
};

} // namespace op::f2c

#endif
