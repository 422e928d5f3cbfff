// Where host loops find an element's values: the C++ side of src/mesh/layout.rs.
#ifndef LOP2_LAYOUT_H
#define LOP2_LAYOUT_H

#include <stddef.h>

#include "loop_abi.h"

#define LOP2_INLINE inline __attribute__((always_inline))

// Upstream's generated GPU code pads its strides with this.
constexpr size_t round32(size_t count) { return (count + 31) / 32 * 32; }

namespace lop2 {

// The row that `element` reaches through an argument's map.
LOP2_INLINE const int &entry(const lop2_binding &arg, int element, int slot = 0) {
  return arg.map[static_cast<ptrdiff_t>(element) * arg.map_dim + slot];
}

// The same for a map whose dim is known, `later` elements on.
template <int MapDim> LOP2_INLINE int entry(const lop2_binding &arg, int element, int slot, int later) {
  return (arg.map + static_cast<ptrdiff_t>(element) * MapDim + slot)[later * MapDim];
}

// What an index argument gives the kernel for a row: the number that the program knows it by.
LOP2_INLINE int number(const lop2_binding &arg, int row) {
  return arg.data ? reinterpret_cast<const int *>(arg.data)[row] : row;
}

// Space for the map entries of `Count` elements, laid out as if the map had `MapDim`.
template <int MapDim, int Count> class map_copy {
  int entries[MapDim * Count + 1];

public:
  map_copy() {}

  static bool is_needed(const lop2_binding &arg) { return MapDim && arg.map && arg.map_dim != MapDim; }

  // A binding that has the same entries as `arg` for the elements `begin..end`.
  lop2_binding of(lop2_binding arg, int begin, int end) {
    if (!is_needed(arg)) return arg;
    for (int slot = 0; slot == 0 || slot < arg.slots; slot++) {
      for (int n = begin; n < end; n++) entries[(n - begin) * MapDim + slot] = entry(arg, n, slot);
    }
    arg.map = reinterpret_cast<const int *>(reinterpret_cast<size_t>(entries) - sizeof(int) * begin * MapDim);
    arg.map_dim = MapDim;
    return arg;
  }
};

// A row whose size is known only at run time.
LOP2_INLINE char *row(const lop2_binding &arg, int index) {
  return arg.data + static_cast<ptrdiff_t>(index) * arg.row_bytes;
}

// The numbers in such a row, or in a global whose values have `PerValue` each.
template <class T, int PerValue> LOP2_INLINE int row_length(const lop2_binding &arg) {
  return arg.row_bytes ? arg.row_bytes / int(sizeof(T)) : arg.data ? arg.dim * PerValue : 0;
}

// A row of `Dim` values.
template <class T, int Dim> LOP2_INLINE T *row(const lop2_binding &arg, int index) {
  return reinterpret_cast<T *>(arg.data) + static_cast<ptrdiff_t>(index) * Dim;
}

// The row `later` rows after that one, which compilers reach with a constant displacement.
template <class T, int Dim> LOP2_INLINE T *row(const lop2_binding &arg, int index, int later) {
  return row<T, Dim>(arg, index) + later * Dim;
}

// Where a row's number is, among rows that follow one another.
constexpr int place_in_rows(int index, int dim, int number) { return index * dim + number; }

// Asks for the `Count` rows that a pass in order reaches a little after row `index`. Lanes read a batch's rows across
// one another, which the processor's own prefetcher does not see as one stream.
template <class T, int Dim, int Count> LOP2_INLINE void prefetch_rows(const lop2_binding &arg, int index) {
  constexpr size_t line = 64, bytes = sizeof(T) * Dim * Count, ahead = bytes > 1024 ? 4 * bytes : 4096;
  const size_t first = reinterpret_cast<size_t>(row<T, Dim>(arg, index)) + ahead;
  for (size_t at = 0; at < bytes; at += line) __builtin_prefetch(reinterpret_cast<const void *>(first + at));
}

} // namespace lop2

#endif
