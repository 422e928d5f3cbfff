// What code from `lop2 translate` builds on.
#ifndef LOP2_LANES_H
#define LOP2_LANES_H

#include "layout.h"

// The user's file is compiled as a header, in which GCC distrusts types from unnamed namespaces.
#ifdef __clang__
#define LOP2_BEFORE_SOURCE _Pragma("clang diagnostic ignored \"-Wheader-hygiene\"")
#define LOP2_AFTER_SOURCE
#else
#define LOP2_BEFORE_SOURCE _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define LOP2_AFTER_SOURCE _Pragma("GCC diagnostic ignored \"-Wnon-template-friend\"")
#endif

namespace lop2 {

template <class T> T pointee_of(T *);
template <class Pointer> using pointee = decltype(pointee_of(Pointer()));

template <class T> constexpr lop2_constant constant(const volatile T *variable) {
  return {const_cast<const T *>(variable), sizeof(T), alignof(T)};
}

} // namespace lop2

#endif
