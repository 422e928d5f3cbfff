// What code from `lop2 translate` builds on: running a kernel on several elements at once, one in each SIMD lane.
#ifndef LOP2_LANES_H
#define LOP2_LANES_H

#include "lanes_memory.h"
#include "lanes_power.h"

#if !defined LOP2_TRANSLATED_FOR || LOP2_TRANSLATED_FOR != LOP2_LOOP_ABI
#error "lop2: this file was made by another version of lop2: run `lop2 translate` again"
#endif

// These stand round a scalar body's loop. op_seq.h gives them a meaning: a Fortran kernel cannot throw.
#ifndef LOP2_TRY
#define LOP2_TRY
#define LOP2_CATCH(element)
#endif

// The user's file is compiled as a header, which compilers hold to stricter rules. Generated code repeats the
// kernels' arithmetic, and with it what the user has already been warned of.
#ifdef __clang__
#define LOP2_BEFORE_SOURCE _Pragma("clang diagnostic ignored \"-Wheader-hygiene\"")
#define LOP2_AFTER_SOURCE _Pragma("clang diagnostic ignored \"-Weverything\"")
#else
#define LOP2_BEFORE_SOURCE _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define LOP2_AFTER_SOURCE                                                                                              \
  _Pragma("GCC diagnostic ignored \"-Wnon-template-friend\"") _Pragma("GCC diagnostic ignored \"-Wtype-limits\"")      \
  _Pragma("GCC diagnostic ignored \"-Wtautological-compare\"") _Pragma("GCC diagnostic ignored \"-Wshadow\"")      \
  _Pragma("GCC diagnostic ignored \"-Wunused-variable\"") _Pragma("GCC diagnostic ignored \"-Wunused-but-set-variable\"")
#endif

// The line that __builtin_LINE() gives the name of a loop that is written over several.
#ifdef __clang__
#define LOP2_LINE(of_call, of_name) of_name
#else
#define LOP2_LINE(of_call, of_name) of_call
#endif

