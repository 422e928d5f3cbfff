// Sets, maps and dats that every rank also keeps whole, so that a test can repeat each loop as a plain one and compare.
#pragma once

#include <string>
#include <vector>

#ifdef USE_MPI
#include "op_lib_mpi.h"
#endif
#include "op_seq.h"

#define CHECK(condition) ((condition) ? void() : whole::fail(__FILE__, __LINE__, #condition))

namespace whole {

[[noreturn]] inline void fail(const char *file, int line, const std::string &what) {
  fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what.c_str());
#ifdef USE_MPI
  MPI_Abort(MPI_COMM_WORLD, 1);
#endif
  exit(1);
}

inline int rank() {
  int rank;
  op_rank(&rank);
  return rank;
}

inline int ranks() {
  int ranks = 1;
#ifdef USE_MPI
  MPI_Comm_size(OP_MPI_WORLD, &ranks);
#endif
  return ranks;
}

// The same irregular numbers, below `limit`, on every rank.
inline int scramble(int seed, int limit) { return int((unsigned(seed) * 2654435761u >> 7) % unsigned(limit)); }

struct Set {
  int size, first, count;
  op_set handle;

  // Blocks grow with the rank, and of three or more ranks the first declares nothing.
  Set(int size, const char *name) : size(size), first(start(rank())), count(start(rank() + 1) - first) {
    handle = op_decl_set(count, name);
  }

private:
  int start(int of) const {
    const int idle = ranks() >= 3, place = MAX(of - idle, 0), places = ranks() - idle;
    return size * place * (place + 1) / (places * (places + 1));
  }
};

struct Map {
  int dim;
  std::vector<int> entries;
  op_map handle;

  // `entry(row, slot)` gives the table.
  template <class Entry> Map(const Set &from, const Set &to, int dim, const char *name, Entry entry) : dim(dim) {
    for (int row = 0; row < from.size; ++row)
      for (int slot = 0; slot < dim; ++slot) entries.push_back(entry(row, slot));
    handle = op_decl_map(from.handle, to.handle, dim, entries.data() + from.first * dim, name);
  }

  int operator()(int row, int slot) const { return entries[row * dim + slot]; }
};

// Values are small whole numbers, so sums are exact in any order.
template <class T> struct Dat {
  const Set &set;
  int dim;
  std::vector<T> values;
  op_dat handle;

  Dat(const Set &set, int dim, const char *type, const char *name) : set(set), dim(dim), values(set.size * dim) {
    for (size_t at = 0; at < values.size(); ++at) values[at] = T(scramble(int(at) + name[0] * 1000, 19));
    handle = op_decl_dat(set.handle, dim, type, values.data() + set.first * dim, name);
  }

  T *operator[](int row) { return &values[row * dim]; }

  // Checks that the library's values are the plain loops'.
  void check(const char *file = __builtin_FILE(), int line = __builtin_LINE()) const {
    std::vector<T> fetched(set.count * dim);
    op_fetch_data(handle, fetched.data());
    for (int at = 0; at < set.count * dim; ++at) {
      const T expected = values[set.first * dim + at];
      if (!(fetched[at] == expected))
        fail(file, line, std::string(handle->name) + " row " + std::to_string(set.first + at / dim) + " has " +
                             std::to_string(double(fetched[at])) + ", not " + std::to_string(double(expected)));
    }
  }
};

// A grid of nodes with edges to the right and up; then 200 edges at one hub, and a few from a node to itself.
struct Grid {
  static constexpr int side = 44, hub = 1000, spokes = 200, loops = 5;
  Set nodes{side * side, "nodes"}, edges{2 * side * side + spokes + loops, "edges"};
  Map ends{edges, nodes, 2, "ends", [](int edge, int slot) {
             const int node = edge / 2, extra = edge - 2 * side * side;
             if (extra >= spokes) return scramble(extra, side * side);
             if (extra >= 0) return slot ? scramble(extra, side * side) : hub;
             return slot ? (node + (edge % 2 ? side : 1)) % (side * side) : node;
           }};

  // Runs `test` on the declared blocks, on a graph partition and on a random one.
  template <class Test> void on_each_partition(Test test) {
    test();
    if (ranks() == 1) return;
    op_partition("PARMETIS", "KWAY", nodes.handle, ends.handle, NULL);
    test();
    op_partition("RANDOM", NULL, nodes.handle, NULL, NULL);
    test();
  }
};

} // namespace whole
