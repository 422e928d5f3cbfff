// What the C++ of a translated Fortran file needs to check that it is up to date.
#ifndef LOP2_FORTRAN_H
#define LOP2_FORTRAN_H

#include <initializer_list>

#include "loop_abi.h"
#include "unit.h"

extern "C" {
void lop2_fortran_was_read();
bool lop2_fortran_admit(const char *name, const char *kernel, const char *obstacle);
void lop2_fortran_check_flags(const char *compiled_with, const char *file, const char *translated_with,
                              const char *significant, const char *harmless, const char **obstacle);
}

// Why the flags that the Fortran was compiled with rule out this file's converted kernels, or null.
__attribute__((unused)) static const char *lop2_obstacle;

// A translation has its macros expanded, and does not compile with others.
constexpr bool lop2_looks_as_read = true;

namespace lop2 {

// Whether a Fortran constant still has these values. `fetch` returns a number for its size and its kind, and copies the
// values only if that is `layout`.
template <class T> bool is_unchanged(int (*fetch)(T *), int layout, std::initializer_list<T> values, double tolerance) {
  T *present = static_cast<T *>(__builtin_malloc(sizeof(T) * values.size() + 1));
  bool is_same = present && fetch(present) == layout;
  const T *next = present;
  for (const T value : values) {
    if (!is_same) break;
    const double difference = static_cast<double>(*next) - static_cast<double>(value);
    is_same = *next++ == value || __builtin_fabs(difference) < tolerance * __builtin_fabs(static_cast<double>(value));
  }
  __builtin_free(present);
  return is_same;
}

} // namespace lop2

#endif
