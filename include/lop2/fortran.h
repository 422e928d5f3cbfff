// What the C++ of a translated Fortran file needs: its calls, its copies, and the checks that it is up to date.
#ifndef LOP2_FORTRAN_H
#define LOP2_FORTRAN_H

#include <initializer_list>

#include "loop_abi.h"
#include "unit.h"

// A compiler cannot tell how much of an automatic array a kernel has set.
#if defined __GNUC__ && !defined __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

extern "C" {
void lop2_fortran_was_read();
void lop2_fortran_admit(lop2_call *call, const char *name, const char *reason, const char *obstacle);
void lop2_fortran_run_waiting(const void *kernel);
__attribute__((cold)) void lop2_fortran_hand_over(int number) noexcept;
void lop2_fortran_check_flags(const char *compiled_with, const char *file, const char *translated_with,
                              const char *significant, const char *harmless, const char **obstacle);
}

// Why the flags that the Fortran was compiled with rule out this file's converted kernels, or null.
__attribute__((unused)) static const char *lop2_obstacle;

// A translation has its macros expanded, and does not compile with others.
constexpr bool lop2_compiled_as_read = true;

namespace lop2 {

using procedure = void (*)();

// Sets the length that an automatic array needs, and says whether that is at most `most`.
inline bool fits(int &length, std::initializer_list<long long> sizes, int most) {
  length = 1;
  for (const long long size : sizes) {
    if (size > most) return false;
    if (size > length) length = static_cast<int>(size);
  }
  return true;
}

// Gives a kernel's copy its present values, once the loops that wait to read the former ones have run.
inline void renew(const void *kernel, void *copy, const void *values, unsigned long bytes) {
  if (__builtin_memcmp(copy, values, bytes) == 0) return;
  lop2_fortran_run_waiting(kernel);
  __builtin_memcpy(copy, values, bytes);
}

// The same, with values that Fortran fetches.
template <auto &copy> void renew(const void *kernel, void (*fetch)(void *)) {
  alignas(8) static char values[sizeof copy];
  fetch(values);
  renew(kernel, copy, values, sizeof copy);
}

// Puts together a copy of the program's variable, which Fortran passes in pieces before each loop.
template <class T> class pieces {
public:
  // For a copy of constant length.
  template <unsigned long length> constexpr explicit pieces(T (&values)[length]) : copy(values), capacity(length) {}
  // For the pointers to the two ends of any other. They lead to the variable itself if that is contiguous.
  constexpr explicit pieces(const T *(&pointers)[2]) : ends(pointers) {}

  // `first` is `values` only if those are the variable's own memory, and the only piece.
  void keep(const void *kernel, const T *values, const T *first, int at, int count) {
    in_place = ends && values == first ? values : nullptr;
    if (in_place) return;
    const unsigned long end = static_cast<unsigned long>(at) + count;
    if (end <= filled) return renew(kernel, copy + at, values, count * sizeof(T));
    lop2_fortran_run_waiting(kernel);
    filled = end;
    if (end > capacity) {
      capacity = 2 * end;
      copy = static_cast<T *>(__builtin_realloc(copy, capacity * sizeof(T)));
      if (!copy) lop2_refuse("there is no memory for the copy of a Fortran array that a kernel reads");
    }
    __builtin_memcpy(copy + at, values, count * sizeof(T));
  }

  void finish(const void *kernel, int count) {
    if (!ends) return;
    const T *const first = count == 0 ? nullptr : in_place ? in_place : copy;
    const T *const present[] = {first, first + count};
    renew(kernel, ends, present, sizeof present);
  }

private:
  const T **ends = nullptr;
  const T *in_place = nullptr;
  T *copy = nullptr;
  unsigned long filled = 0;
  unsigned long capacity = 0;
};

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
