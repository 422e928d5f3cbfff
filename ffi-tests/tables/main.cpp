// Kernels read tables through pointers and containers, which the program moves, resizes and rewrites between loops.
#include <algorithm>
#include <numeric>
#include <sys/mman.h>

#include "../support/whole.h"
#include "tables.h"

inline int place(const int *key) { return *key * 7 % length; }
inline double *weights_from(int start) { return weights + start; }

inline void plain(const int *key, double *y) { *y += weights[place(key)] + 2 * weights[length - 1]; }
inline void mapped(const int *key, double *y) { plain(key, y); }
inline void from_one(const int *key, double *y) { *y += second[1 + place(key)]; }
inline void between(const int *key, double *y) {
  double *at;
  at = weights_from(place(key));
  while (at != weights_end) *y += *at++;
}
inline void either(const int *key, double *y) {
  const double *tables[] = {weights, second};
  *y += tables[*key % 2][place(key)];
}
inline void matrix(const int *key, double *y) {
  *y += rows[*key % 4][place(key)] + floats[*key % 2 * 2][place(key)] + (floats[1] == nullptr);
  *y += pairs[*key % 3][1];
}
inline void lists(const int *key, double *y) {
  *y += listed[place(key)] * listed.back() + double(listed.size()) + std::accumulate(listed.begin(), listed.end(), 0.0);
  for (int value : ragged[place(key)]) *y += value;
  *y += pair_of_lists[*key % 2].data()[place(key)];
}
inline void owners(const int *key, double *y) { *y += owned[place(key)] + 2 * (*shared)[place(key)]; }
inline void members(const int *key, double *y) {
  *y += element.at(*key) + element.order[*key % 2] + 2 * chosen->at(*key) + Element::common[place(key)];
}

inline double middle(int count, const double *values) {
  double backwards[count];
  for (int i = 0; i < count; i++) backwards[count - 1 - i] = values[i];
  return backwards[count / 2];
}
inline void scratch(const int *copies, const int *key, double *y) {
  double repeated[*copies * listed.size()];
  for (int i = 0; i < *copies * length; i++) repeated[i] = listed[i % length] + i * *key;
  *y += middle(3, repeated) + middle(*copies * length, repeated);
}

#define RUN(kernel)                                                                                                    \
  do {                                                                                                                 \
    op_par_loop(kernel, #kernel, cells.handle, op_arg_dat(keys.handle, -1, OP_ID, 1, "int", OP_READ),                  \
                op_arg_dat(y.handle, -1, OP_ID, 1, "double", OP_RW));                                                  \
    for (int cell = 0; cell < cells.size; cell++) kernel(keys[cell], y[cell]);                                         \
  } while (false)

static double fixed[50];

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  whole::Set cells(300, "cells");
  whole::Dat<int> keys(cells, 1, "int", "keys");
  whole::Dat<double> y(cells, 1, "double", "y");
  Element local(19);
  op_partition("RANDOM", nullptr, cells.handle, nullptr, nullptr);

  // No result is fetched until the end, so a GPU has many launches queued while their tables change.
  const auto with_weights = [&](double *table) {
    weights = filled(table, length);
    weights_end = weights + length;
    RUN(plain);
    RUN(between);
    weights[length - 1] += 1;
    RUN(plain);
  };
  for (int count : {5, 40, 3, 40}) {
    make_tables(count);
    chosen = count == 40 ? &local : &element;
    RUN(matrix);
    RUN(lists);
    RUN(owners);
    RUN(members);
    rows[2][0] += 1, pairs[2][1] += 1, listed[0] += 1, ragged[1][0] += 1, element.at(3) += 1;
    std::swap(rows[1], rows[2]);
    RUN(matrix);
    RUN(lists);
    RUN(members);

    void *aligned = nullptr;
    CHECK(posix_memalign(&aligned, 64, 8 * count) == 0);
    for (void *block : {aligned, malloc(8 * count), calloc(count, 8), aligned_alloc(64, 64 * count)}) {
      with_weights(static_cast<double *>(block));
      free(block);
    }
    double on_stack[40];
    std::vector<double> pool(100000);
    for (double *table : {fixed, fixed + 50 - count, on_stack, pool.data(), &pool[70000]}) with_weights(table);

    // A declaration with too few values does no harm.
    op_decl_const(1, "double", weights);
    second = filled(&pool[20], count);
    RUN(either);
    owned.reset(filled(new double[count], count));
    second = reinterpret_cast<double *>(reinterpret_cast<uintptr_t>(owned.get()) - sizeof(double));
    RUN(from_one);
  }

  // The local arrays outgrow their first capacity, and then that of lanes.
  for (int copies : {1, 2, 30}) {
    op_par_loop(scratch, "scratch", cells.handle, op_arg_gbl(&copies, 1, "int", OP_READ),
                op_arg_dat(keys.handle, -1, OP_ID, 1, "int", OP_READ), op_arg_dat(y.handle, -1, OP_ID, 1, "double", OP_RW));
    for (int cell = 0; cell < cells.size; cell++) scratch(&copies, keys[cell], y[cell]);
  }

  // Nothing bounds this one.
  void *mapping = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  weights = filled(static_cast<double *>(mapping) + 64, length);
  RUN(mapped);
  y.check();
  op_exit();
}
