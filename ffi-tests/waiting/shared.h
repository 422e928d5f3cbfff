#pragma once

#include <op_seq.h>

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), exit(99)))

constexpr int CELLS = 500;
extern op_set cells;
extern op_dat x;

inline void clear(double *value) { *value = 0; }
inline void add_one(double *value) { *value += 1; }
#define LOOP(kernel) op_par_loop(kernel, #kernel, cells, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW))
