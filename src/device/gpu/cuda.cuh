// NVIDIA's spelling of what loop.cuh needs.
#define LOP2_ENTRY(threads, Parameter) \
  extern "C" __global__ void __launch_bounds__(threads) lop2_main(const Parameter p)

namespace lop2 {
constexpr unsigned WARP = 32;
__device__ inline int shuffle(int word, unsigned lane) { return __shfl_sync(~0u, word, lane); }
__device__ inline void sync_warp() { __syncwarp(); }

using Lanes = unsigned;
__device__ inline Lanes ballot(bool vote) { return __ballot_sync(~0u, vote); }
__device__ inline unsigned count(Lanes lanes) { return __popc(lanes); }
__device__ inline unsigned lowest(Lanes lanes) { return __ffs(lanes) - 1; }

// For `count` lanes from `first` on, whatever the others do.
__device__ inline Lanes lanes_from(unsigned first, unsigned count) { return ~0u >> (WARP - count) << first; }
__device__ inline void sync_lanes(unsigned first, unsigned count) { __syncwarp(lanes_from(first, count)); }
__device__ inline int shuffle_among(int word, unsigned lane, unsigned first, unsigned count) {
  return __shfl_sync(lanes_from(first, count), word, lane);
}

__device__ inline void prefetch(const void *address) { asm volatile("prefetch.global.L2 [%0];" : : "l"(address)); }

// Such a load may go ahead of any store. So it may go ahead of `await_previous_kernel` too, and its kernel must not start early.
template <class T> __device__ inline T read_unchanging(const T *address) { return __ldg(address); }
__device__ inline bool read_unchanging(const bool *address) { return *address; }

// From sm_90 a kernel may start while the one before it still runs. This waits for that one, and lets the next start.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

#define LOP2_HAS_CLOCK
// Blocks start in ascending order, so a launch ends with one of about this many at its end.
constexpr unsigned LAST_BLOCKS = 256;
__device__ inline unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) : : "memory");
  return now;
}
__device__ inline unsigned long long start_in_nanoseconds() { return nanoseconds(); }
} // namespace lop2