namespace lop2 {

template <class Pointer> using pointee = decltype(value_of(*Pointer()));

// A reduction's values, while a scalar body runs.
template <class T, int Dim> struct local_copy {
  T values[Dim];
  LOP2_INLINE explicit local_copy(const lop2_binding &arg) { __builtin_memcpy(values, arg.data, sizeof values); }
  LOP2_INLINE void put_back(const lop2_binding &arg) const { __builtin_memcpy(arg.data, values, sizeof values); }
};

// A global argument that may be inactive, and then reads as zeros.
struct optional {
  const char *data;
};

// The number so many bytes into a constant or a global argument.
template <class T> LOP2_INLINE T read(const volatile void *table, int offset) {
  return load_word<T>(static_cast<const char *>(const_cast<const void *>(table)) + offset);
}
template <class T> LOP2_INLINE T read(optional table, int offset) {
  return table.data ? read<T>(table.data, offset) : T();
}

// Which row each lane has, for the batch that starts at element `first`.
struct direct {
  int first;
  LOP2_INLINE int operator[](int lane) const { return first + lane; }
};
template <int MapDim> struct mapped {
  const lop2_binding &arg;
  int first, slot;
  LOP2_INLINE int operator[](int lane) const { return entry<MapDim>(arg, first, slot, lane); }
};

// Operations on as many lanes as fit a register, when the widest number has `Bytes`.
template <int Bytes> struct lanes {
  static constexpr int width = LOP2_VECTOR_BYTES / Bytes;
  using every_lane = up_to<width>;
  using integer = typename integer_types<Bytes>::type;
  template <class T> using of = vector<T, width>;
  template <class T, int Dim> using rows = batch<T, Dim, width>;
  using addresses = lop2::addresses<width>;
  // All bits set in the lanes where something holds.
  using truths = of<integer>;

  // Subtracting zero keeps the sign of a zero.
  template <class T> static LOP2_INLINE of<T> all(T value) { return value - of<T>{}; }
  template <class T, class V> static LOP2_INLINE of<T> convert(V a) { return __builtin_convertvector(a, of<T>); }

  static LOP2_INLINE truths mask(bool holds) { return all<integer>(-integer(holds)); }
  template <class V> static LOP2_INLINE truths mask(V comparison) { return convert<integer>(comparison); }
  template <class V> static LOP2_INLINE V select(truths test, V a, V b) {
    return __builtin_convertvector(test, bits_of<V>) ? a : b;
  }

  static LOP2_INLINE bool any(truths test) { return any_lane(test); }

  // The instruction is spelled out because compilers keep `sqrt` scalar for the sake of errno.
  template <class V> static LOP2_INLINE V sqrt(V a) {
    constexpr bool is_double = sizeof(number_of<V>) == 8;
#if defined(__AVX__)
    if constexpr (sizeof(V) >= 16) {
      if constexpr (is_double) __asm__("vsqrtpd %0, %0" : "+v"(a));
      else __asm__("vsqrtps %0, %0" : "+v"(a));
      return a;
    }
#elif defined(__SSE2__)
    if constexpr (sizeof(V) == 16) {
      if constexpr (is_double) __asm__("sqrtpd %0, %0" : "+x"(a));
      else __asm__("sqrtps %0, %0" : "+x"(a));
      return a;
    }
#endif
    LOP2_UNROLL for (int lane = 0; lane < width; lane++) {
      a[lane] = is_double ? number_of<V>(__builtin_sqrt(a[lane])) : __builtin_sqrtf(float(a[lane]));
    }
    return a;
  }

  template <class V> static LOP2_INLINE bits_of<V> sign_bits() { return bits_of<V>(-V{}); }
  template <class V> static LOP2_INLINE V fabs(V a) { return V(bits_of<V>(a) & ~sign_bits<V>()); }
  template <class V> static LOP2_INLINE V copysign(V a, V b) {
    return V(bits_of<V>(fabs(a)) | (bits_of<V>(b) & sign_bits<V>()));
  }
  template <class V> static LOP2_INLINE V fmin(V a, V b) { return ((a < b) | (b != b)) ? a : b; }
  template <class V> static LOP2_INLINE V fmax(V a, V b) { return ((a > b) | (b != b)) ? a : b; }

  // Calls a scalar function in the lanes of `test`.
  template <class F, class V, class... More> static LOP2_INLINE V each(F function, truths test, V a, More... more) {
    for (int lane = 0; lane < width; lane++) {
      if (test[lane]) a[lane] = function(a[lane], more[lane]...);
    }
    return a;
  }

  // Where each lane's row starts.
  template <class Rows> static LOP2_INLINE addresses starts(const lop2_binding &arg, Rows of_lane) {
    return addresses::from([&](int lane) { return address(row(arg, of_lane[lane])); });
  }
  template <class F> static LOP2_INLINE lookahead<width, F> look_ahead(int first, int end, F prefetch) {
    return {prefetch, end - first};
  }

  static LOP2_INLINE of<int> indices(direct elements) {
    return elements.first + collect<int>([](int lane) { return lane; }, every_lane());
  }
  template <int MapDim> static LOP2_INLINE of<int> indices(mapped<MapDim> entries) {
    return collect<int>([&](int lane) { return entries[lane]; }, every_lane());
  }
  // What an index argument gives the kernel for these rows.
  static LOP2_INLINE of<int> numbers(const lop2_binding &arg, direct elements) {
    of<int> values = indices(elements);
    if (arg.data) __builtin_memcpy(&values, row<int, 1>(arg, elements.first), sizeof values);
    return values;
  }
  template <int MapDim> static LOP2_INLINE of<int> numbers(const lop2_binding &arg, mapped<MapDim> entries) {
    return arg.data ? collect<int>([&](int lane) { return number(arg, entries[lane]); }, every_lane()) : indices(entries);
  }
  // In a reproducible loop, a padded batch lists its elements.
  static LOP2_INLINE of<int> own_numbers(const lop2_binding &arg, int first) {
    return __builtin_expect(!arg.map, true) ? numbers(arg, direct{first}) : numbers(arg, mapped<1>{arg, first, 0});
  }

  template <class T, int Dim> static LOP2_INLINE rows<T, Dim> load(const lop2_binding &arg, direct elements) {
    if constexpr (Dim > 1) prefetch_rows<T, Dim, width>(arg, elements.first);
    if constexpr (rows<T, Dim>::is_woven) {
      rows<T, Dim> values;
      values.load_woven(row<T, Dim>(arg, elements.first));
      return values;
    } else {
      return gather<T, Dim>([&](int lane) { return row<T, Dim>(arg, elements.first, lane); });
    }
  }
  template <class T, int Dim, int MapDim>
  static LOP2_INLINE rows<T, Dim> load(const lop2_binding &arg, mapped<MapDim> entries) {
    return gather<T, Dim>([&](int lane) { return row<T, Dim>(arg, entries[lane]); });
  }

  template <class T, int Dim>
  static LOP2_INLINE void store(const lop2_binding &arg, direct elements, rows<T, Dim> values) {
    if constexpr (Dim > 1) prefetch_rows<T, Dim, width>(arg, elements.first);
    if constexpr (rows<T, Dim>::is_woven) {
      values.store_woven(row<T, Dim>(arg, elements.first));
    } else {
      values.cut();
      store_lanes(arg, elements.first, values, every_lane());
    }
  }
  template <class T, int Dim, int MapDim>
  static LOP2_INLINE void store(const lop2_binding &arg, mapped<MapDim> entries, rows<T, Dim> values) {
    scatter(change<replacing, T, Dim, false>(arg, entries, values));
  }

  // Whether two lanes have one row.
  template <int MapDim> static LOP2_INLINE bool repeats(mapped<MapDim> entries) {
    return any(equal_to_later(indices(entries), up_to<width / 2>()));
  }

  // What a batch does to the rows of one indirect argument.
  template <effect Effect, class T, int Dim, bool Optional, int MapDim> struct changes {
    const lop2_binding &arg;
    mapped<MapDim> entries;
    rows<T, Dim> values;

    template <int Lane> LOP2_INLINE void make() const {
      if (!Optional || arg.data) values.template put<Lane, Effect>(row<T, Dim>(arg, entries[Lane]));
    }
  };

  template <effect Effect, class T, int Dim, bool Optional, int MapDim>
  static LOP2_INLINE auto change(const lop2_binding &arg, mapped<MapDim> entries, rows<T, Dim> values) {
    values.cut();
    // Reading the map again is cheaper than keeping its entries, which this stops compilers from doing.
    __asm__ volatile("" ::: "memory");
    return changes<Effect, T, Dim, Optional, MapDim>{arg, entries, values};
  }

  // In the order of the elements, as lanes may share a row.
  template <int Lane = 0, class... Each> static LOP2_INLINE void scatter(const Each &...each_argument) {
    (each_argument.template make<Lane>(), ...);
    if constexpr (Lane + 1 < width) scatter<Lane + 1>(each_argument...);
  }

  template <class T, int Dim> static LOP2_INLINE rows<T, Dim> zeros() {
    rows<T, Dim> totals;
    LOP2_UNROLL for (int number = 0; number < Dim; number++) totals.numbers[number] = -of<T>{};
    return totals;
  }

  template <class T, int Dim> static LOP2_INLINE rows<T, Dim> copies(const lop2_binding &arg, int element) {
    rows<T, Dim> totals;
    LOP2_UNROLL for (int number = 0; number < Dim; number++) {
      totals.numbers[number] = all<T>(arg.data ? row<T, Dim>(arg, element)[number] : T());
    }
    return totals;
  }

  template <class T, int Dim> static LOP2_INLINE void sum_into(const lop2_binding &arg, rows<T, Dim> totals) {
    fold(arg, totals, [](T sum, T term, int) { return T(sum + term); });
  }

  template <bool IsMaximum, class T, int Dim>
  static LOP2_INLINE void extreme_into(const lop2_binding &arg, rows<T, Dim> totals) {
    fold(arg, totals, [](T best, T other, int) { return (IsMaximum ? other > best : other < best) ? other : best; });
  }

  template <class T, int Dim>
  static LOP2_INLINE void take_lane(const lop2_binding &arg, rows<T, Dim> totals, int lane) {
    fold(arg, totals, [lane](T kept, T other, int at) { return at == lane ? other : kept; });
  }

  // The lane that found the extreme first, given the batch in which each lane's last changed.
  template <bool IsMaximum, class V> static int winner(V extremes, truths since) {
    int best = 0;
    for (int lane = 1; lane < width; lane++) {
      const bool is_better = IsMaximum ? extremes[lane] > extremes[best] : extremes[lane] < extremes[best];
      if (is_better || (extremes[lane] == extremes[best] && since[lane] < since[best])) best = lane;
    }
    return best;
  }

private:
  template <class T, class F, int... Lane> static LOP2_INLINE of<T> collect(F in_lane, sequence<Lane...>) {
    return of<T>{in_lane(Lane)...};
  }

  template <int By, int... Lane> static LOP2_INLINE of<int> rotated(of<int> a, sequence<Lane...>) {
    return shuffle<(Lane + By) % width...>(a, a);
  }
  template <int... Gap> static LOP2_INLINE truths equal_to_later(of<int> a, sequence<Gap...>) {
    return mask(((a == rotated<Gap + 1>(a, every_lane())) | ...));
  }

  template <class T, int Dim, class F> static LOP2_INLINE rows<T, Dim> gather(F row_of) {
    T *starts[width];
    LOP2_UNROLL for (int lane = 0; lane < width; lane++) starts[lane] = row_of(lane);
    rows<T, Dim> values;
    values.load(starts);
    return values;
  }

  template <class T, int Dim, int... Lane>
  static LOP2_INLINE void store_lanes(const lop2_binding &arg, int first, const rows<T, Dim> &values,
                                      sequence<Lane...>) {
    (values.template put<Lane, replacing>(row<T, Dim>(arg, first, Lane)), ...);
  }

  template <class T, int Dim, class F> static void fold(const lop2_binding &arg, rows<T, Dim> totals, F combine) {
    for (int number = 0; arg.data && number < Dim; number++) {
      T &result = row<T, Dim>(arg, 0)[number];
      for (int lane = 0; lane < width; lane++) result = combine(result, totals[number][lane], lane);
    }
  }
};

using batches_body = int(const lop2_binding *args, int begin, int end);

// Code is much faster for knowing the dims of its maps. Where the translator guessed wrong, it runs on copies.
template <batches_body Batches, int... MapDim, int... Arg>
int with_map_dims(const lop2_binding *args, int begin, int end, sequence<Arg...>) {
  constexpr int chunk = 128;
  if (!(map_copy<MapDim, chunk>::is_needed(args[Arg]) || ...)) return Batches(args, begin, end);
  for (;;) {
    const int stop = end - begin < chunk ? end : begin + chunk;
    begin = [&](auto &&...copies) {
      const lop2_binding copied[] = {copies.of(args[Arg], begin, stop)...};
      return Batches(copied, begin, stop);
    }(map_copy<MapDim, chunk>()...);
    if (begin < stop || stop == end) return begin;
  }
}

// Runs whole batches in lanes, and the rest one element at a time. While detours follow one another, they lengthen.
template <int Width, batches_body Batches, lop2_body Scalar, int... MapDim>
void in_lanes(const void *closure, const lop2_binding *args, int begin, int end) {
  for (int detour = Width; end - begin >= Width;) {
    const int reached = with_map_dims<Batches, MapDim...>(args, begin, end, up_to<sizeof...(MapDim)>());
    detour = reached - begin > Width ? Width : detour < 4096 ? 2 * detour : detour;
    begin = end - reached < detour ? end : reached + detour;
    Scalar(closure, args, reached, begin);
    if (begin < end && lop2_has_thrown()) return;
  }
  Scalar(closure, args, begin, end);
}

// The body for a reproducible loop, which never leaves the lanes.
template <batches_body Batches, int... MapDim>
void in_whole_batches(const void *, const lop2_binding *args, int begin, int end) {
  with_map_dims<Batches, MapDim...>(args, begin, end, up_to<sizeof...(MapDim)>());
}

} // namespace lop2

#endif
