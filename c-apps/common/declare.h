// Declares a mesh whose rows can be computed one by one, so that each rank makes only its own.
#pragma once

#include <array>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include <op_lib_cpp.h>

#include "ranks.h"
#include "shuffle.h"

namespace app {

// A set, and how its elements are numbered for OP2.
struct Set {
  op_set handle;
  int total;
  Shuffle order;
};

inline Set declare_set(int total, bool shuffled, const char *name) {
  return {op_decl_set(my_rows(total).count(), name), total, shuffled ? Shuffle(total, total) : Shuffle()};
}

inline const char *type_name(const double *) { return "double"; }
inline const char *type_name(const float *) { return "float"; }
inline const char *type_name(const int *) { return "int"; }

// This rank's rows of a table. `row_of` gives an element's row, as a std::array.
template <class RowOf> auto make_rows(const Set &set, RowOf row_of) {
  const Rows mine = my_rows(set.total);
  std::vector<decltype(row_of(0))> rows;
  together([&] { rows.reserve(mine.count() + 1); });
  for (int element = mine.begin; element < mine.end; element++)
    rows.push_back(row_of(set.order.backward(element)));
  // OP2 takes a null array for a missing one, so even a rank with no rows has one.
  rows.emplace_back();
  return rows;
}

template <class RowOf> op_map declare_map(const Set &from, const Set &to, const char *name, RowOf row_of) {
  auto rows = make_rows(from, [&](int element) {
    auto row = row_of(element);
    for (int &entry : row)
      entry = to.order.forward(entry);
    return row;
  });
  return op_decl_map(from.handle, to.handle, int(rows[0].size()), rows[0].data(), name);
}

template <class RowOf> op_dat declare_dat(const Set &set, const char *name, RowOf row_of) {
  auto rows = make_rows(set, row_of);
  return op_decl_dat(set.handle, int(rows[0].size()), type_name(rows[0].data()), rows[0].data(), name);
}

// From calloc, whose pages take no memory while they are only read.
template <class T> op_dat declare_zeros(op_set set, int dim, const char *name) {
  std::unique_ptr<T, void (*)(void *)> zeros(nullptr, std::free);
  together([&] {
    zeros.reset(static_cast<T *>(std::calloc(set->size + std::size_t{1}, dim * sizeof(T))));
    if (!zeros)
      throw std::bad_alloc();
  });
  return op_decl_dat(set, dim, type_name(zeros.get()), zeros.get(), name);
}

} // namespace app
