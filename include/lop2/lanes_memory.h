// Arrays that lanes keep in memory: buffers with a vector for each number, gathers, and the journal of stores.
#ifndef LOP2_LANES_MEMORY_H
#define LOP2_LANES_MEMORY_H

#include "lanes_vector.h"

namespace lop2 {

LOP2_INLINE long long address(const volatile void *pointer) { return reinterpret_cast<long long>(pointer); }

template <class T> LOP2_INLINE T read_at(long long at) { return load_word<T>(reinterpret_cast<const void *>(at)); }

// What lanes that are not running load.
template <class T> constexpr T zero{};
inline constexpr long long nothing = 0;

// An address in each of N lanes. What they share is kept apart, as loads and stores add that for free.
template <int N> struct addresses {
  static constexpr int per_part = LOP2_VECTOR_BYTES / sizeof(long long), part_count = N / per_part;
  using part = vector<long long, per_part>;
  part parts[part_count];
  long long shared;

  template <class V> static LOP2_INLINE addresses of(V integers) {
    if constexpr (part_count == 1) return {{__builtin_convertvector(integers, part)}, 0};
    else return {{__builtin_convertvector(half<0>(integers), part), __builtin_convertvector(half<1>(integers), part)}, 0};
  }

  template <class F> static LOP2_INLINE addresses from(F in_lane) {
    addresses all{};
    LOP2_UNROLL for (int j = 0; j < part_count; j++) all.parts[j] = part_from(in_lane, j * per_part, up_to<per_part>());
    return all;
  }

  LOP2_INLINE char *operator[](int lane) const {
    return reinterpret_cast<char *>(parts[lane / per_part][lane % per_part] + shared);
  }

  friend LOP2_INLINE addresses operator+(addresses a, long long bytes) {
    a.shared += bytes;
    return a;
  }
  friend LOP2_INLINE addresses operator+(long long bytes, addresses a) { return a + bytes; }
  friend LOP2_INLINE addresses operator+(addresses a, addresses b) {
    LOP2_UNROLL for (int j = 0; j < part_count; j++) a.parts[j] += b.parts[j];
    return a + b.shared;
  }
  friend LOP2_INLINE addresses operator*(addresses a, long long factor) {
    LOP2_UNROLL for (part &each : a.parts) each *= factor;
    a.shared *= factor;
    return a;
  }

  // These in the lanes of `mask`, and `idle` in the others.
  template <class V> LOP2_INLINE addresses or_else(V mask, const void *idle) const {
    addresses chosen = of(mask);
    LOP2_UNROLL for (int j = 0; j < part_count; j++) {
      chosen.parts[j] = ((parts[j] + shared) & chosen.parts[j]) | (address(idle) & ~chosen.parts[j]);
    }
    return chosen;
  }

  template <class T> LOP2_INLINE vector<T, N> gather() const { return gather<T>(up_to<N>()); }

  template <class V> LOP2_INLINE void scatter(V values) const {
    LOP2_UNROLL for (int lane = 0; lane < N; lane++) store_word<number_of<V>>((*this)[lane], values[lane]);
  }

private:
  template <class F, int... I> static LOP2_INLINE part part_from(F in_lane, int first, sequence<I...>) {
    return part{in_lane(first + I)...};
  }

  template <class T, int... Lane> LOP2_INLINE vector<T, N> gather(sequence<Lane...>) const {
    return vector<T, N>{load_word<T>((*this)[Lane])...};
  }
};

// The memory for a body's buffers and journals, while it runs.
class scratch {
  static constexpr size_t line = 64;
  alignas(line) char small[16384];
  void *large = nullptr;
  char *unused = small;

public:
  // What `take` uses up for so many values.
  template <class T> static constexpr size_t bytes(size_t count) { return (count * sizeof(T) + line - 1) / line * line; }

  LOP2_INLINE explicit scratch(size_t total) {
    if (total <= sizeof small) return;
    large = __builtin_malloc(total + line);
    if (!large) lop2_refuse("there is no memory for the arrays of a kernel in SIMD lanes");
    unused = static_cast<char *>(large) + -address(large) % line;
  }
  scratch(const scratch &) = delete;
  LOP2_INLINE ~scratch() {
    if (large) __builtin_free(large);
  }

