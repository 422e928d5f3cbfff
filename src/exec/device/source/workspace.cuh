// What a loop with long rows or a long record adds to loop.cuh. workspace.rs explains it, and sets WORKERS and
// WORKSPACE_BYTES. Nothing here copies a whole row or record in one statement, which a compiler would unroll.
namespace lop2 {

// A block takes an element for each worker at once, but only one in a serial wave.
__device__ inline unsigned end_of_pass(const Launch &launch, unsigned begin) {
  const unsigned width = launch.step < WORKERS ? launch.step : WORKERS;
  return launch.end - begin < width ? launch.end : begin + width;
}

// Only workers may touch what this refers to.
template <class T> __device__ inline T &in_workspace(const Launch &launch, unsigned long long offset, unsigned worker = threadIdx.x) {
  return *reinterpret_cast<T *>(launch.workspaces + (blockIdx.x * WORKERS + worker) * WORKSPACE_BYTES + offset);
}

// ---- Rows

template <int Dim, class T> __device__ inline T *filled(T *row, T value) {
  for (int component = 0; component < Dim; ++component) row[component] = value;
  return row;
}

template <class T, int Dim> __device__ inline void copy_long(const Row<T, Dim> &from, Row<T, Dim> &copy) {
  for (int component = 0; component < Dim; ++component) copy.values[component] = from.values[component];
}

template <class T, int Dim> __device__ inline void load_long(const Table<T, Dim, true> &table, int row, Row<T, Dim> &copy) {
  for (int component = 0; component < Dim; ++component) copy.values[component] = *table.at(row, component);
}

template <class T, int Dim, bool Soa>
__device__ inline void add_long(const Table<T, Dim, Soa> &table, int row, const Row<T, Dim> &increment) {
  for (int component = 0; component < Dim; ++component) atomic_add(table.at(row, component), increment.values[component]);
}

// ---- Reductions. All threads of a block call these together, and each takes every THREADS-th component.

// Blocks' records, or workers' terms: of those, only the globals' own values exist.
template <class Record> struct Records {
  const char *first;
  unsigned long long bytes;
  unsigned count;
  __device__ const Record &operator[](unsigned number) const { return *reinterpret_cast<const Record *>(first + number * bytes); }
};

// Calls `add(total, record, component)` for each of `count` records.
template <class T, int Dim, class Add> __device__ inline void sum_components(T (&totals)[Dim], unsigned count, Add add) {
  for (int component = threadIdx.x; component < Dim; component += THREADS) {
    T total = totals[component];
#pragma unroll 8
    for (unsigned record = 0; record < count; ++record) add(total, record, component);
    totals[component] = total;
  }
}

enum Choice { LEAST, GREATEST, LAST_WRITTEN };

// Keeps the best of `count` records' values that differ from the start. `winner_of` gives the element that a value is
// from, and `take_payloads` copies the infos that go with it.
template <Choice How, class T, int Dim, class ValueOf, class WinnerOf, class TakePayloads>
__device__ inline void choose_components(const Launch &launch, T (&values)[Dim], int (&winners)[Dim], const T (&start)[Dim],
                                         unsigned count, ValueOf value_of, WinnerOf winner_of, TakePayloads take_payloads) {
  const auto beats = [](const auto &a, const auto &b) {
    if constexpr (How == LAST_WRITTEN) return !same_bits(a, b);
    else return How == LEAST ? a < b : b < a;
  };
  for (int component = threadIdx.x; component < Dim; component += THREADS) {
    const T unchanged = start[component];
    T best = values[component];
    int best_winner = winners[component], best_record = -1;
#pragma unroll 8
    for (unsigned record = 0; record < count; ++record) {
      const T value = value_of(record, component);
      if (!beats(value, unchanged)) continue;
      const int winner = winner_of(record, component);
      const bool wins = How == LAST_WRITTEN ? precedes(launch, best_winner, winner)
                                            : beats(value, best) || (!beats(best, value) && precedes(launch, winner, best_winner));
      if (wins) best = value, best_winner = winner, best_record = record;
    }
    if (best_record < 0) continue;
    values[component] = best;
    winners[component] = best_winner;
    take_payloads(best_record, component);
  }
}

// `take_payload`, in a time that does not grow with the number of components.
template <int Components, class T, int Dim>
__device__ inline void take_long_payload(T (&mine)[Dim], const T (&theirs)[Dim], int component) {
  constexpr long long each = Dim % Components == 0 ? Dim / Components : Dim;
  for (long long value = component * each; value < (component + 1) * each && value < Dim; ++value) mine[value] = theirs[value];
}

// Sets the first `bytes` of `count` records, which are `pitch` apart, to those of `start`.
__device__ inline void restart(void *first, unsigned long long pitch, unsigned count, const void *start, unsigned long long bytes) {
  __syncthreads();
  for (unsigned long long word = threadIdx.x; word * sizeof(int) < bytes; word += THREADS) {
    const int value = static_cast<const int *>(start)[word];
    for (unsigned record = 0; record < count; ++record)
      reinterpret_cast<int *>(static_cast<char *>(first) + record * pitch)[word] = value;
  }
  __syncthreads();
}

// One block's part in a long reduction. The scratch memory has the total, and then a record for each block.
template <class Record, unsigned long long TermBytes> struct LongReduction {
  const Launch &launch;
  const Record &start;
  int *elements; // shared: the latest element of each worker

  __device__ Record *records() const { return reinterpret_cast<Record *>(launch.scratch); }
  __device__ Record &terms(unsigned worker = threadIdx.x) const { return in_workspace<Record>(launch, 0, worker); }

  __device__ void begin() const {
    restart(records() + 1 + blockIdx.x, 0, 1, &start, sizeof start);
    restart_terms(WORKERS);
  }

  __device__ void restart_terms(unsigned workers) const { restart(&terms(0), WORKSPACE_BYTES, workers, &start, TermBytes); }

  // Folds the first workers' terms into the block's record.
  __device__ void take_terms(unsigned workers) const {
    __syncthreads();
    if (launch.reduction != DISCARD)
      records()[1 + blockIdx.x].take({reinterpret_cast<char *>(&terms(0)), WORKSPACE_BYTES, workers}, elements, start, launch);
  }

  // As for a short record, the block that finishes last does the rest. `last` is shared.
  __device__ void finish(bool &last) const {
    if (launch.reduction == DISCARD) return;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      last = atomicAdd(launch.finished, 1u) == gridDim.x - 1;
      __threadfence();
    }
    __syncthreads();
    if (!last) return;
    __threadfence();
    Record &total = *records();
    if (launch.reduction == START) restart(&total, 0, 1, &start, sizeof start);
    total.fold({reinterpret_cast<char *>(records() + 1), sizeof start, gridDim.x}, start, launch);
    __syncthreads();
    for (unsigned long long word = threadIdx.x; word < sizeof start / sizeof(int); word += THREADS)
      publish_word(launch, word, reinterpret_cast<const unsigned *>(&total)[word]);
    if (threadIdx.x == 0) *launch.finished = 0;
  }
};

} // namespace lop2
