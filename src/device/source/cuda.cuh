// NVIDIA's spelling of what loop.cuh needs.
#define LOP2_ENTRY(threads, Parameter) \
  extern "C" __global__ void __launch_bounds__(threads) lop2_main(const Parameter p)

namespace lop2 {
constexpr unsigned WARP = 32;
__device__ inline int shuffle(int word, unsigned lane) { return __shfl_sync(~0u, word, lane); }
__device__ inline void sync_warp() { __syncwarp(); }
} // namespace lop2
