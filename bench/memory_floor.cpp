// Measures streaming bandwidth, in bytes read and written per second, without using lop2.
// usage: memory_floor cpu THREADS | memory_floor gpu
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

namespace {

constexpr int trials = 10;

// The best of several trials of `copy`, which copies `bytes`.
template <class Copy> double bandwidth(std::size_t bytes, Copy copy) {
  double best = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    copy();
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    best = std::max(best, 2.0 * bytes / took.count());
  }
  return best;
}

void bind_to_nth_allowed_cpu(const cpu_set_t &allowed, int n) {
  n %= CPU_COUNT(&allowed);
  cpu_set_t one;
  CPU_ZERO(&one);
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &allowed) && n-- == 0)
      CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

// Each thread copies between two arrays that it touched first. The C library's copy may bypass the cache and
// a plain loop does not; which is faster depends on the processor, so both are tried.
double cpu_bandwidth(int threads) {
  const std::size_t cache = std::max(sysconf(_SC_LEVEL3_CACHE_SIZE), 0L);
  const std::size_t bytes = std::clamp<std::size_t>(8 * cache, 256 << 20, 1 << 30);
  const std::size_t count = bytes / sizeof(double) / threads;
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, threads);

  std::vector<double> measured(threads);
  const auto work = [&](int thread) {
    bind_to_nth_allowed_cpu(allowed, thread);
    std::vector<double> from(count, 1.0), to(count);
    const auto in_step = [&](auto copy) {
      pthread_barrier_wait(&barrier);
      return bandwidth(bytes, [&] {
        copy();
        asm volatile("" : : "r"(to.data()) : "memory"); // keeps the copy
        pthread_barrier_wait(&barrier);
      });
    };
    const double library = in_step([&] { std::memcpy(to.data(), from.data(), count * sizeof(double)); });
    // Negating stops the compiler from calling memcpy.
    const double loop = in_step([&] { std::transform(from.begin(), from.end(), to.begin(), std::negate<>()); });
    measured[thread] = std::max(library, loop);
  };
  std::vector<std::thread> team;
  for (int thread = 0; thread < threads; ++thread)
    team.emplace_back(work, thread);
  for (std::thread &member : team)
    member.join();
  // A thread that starts its clock late sees too short a time.
  return *std::min_element(measured.begin(), measured.end());
}

template <class... Arguments> void driver(const char *name, Arguments... arguments) {
  static void *const library = dlopen("libcuda.so.1", RTLD_NOW);
  void *const function = library ? dlsym(library, name) : nullptr;
  if (!function) {
    std::fprintf(stderr, "memory_floor: found no NVIDIA driver with %s\n", name);
    std::exit(EXIT_FAILURE);
  }
  if (const int error = reinterpret_cast<int (*)(Arguments...)>(function)(arguments...)) {
    std::fprintf(stderr, "memory_floor: %s failed with CUDA error %d\n", name, error);
    std::exit(EXIT_FAILURE);
  }
}

double gpu_bandwidth() {
  constexpr std::size_t bytes = std::size_t{1} << 30;
  constexpr int copies = 10; // to a trial, so that the wait for the last does not count
  int device = 0;
  void *context = nullptr;
  unsigned long long from = 0, to = 0;
  driver("cuInit", 0u);
  driver("cuDeviceGet", &device, 0);
  driver("cuDevicePrimaryCtxRetain", &context, device);
  driver("cuCtxSetCurrent", context);
  driver("cuMemAlloc_v2", &from, bytes);
  driver("cuMemAlloc_v2", &to, bytes);
  driver("cuMemsetD32_v2", from, 0x12345678u, bytes / 4);
  return bandwidth(copies * bytes, [&] {
    for (int copy = 0; copy < copies; ++copy)
      driver("cuMemcpyDtoD_v2", to, from, bytes);
    driver("cuCtxSynchronize");
  });
}

} // namespace

int main(int argc, char **argv) {
  const std::string memory = argc > 1 ? argv[1] : "";
  const int threads = argc == 3 ? std::atoi(argv[2]) : 0;
  if (!(memory == "cpu" && threads > 0) && !(memory == "gpu" && argc == 2)) {
    std::fprintf(stderr, "usage: memory_floor cpu THREADS | memory_floor gpu\n");
    return EXIT_FAILURE;
  }
  std::printf("%.0f\n", memory == "cpu" ? cpu_bandwidth(threads) : gpu_bandwidth());
}
