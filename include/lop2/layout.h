// Where host loops find an element's values: the C++ side of src/mesh/layout.rs.
// No other header, and no generated code, multiplies by a dim or a stride; tests/layout_guard.rs checks that.
#ifndef LOP2_LAYOUT_H
#define LOP2_LAYOUT_H

#include <stddef.h>

#include "loop_abi.h"

#define LOP2_INLINE inline __attribute__((always_inline))

namespace lop2 {

// The row that `element` reaches through an argument's map.
LOP2_INLINE int entry(const lop2_binding &arg, int element, int slot = 0) {
  return arg.map[static_cast<ptrdiff_t>(element) * arg.map_dim + slot];
}

// A row whose size is known only at run time.
LOP2_INLINE char *row(const lop2_binding &arg, int index) {
  return arg.data + static_cast<ptrdiff_t>(index) * arg.row_bytes;
}

// A row of `Dim` values.
template <class T, int Dim> LOP2_INLINE T *row(const lop2_binding &arg, int index) {
  return reinterpret_cast<T *>(arg.data) + static_cast<ptrdiff_t>(index) * Dim;
}

// The row `later` rows after that one, which compilers reach with a constant displacement.
template <class T, int Dim> LOP2_INLINE T *row(const lop2_binding &arg, int index, int later) {
  return row<T, Dim>(arg, index) + later * Dim;
}

} // namespace lop2

#endif
