// What loop.cuh needs, for the emulated GPU. Blocks run in turn, and a block's threads are fibres that give way only
// at barriers. They resume in descending order, so code that lacks a barrier or relies on ascending order goes wrong.
// The fortified longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE
// No GPU has C++17's special functions, and libstdc++'s take a third of a kernel's compilation.
#include <cstddef>
#undef _GLIBCXX_USE_STD_SPEC_FUNCS

#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#define __device__
#define __host__
#define __constant__
// A function that has this must be static itself, or the loader gives all kernels one copy of the variable.
#define __shared__ static
#define __noinline__

#define LOP2_ENTRY(threads, Parameter)                                                    \
  static void lop2_main(const Parameter p);                                               \
  extern "C" void lop2_emulate(unsigned blocks, unsigned block_threads, const void *raw) { \
    static Parameter parameter;                                                           \
    memcpy(static_cast<void *>(&parameter), raw, sizeof parameter);                       \
    lop2::emulate(blocks, block_threads, [] { lop2_main(parameter); });                   \
  }                                                                                       \
  static void lop2_main(const Parameter p)

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace lop2 {
namespace {

// A GPU's thread has at most 512 KiB of stack.
constexpr unsigned WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 512 << 10;

struct Barrier { unsigned waiting, round; };

// Fibres switch by longjmp, as swapcontext makes a system call each time.
struct Fibre { jmp_buf paused; bool has_started, has_finished; };

jmp_buf scheduler;
Fibre fibres[MAX_THREADS];
Barrier block_barrier, warp_barriers[MAX_THREADS / WARP], team_barriers[MAX_THREADS];
int offered[2][MAX_THREADS];
void (*kernel)();
unsigned long progress;

void yield() {
  if (!_setjmp(fibres[threadIdx.x].paused)) _longjmp(scheduler, 1);
}

void meet(Barrier &barrier, unsigned threads) {
  const unsigned round = barrier.round;
  ++progress;
  if (++barrier.waiting == threads) barrier = {0, round + 1};
  while (barrier.round == round) yield();
}

void sync_warp() { meet(warp_barriers[threadIdx.x / WARP], WARP); }

// The words that a warp's lanes offer. No lane gets two barriers ahead of another, so two arrays are enough.
const int *exchange(int word) {
  int *words = offered[warp_barriers[threadIdx.x / WARP].round % 2];
  words[threadIdx.x] = word;
  sync_warp();
  return words + threadIdx.x / WARP * WARP;
}

int shuffle(int word, unsigned lane) { return exchange(word)[lane % WARP]; }

void sync_lanes(unsigned first, unsigned count) { meet(team_barriers[threadIdx.x / WARP * WARP + first], count); }

int shuffle_among(int word, unsigned lane, unsigned first, unsigned count) {
  static int offered_in_team[2][MAX_THREADS];
  const unsigned warp = threadIdx.x / WARP * WARP;
  int *words = offered_in_team[team_barriers[warp + first].round % 2];
  words[threadIdx.x] = word;
  sync_lanes(first, count);
  return words[warp + lane];
}

void prefetch(const void *) {}
template <class T> T read_unchanging(const T *address) { return *address; }

using Lanes = unsigned;
unsigned count(Lanes lanes) { return __builtin_popcount(lanes); }
unsigned lowest(Lanes lanes) { return __builtin_ctz(lanes); }
void await_previous_kernel() {}

#define LOP2_HAS_CLOCK
constexpr unsigned LAST_BLOCKS = ~0u;
unsigned long long nanoseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
// The first block, which asks for this, runs last here.
unsigned long long launched_at;
unsigned long long start_in_nanoseconds() { return launched_at; }

Lanes ballot(bool vote) {
  const int *votes = exchange(vote);
  Lanes lanes = 0;
  for (unsigned lane = 0; lane < WARP; ++lane) lanes |= Lanes(votes[lane]) << lane;
  return lanes;
}

// A fibre serves its thread in each block of a launch.
void run_fibre() {
  for (;;) {
    kernel();
    fibres[threadIdx.x].has_finished = true;
    ++progress;
    yield();
  }
}

// Returns when the current thread yields.
void resume(char *stacks) {
  if (_setjmp(scheduler)) return;
  Fibre &fibre = fibres[threadIdx.x];
  if (fibre.has_started) _longjmp(fibre.paused, 1);
  fibre.has_started = true;
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack.ss_sp = stacks + threadIdx.x * STACK_BYTES;
  start.uc_stack.ss_size = STACK_BYTES;
  makecontext(&start, run_fibre, 0);
  setcontext(&start);
}

void run_block(char *stacks) {
  for (unsigned thread = 0; thread < blockDim.x; ++thread) fibres[thread].has_finished = false;
  for (bool running = true; running;) {
    const unsigned long before = progress;
    running = false;
    for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) {
      if (!fibres[threadIdx.x].has_finished) resume(stacks);
      running |= !fibres[threadIdx.x].has_finished;
    }
    if (running && progress == before) {
      fputs("lop2: a bug in lop2, please report it: device threads wait at different barriers\n", stderr);
      abort();
    }
  }
}

void emulate(unsigned blocks, unsigned threads, void (*body)()) {
  char *stacks = static_cast<char *>(malloc(size_t{threads} * STACK_BYTES));
  kernel = body, gridDim.x = blocks, blockDim.x = threads, launched_at = nanoseconds();
  for (unsigned thread = 0; thread < threads; ++thread) fibres[thread].has_started = false;
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) run_block(stacks);
  free(stacks);
}

} // namespace
} // namespace lop2

static void __syncthreads() { lop2::meet(lop2::block_barrier, blockDim.x); }
static void __threadfence() {}

template <class T> static void atomicMax(T *most, T value) { *most = *most < value ? value : *most; }

template <class T> static T atomicExch(T *place, T value) {
  const T before = *place;
  *place = value;
  return before;
}

template <class T> static T atomicAdd(T *sum, T term) {
  const T before = *sum;
  *sum += term;
  return before;
}
