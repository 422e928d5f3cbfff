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

// Stores piece number `Piece` of a vector, or adds it to what is there.
template <int P, int Piece, bool Add, class V> LOP2_INLINE void put_piece(number_of<V> *to, V pieces) {
  constexpr int in_half = length_of<V> / 2 / P;
  if constexpr (P == 1) *to = Add ? *to + pieces[Piece] : pieces[Piece];
  else if constexpr (in_half == 0) store_vector(to, Add ? load_vector<P>(to) + pieces : pieces);
  else put_piece<P, Piece % in_half, Add>(to, half<Piece / in_half>(pieces));
}

// The rows of N elements, as one vector for each of their Dim numbers.
template <class T, int Dim, int N> struct batch {
  vector<T, N> numbers[Dim];

  // Loads that fill half a register cost no shuffle, while stores are best made as wide as the row allows.
  static constexpr int load_bytes = LOP2_VECTOR_BYTES == 64 ? 32 : 16;
  static constexpr int store_bytes = 32;

  LOP2_INLINE const vector<T, N> &operator[](int number) const { return numbers[number]; }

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

  template <int Lane, bool Add, int At = 0> LOP2_INLINE void put(T *row) const {
    if constexpr (At < Dim) {
      constexpr int p = piece_length<T>(Dim - At, N, store_bytes);
      put_piece<p, Lane / p, Add>(row + At, numbers[At + Lane % p]);
      put<Lane, Add, At + p>(row);
    }
  }
};

} // namespace lop2

#endif
