// What upstream's generated GPU code asks of the library. The emulated GPU's memory is the host's, so this program
// stands in for the kernels. test_generated_gpu.py runs it.
#include <algorithm>
#include <climits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "extern/incbin.h"
#include "lop2/device_abi.h"
#include "op_lib_cpp.h"

LOP2_ANNOUNCE(cuda, LOP2_USES_CUDA)
INCTXT(prelude, "op_f2c_prelude.h");

#define EXPECT(holds) ((holds) ? void() : (printf("line %d: expected %s\n", __LINE__, #holds), exit(1)))

namespace {

std::mt19937 generator(7);

template <class T> T *on_device(const op_arg &arg) { return reinterpret_cast<T *>(arg.data_d); }

// A type that only the program can compute with.
struct Cents {
  long amount;
  Cents(long value = 0) : amount(value) {}
  void operator+=(Cents other) { amount += other.amount; }
  bool operator<(Cents other) const { return amount < other.amount; }
  bool operator==(Cents other) const { return amount == other.amount; }
};

// Sums, minima and maxima of 3 values with infos, against plain loops. Few distinct values make many ties.
template <class T> void reductions(const char *type, int used, int threads) {
  T sum[3] = {T(1), T(0), T(1)}, least[3] = {T(90), T(0), T(90)}, most[3] = {T(0), T(0), T(0)};
  int where_least[6] = {-1, -1, -1, -1, -1, -1};
  double where_most[2] = {-1, -1};
  op_arg args[] = {op_arg_info(where_least, 6, "int", 2), op_arg_gbl(sum, 3, type, OP_INC), op_arg_gbl(least, 3, type, OP_MIN),
                   op_arg_gbl(most, 3, type, OP_MAX), op_arg_info(where_most, 2, "double", 3)};
  prepareDeviceGbls(args, 5, threads);
  for (const op_arg &arg : args) EXPECT(arg.data_d && reinterpret_cast<size_t>(arg.data_d) % 128 == 0);
  std::iota(on_device<int>(args[0]), on_device<int>(args[0]) + 6 * threads, 0);
  std::iota(on_device<double>(args[4]), on_device<double>(args[4]) + 2 * threads, 0);

  std::vector<T> sums(sum, sum + 3), minima(least, least + 3), maxima(most, most + 3);
  int loser[3] = {-1, -1, -1}, winner = -1;
  for (int d = 0; d < 3; ++d) {
    for (int thread = 0; thread < threads; ++thread) {
      const T value = thread < used ? T(1 + generator() % 80) : T(thread % 2 * 100);
      for (int arg = 1; arg <= 3; ++arg) on_device<T>(args[arg])[d * threads + thread] = value;
      if (thread >= used) continue;
      T total = sums[d];
      total += value;
      sums[d] = total;
      if (value < minima[d]) minima[d] = value, loser[d] = thread;
      if (maxima[d] < value) maxima[d] = value, winner = d == 0 ? thread : winner;
    }
  }
  EXPECT(!processDeviceGbls(args, 5, used, threads));
  for (int d = 0; d < 3; ++d) EXPECT(sum[d] == sums[d] && least[d] == minima[d] && most[d] == maxima[d]);
  for (int d = 0; d < 6; ++d) EXPECT(where_least[d] == (loser[d / 2] < 0 ? -1 : d * threads + loser[d / 2]));
  for (int d = 0; d < 2; ++d) EXPECT(where_most[d] == (winner < 0 ? -1 : d * threads + winner));
}

template <class T> void reductions(const char *type) {
  reductions<T>(type, 0, 0);
  reductions<T>(type, 5, 7);
  reductions<T>(type, 2100, 2176);
}

void shared_globals() {
  double scalar = 1, table[2] = {2, 3}, work[2] = {4, 5};
  int changed = 6, counted = 7;
  op_arg args[] = {op_arg_gbl(&scalar, 1, "double", OP_READ), op_arg_gbl(table, 2, "double", OP_READ),
                   op_arg_gbl(work, 2, "double", OP_WORK),    op_arg_gbl(&changed, 1, "int", OP_RW),
                   op_arg_gbl(&counted, 1, "int", OP_INC),    op_opt_arg_gbl(0, &scalar, 1, "double", OP_MAX)};
  setGblIncAtomic(true);
  prepareDeviceGbls(args, 6, 64);
  EXPECT(!args[0].data_d && !args[5].data_d && on_device<double>(args[1])[1] == 3);
  std::fill_n(on_device<double>(args[2]), 2 * 64, 0);
  on_device<double>(args[1])[0] = 0;
  *on_device<int>(args[3]) *= 2;
  *on_device<int>(args[4]) += 10;
  processDeviceGbls(args, 6, 64, 64);
  EXPECT(table[0] == 2 && work[1] == 5 && changed == 12 && counted == 17);
  setGblIncAtomic(false);
}

void block_limits(op_map map, op_dat dat) {
  std::vector<double> values(1 << 20);
  int where;
  op_arg args[] = {op_arg_gbl(values.data(), 100, "double", OP_WORK), op_arg_gbl(values.data(), 2, "double", OP_MIN),
                   op_arg_info(&where, 1, "int", 1), op_arg_dat(dat, 0, map, 1, "double", OP_INC)};
  EXPECT(getBlockLimit(args, 1, 128, "work") == INT_MAX);
  EXPECT(getBlockLimit(args, 3, 128, "minimum") == (5 << 20) / (128 * 20));
  EXPECT(getBlockLimit(args, 4, 128, "increment") == INT_MAX);
  args[0] = op_arg_gbl(values.data(), 1 << 20, "double", OP_INC);
  EXPECT(getBlockLimit(args, 1, 128, "wide") == 1);
}

void twin_arrays(void (*reserve)(int), void (*upload)(int), void (*download)(int), char *&host, char *&device) {
  for (int bytes : {16, 100000, 32}) {
    reserve(bytes);
    memset(host, 1, bytes);
    upload(bytes);
    EXPECT(host != device && std::count(device, device + bytes, 1) == bytes);
    memset(device, 2, bytes);
    download(bytes / 2);
    EXPECT(std::count(host, host + bytes, 2) == bytes / 2);
  }
}

const char SOURCE[] = R"(
extern "C" __global__ void scale(double *out, const int count) {
  const double *address = &factor;
  const int n = threadIdx.x + blockIdx.x * blockDim.x;
  if (n >= count) return;
  const f2c::Span<double, 1> all{f2c::Ptr{out}, f2c::Extent{1, count}};
  const f2c::Span<const int, 1> offset{f2c::Ptr{offsets}, f2c::Extent{0, 1}};
  all.slice(f2c::Extent{n + 1, n + 1}) = f2c::pow(f2c::sqrt(f2c::abs(*address)), 0);
  if (f2c::nint(all(n + 1)) != 1) f2c::trap();
  all(n + 1) = *address * (offset(f2c::mod(n, 2)) + MAX(op2_scale_gbl_stride_d, 1) * flag);
})";

