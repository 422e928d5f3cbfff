#pragma once

#include "op_seq.h"

using Kernel = void (*)(const double *, double *);

// In kernels.cpp.
Kernel chosen(int number);
void sweep(Kernel kernel, op_dat from, op_dat to);
struct Scale {
  double by;
  void operator()(const double *x, double *y) const;
};

// In unread.cpp, which the translator never sees.
Kernel stranger();
void unread_loop(op_dat from, op_dat to);
