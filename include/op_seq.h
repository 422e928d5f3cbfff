// op_par_loop. As it stands, it runs a kernel on one thread; `lop2 translate` adds faster forms, which it then finds.
#ifndef LOP2_OP_SEQ_H
#define LOP2_OP_SEQ_H

#include "lop2/hand_loop.h"
#include "lop2/plain_loop.h"
#include "op_lib_cpp.h"

// Kernels always see whole rows, whatever the layout.
__attribute__((unused)) static int op2_stride = 1;
#define OP2_STRIDE(array, index) array[index]

// Runs `kernel` for every element of `set`, with one op_arg for each of its parameters. Collective under MPI.
template <class... T, class... Args>
void op_par_loop(void (*kernel)(T *...), lop2::loop_name name, op_set set, Args... args) {
  lop2::run(reinterpret_cast<const void *>(kernel), nullptr, kernel, lop2::Parameters<T...>(), name, set, args...);
}

// The same for a lambda, or any other object with one const operator().
template <class Kernel, class... Args, class Signature = decltype(&Kernel::operator())>
void op_par_loop(const Kernel &kernel, lop2::loop_name name, op_set set, Args... args) {
  lop2::run(nullptr, &lop2::Object<Kernel>::description, kernel, lop2::parameters_of(Signature()), name, set, args...);
}

#endif
