// The reduction over a block, for upstream's generated `cuda` and `hip` kernels.
#ifndef LOP2_OP_CUDA_REDUCTION_H
#define LOP2_OP_CUDA_REDUCTION_H

#include "op_gpu_shims.h"

namespace lop2::block {

// 1024 threads, in warps of 32.
constexpr int MOST_WARPS = 32;

template <op_access Access, class T> __device__ inline T fold(T a, T b) {
  if constexpr (Access == OP_INC) return static_cast<T>(a + b);
  else if constexpr (Access == OP_MIN) return b < a ? b : a;
  else return a < b ? b : a;
}

// Folds the values of the first `count` lanes into lane 0's. All `present` lanes of the warp must call it.
template <op_access Access, class T> __device__ inline T fold_lanes(T value, int lane, int count, [[maybe_unused]] int present) {
  for (int distance = 1; distance < count; distance *= 2) {
    int words[(sizeof(T) + sizeof(int) - 1) / sizeof(int)] = {};
    memcpy(words, &value, sizeof value);
    for (int &word : words)
      word = LOP2_VENDOR(__shfl_down_sync(~0u >> (32 - present), word, distance), __shfl_down(word, distance));
    T other = value;
    memcpy(&other, words, sizeof other);
    if (lane + distance < count) value = fold<Access>(value, other);
  }
  return value;
}

} // namespace lop2::block

// Folds every thread's `value` into `*total`. All threads of a block, which may be of any size, must call it.
template <op_access Access, class T> __device__ inline void op_reduction(volatile T *total, T value) {
  using namespace lop2::block;
  static_assert(Access == OP_INC || Access == OP_MIN || Access == OP_MAX, "this access mode is not a reduction");
  alignas(T) __shared__ char of_warp[MOST_WARPS][sizeof(T)];
  const int warp_size = LOP2_VENDOR(32, warpSize), threads = blockDim.x, warps = (threads + warp_size - 1) / warp_size;
  const int warp = threadIdx.x / warp_size, lane = threadIdx.x % warp_size, present = MIN(warp_size, threads - warp * warp_size);
  value = fold_lanes<Access>(value, lane, present, present);
  if (lane == 0) *reinterpret_cast<T *>(of_warp[warp]) = value;
  __syncthreads();
  if (warp == 0 && lane < warps) value = *reinterpret_cast<T *>(of_warp[lane]);
  // The next call may write `of_warp` at once.
  __syncthreads();
  if (warp != 0) return;
  value = fold_lanes<Access>(value, lane, warps, present);
  T &result = *const_cast<T *>(total);
  if (lane == 0) result = fold<Access>(result, value);
}

#endif
