// What code from `lop2 translate` builds on: running the iterations of a loop within one element side by side.
//
// A loop goes in pieces of 8, 4, 2 and 1 iterations, or the like, and needs no masks. Those would be slower: a masked
// store cannot hand its values to a load that overlaps it, as the next element's does.
#ifndef LOP2_DENSE_H
#define LOP2_DENSE_H

#include "lanes_vector.h"

#define LOP2_ALWAYS __attribute__((always_inline))

// One function serves with and without looking ahead, so that its bits are the same either way.
#ifdef __clang__
#define LOP2_ONE_COPY __attribute__((noinline))
#else
#define LOP2_ONE_COPY __attribute__((noipa))
#endif

// Compilers cannot tell which pieces a short array never gets. They also see each value of a kernel on its own.
#ifdef __clang__
#define LOP2_BEGIN_DENSE
#define LOP2_END_DENSE
#else
#define LOP2_IGNORE(warning) LOP2_PRAGMA(GCC diagnostic ignored warning)
#define LOP2_PRAGMA(text) _Pragma(#text)
#define LOP2_BEGIN_DENSE                                                                                               \
  _Pragma("GCC diagnostic push") LOP2_IGNORE("-Warray-bounds") LOP2_IGNORE("-Wstringop-overflow")                      \
  LOP2_IGNORE("-Wuninitialized") LOP2_IGNORE("-Wmaybe-uninitialized") LOP2_IGNORE("-Wunused-variable")                 \
  LOP2_IGNORE("-Wunused-but-set-variable") LOP2_IGNORE("-Wunused-parameter") LOP2_IGNORE("-Wunused-label")             \
  LOP2_IGNORE("-Waggressive-loop-optimizations") LOP2_IGNORE("-Wcast-align") LOP2_IGNORE("-Wfloat-equal")
#define LOP2_END_DENSE _Pragma("GCC diagnostic pop")
#endif

// Between these, no multiplication is fused with an addition. Bodies with the same operations then give the same bits.
#ifdef __clang__
#define LOP2_BEGIN_UNFUSED _Pragma("float_control(push)") _Pragma("clang fp contract(off)")
#define LOP2_END_UNFUSED _Pragma("float_control(pop)")
#else
#define LOP2_BEGIN_UNFUSED _Pragma("GCC push_options") _Pragma("GCC optimize(\"fp-contract=off\")")
#define LOP2_END_UNFUSED _Pragma("GCC pop_options")
#endif