  template <class T> LOP2_INLINE T *take(size_t count) {
    void *taken = unused;
    unused += bytes<T>(count);
    return static_cast<T *>(taken);
  }
};

// Each file has its own copy of what follows, as another may be compiled for another processor, or unoptimised.
namespace {

// An array of N elements, as one vector for each of its numbers.
template <class T, int N> class buffer {
  using V = vector<T, N>;
  static constexpr int longest_piece = piece_length<T>(N, N, batch<T, 1, N>::store_bytes);
  V *numbers;
  int length;

public:
  static constexpr size_t bytes(int count) { return scratch::bytes<V>(count); }
  LOP2_INLINE buffer(scratch &memory, int count) : numbers(memory.take<V>(count)), length(count) {}

  // The number that one element's array has so many bytes from its start.
  LOP2_INLINE V &operator[](long long offset) const {
    return *reinterpret_cast<V *>(reinterpret_cast<char *>(numbers) + offset * N);
  }
  // The same, where lanes differ in that.
  LOP2_INLINE addresses<N> at(addresses<N> offsets) const {
    const auto columns = addresses<N>::from([](int lane) { return lane * int(sizeof(T)); });
    return offsets * N + columns + address(numbers);
  }

  // Sums start from the negative zero, which changes nothing that it is added to.
  LOP2_INLINE void clear() const {
    for (int j = 0; j < length; j++) numbers[j] = -V{};
  }

  // If the rows follow one another, `next` is where those of the next batch start, which are asked for meanwhile.
  LOP2_INLINE void load(const addresses<N> &rows, const char *next = nullptr) const { load(numbers, length, rows, next); }
  template <effect Effect> LOP2_INLINE void store(const addresses<N> &rows) const {
    store<Effect>(numbers, length, rows);
  }

private:
  // Calls `move(batch, at)` with an empty batch for each piece of the rows, of as many numbers as are left up to P.
  template <int P = longest_piece, class F> static LOP2_INLINE void in_pieces(int count, F move, int at = 0) {
    for (; count - at >= P; at += P) move(batch<T, P, N>(), at);
    if constexpr (P > 1) in_pieces<P / 2>(count, move, at);
  }

  // These two are called, and not inlined, as they are long and all kernels can share them.
  __attribute__((noinline)) static void load(V *to, int count, const addresses<N> rows, const char *next) {
    T *starts[N];
    LOP2_UNROLL for (int lane = 0; lane < N; lane++) starts[lane] = reinterpret_cast<T *>(rows[lane]);
    in_pieces(count, [&](auto piece, int at) LOP2_INLINE_LAMBDA {
      T *here[N];
      LOP2_UNROLL for (int lane = 0; lane < N; lane++) here[lane] = starts[lane] + at;
      piece.load(here);
      LOP2_UNROLL for (size_t j = 0; j < sizeof piece / sizeof(V); j++) to[at + j] = piece.numbers[j];
      if (!next) return;
      LOP2_UNROLL for (size_t j = 0; j < sizeof piece; j += 64) __builtin_prefetch(next + at * sizeof(V) + j);
    });
  }

  template <effect Effect> __attribute__((noinline)) static void store(const V *from, int count, const addresses<N> rows) {
    T *starts[N];
    LOP2_UNROLL for (int lane = 0; lane < N; lane++) starts[lane] = reinterpret_cast<T *>(rows[lane]);
    in_pieces(count, [&](auto piece, int at) LOP2_INLINE_LAMBDA {
      LOP2_UNROLL for (size_t j = 0; j < sizeof piece / sizeof(V); j++) piece.numbers[j] = from[at + j];
      piece.cut();
      put<Effect>(piece, starts, at, up_to<N>());
    });
  }

  template <effect Effect, class Piece, int... Lane>
  static LOP2_INLINE void put(const Piece &piece, T *const *starts, int at, sequence<Lane...>) {
    (piece.template put<Lane, Effect>(starts[Lane] + at), ...);
  }
};

// Asks for a row, unless it is longer than `MostBytes`.
template <int MostBytes> LOP2_INLINE void prefetch_row(const lop2_binding &arg, int index) {
  const char *const start = row(arg, index);
  for (int at = 0; at < arg.row_bytes && arg.row_bytes <= MostBytes; at += 64) __builtin_prefetch(start + at);
}

// Asks for the rows of the next batch, a lane's at a time, as this one's loops go round. Such a batch is too long for the
// processor to run ahead by itself, and it would have to wait if all were asked for at once.
template <int N, class F> struct lookahead {
  F prefetch;
  // Counted from this batch's first.
  int lane;

  // `left` counts the elements from there to the end. Only a whole batch is asked for.
  LOP2_INLINE lookahead(F of_lane, int left) : prefetch(of_lane), lane(left < 2 * N ? 2 * N : N) {}

  LOP2_INLINE void step() {
    for (int j = 0; j < (N + 7) / 8 && lane < 2 * N; j++) prefetch(lane++);
  }
  LOP2_INLINE void finish() {
    while (lane < 2 * N) prefetch(lane++);
  }
};

// The kinds of a journal's entries, as bits.
enum entry_kind : char { to_replace = 1, to_add = 2, to_expect = 4 };

// A batch's stores to numbers of one type, which are made only when all of it has been computed. It also has the loads
// that those stores could overtake.
template <class T, int N, int Kinds> class journal {
  using V = vector<T, N>;
  struct entry {
    typename addresses<N>::part places[addresses<N>::part_count];
    V values;
  };
  static constexpr bool is_mixed = Kinds & (Kinds - 1), checks = Kinds & to_expect;
  entry *entries;
  entry_kind *kinds;
  // The entry at `capacity` takes all that overflow.
  int capacity, count = 0;

public:
  static constexpr size_t bytes(int most) {
    return scratch::bytes<entry>(most + 1) + scratch::bytes<entry_kind>(most + 1);
  }
  LOP2_INLINE journal(scratch &memory, int most)
      : entries(memory.take<entry>(most + 1)), kinds(memory.take<entry_kind>(most + 1)), capacity(most) {}

  LOP2_INLINE void clear() { count = 0; }

  template <entry_kind Kind> LOP2_INLINE V note(addresses<N> places, V values) {
    const int next = count < capacity ? count : capacity;
    count++;
    LOP2_UNROLL for (int j = 0; j < places.part_count; j++) entries[next].places[j] = places.parts[j] + places.shared;
    entries[next].values = values;
    if (is_mixed) kinds[next] = Kind;
    return values;
  }
  LOP2_INLINE V gather(addresses<N> places) { return note<to_expect>(places, places.template gather<T>()); }

  LOP2_INLINE bool is_whole() const { return count <= capacity; }

  // Makes the stores, in the order of the elements. If one has loaded a number that has changed by its turn, it takes
  // all of them back, and says so.
  LOP2_INLINE bool replay() const {
    for (int lane = 0; lane < N; lane++) {
      _Pragma("GCC unroll 4") for (int j = 0; j < count; j++) {
        if (!make(lane, j)) return undo(entries, kinds, count, lane, j), false;
      }
    }
    return true;
  }

private:
  static LOP2_INLINE char *place(const entry &it, int lane) {
    return load_word<char *>(reinterpret_cast<const char *>(it.places) + lane * sizeof(long long));
  }
  static LOP2_INLINE T *value(entry &it, int lane) { return reinterpret_cast<T *>(&it.values) + lane; }

  // Where a later check may fail, the entry keeps the number that it replaced.
  LOP2_INLINE bool make(int lane, int j) const {
    using bits = typename integer_types<sizeof(T)>::type;
    const int kind = is_mixed ? int(kinds[j]) : Kinds;
    char *const at = place(entries[j], lane);
    T *const noted = value(entries[j], lane);
    if (checks && kind == to_expect) return load_word<bits>(at) == load_word<bits>(noted);
    const T before = load_word<T>(at);
    store_word<T>(at, Kinds & to_add && kind == to_add ? T(before + *noted) : *noted);
    if (checks) *noted = before;
    return true;
  }

  __attribute__((noinline)) static void undo(entry *all, const entry_kind *kind_of, int length, int lane, int done) {
    for (; is_mixed && lane >= 0; lane--, done = length) {
      for (int j = done - 1; j >= 0; j--) {
        if (kind_of[j] != to_expect) store_word<T>(place(all[j], lane), *value(all[j], lane));
      }
    }
  }
};

} // namespace
} // namespace lop2

#endif
