// What two libraries and a program share. Each compiles it with a STEP of its own.
#pragma once

#include <op_seq.h>

#include <string>
#include <vector>

// One function for the whole program, of which the linker keeps any one copy.
inline void increase(op_dat dat) {
  op_par_loop([](double *x) { *x += 1; }, "increase", dat->set, op_arg_dat(dat, -1, OP_ID, 1, "double", OP_RW));
}

// A different function in each source file, at one line.
static void step(op_dat dat, const std::string &name) {
  op_par_loop([](double *x) { *x += STEP; }, name.c_str(), dat->set, op_arg_dat(dat, -1, OP_ID, 1, "double", OP_RW));
}

// Two lambdas at one line.
template <class T> struct Levels {
  std::vector<op_dat> dats;
  void halve(const char *type, int dim) {
    for (op_dat dat : dats)
      op_par_loop([](T *x) { *x /= 2; }, (std::string("halve_") + type).c_str(), dat->set, op_arg_dat(dat, -1, OP_ID, dim, type, OP_RW));
  }
};

void run_flow(op_dat x);
void run_heat(op_dat x, op_dat y);