LOP2_BEGIN_DENSE
namespace lop2::dense {

// All pointers of a dense body are to bytes.
LOP2_INLINE char *bytes(const volatile void *pointer) { return static_cast<char *>(const_cast<void *>(pointer)); }
template <class T> LOP2_INLINE T &at(char *address) { return *reinterpret_cast<T *>(address); }

template <class T, int Length> struct several {
  T numbers[Length];
};

// A vector, but one of a single number is that number, which compilers handle better.
template <class T, int Lanes> struct lanes_of {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
  typedef T unaligned __attribute__((vector_size(sizeof(T) * Lanes), aligned(sizeof(T))));
};
template <class T> struct lanes_of<T, 1> {
  using type = T;
  using unaligned = T;
};

template <class V, class = void> struct vector_test { static constexpr bool holds = false; };
template <class V> struct vector_test<V, decltype(void(V{}[0]))> { static constexpr bool holds = true; };

template <class V> LOP2_INLINE auto in_lane(V values, int lane) {
  if constexpr (vector_test<V>::holds) return number_of<V>(values[lane]);
  else return values;
}

template <class V> LOP2_INLINE V sqrt(V a) {
  if constexpr (!vector_test<V>::holds) {
    if constexpr (sizeof a == 8) return __builtin_sqrt(a);
    else return __builtin_sqrtf(a);
  } else {
    // The instruction is spelled out because compilers keep `sqrt` scalar for the sake of errno.
#if defined(__AVX__)
    if constexpr (sizeof a >= 16 && sizeof a[0] == 8) __asm__("vsqrtpd %0, %0" : "+v"(a));
    else if constexpr (sizeof a >= 16) __asm__("vsqrtps %0, %0" : "+v"(a));
    else
#elif defined(__SSE2__)
    if constexpr (sizeof a == 16 && sizeof a[0] == 8) __asm__("sqrtpd %0, %0" : "+x"(a));
    else if constexpr (sizeof a == 16) __asm__("sqrtps %0, %0" : "+x"(a));
    else
#endif
      for (int lane = 0; lane < length_of<V>; lane++) a[lane] = sqrt(number_of<V>(a[lane]));
    return a;
  }
}

template <class V> LOP2_INLINE V copysign(V a, V b) {
  if constexpr (vector_test<V>::holds) return V((bits_of<V>(a) & ~bits_of<V>(-V{})) | (bits_of<V>(b) & bits_of<V>(-V{})));
  else if constexpr (sizeof a == 8) return __builtin_copysign(a, b);
  else return __builtin_copysignf(a, b);
}
template <class V> LOP2_INLINE V fabs(V a) { return copysign(a, V{}); }
template <class V> LOP2_INLINE V fmin(V a, V b) { return ((a < b) | (b != b)) ? a : b; }
template <class V> LOP2_INLINE V fmax(V a, V b) { return ((a > b) | (b != b)) ? a : b; }

// Whether the last piece may go back over iterations that are done, and what becomes of their stores.
enum overlap { never, repeats, drops };

// The iterations from `first` on, whose widest number has `Bytes`. The lanes below `done` are those of the piece
// before.
template <int Lanes, int Bytes, overlap Overlap> struct piece {
  static constexpr int lanes = Lanes;
  static constexpr bool drops_rounds = Overlap == drops;
  int first, done;

  template <class T> using of = typename lanes_of<T, Lanes>::type;
  using integer = typename integer_types<Bytes>::type;
  // All bits set in the lanes where something holds.
  using truths = of<integer>;

  template <class T, class F, int... Lane> static LOP2_INLINE of<T> collect(F in_lane, sequence<Lane...>) {
    return of<T>{static_cast<T>(in_lane(Lane))...};
  }
  template <class V, int... Lane> static LOP2_INLINE V reversed(V a, sequence<Lane...>) {
    if constexpr (Lanes == 1) return a;
    else return shuffle<Lanes - 1 - Lane...>(a, a);
  }
};

template <class T, class P, class F> LOP2_INLINE auto each(P, F in_lane) {
  return P::template collect<T>(in_lane, up_to<P::lanes>());
}

// Subtracting zero keeps the sign of a zero.
template <class P, class T> LOP2_INLINE auto all(P, T value) {
  if constexpr (P::lanes == 1) return value;
  else return value - typename P::template of<T>{};
}

template <class T> constexpr bool is_double = false;
template <> constexpr inline bool is_double<double> = true;

template <class T, class P, class V> LOP2_INLINE auto convert(P, V a) {
  if constexpr (P::lanes == 1) return static_cast<T>(a);
  // GCC widens a vector in halves, unless it finds the conversion itself.
  else if constexpr (is_double<T>) return each<T>(P(), [&](int lane) LOP2_ALWAYS { return a[lane]; });
  else return __builtin_convertvector(a, typename P::template of<T>);
}

template <class P> LOP2_INLINE typename P::truths mask(P p, bool holds) { return all(p, -typename P::integer(holds)); }
template <class P, class V> LOP2_INLINE typename P::truths mask(P p, V comparison) {
  return convert<typename P::integer>(p, comparison);
}
template <class P, class F> LOP2_INLINE typename P::truths each_mask(P p, F holds) {
  return -each<typename P::integer>(p, holds);
}

template <class M, class V> LOP2_INLINE V select(M test, V a, V b) {
  if constexpr (vector_test<V>::holds) return __builtin_convertvector(test, bits_of<V>) ? a : b;
  else return test ? a : b;
}

template <class M> LOP2_INLINE bool any(M test) {
  if constexpr (!vector_test<M>::holds) return test;
  else if constexpr (length_of<M> == 2) return test[0] | test[1];
  else return any(half<0>(test) | half<1>(test));
}

// `address` is that of the first lane's number. The others follow it, or come before it if `Direction` is -1.
template <class T, int Direction, class P> LOP2_INLINE typename P::template of<T> load(P, char *address) {
  using unaligned = typename lanes_of<T, P::lanes>::unaligned;
  if constexpr (Direction > 0) return *reinterpret_cast<unaligned *>(address);
  else return P::reversed(load<T, 1>(P(), address - (P::lanes - 1) * sizeof(T)), up_to<P::lanes>());
}

// Does something for each iteration of a piece in turn.
template <class P, class F, int... Lane> LOP2_INLINE void in_order(P p, F in_lane, sequence<Lane...>) {
  ((Lane >= p.done ? in_lane(Lane) : void()), ...);
}
template <class P, class F> LOP2_INLINE void in_order(P p, F in_lane) { in_order(p, in_lane, up_to<P::lanes>()); }

// The same for what the loop may have stored. It leaves out the iterations that are done, or it would wait for them.
template <class T, int Direction, class P> LOP2_INLINE typename P::template of<T> reload(P p, char *address) {
  if (!P::drops_rounds || !p.done) return load<T, Direction>(p, address);
  const T *first = reinterpret_cast<T *>(address);
  return each<T>(p, [&](int lane) LOP2_ALWAYS { return first[Direction * (lane < p.done ? p.done : lane)]; });
}

template <class T, int Direction, class P, class V> LOP2_INLINE void store(P p, char *address, V values) {
  using unaligned = typename lanes_of<T, P::lanes>::unaligned;
  T *first = reinterpret_cast<T *>(address);
  if (P::drops_rounds && p.done) {
    in_order(p, [&](int lane) LOP2_ALWAYS { first[Direction * lane] = in_lane(values, lane); });
  } else if constexpr (Direction > 0) {
    *reinterpret_cast<unaligned *>(first) = values;
  } else {
    *reinterpret_cast<unaligned *>(first - (P::lanes - 1)) = P::reversed(values, up_to<P::lanes>());
  }
}

template <int Lanes, int Bytes, overlap Overlap, bool IsWidest, class F>
LOP2_INLINE void pieces(int &first, int count, F &body) {
  using whole = piece<Lanes, Bytes, Overlap>;
  if constexpr (Lanes > 1 && Overlap != never) {
    while (count >= Lanes && count - first > Lanes / 2) {
      const int start = count - first < Lanes ? count - Lanes : first;
      body(whole{start, first - start});
      first = start + Lanes;
    }
  } else if constexpr (IsWidest) {
    for (; count - first >= Lanes; first += Lanes) body(whole{first, 0});
  } else if (count - first >= Lanes) {
    body(whole{first, 0});
    first += Lanes;
  }
  if constexpr (Lanes > 2) pieces<Lanes / 2, Bytes, Overlap, false>(first, count, body);
}

// The width for a loop that does little but load and store. Most rows are not aligned, so nearly every vector of 64 bytes
// spans two cache lines, and only AMD's processors lose nothing by that.
constexpr int for_light_loop(int vector_bytes) {
#if defined __znver1__ || defined __znver2__ || defined __znver3__ || defined __znver4__ || defined __znver5__
  return vector_bytes;
#else
  return vector_bytes < 32 ? vector_bytes : 32;
#endif
}

// Runs `count` iterations, in vectors of up to `VectorBytes`.
template <int VectorBytes, int Bytes, overlap Overlap, class F> LOP2_INLINE void sweep(int count, F body) {
  constexpr int widest = VectorBytes / Bytes;
  int first = 0;
  if constexpr (widest > 1) {
    pieces<widest, Bytes, Overlap, true>(first, count, body);
    if (first < count) body(piece<1, Bytes, never>{first, 0});
  } else {
    for (; first < count; first++) body(piece<1, Bytes, never>{first, 0});
  }
}

// The same, but one iteration at a time unless they `are_independent`.
template <int VectorBytes, int Bytes, overlap Overlap, class F>
LOP2_INLINE void sweep(int count, bool are_independent, F body) {
  constexpr int widest = VectorBytes / Bytes;
  int first = 0;
  if constexpr (widest > 1) {
    if (__builtin_expect(are_independent, true)) pieces<widest, Bytes, Overlap, true>(first, count, body);
  }
  for (; first < count; first++) body(piece<1, Bytes, never>{first, 0});
}

LOP2_INLINE int magnitude(int number) { return number < 0 ? -number : number; }

// A transposed copy of a matrix, which is good for as long as `Keys` integers and pointers stay the same.
template <class T, int Keys> class pack {
  char *block = nullptr, *start = nullptr;
  size_t capacity = 0;
  bool is_filled = false;
  long long key[Keys + 1] = {};

  static constexpr size_t line = 64, in_line = line / sizeof(T);
  static LOP2_INLINE size_t padded(int count) { return (size_t(count) + in_line - 1) / in_line * in_line; }

public:
  LOP2_INLINE pack() {}
  pack(const pack &) = delete;
  LOP2_INLINE ~pack() { __builtin_free(block); }

  LOP2_INLINE void forget() { is_filled = false; }

  // Whether the caller must fill it, with `rows` rows of `count` numbers.
  template <class... Key> LOP2_INLINE bool is_stale(size_t rows, int count, Key... now) {
    int position = 0;
    if (__builtin_expect(is_filled && ((key[position++] == (long long)now) && ...), true)) return false;
    position = 0;
    ((key[position++] = (long long)now), ...);
    const size_t needed = rows * padded(count) * sizeof(T);
    if (needed > capacity) {
      __builtin_free(block);
      block = static_cast<char *>(__builtin_malloc(needed + line));
      if (!block) lop2_refuse("out of memory for the transposed copy of a kernel's table");
      start = block + (line - reinterpret_cast<size_t>(block) % line);
      capacity = needed;
    }
    return is_filled = true;
  }

  LOP2_INLINE char *place(ptrdiff_t row, int count, int iteration) const {
    return start + (row * padded(count) + iteration) * sizeof(T);
  }
};

// How many elements one loop of `count` iterations can stream through, of the `left` that there are.
LOP2_INLINE int elements_at_once(int count, int left) {
  constexpr int most = 1 << 15;
  return count <= 0 || count > most ? 1 : left < most ? left : most;
}

// Whether `count` values of `Size` take an argument from one element's row to the next.
template <int Size> LOP2_INLINE bool fills(const lop2_binding &arg, int count) {
  return row(arg, 1) - row(arg, 0) == static_cast<ptrdiff_t>(count) * Size;
}

// Asks for the start of a row that the element a few after `n` reaches through its map.
LOP2_INLINE void look_ahead(const lop2_binding &arg, int n, int end, int slot) {
  constexpr int elements = 4, line = 64, most = 8 * line;
  if (end - n <= elements || !arg.map) return;
  const char *start = row(arg, entry(arg, n + elements, slot));
  const int length = arg.row_bytes < most ? arg.row_bytes : most;
  for (int offset = 0; offset < length; offset += line) __builtin_prefetch(start + offset);
  __builtin_prefetch(start + length - 1);
}

// Runs elements until one has other counts than it was made for, or needs the user's kernel, and returns that one.
using elements_body = int(const lop2_binding *args, int begin, int end, bool looks_ahead);

// Gives each element to the body for its counts. The stretches of the general one lengthen while no other gets far.
template <lop2_body Scalar, bool LooksAhead, elements_body General, elements_body... Specialised>
void by_counts(const void *closure, const lop2_binding *args, int n, int end) {
  constexpr int shortest = 64;
  for (long long stretch = shortest; n < end;) {
    const int before = n;
    ((n = n < end ? Specialised(args, n, end, LooksAhead) : n), ...);
    if (n - before >= shortest / 4 || n == end) {
      stretch = shortest;
      continue;
    }
    const int stop = sizeof...(Specialised) && stretch < end - n ? n + int(stretch) : end;
    n = General(args, n, stop, LooksAhead);
    if (n == stop) {
      stretch *= 8;
    } else {
      Scalar(closure, args, n, n + 1);
      if (++n < end && lop2_has_thrown()) return;
    }
  }
}

// How many of some bodies that are compiled unfused give the same bits: all, unless the compiler's flags overrule that.
LOP2_BEGIN_UNFUSED
__attribute__((noinline, unused)) static int with_same_bits(int bodies) {
#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || defined __RECIPROCAL_MATH__ || __FLT_EVAL_METHOD__ > 0 && __FLT_EVAL_METHOD__ < 16
  return bodies ? 1 : 0;
#else
  // The product is exact only if it is fused. It rounds to 1 otherwise, which raises no flag but "inexact".
  const volatile double above = 1 + 0x1p-30, below = 1 - 0x1p-30, one = 1;
  return above * below - one == 0 ? bodies : 1;
#endif
}
LOP2_END_UNFUSED

} // namespace lop2::dense
LOP2_END_DENSE

#endif
