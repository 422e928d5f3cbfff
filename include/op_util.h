// Small helpers. Many programs define their own with these names, so no other header includes this one.
#ifndef LOP2_OP_UTIL_H
#define LOP2_OP_UTIL_H

#include <sys/stat.h>

#include "op_lib_core.h"

#ifdef __cplusplus
extern "C"
#endif
// The elements that `mpi_rank` declares when a set is split evenly. The lowest ranks take the remainder.
int compute_local_size(int global_size, int mpi_comm_size, int mpi_rank);

static inline void *xmalloc(size_t size) { return size ? op_malloc(size) : NULL; }
static inline void *xcalloc(size_t number, size_t size) { return number && size ? op_calloc(number, size) : NULL; }
static inline void *xrealloc(void *ptr, size_t size) { return op_realloc(ptr, size); }

static inline int file_exist(const char *filename) {
  struct stat status;
  return stat(filename, &status) == 0;
}

// The first place from `low` to `high`, inclusive, that holds `value`; or -1.
static inline int linear_search(const int *values, int value, int low, int high) {
  while (low <= high && values[low] != value) ++low;
  return low <= high ? low : -1;
}

#ifdef __cplusplus
extern "C++" {
#include <algorithm>
#include <array>
#include <tuple>

// linear_search, for values that ascend.
template <class T, class U> int binary_search(T *values, U value, int low, int high) {
  if (high < low) return -1;
  const auto equal = std::equal_range(values + low, values + high + 1, value);
  return equal.first == equal.second ? -1 : static_cast<int>(equal.first - values);
}

template <class T> void op_sort(T *values, int count) { std::sort(values, values + count); }

// Moves the distinct ones of sorted values to the front, and returns their number.
template <class T> int removeDups(T *values, int count) {
  return static_cast<int>(std::unique(values, values + count) - values);
}
}
#endif

#endif
