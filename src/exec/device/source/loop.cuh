// What every generated loop kernel is made of: increments, stores and reductions.
namespace lop2 {

// The start of every loop kernel's parameter. program.rs lays it out.
struct Launch {
  unsigned begin, end;      // the elements, or positions in `plan`
  unsigned step;            // the positions that the grid takes at once
  unsigned ticket;          // marks this launch's total
  unsigned short reduction; // a ReductionMode: what becomes of the reductions
  unsigned short backwards; // whether blocks start from the end
  unsigned short batch;     // how many elements a thread takes at once
  unsigned short merges;    // whether a warp sums its increments to one row before it adds them
  const void *plan;         // for a coloured loop, its elements or its Tiles, by colour
  unsigned *finished;       // counts blocks, and is zero between launches
  char *scratch;            // holds the total, a record for each block, and one for each warp
  unsigned long long *result; // host memory for the total
  const unsigned long long *declared; // for a reproducible loop, the elements' declared numbers, unless those are their own
  unsigned long long *stamps; // for a profile, two words that start at zero; or null
  char *workspaces;           // for a loop with long rows or a long record: see workspace.cuh
  unsigned *writers;          // for teams that check their stores for conflicts: see team.cuh
};

// A profile's launches time themselves. Events between them would keep each from starting during the one before.
#if defined(LOP2_STAMPED) && defined(LOP2_HAS_CLOCK)
// The largest complement is that of the earliest time.
__device__ inline void stamp_start(const Launch &launch) {
  if (threadIdx.x == 0 && blockIdx.x == 0 && launch.stamps) atomicMax(launch.stamps, ~start_in_nanoseconds());
}

// For warps without elements. A flat launch has a first block of those, as any test ahead of its loads would slow it.
__device__ inline void stamp_start_when_idle(const Launch &launch) {
  if (blockIdx.x != 0) return;
  await_previous_kernel();
  stamp_start(launch);
}

// Any block of a reduction may be the one that folds the total.
__device__ inline void stamp_end(const Launch &launch, bool reduces) {
  const bool may_be_last = reduces || gridDim.x - blockIdx.x <= LAST_BLOCKS;
  if (threadIdx.x == 0 && may_be_last && launch.stamps) atomicMax(launch.stamps + 1, nanoseconds());
}
#else
__device__ inline void stamp_start(const Launch &) {}
__device__ inline void stamp_start_when_idle(const Launch &) {}
__device__ inline void stamp_end(const Launch &, bool) {}
#endif

// A block's elements, under two-level colouring.
struct Tile {
  unsigned begin, end, colours;
  unsigned char colour[THREADS];
};

enum ReductionMode : unsigned { DISCARD, START, CONTINUE };

__device__ inline unsigned lane() { return threadIdx.x % WARP; }

// The position of a thread's kth element. Those beyond the launch's batch lie beyond its end.
__device__ inline unsigned in_batch(const Launch &launch, unsigned first, unsigned k) {
  return k < launch.batch ? first + k * THREADS : launch.end + lane();
}

// A thread with no element loads the last one's rows, as a branch would keep a batch's loads apart.
__device__ inline int clamped(unsigned at, unsigned end) { return at < end ? at : end - 1; }

__host__ __device__ constexpr unsigned larger(unsigned a, unsigned b) { return a < b ? b : a; }

// Rows up to this size pass through a stage in shared memory on their way out. Longer ones would take so much
// of it that fewer threads ran.
constexpr unsigned LARGEST_STAGED = 128;

// A vector argument. It converts to whichever pointer to pointers the kernel takes.
template <class T, int Slots> struct Pointers {
  T *at[Slots];
  template <class U> __device__ operator U *() { return (U *)at; }
};

// ---- Increments

// The row that changes nothing it is added to: for floating point, negative zeros.
template <class T, int Dim> __device__ inline Row<T, Dim> no_increment() {
  Row<T, Dim> row;
  for (T &value : row.values) value = -T();
  return row;
}

// Kernels that return early, or add to part of a row, leave many zeros. Those need not touch memory.
template <class T> __device__ inline void atomic_add(T *sum, T term) {
  if (term == T()) return;
  if constexpr (sizeof term == sizeof(long long) && T(0.5) == T())
    atomicAdd(reinterpret_cast<unsigned long long *>(sum), static_cast<unsigned long long>(term));
  else
    atomicAdd(sum, term);
}

// A row, and the lanes that add to it.
struct alignas(8) Target {
  Lanes lanes;
  int row;
};

// A warp's increments in shared memory.
template <class T, int Dim> struct Increments {
  Target targets[WARP];
  T of_lane[WARP][Dim | 1]; // an odd length spreads rows over the banks

  __device__ void put(const Row<T, Dim> &increment) {
    for (int component = 0; component < Dim; ++component) of_lane[lane()][component] = increment.values[component];
  }

  __device__ T sum(Lanes lanes, unsigned component) const {
    T sum = of_lane[lowest(lanes)][component];
    while (lanes &= lanes - 1) sum += of_lane[lowest(lanes)][component];
    return sum;
  }
};

template <class T, int Dim>
constexpr unsigned STAGE_TO_ADD = sizeof(Row<T, Dim>) <= LARGEST_STAGED ? sizeof(Increments<T, Dim>) : 0;

// Lanes with the same row as this one, and all of them unless another row has the same low bits. Each lane is in one group.
__device__ inline Lanes lanes_with(int row) {
  Lanes alike = ballot(true);
#pragma unroll
  for (unsigned bit = 1; bit < 256; bit *= 2) {
    const Lanes set = ballot(row & bit);
    alike &= row & bit ? set : ~set;
  }
  const bool matches = shuffle(row, lowest(alike)) == row;
  const Lanes matching = ballot(matches);
  return matches ? alike & matching : Lanes(1) << lane();
}

// Where many neighbouring elements share a row, as edges of tetrahedra do, this leaves far fewer atomics.
template <class T, int Dim, bool Soa>
__device__ inline void add_merged(const Table<T, Dim, Soa> &table, int row, Lanes mine, Increments<T, Dim> &staged) {
  const bool leads = row >= 0 && lowest(mine) == lane();
  const Lanes leaders = ballot(leads);
  if (leads) staged.targets[count(leaders & ((Lanes(1) << lane()) - 1))] = {mine, row};
  sync_warp();
  const auto add = [&](const Target target, unsigned component) {
    atomic_add(table.at(target.row, component), staged.sum(target.lanes, component));
  };
  if constexpr (Soa) {
    for (unsigned component = 0; component < Dim && lane() < count(leaders); ++component) add(staged.targets[lane()], component);
  } else {
#pragma unroll 1
    for (unsigned value = lane(); value / Dim < count(leaders); value += WARP) add(staged.targets[value / Dim], value % Dim);
  }
}

// Atomics are limited by the number of 32-byte sectors that each instruction touches. So a warp transposes its AoS rows in
// shared memory, and neighbouring lanes add neighbouring values of one row.
template <class T, int Dim, bool Soa>
__device__ inline void add_transposed(const Table<T, Dim, Soa> &table, int row, const Increments<T, Dim> &staged) {
  sync_warp();
#pragma unroll
  for (unsigned round = 0; round < Dim; ++round) {
    const unsigned value = round * WARP + lane(), source = value / Dim, component = value % Dim;
    const int target = shuffle(row, source);
    if (target >= 0) atomic_add(table.at(target, component), staged.of_lane[source][component]);
  }
}

// Adds each thread's increment to its row. A whole warp must call it; a thread with nothing to add passes row -1.
// `alike` is `lanes_with(row)` if `merges`.
template <class T, int Dim, bool Soa>
__device__ inline void add_rows(const Table<T, Dim, Soa> &table, int row, const Row<T, Dim> &increment, char *stage,
                                bool merges, Lanes alike) {
  if constexpr (STAGE_TO_ADD<T, Dim> > 0) {
    if (merges || (!Soa && Dim > 1)) {
      auto &staged = *reinterpret_cast<Increments<T, Dim> *>(stage);
      staged.put(increment);
      merges ? add_merged(table, row, alike, staged) : add_transposed(table, row, staged);
      return sync_warp();
    }
  }
  for (int component = 0; component < Dim && row >= 0; ++component)
    atomic_add(table.at(row, component), increment.values[component]);
}

// The same for a thread whose colour gives it the row to itself.
template <class T, int Dim, bool Soa>
__device__ inline void add_alone(const Table<T, Dim, Soa> &table, int row, const Row<T, Dim> &increment) {
  Row<T, Dim> sum = table.load(row);
  for (int component = 0; component < Dim; ++component) sum.values[component] += increment.values[component];
  table.store(row, sum);
}

// ---- Stores

template <unsigned Bytes> struct alignas(Bytes) Piece { int words[Bytes / sizeof(int)]; };
template <> struct Piece<4> { int word; };
template <> struct Piece<2> { short word; };
template <> struct Piece<1> { char word; };

template <class T, int Dim, bool Soa, unsigned Bytes = sizeof(Row<T, Dim>)>
constexpr unsigned STAGE_TO_STORE = Soa || Dim == 1 || Bytes == row_alignment(Bytes) || Bytes > LARGEST_STAGED ? 0 : WARP * Bytes;

// Stores each thread's own row, unless that is `end` or beyond. A whole warp must call it.
//
// A thread that stores a long AoS row by itself writes half a sector at a time, which costs the cache twice the work. So
// a warp transposes its rows in shared memory, and neighbouring lanes store neighbouring pieces.
template <class T, int Dim, bool Soa>
__device__ inline void store_rows(const Table<T, Dim, Soa> &table, unsigned row, unsigned end, const Row<T, Dim> &copy,
                                  char *stage) {
  using Part = Piece<row_alignment(sizeof copy)>;
  constexpr unsigned PARTS = sizeof copy / sizeof(Part);
  if constexpr (STAGE_TO_STORE<T, Dim, Soa> == 0) {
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

// ---- Reductions. A Record holds one thread's globals, and has `fold(other, start, launch)`.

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
  using Part = Piece<sizeof(T) % sizeof(int) == 0 ? sizeof(int) : 1>;
  Part parts[2][sizeof(T) / sizeof(Part)];
  ::memcpy(parts[0], &a, sizeof a);
  ::memcpy(parts[1], &b, sizeof b);
  bool same = true;
  for (unsigned at = 0; at < sizeof(T) / sizeof(Part); ++at) same &= parts[0][at].word == parts[1][at].word;
  return same;
}

// Whether element `a` was declared before `b`. The element -1 stands for the starting value, and is before all.
__device__ inline bool precedes(const Launch &launch, int a, int b) {
  return launch.declared && a >= 0 && b >= 0 ? launch.declared[a] < launch.declared[b] : a < b;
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
template <class Record>
__device__ static inline void fold_block(const Launch &launch, Record &mine, const Record &start, Record *spill) {
  constexpr unsigned WARPS = THREADS / WARP;
  constexpr bool small = sizeof(Record) <= 512;
  alignas(16) __shared__ char shared[small ? WARPS * sizeof(Record) : 1];
  Record *of_warp = small ? reinterpret_cast<Record *>(shared) : spill;
  for (unsigned distance = 1; distance < WARP; distance *= 2) mine.fold(from_lane(mine, lane() + distance), start, launch);
  if (lane() == 0) of_warp[threadIdx.x / WARP] = mine;
  __syncthreads();
  if (threadIdx.x == 0)
    for (unsigned warp = 1; warp < WARPS; ++warp) mine.fold(of_warp[warp], start, launch);
}

// Each word of the total travels with the ticket, so that the host can use it at once, and no fence is needed.
__device__ inline void publish_word(const Launch &launch, unsigned long long place, unsigned word) {
  static_cast<volatile unsigned long long *>(launch.result)[place] = static_cast<unsigned long long>(launch.ticket) << 32 | word;
}

template <class Record> __device__ inline void publish(const Launch &launch, const Record &total) {
  Words<Record> words;
  memcpy(&words, &total, sizeof words);
  for (unsigned place = 0; place < sizeof words / sizeof(int); ++place) publish_word(launch, place, words.at[place]);
}

// Folds all threads' records. The block that finishes last does the rest, and writes the total where the host reads it.
template <class Record>
__device__ static inline void finish(const Launch &launch, Record mine, const Record &start) {
  if (launch.reduction == DISCARD) return;
  Record *total = reinterpret_cast<Record *>(launch.scratch), *of_block = total + 1;
  Record *spill = of_block + gridDim.x + blockIdx.x * (THREADS / WARP);
  __shared__ bool last;
  fold_block(launch, mine, start, spill);
  if (threadIdx.x == 0) {
    of_block[blockIdx.x] = mine;
    __threadfence();
    last = atomicAdd(launch.finished, 1u) == gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  __threadfence();
  mine = threadIdx.x == 0 && launch.reduction == CONTINUE ? *total : start;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
    mine.fold(load_shared_with_others(of_block + block), start, launch);
  fold_block(launch, mine, start, spill);
  if (threadIdx.x == 0) {
    publish(launch, mine);
    *total = mine;
    *launch.finished = 0;
  }
}

} // namespace lop2
