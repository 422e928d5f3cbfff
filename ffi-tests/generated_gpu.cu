// Uses the GPU headers as upstream's generated code does. test_generated_gpu.py builds it with nvcc and with hipcc.
#include <cstdint>

static double weights[2] = {2, 3};
static __device__ double weights_d[2];
static uint64_t weights_hash = 0;

#include <extern/incbin.h>
#define OP_F2C_PRELUDE PRELUDE_OF_TEST
#define OP_F2C_PRELUDE_DATA PRELUDE_OF_TEST_data
INCTXT(OP_F2C_PRELUDE, "op_f2c_prelude.h");

#include <op_cuda_reduction.h>
#include <op_cuda_rt_support.h>
#include <op_f2c_helpers.h>

namespace f2c = op::f2c;

#define EXPECT(holds) ((holds) ? void() : (printf("line %d: expected %s\n", __LINE__, #holds), exit(1)))

template <class T> __host__ __device__ T value_of(int thread) { return static_cast<T>((thread * 37 + 11) % 101); }

template <class T> __global__ void reduce(T *totals) {
  const T value = value_of<T>(threadIdx.x);
  op_reduction<OP_INC>(totals + 3 * blockIdx.x, value);
  op_reduction<OP_MIN>(totals + 3 * blockIdx.x + 1, value);
  op_reduction<OP_MAX>(totals + 3 * blockIdx.x + 2, value);
}

template <class T> void block_reductions() {
  for (int blocks : {2, 2000}) {
    for (int threads : {1, 31, 64, 100, 1024}) {
      const int bytes = 3 * blocks * sizeof(T);
      reallocReductArrays(bytes);
      T *totals = reinterpret_cast<T *>(OP_reduct_h), sum = T(5), least = T(5), most = T(5);
      std::fill_n(totals, 3 * blocks, T(5));
      mvReductArraysToDevice(bytes);
      reduce<<<blocks, threads>>>(reinterpret_cast<T *>(OP_reduct_d));
      cutilSafeCall(gpuGetLastError());
      mvReductArraysToHost(bytes);
      for (int thread = 0; thread < threads; ++thread) {
        const T value = value_of<T>(thread);
        sum = static_cast<T>(sum + value), least = std::min(least, value), most = std::max(most, value);
      }
      for (T *block = totals; block < totals + 3 * blocks; block += 3) EXPECT(block[0] == sum && block[1] == least && block[2] == most);
    }
  }
}

#define WITH_TEXT(...) __VA_ARGS__ const char SOURCE[] = #__VA_ARGS__;
WITH_TEXT(extern "C" __global__ void weigh(double *sums, double *largest, int *where, const int threads) {
  const int thread = threadIdx.x + blockIdx.x * blockDim.x;
  const f2c::Span<double, 1> sum{f2c::Ptr{sums + thread, threads}, f2c::Extent{1, 2}};
  sum = f2c::sqrt(f2c::pow(weights_d[0], 2));
  sum(2) = weights_d[1];
  largest[thread] = f2c::mod(thread, 70001);
  where[thread] = thread;
})

static void jit_loop(int blocks) {
  static f2c::KernelInfo info("weigh", (void *)weigh, SOURCE);
  static const bool described = (info.add_param("weights_d", weights, 2, weights_d, &weights_hash), true);
  double sums[2] = {1, 0}, largest = 0;
  int where = -1;
  op_arg args[] = {op_arg_gbl(sums, 2, "double", OP_INC), op_arg_gbl(&largest, 1, "double", OP_MAX), op_arg_info(&where, 1, "int", 1)};
  auto *kernel = info.get_kernel();
  const int block_size = info.get_launch_config(kernel, 0).second;
  int threads = blocks * block_size;
  prepareDeviceGbls(args, 3, threads);
  void *arguments[] = {&args[0].data_d, &args[1].data_d, &args[2].data_d, &threads};
  info.invoke(kernel, blocks, block_size, arguments, arguments);
  processDeviceGbls(args, 3, threads, threads);
  EXPECT(described && sums[0] == 1 + weights[0] * threads && sums[1] == weights[1] * threads);
  EXPECT(largest == std::min(threads - 1, 70000) && where == largest);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  block_reductions<double>();
  block_reductions<float>();
  block_reductions<int>();
  block_reductions<ull>();
  block_reductions<short>();
  block_reductions<bool>();
  for (int blocks : {1, 17, 2100, 5000}) jit_loop(blocks);
  weights[1] = 4;
  jit_loop(100);
  op_exit();
  puts("all passed");
}