// Prints how many launches ran a kernel that was compiled for the values.
void specialised(bool broken) {
  double factor = 0.1;
  int offsets[2] = {INT_MIN, -3}, stride = 1, count = 40;
  bool flag = true;
  const lop2_jit_parameter parameters[] = {{"factor", "double", &factor, sizeof factor, 0},
                                           {"offsets", "int", offsets, sizeof offsets, 2},
                                           {"op2_scale_gbl_stride_d", "int", &stride, sizeof stride, 0},
                                           {"flag", "bool", &flag, sizeof flag, 0}};
  const lop2_jit_kernel kernel = {"scale", {prelude_data, broken ? "not C++" : nullptr}, SOURCE, parameters, 4};
  prepareDeviceGbls(nullptr, 0, 64);
  reallocConstArrays(count * sizeof(double));
  double *out = reinterpret_cast<double *>(OP_consts_d);
  void *arguments[] = {&out, &count};
  int launches = 0;
  for (double value : {0.1, 1.0 / 3, 0.1, HUGE_VAL}) {
    factor = value;
    const bool launched = lop2_jit_launch(&kernel, 2, 32, arguments);
    EXPECT(stride == 64);
    for (int n = 0; n < count && launched; ++n) EXPECT(out[n] == value * (offsets[n % 2] + 64));
    launches += launched;
  }
  printf("%d specialised launches\n", launches);
}

// Values that come back get their kernel in the background, and no call waits for it.
void specialised_in_time() {
  int value = 5, *out = nullptr, calls = 1;
  const lop2_jit_parameter parameter = {"value", "int", &value, sizeof value, 0};
  const lop2_jit_kernel kernel = {"put", {}, R"(extern "C" __global__ void put(int *out) { *out = value; })", &parameter, 1};
  reallocConstArrays(sizeof value);
  out = reinterpret_cast<int *>(OP_consts_d);
  for (void *arguments[] = {&out}; !lop2_jit_launch(&kernel, 1, 1, arguments); ++calls) {
    const timespec pause = {0, 2000000};
    nanosleep(&pause, nullptr);
  }
  EXPECT(calls >= 16 && *out == 5);
}

} // namespace

int main(int argc, char **argv) {
  const std::string part = argv[1];
  lop2_announce_jit();
  op_init(argc, argv, 0);
  int entry = 0;
  double value = 0;
  op_set set = op_decl_set(1, "set");
  op_map map = op_decl_map(set, set, 1, &entry, "map");
  op_dat dat = op_decl_dat(set, 1, "double", &value, "dat");
  if (part == "globals") {
    reductions<double>("double");
    reductions<float>("float");
    reductions<int>("int");
    reductions<uint>("uint");
    reductions<ll>("ll");
    reductions<ull>("ull");
    reductions<bool>("bool");
    reductions<Cents>("Cents");
    shared_globals();
    block_limits(map, dat);
    twin_arrays(reallocConstArrays, mvConstArraysToDevice, mvConstArraysToHost, OP_consts_h, OP_consts_d);
    twin_arrays(reallocReductArrays, mvReductArraysToDevice, mvReductArraysToHost, OP_reduct_h, OP_reduct_d);
  } else if (part == "jit" || part == "broken") {
    specialised(part == "broken");
  } else if (part == "background") {
    specialised_in_time();
  } else if (part == "overrun") {
    reallocConstArrays(16);
    mvConstArraysToDevice(1 << 20);
  }
  op_exit();
}
