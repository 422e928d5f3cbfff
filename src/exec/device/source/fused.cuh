// What a fused kernel adds to loop.cuh. src/pattern/fusion.rs describes its stages and its lists of visits.
namespace lop2 {

// Two kernels may take one dat as different types, as each has its own copy of the program's.
template <class To> __device__ inline To converted(const To &row, int) { return row; }
template <class To, class From> __device__ inline To converted(const From &row, long) {
  To to;
  ::memcpy(&to, &row, sizeof to);
  return to;
}
template <class To, class From> __device__ inline To converted(const From &row) { return converted<To>(row, 0); }

// `?:` would choose between two addresses, and so keep both rows out of registers.
template <class Row> __device__ inline Row either(bool is_first, const Row &first, Row second) {
  if (is_first) second = first;
  return second;
}

template <class Held, class T, int Dim> __device__ inline void add_to(Held &held, const Row<T, Dim> &increment) {
  auto sum = converted<Row<T, Dim>>(held);
  for (int component = 0; component < Dim; ++component) sum.values[component] += increment.values[component];
  held = converted<Held>(sum);
}

// Neighbouring threads have neighbouring rows, so a request for each sector of 32 bytes is enough.
template <class T, int Dim, bool Soa> __device__ inline void prefetch_row(const Table<T, Dim, Soa> &table, int row) {
  constexpr int STEP = Soa || sizeof(T) > 32 ? 1 : 32 / sizeof(T);
#pragma unroll
  for (int component = 0; component < Dim; component += STEP) prefetch(table.at(row, component));
}

constexpr unsigned SLICE = 32, NO_VISIT = ~0u;
// Few threads of a fused kernel fit on a device, too few to hide the memory's latency. So a thread may load this much of
// its next visits' rows before it runs the present one.
constexpr unsigned BYTES_AHEAD = 96;

struct VisitList {
  const unsigned *words;
  const unsigned *starts; // each slice's first layer, unless all have one depth
};

template <int Words, int Sides, int TagBits> struct Visit {
  unsigned words[Words] = {NO_VISIT};

  __device__ bool exists() const { return words[0] != NO_VISIT; }
  __device__ int side() const { return words[0] & ((1 << TagBits) - 1); }

  // Padding names row 0, so that its rows can be loaded too. A load under a test leaves registers undefined, which the
  // compiler then reserves throughout the kernel.
  __device__ int operator[](int word) const { return word > 0 ? words[word] : exists() ? words[0] >> TagBits : 0; }

  // What the element has for a side: `own` if that is the visit's, and else one of the `others`, which omit the visit's.
  template <class T> __device__ T for_side(int wanted, const T &own, const T *others) const {
    if (wanted == 0) return either(side() == 0, own, others[0]);
    if (wanted == Sides - 1) return either(side() == wanted, own, others[wanted - 1]);
    return either(side() == wanted, own, either(side() < wanted, others[wanted - 1], others[wanted]));
  }
};

// One element's visits. A `Depth` of 0 stands for any. The loop over a shallow list of one depth is unrolled.
template <int Words, int Sides, int TagBits, unsigned Depth, bool Deep> struct Visits {
  using One = Visit<Words, Sides, TagBits>;
  static constexpr bool UNROLLED = Depth > 0 && !Deep;
  const unsigned *first;
  unsigned depth;
  One loaded[UNROLLED ? Depth : 1];

  __device__ Visits(const VisitList &list, int row) {
    const unsigned element = row, slice = element / SLICE;
    const unsigned start = Depth > 0 ? slice * Depth : list.starts[slice];
    depth = Depth > 0 ? Depth : list.starts[slice + 1] - start;
    first = list.words + static_cast<unsigned long long>(start) * Words * SLICE + element % SLICE;
    if constexpr (Depth > 0)
      for (unsigned layer = 0; layer < (UNROLLED ? Depth : 1); ++layer) loaded[layer] = at(layer);
  }

  __device__ One at(unsigned layer) const {
    One visit;
    for (int word = 0; word < Words && layer < depth; ++word) visit.words[word] = first[(layer * Words + word) * SLICE];
    return visit;
  }

  // Calls `run(visit, load(visit))` for each.
  template <class Load, class Run> __device__ void for_each(Load load, Run run) const {
    using Rows = decltype(load(One()));
    if constexpr (UNROLLED && Depth * sizeof(Rows) <= BYTES_AHEAD) {
      Rows rows[Depth];
#pragma unroll
      for (unsigned layer = 0; layer < Depth; ++layer) rows[layer] = load(loaded[layer]);
#pragma unroll
      for (unsigned layer = 0; layer < Depth; ++layer)
        if (loaded[layer].exists()) run(loaded[layer], rows[layer]);
    } else if constexpr (UNROLLED) {
#pragma unroll
      for (unsigned layer = 0; layer < Depth; ++layer)
        if (loaded[layer].exists()) run(loaded[layer], load(loaded[layer]));
    } else if constexpr (Deep && sizeof(Rows) <= BYTES_AHEAD) {
      pipelined(load, run);
    } else {
#pragma unroll 1
      for (unsigned layer = 0; layer < depth; ++layer)
        if (const One visit = at(layer); visit.exists()) run(visit, load(visit));
    }
  }

  // While a visit runs, the next one's rows are on their way, and the words of the one after that.
  template <class Load, class Run> __device__ void pipelined(Load load, Run run) const {
    One visit = Depth > 0 ? loaded[0] : at(0), next = at(1);
    auto rows = load(visit);
#pragma unroll 1
    for (unsigned layer = 0; layer < depth; ++layer) {
      const One after_next = at(layer + 2);
      const auto next_rows = load(next);
      if (visit.exists()) run(visit, rows);
      visit = next, rows = next_rows, next = after_next;
    }
  }
};

} // namespace lop2
