// AMD's spelling of what loop.cuh needs.
#define LOP2_ENTRY(threads, Parameter) \
  extern "C" __global__ void __launch_bounds__(threads) lop2_main(const Parameter p)

namespace lop2 {
// Data-centre GPUs have wavefronts of 64, and others of 32. Releases of HIP tell them apart in different ways.
#if defined __AMDGCN_WAVEFRONT_SIZE
constexpr unsigned WARP = __AMDGCN_WAVEFRONT_SIZE;
#elif defined __GFX8__ || defined __GFX9__
constexpr unsigned WARP = 64;
#else
constexpr unsigned WARP = 32;
#endif

__device__ inline int shuffle(int word, unsigned lane) { return __shfl(word, lane % WARP, WARP); }

using Lanes = unsigned long long;
__device__ inline Lanes ballot(bool vote) { return __ballot(vote); }
__device__ inline unsigned count(Lanes lanes) { return __builtin_popcountll(lanes); }
__device__ inline unsigned lowest(Lanes lanes) { return __builtin_ctzll(lanes); }
__device__ inline void await_previous_kernel() {}

// A wavefront runs in step, so only its accesses to memory need ordering.
__device__ inline void sync_warp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__device__ inline void sync_lanes(unsigned, unsigned) { sync_warp(); }
__device__ inline int shuffle_among(int word, unsigned lane, unsigned, unsigned) { return shuffle(word, lane); }
__device__ inline void prefetch(const void *) {}
template <class T> __device__ inline T read_unchanging(const T *address) { return *address; }
} // namespace lop2

// Users' functions are not marked for the device.
#pragma clang force_cuda_host_device begin
