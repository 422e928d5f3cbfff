// What op_seq.h offers to programs that run a loop's elements themselves.
#ifndef LOP2_HAND_LOOP_H
#define LOP2_HAND_LOOP_H

#include "../op_lib_core.h"
#include "layout.h"

namespace lop2 {

alignas(OP2_ALIGNMENT) static char blank_bytes[512 + sizeof(int)];

inline lop2_binding binding_of(const op_arg &arg) {
  lop2_binding binding = lop2_binding();
  binding.data = arg.data;
  binding.row_bytes = arg.size;
  binding.map = arg.map && arg.idx != -1 ? arg.map_data : nullptr;
  binding.map_dim = binding.map ? arg.map->dim : 0;
  return binding;
}

// The row of a dat that `element` reaches through `slot`, or its own.
inline char *row_of(const op_arg &arg, int element, int slot) {
  const lop2_binding binding = binding_of(arg);
  return row(binding, binding.map ? entry(binding, element, slot) : element);
}

} // namespace lop2

// Where the exec halo's results in globals go to be ignored. A program with a larger global puts in a larger buffer.
static int blank_args_size = sizeof lop2::blank_bytes;
static char *blank_args = lop2::blank_bytes;

// Points `*p_arg` at what the kernel gets for element `n`, which is in the exec halo if `halo` is not 0.
static inline void op_arg_set(int n, const op_arg &arg, char **p_arg, int halo) {
  if (!arg.opt) {
    *p_arg = arg.data;
  } else if (arg.argtype == OP_ARG_DAT) {
    *p_arg = lop2::row_of(arg, n, arg.idx);
  } else if (arg.argtype != OP_ARG_IDX) {
    *p_arg = halo && (arg.argtype == OP_ARG_INFO || arg.acc != OP_READ) ? blank_args : arg.data;
  } else if (arg.map && arg.idx >= 0) {
    *p_arg = reinterpret_cast<char *>(const_cast<int *>(&lop2::entry(lop2::binding_of(arg), n, arg.idx)));
  } else {
    *p_arg = static_cast<char *>(memcpy(blank_args + blank_args_size - sizeof n, &n, sizeof n));
  }
}

// The same for a vector argument, which has a pointer in `p_arg` for each slot.
inline void op_arg_copy_in(int n, const op_arg &arg, char **p_arg) {
  for (int slot = 0; slot < -arg.idx; ++slot) p_arg[slot] = arg.opt ? lop2::row_of(arg, n, slot) : arg.data;
}

// op_arg_check, for all arguments.
inline void op_args_check(op_set set, int nargs, op_arg *args, int *ninds, const char *name) {
  for (int position = 0; position < nargs; ++position) op_arg_check(set, position, args[position], ninds, name);
}

#endif
