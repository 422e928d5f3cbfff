// Tells the library where a lambda or a function object keeps its values: see src/ffi/loops/captures.rs.
#ifndef LOP2_CAPTURES_H
#define LOP2_CAPTURES_H

#include <type_traits>

#include "loop_abi.h"
#include "unit.h"

// Translated code lists the names that its lambdas capture.
#ifndef LOP2_CAPTURED_NAMES
#define LOP2_CAPTURED_NAMES(EACH)
#endif

namespace lop2 {

// Only `this` is captured as a pointer that stands for its object.
template <class T> const void *object_if(const T &object, size_t bytes, std::false_type) {
  return sizeof(T) == bytes ? __builtin_addressof(object) : nullptr;
}
template <class T> const void *object_if(T *const &self, size_t bytes, std::true_type) {
  return object_if(*self, bytes, std::false_type());
}

// Each compiler orders a lambda's members in its own way. GCC gives them names, which is the one sure way to find them.
#define LOP2_FINDER(name)                                                                                              \
  template <class Kernel>                                                                                              \
  auto find_##name##_in(const Kernel &kernel, const char *wanted, size_t bytes, int)                                   \
      -> decltype(static_cast<void>(kernel.__##name), static_cast<const void *>(nullptr)) {                            \
    constexpr bool is_this = same_text(#name, "this") && std::is_pointer<decltype(kernel.__##name)>::value;            \
    if (!same_text(wanted, #name)) return nullptr;                                                                     \
    return object_if(kernel.__##name, bytes, std::integral_constant<bool, is_this>());                                 \
  }                                                                                                                    \
  template <class Kernel> const void *find_##name##_in(const Kernel &, const char *, size_t, long) { return nullptr; }
LOP2_CAPTURED_NAMES(LOP2_FINDER)
#undef LOP2_FINDER

template <class Kernel> struct Object {
  static const void *find_capture(const void *closure, const char *wanted, size_t bytes) {
    const void *found = nullptr;
    static_cast<void>(closure), static_cast<void>(wanted), static_cast<void>(bytes);
#define LOP2_TRY_NAME(name) if (!found) found = find_##name##_in(*static_cast<const Kernel *>(closure), wanted, bytes, 0);
    LOP2_CAPTURED_NAMES(LOP2_TRY_NAME)
#undef LOP2_TRY_NAME
    return found;
  }

  // Its address stands for the class, so it is not const, which would let a linker merge it with another.
  static lop2_object description;
};

__extension__ template <class Kernel>
lop2_object Object<Kernel>::description = {.bytes = sizeof(Kernel), .find_capture = Object<Kernel>::find_capture,
    .is_trivially_copyable = std::is_trivially_copyable<Kernel>::value};

} // namespace lop2

#endif
