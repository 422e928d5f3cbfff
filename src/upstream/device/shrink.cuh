// Folds threads' copies of a global into one copy for each block. Both are SoA. shrink.rs writes the parameter.
namespace lop2 {

enum Rule : unsigned { SUM, LEAST, GREATEST, FOLLOWS };

struct Step {
  const char *from;
  char *to;
  unsigned *winners;
  unsigned threads, used, left;  // the copies there are, those that count, and those to make
  unsigned rule, scalar, value_bytes;
  unsigned payload, unused;  // for an info: its values for each of its leader's
};

constexpr unsigned NOBODY = ~0u;

template <class T> struct Candidate {
  T value;
  unsigned thread;

  // A tie goes to the lower thread.
  __device__ void fold(const Candidate &other, unsigned rule) {
    if (other.thread == NOBODY) return;
    if (thread == NOBODY) *this = other;
    else if (rule == SUM) value = value + other.value;
    else if (rule == LEAST ? other.value < value : value < other.value) *this = other;
    else if (other.value == value && other.thread < thread) thread = other.thread;
  }
};

// A block takes consecutive copies, so that the host's order of blocks is that of threads.
template <class T> __device__ inline void shrink(const Step &step, int copy, int component, void *shared) {
  const unsigned each = (step.used + step.left * THREADS - 1) / (step.left * THREADS) * THREADS;
  const unsigned begin = copy * each, end = begin + each < step.used ? begin + each : step.used;
  const T *from = reinterpret_cast<const T *>(step.from) + position(0, component, 0, step.threads);
  // A block with no copies of its own must leave something that changes nothing.
  Candidate<T> mine = {step.rule == SUM ? T() : from[0], begin < end ? NOBODY : 0};
#pragma unroll 4
  for (unsigned thread = begin + threadIdx.x; thread < end; thread += THREADS) mine.fold({from[thread], thread}, step.rule);
  Candidate<T> *all = static_cast<Candidate<T> *>(shared);
  for (unsigned half = THREADS / 2; half > 0; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) all[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x < half) mine.fold(all[threadIdx.x + half], step.rule);
  }
  if (threadIdx.x > 0) return;
  reinterpret_cast<T *>(step.to)[position(copy, component, 0, step.left)] = mine.value;
  step.winners[position(copy, component, 0, step.left)] = mine.thread;
}

__device__ inline void follow(const Step &step, int copy, int component) {
  const unsigned winner = step.winners[position(copy, component / step.payload, 0, step.left)];
  const char *from = step.from + position(winner, component, 0, step.threads) * step.value_bytes;
  char *to = step.to + position(copy, component, 0, step.left) * step.value_bytes;
  for (unsigned byte = threadIdx.x; byte < step.value_bytes; byte += THREADS) to[byte] = from[byte];
}

} // namespace lop2

LOP2_ENTRY(THREADS, lop2::Step) {
  __shared__ lop2::Candidate<double> shared[THREADS];
  const int copy = blockIdx.x % p.left, component = blockIdx.x / p.left;
  if (p.rule == lop2::FOLLOWS) return lop2::follow(p, copy, component);
  switch (p.scalar) {
    case 0: return lop2::shrink<double>(p, copy, component, shared);
    case 1: return lop2::shrink<float>(p, copy, component, shared);
    case 2: return lop2::shrink<signed char>(p, copy, component, shared);
    case 3: return lop2::shrink<short>(p, copy, component, shared);
    case 4: return lop2::shrink<int>(p, copy, component, shared);
    case 5: return lop2::shrink<long long>(p, copy, component, shared);
    case 6: return lop2::shrink<unsigned char>(p, copy, component, shared);
    case 7: return lop2::shrink<unsigned short>(p, copy, component, shared);
    case 8: return lop2::shrink<unsigned>(p, copy, component, shared);
    case 9: return lop2::shrink<unsigned long long>(p, copy, component, shared);
    case 10: return lop2::shrink<bool>(p, copy, component, shared);
  }
}
