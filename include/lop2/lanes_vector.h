// Vectors of GCC and Clang, and turning rows into lanes and back within registers.
//
// These headers come before the user's source, so they include nothing that its macros could configure.
#ifndef LOP2_LANES_VECTOR_H
#define LOP2_LANES_VECTOR_H

#include "layout.h"

#ifndef LOP2_VECTOR_BYTES
#if defined(__AVX512F__) && defined(__AVX512VL__) && defined(__AVX512DQ__)
#define LOP2_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define LOP2_VECTOR_BYTES 32
#else
#define LOP2_VECTOR_BYTES 16
#endif
#endif

#define LOP2_UNROLL _Pragma("GCC unroll 16")
#define LOP2_INLINE_LAMBDA __attribute__((always_inline))

namespace lop2 {

template <class T, int N> struct vector_types {
  typedef T aligned __attribute__((vector_size(sizeof(T) * N)));
  struct __attribute__((packed)) unaligned {
    aligned value;
  };
};
template <class T, int N> using vector = typename vector_types<T, N>::aligned;

template <class T> T value_of(T);
template <class V> using number_of = decltype(value_of(V{}[0]));
template <class V> constexpr int length_of = sizeof(V) / sizeof(number_of<V>);

template <int Bytes> struct integer_types;
template <> struct integer_types<1> { using type = signed char; };
template <> struct integer_types<2> { using type = short; };
template <> struct integer_types<4> { using type = int; };
template <> struct integer_types<8> { using type = long long; };
// Integers as wide as the numbers of V.
template <class V> using bits_of = vector<typename integer_types<sizeof(number_of<V>)>::type, length_of<V>>;

template <int... I> struct sequence {};
template <int N, int... I> struct counting : counting<N - 1, N - 1, I...> {};
template <int... I> struct counting<0, I...> { using type = sequence<I...>; };
template <int N> using up_to = typename counting<N>::type;

// The numbers at the given positions of `a` followed by `b`.
template <int... I, class V> LOP2_INLINE vector<number_of<V>, sizeof...(I)> shuffle(V a, V b) {
#if defined(__clang__) || __GNUC__ >= 12
  return __builtin_shufflevector(a, b, I...);
#else
  if constexpr (sizeof...(I) == length_of<V>) return __builtin_shuffle(a, b, bits_of<V>{I...});
  else return vector<number_of<V>, sizeof...(I)>{(I < length_of<V> ? a : b)[I % length_of<V>]...};
#endif
}

template <class V, int... I> LOP2_INLINE auto joined(V a, V b, sequence<I...>) { return shuffle<I...>(a, b); }
template <int First, class V, int... I> LOP2_INLINE auto part(V a, sequence<I...>) {
  return shuffle<First + I...>(a, a);
}
template <int Half, class V> LOP2_INLINE auto half(V a) {
  return part<Half * length_of<V> / 2>(a, up_to<length_of<V> / 2>());
}

template <class V> LOP2_INLINE bool any_lane(V test) {
  if constexpr (sizeof(V) > 16) return any_lane(half<0>(test) | half<1>(test));
  else return vector<long long, 2>(test)[0] | vector<long long, 2>(test)[1];
}

// Swaps the odd blocks of `a` with the even blocks of `b`.
template <int Block, class V, int... I> LOP2_INLINE void exchange(V &a, V &b, sequence<I...>) {
  constexpr int n = sizeof...(I);
  const V first = shuffle<(I & Block ? n + I - Block : I)...>(a, b);
  b = shuffle<(I & Block ? n + I : I + Block)...>(a, b);
  a = first;
}

// Transposes each square of P numbers by P vectors. Before, vector j has P numbers from each of the rows j, j + P, ...;
// after, it has number j of every row. It also goes back.
template <int P, int Block = 1, class V> LOP2_INLINE void transpose(V *vectors) {
  if constexpr (Block < P) {
    LOP2_UNROLL for (int j = 0; j < P; j++) {
      if (!(j & Block)) exchange<Block>(vectors[j], vectors[j + Block], up_to<length_of<V>>());
    }
    transpose<P, 2 * Block>(vectors);
  }
}

// Between whole rows that lie one after another in `Dim` vectors, and one vector for each of their numbers.
template <int Dim, class V> struct weave {
  static constexpr int n = length_of<V>;
  using every_lane = up_to<n>;

  // An even count is halved by parting the even positions from the odd ones.
  static LOP2_INLINE void undo(V *vectors) {
    if constexpr (Dim % 2) {
      undo_odd(vectors, up_to<Dim>());
    } else {
      V halves[2][Dim / 2];
      LOP2_UNROLL for (int j = 0; j < Dim; j++) {
        halves[j % 2][j / 2] = every_other(vectors[j & ~1], vectors[j | 1], j % 2, every_lane());
      }
      LOP2_UNROLL for (V *one : halves) weave<Dim / 2, V>::undo(one);
      LOP2_UNROLL for (int j = 0; j < Dim; j++) vectors[j] = halves[j % 2][j / 2];
    }
  }

  static LOP2_INLINE void apply(V *vectors) {
    if constexpr (Dim % 2) {
      apply_odd(vectors, up_to<Dim>());
    } else {
      V halves[2][Dim / 2];
      LOP2_UNROLL for (int j = 0; j < Dim; j++) halves[j % 2][j / 2] = vectors[j];
      LOP2_UNROLL for (V *one : halves) weave<Dim / 2, V>::apply(one);
      LOP2_UNROLL for (int j = 0; j < Dim; j++) {
        vectors[j] = alternating(halves[0][j / 2], halves[1][j / 2], j % 2, every_lane());
      }
    }
  }

private:
  template <int... I> static LOP2_INLINE V every_other(V a, V b, bool odd, sequence<I...>) {
    return odd ? shuffle<2 * I + 1 ...>(a, b) : shuffle<2 * I...>(a, b);
  }
  template <int... I> static LOP2_INLINE V alternating(V a, V b, bool upper, sequence<I...>) {
    return upper ? shuffle<I % 2 * n + I / 2 + n / 2 ...>(a, b) : shuffle<I % 2 * n + I / 2 ...>(a, b);
  }

  // With an odd count, each lane has a given number of some row in just one of the vectors. So blends, which are
  // cheap, bring all of those together, and one permutation puts them in order.
  static constexpr int number_at(int vector, int lane) { return (vector * n + lane) % Dim; }
  static constexpr int row_with(int number, int lane) {
    int row = 0;
    while (place_in_rows(row, Dim, number) % n != lane) row++;
    return row;
  }

  template <int Number, int... From, int... I>
  static LOP2_INLINE V number(const V *vectors, sequence<From...>, sequence<I...> lanes) {
    V mixed = vectors[0];
    ((mixed = blend<From, Number>(mixed, vectors[From], lanes)), ...);
    return shuffle<place_in_rows(I, Dim, Number) % n...>(mixed, mixed);
  }
  template <int Vector, int... Number> static LOP2_INLINE V woven(const V *mixed, sequence<Number...>) {
    V rows = mixed[0];
    ((rows = blend<Vector, Number>(rows, mixed[Number], every_lane())), ...);
    return rows;
  }
  template <int Vector, int Number, int... I> static LOP2_INLINE V blend(V kept, V taken, sequence<I...>) {
    return shuffle<(number_at(Vector, I) == Number ? n + I : I)...>(kept, taken);
  }
  template <int Number, int... I> static LOP2_INLINE V mix(V ordered, sequence<I...>) {
    return shuffle<row_with(Number, I)...>(ordered, ordered);
  }

  template <int... J> static LOP2_INLINE void undo_odd(V *vectors, sequence<J...> all) {
    const V numbers[] = {number<J>(vectors, all, every_lane())...};
    ((vectors[J] = numbers[J]), ...);
  }
  template <int... J> static LOP2_INLINE void apply_odd(V *vectors, sequence<J...> all) {
    const V mixed[] = {mix<J>(vectors[J], every_lane())...};
    ((vectors[J] = woven<J>(mixed, all)), ...);
  }
};

// The most numbers, a power of two, to move at once from the `left` that a row has left.
template <class T> constexpr int piece_length(int left, int lanes, int most_bytes) {
  int length = 1;
  while (2 * length <= left && 2 * length <= lanes && 2 * length * int(sizeof(T)) <= most_bytes) length *= 2;
  return sizeof(T) < 4 ? 1 : length;
}

template <int N, class T> LOP2_INLINE vector<T, N> load_vector(const T *from) {
  return reinterpret_cast<const typename vector_types<T, N>::unaligned *>(from)->value;
}

template <class V> LOP2_INLINE void store_vector(number_of<V> *to, V value) {
  reinterpret_cast<typename vector_types<number_of<V>, length_of<V>>::unaligned *>(to)->value = value;
}

template <class Word> LOP2_INLINE Word load_word(const void *from) {
  Word word;
  __builtin_memcpy(&word, from, sizeof word);
  return word;
}

template <class Word> LOP2_INLINE void store_word(void *to, Word word) { __builtin_memcpy(to, &word, sizeof word); }

template <int P, class T, int... I> LOP2_INLINE auto load_words(T *const *rows, int at, sequence<I...>) {
  if constexpr (P == 1) return vector<T, sizeof...(I)>{rows[I][at]...};
  else return vector<T, 2 * sizeof...(I)>(vector<double, sizeof...(I)>{load_word<double>(rows[I * P] + at)...});
}

#ifdef __AVX2__
constexpr bool has_insert = true;
#else
constexpr bool has_insert = false;
#endif

// Inserting from memory is one instruction, where GCC spends three on a load and a shuffle.
template <int N, int P, class T> LOP2_INLINE vector<T, N> insert_pieces(T *const *rows, int at) {
  using piece = const typename vector_types<T, P>::unaligned;
  piece &second = *reinterpret_cast<piece *>(rows[P] + at);
  const vector<T, P> first = load_vector<P>(rows[0] + at);
  vector<T, N> all;
  if constexpr (sizeof all == 32) {
    __asm__("vinsertf128 $1, %2, %t1, %0" : "=x"(all) : "x"(first), "m"(second));
  } else if constexpr (N == 2 * P) {
    __asm__("vinsertf64x4 $1, %2, %g1, %0" : "=v"(all) : "v"(first), "m"(second));
  } else {
    __asm__("vinsertf32x4 $1, %2, %g1, %0" : "=v"(all) : "v"(first), "m"(second));
    __asm__("vinsertf32x4 $2, %1, %0, %0" : "+v"(all) : "m"(*reinterpret_cast<piece *>(rows[2 * P] + at)));
    __asm__("vinsertf32x4 $3, %1, %0, %0" : "+v"(all) : "m"(*reinterpret_cast<piece *>(rows[3 * P] + at)));
  }
  return all;
}

// A vector of N numbers: P from each of the rows 0, P, 2P, ..., starting at number `at`.
template <int N, int P, class T> LOP2_INLINE vector<T, N> load_pieces(T *const *rows, int at) {
  if constexpr (N == P) return load_vector<P>(rows[0] + at);
  else if constexpr (P * sizeof(T) <= 8) return load_words<P>(rows, at, up_to<N / P>());
  else if constexpr (has_insert) return insert_pieces<N, P>(rows, at);
  else return joined(load_pieces<N / 2, P>(rows, at), load_pieces<N / 2, P>(rows + N / 2, at), up_to<N>());
}

// What is done to a row with a value.
enum effect { replacing, adding, subtracting };

template <effect Effect, class V> LOP2_INLINE V after(V before, V value) {
  return Effect == adding ? V(before + value) : Effect == subtracting ? V(before - value) : value;
}

template <int P, int Piece, effect Effect, class V> LOP2_INLINE void put_piece(number_of<V> *to, V pieces) {
  constexpr int in_half = length_of<V> / 2 / P;
  if constexpr (P == 1) *to = after<Effect, number_of<V>>(*to, pieces[Piece]);
  else if constexpr (in_half == 0) store_vector(to, after<Effect>(load_vector<P>(to), pieces));
  else put_piece<P, Piece % in_half, Effect>(to, half<Piece / in_half>(pieces));
}

// The rows of N elements, as one vector for each of their Dim numbers.
template <class T, int Dim, int N> struct batch {
  vector<T, N> numbers[Dim];

  // Loads that fill half a register cost no shuffle, while stores are best made as wide as the row allows.
  static constexpr int load_bytes = LOP2_VECTOR_BYTES == 64 ? 32 : 16;
  static constexpr int store_bytes = 32;

  // Whether rows that follow one another take fewer instructions as whole vectors than in pieces. Only AVX-512
  // permutes two vectors at once.
  static constexpr int odd_factor = Dim / (Dim & -Dim);
  static constexpr bool is_woven =
      Dim == 1 || (sizeof(T) >= 4 && odd_factor * odd_factor <= 2 * N + 1 &&
                   (Dim == odd_factor || (LOP2_VECTOR_BYTES == 64 && Dim < N)));

  LOP2_INLINE const vector<T, N> &operator[](int number) const { return numbers[number]; }

  LOP2_INLINE void load_woven(const T *first) {
    LOP2_UNROLL for (int j = 0; j < Dim; j++) numbers[j] = load_vector<N>(first + j * N);
    weave<Dim, vector<T, N>>::undo(numbers);
  }

  LOP2_INLINE void store_woven(T *first) {
    weave<Dim, vector<T, N>>::apply(numbers);
    LOP2_UNROLL for (int j = 0; j < Dim; j++) store_vector(first + j * N, numbers[j]);
  }

  template <int At = 0> LOP2_INLINE void load(T *const *rows) {
    if constexpr (At < Dim) {
      constexpr int p = piece_length<T>(Dim - At, N, load_bytes);
      LOP2_UNROLL for (int j = 0; j < p; j++) numbers[At + j] = load_pieces<N, p>(rows + j, At);
      transpose<p>(numbers + At);
      load<At + p>(rows);
    }
  }

  // Rearranges the vectors into pieces of rows, for `put`.
  template <int At = 0> LOP2_INLINE void cut() {
    if constexpr (At < Dim) {
      constexpr int p = piece_length<T>(Dim - At, N, store_bytes);
      transpose<p>(numbers + At);
      cut<At + p>();
    }
  }

  template <int Lane, effect Effect, int At = 0> LOP2_INLINE void put(T *row) const {
    if constexpr (At < Dim) {
      constexpr int p = piece_length<T>(Dim - At, N, store_bytes);
      put_piece<p, Lane / p, Effect>(row + At, numbers[At + Lane % p]);
      put<Lane, Effect, At + p>(row);
    }
  }
};

} // namespace lop2

#endif
