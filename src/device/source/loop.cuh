// What every generated loop kernel is made of: increments, stores and reductions.
namespace lop2 {

// The start of every loop kernel's parameter. launch.rs writes it.
struct Launch {
  unsigned begin, end;  // the elements, or positions in `order`
  unsigned workers;     // the threads that take elements
  unsigned short outcome;    // what becomes of the reductions
  unsigned short backwards;  // whether blocks start from the end
  const int *order;     // for a coloured loop, its elements by colour
  unsigned *finished;   // counts blocks, and is zero between launches
  char *scratch;        // room for the total, a record for each block, and one for each warp
  char *result;         // host memory for the total
};

enum Outcome : unsigned { DISCARD, START, CONTINUE };

__device__ inline unsigned lane() { return threadIdx.x % WARP; }

// Rows up to this size pass through a stage in shared memory on their way out. emit.rs gives each warp room for that.
constexpr unsigned LARGEST_STAGED = LOP2_LARGEST_STAGED;

// A vector argument. It converts to whichever pointer to pointers the kernel takes.
template <class T, int Slots> struct Pointers {
  T *at[Slots];
  template <class U> __device__ operator U *() { return (U *)at; }
};

// ---- Increments

template <class T> __device__ inline void atomic_add(T *sum, T term) { atomicAdd(sum, term); }

template <class T> __device__ inline void atomic_add_64(T *sum, T term) {
  atomicAdd(reinterpret_cast<unsigned long long *>(sum), static_cast<unsigned long long>(term));
}
__device__ inline void atomic_add(long *sum, long term) { atomic_add_64(sum, term); }
__device__ inline void atomic_add(long long *sum, long long term) { atomic_add_64(sum, term); }
__device__ inline void atomic_add(unsigned long *sum, unsigned long term) { atomic_add_64(sum, term); }

// Adds each thread's increment to its row. A whole warp must call it; a thread with nothing to add passes row -1.
//
// Atomics are limited by the number of 32-byte sectors that each instruction touches. So a warp turns its AoS rows round,
// and neighbouring lanes add neighbouring values of one row.
template <class T, int Dim, bool Soa>
__device__ inline void add_rows(const Table<T, Dim, Soa> &table, int row, const Row<T, Dim> &increment, char *stage) {
  if constexpr (Soa || Dim == 1 || sizeof increment > LARGEST_STAGED) {
    for (int component = 0; component < Dim && row >= 0; ++component)
      atomic_add(table.at(row, component), increment.values[component]);
  } else {
    auto *staged = reinterpret_cast<T(*)[Dim | 1]>(stage);  // an odd length spreads rows over the banks
    for (int component = 0; component < Dim; ++component) staged[lane()][component] = increment.values[component];
    sync_warp();
#pragma unroll
    for (unsigned round = 0; round < Dim; ++round) {
      const unsigned value = round * WARP + lane(), source = value / Dim, component = value % Dim;
      const int target = shuffle(row, source);
      if (target >= 0) atomic_add(table.at(target, component), staged[source][component]);
    }
    sync_warp();
  }
}

// ---- Stores

template <unsigned Bytes> struct alignas(Bytes) Piece { int words[Bytes / sizeof(int)]; };
template <> struct Piece<2> { short word; };
template <> struct Piece<1> { char word; };

// Stores each thread's own row, unless that is `end` or beyond. A whole warp must call it.
//
// A thread that stores a long AoS row by itself writes half a sector at a time, which costs the cache twice the work. So
// a warp turns its rows round, and neighbouring lanes store neighbouring pieces.
template <class T, int Dim, bool Soa>
__device__ inline void store_rows(const Table<T, Dim, Soa> &table, unsigned row, unsigned end, const Row<T, Dim> &copy,
                                  char *stage) {
  using Part = Piece<row_alignment(sizeof copy)>;
  constexpr unsigned PARTS = sizeof copy / sizeof(Part);
  if constexpr (Soa || Dim == 1 || PARTS == 1 || sizeof copy > LARGEST_STAGED) {
    if (row < end) table.store(row, copy);
  } else {
    const Part *staged = reinterpret_cast<Part *>(stage);
    reinterpret_cast<Row<T, Dim> *>(stage)[lane()] = copy;
    sync_warp();
    const unsigned first = row - lane();
#pragma unroll
    for (unsigned round = 0; round < PARTS; ++round) {
      const unsigned part = round * WARP + lane();
      if (first + part / PARTS < end) reinterpret_cast<Part *>(table.at(first))[part] = staged[part];
    }
    sync_warp();
  }
}

// ---- Reductions. A Record holds one thread's globals, and has `fold(other, start)`.

// The program's own type may have either operator.
template <class T> __device__ inline auto add_with(T &sum, const T &term, int) -> decltype(void(sum += term)) { sum += term; }
template <class T> __device__ inline void add_with(T &sum, const T &term, long) { sum = sum + term; }
template <class T> __device__ inline void accumulate(T &sum, const T &term) { add_with(sum, term, 0); }

// Copies the values of an info that go with one of its leader's components: see `Field::payload_of`.
template <int Components, class T, int Dim>
__device__ inline void take_payload(T (&mine)[Dim], const T (&theirs)[Dim], int component) {
  constexpr int each = Dim % Components == 0 ? Dim / Components : Dim;
  for (int value = 0; value < Dim; ++value)
    if (value / each == component) mine[value] = theirs[value];
}

template <class T> __device__ inline bool same_bits(const T &a, const T &b) {
  bool same = true;
  for (unsigned at = 0; at < sizeof a; ++at)
    same &= reinterpret_cast<const char *>(&a)[at] == reinterpret_cast<const char *>(&b)[at];
  return same;
}

template <class Record> struct Words { int at[sizeof(Record) / sizeof(int)]; };

template <class Record> __device__ inline Record from_lane(const Record &mine, unsigned source) {
  Words<Record> words;
  memcpy(&words, &mine, sizeof words);
  for (int &word : words.at) word = shuffle(word, source);
  Record theirs;
  memcpy(&theirs, &words, sizeof words);
  return theirs;
}

// Reads what another block wrote, past this one's cache.
template <class Record> __device__ inline Record load_shared_with_others(const Record *from) {
  Words<Record> words;
  for (unsigned word = 0; word < sizeof words / sizeof(int); ++word)
    words.at[word] = reinterpret_cast<const volatile int *>(from)[word];
  Record record;
  memcpy(&record, &words, sizeof words);
  return record;
}

// Folds a block's records into its first thread's. `spill` is for records too large for shared memory.
template <unsigned Threads, class Record>
__device__ inline void fold_block(Record &mine, const Record &start, Record *spill) {
  constexpr unsigned WARPS = Threads / WARP;
  constexpr bool small = sizeof(Record) <= 512;
  alignas(16) __shared__ char shared[small ? WARPS * sizeof(Record) : 1];
  Record *of_warp = small ? reinterpret_cast<Record *>(shared) : spill;
  for (unsigned distance = 1; distance < WARP; distance *= 2) mine.fold(from_lane(mine, lane() + distance), start);
  if (lane() == 0) of_warp[threadIdx.x / WARP] = mine;
  __syncthreads();
  if (threadIdx.x == 0)
    for (unsigned warp = 1; warp < WARPS; ++warp) mine.fold(of_warp[warp], start);
}

// Folds all threads' records. The block that finishes last does the rest, and writes the total where the host reads it.
template <unsigned Threads, class Record>
__device__ inline void finish(const Launch &launch, Record mine, const Record &start) {
  if (launch.outcome == DISCARD) return;
  Record *total = reinterpret_cast<Record *>(launch.scratch), *of_block = total + 1;
  Record *spill = of_block + gridDim.x + blockIdx.x * (Threads / WARP);
  __shared__ bool last;
  fold_block<Threads>(mine, start, spill);
  if (threadIdx.x == 0) {
    of_block[blockIdx.x] = mine;
    __threadfence();
    last = atomicAdd(launch.finished, 1u) == gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  __threadfence();
  mine = threadIdx.x == 0 && launch.outcome == CONTINUE ? *total : start;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += Threads)
    mine.fold(load_shared_with_others(of_block + block), start);
  fold_block<Threads>(mine, start, spill);
  if (threadIdx.x == 0) {
    *total = *reinterpret_cast<Record *>(launch.result) = mine;
    *launch.finished = 0;
  }
}

} // namespace lop2
