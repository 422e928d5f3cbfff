// What all code from `lop2 translate` includes.
#ifndef LOP2_TRANSLATED_H
#define LOP2_TRANSLATED_H

#include "dense.h"
#include "lanes.h"
#include "unit.h"

// The translator knows how Clang lays out a lambda, and no other compiler.
#ifdef __clang__
#define LOP2_WITH_CLANG(offset) offset
#else
#define LOP2_WITH_CLANG(offset) LOP2_UNKNOWN
#endif

namespace lop2 {

template <class T> constexpr lop2_constant constant(const volatile T *variable, int npointers, const lop2_pointer *pointers) {
  return __extension__ lop2_constant{.address = const_cast<const T *>(variable), .bytes = sizeof(T), .align = alignof(T),
                                     .npointers = npointers, .pointers = pointers, .capture = 0};
}

// The scalar body of a kernel that generated code cannot call.
inline void own_body(const void *closure, const lop2_binding *args, int begin, int end) {
  const lop2_call &call = *static_cast<const lop2_call *>(closure);
  call.body(call.closure, args, begin, end);
}

// Stands for an array that is declared without its size.
template <auto Start> constexpr auto start_of = Start;

// Says what this source file does, in place of the worst that prelude.h would say.
static inline void announce_as_read(const lop2_raw_access &access) {
  this_unit = 1;
  lop2_announce_raw_access(&access);
}

} // namespace lop2

#endif
