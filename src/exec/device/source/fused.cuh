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

constexpr unsigned SLICE = 32, NO_VISIT = ~0u;
// A list no deeper than this is loaded at once, and its loop is unrolled.
constexpr unsigned DEEPEST_UNROLLED = 4;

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
  __device__ bool commits() const { return words[0] & 1; }
  __device__ int side() const { return Sides == 1 ? 0 : (words[0] & ((1 << TagBits) - 1)) >> 1; }
  __device__ int operator[](int word) const { return word == 0 ? words[0] >> TagBits : words[word]; }

  // What the element has for a side: `own` if that is the visit's, and else one of the `others`, which omit the visit's.
  template <class T, class Other> __device__ T for_side(int wanted, const T &own, Other other) const {
    if (Sides == 1) return own;
    if (wanted == 0) return either(side() == 0, own, other(0));
    if (wanted == Sides - 1) return either(side() == wanted, own, other(wanted - 1));
    return either(side() == wanted, own, either(side() < wanted, other(wanted - 1), other(wanted)));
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

  template <class Run> __device__ void for_each(Run run) const {
    if constexpr (UNROLLED) {
#pragma unroll
      for (unsigned layer = 0; layer < Depth; ++layer)
        if (loaded[layer].exists()) run(loaded[layer]);
    } else if (depth > 0) {
      Visit<Words, Sides, TagBits> next;
      if constexpr (Depth > 0) next = loaded[0];
      else next.load(first, 0);
      // The next visit's words are on their way while this one runs.
#pragma unroll 1
      for (unsigned layer = 1; layer <= depth; ++layer) {
        const auto visit = next;
        if (layer < depth) next.load(first, layer);
        if (visit.exists()) run(visit);
      }
    }
  }
};

} // namespace lop2
