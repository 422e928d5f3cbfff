// The mesh of the HDF5 tests. Every value follows from its element's declared number.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include <vector>

#define CHECK(condition)                                                                                               \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), exit(1)))

namespace ring {

const int nodes = 23, edges = 40;

inline int edge_node(int edge, int end) { return (7 * edge + 5 * end + 3) % nodes; }
inline double x(int node, int axis) { return 0.5 * node - 8 * axis; }
inline int tag(int edge, int) { return 3 * edge; }
inline double qinf(int, int component) { return 1.5 + component; }

// The rows [begin, end) of a table.
template <class T, class Value> std::vector<T> table(int begin, int end, int dim, Value value) {
  std::vector<T> values;
  for (int row = begin; row < end; row++)
    for (int column = 0; column < dim; column++)
      values.push_back(T(value(row, column)));
  return values;
}

} // namespace ring
