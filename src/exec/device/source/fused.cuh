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
// A list no deeper than this is loaded at once, and its loop is unrolled.
constexpr unsigned DEEPEST_UNROLLED = 4;
// Few threads of a fused kernel fit on a device, too few to hide the memory's latency. So a thread loads this much of
// its next visits' rows before it runs the present one.
constexpr unsigned BYTES_AHEAD = 96;

struct VisitList {
  const unsigned *words;
  const unsigned *starts; // each slice's first layer, unless all have one depth
};

template <int Words, int Sides, int TagBits> struct Visit {
  unsigned words[Words];

  __device__ void load(const unsigned *first, unsigned layer) {
    for (int word = 0; word < Words; ++word) words[word] = first[(layer * Words + word) * SLICE];
  }

  __device__ bool exists() const { return words[0] != NO_VISIT; }
  __device__ int side() const { return Sides == 1 ? 0 : words[0] & ((1 << TagBits) - 1); }
  __device__ int operator[](int word) const { return word == 0 ? words[0] >> TagBits : words[word]; }

  // What the element has for a side: `own` if that is the visit's, and else one of the `others`, which omit the visit's.
  template <class T> __device__ T for_side(int wanted, const T &own, const T *others) const {
    if (wanted == 0) return either(side() == 0, own, others[0]);
    if (wanted == Sides - 1) return either(side() == wanted, own, others[wanted - 1]);
    return either(side() == wanted, own, either(side() < wanted, others[wanted - 1], others[wanted]));
  }
};

// One element's visits. A `Depth` of 0 stands for any.
template <int Words, int Sides, int TagBits, unsigned Depth> struct Visits {
  static constexpr bool UNROLLED = Depth > 0 && Depth <= DEEPEST_UNROLLED;
  const unsigned *first;
  unsigned depth;
  Visit<Words, Sides, TagBits> loaded[UNROLLED ? Depth : 1];

  __device__ Visits(const VisitList &list, int row) {
    const unsigned element = row, slice = element / SLICE;
    const unsigned start = Depth > 0 ? slice * Depth : list.starts[slice];
    depth = Depth > 0 ? Depth : list.starts[slice + 1] - start;
    first = list.words + static_cast<unsigned long long>(start) * Words * SLICE + element % SLICE;
    if constexpr (Depth > 0)
      for (unsigned layer = 0; layer < (UNROLLED ? Depth : 1); ++layer) loaded[layer].load(first, layer);
  }

  // Calls `run(visit, load(visit))` for each.
  template <class Load, class Run> __device__ void for_each(Load load, Run run) const {
    using Rows = decltype(load(loaded[0]));
    constexpr unsigned AHEAD = BYTES_AHEAD / sizeof(Rows);
    if constexpr (UNROLLED) unrolled<Rows, AHEAD < Depth ? AHEAD : Depth>(load, run);
    else if (depth > 0) rolled<Rows, AHEAD < 1 ? AHEAD : 1>(load, run);
  }

  template <class Rows, unsigned Ahead, class Load, class Run> __device__ void unrolled(Load load, Run run) const {
    Rows rows[Depth];
#pragma unroll
    for (unsigned layer = 0; layer < Depth + Ahead; ++layer) {
      if (layer < Depth && loaded[layer].exists()) rows[layer] = load(loaded[layer]);
      if (layer >= Ahead && loaded[layer - Ahead].exists()) run(loaded[layer - Ahead], rows[layer - Ahead]);
    }
  }

  // A visit's words are loaded one step before its rows.
  template <class Rows, unsigned Ahead, class Load, class Run> __device__ void rolled(Load load, Run run) const {
    Visit<Words, Sides, TagBits> listed, pending = {{NO_VISIT}};
    if constexpr (Depth > 0) listed = loaded[0];
    else listed.load(first, 0);
    Rows pending_rows;
#pragma unroll 1
    for (unsigned layer = 0; layer < depth + Ahead; ++layer) {
      const auto visit = listed;
      listed.words[0] = NO_VISIT;
      if (layer + 1 < depth) listed.load(first, layer + 1);
      Rows rows;
      if (visit.exists()) rows = load(visit);
      if (Ahead == 0) pending = visit, pending_rows = rows;
      if (pending.exists()) run(pending, pending_rows);
      pending = visit, pending_rows = rows;
    }
  }
};

} // namespace lop2
