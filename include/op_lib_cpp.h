// OP2 for C++ programs: the calls of op_lib_core.h, with sizes taken from pointers and type strings checked against them.
#ifndef LOP2_OP_LIB_CPP_H
#define LOP2_OP_LIB_CPP_H

#include "lop2/types.h"
#include "op_lib_c.h"

#ifdef _OPENMP
#include <omp.h>
#endif

// Not 0 if `type` is the wrong type string for `data`. Programs may overload it for their own types, which otherwise
// take any string but that of a type with another size, or of another kind of number.
template <class T> int type_error(const T *data, const char *type) {
  const char *name = lop2::type_name(data);
  return name ? !lop2::spells(type, name) : lop2::misnames<T, double, float, int, uint, ll, ull, bool>(type);
}

#ifdef OP_USER_DATATYPES
#include "op_user_datatypes.h"
#endif

// What generated code starts its sums from.
#define ZERO_bool false
#define ZERO_double 0.0
#define ZERO_float 0.0f
#define ZERO_int 0
#define ZERO_ll 0ll
#define ZERO_uint 0u
#define ZERO_ull 0ull

namespace lop2 {

template <class T> char *bytes(T *data) { return const_cast<char *>(reinterpret_cast<const char *>(data)); }

template <class T> void check_type(const char *call, const char *name, const T *data, const char *type) {
  if (type_error(data, type)) lop2_check_type(call, name, type, type_name(data));
}

// The type string that a global is reduced by. If `type` is wrong, the loop will say so, perhaps only in a warning.
template <class T> const char *true_type(const T *data, const char *type) {
  return !type_error(data, type) ? type : type_name(data) ? type_name(data) : "mistyped";
}

// Only an array of numbers is checked: bytes and structures can take any dat.
template <class T> typename std::enable_if<std::is_arithmetic<T>::value>::type check_fetch(const char *call, op_dat dat, T *) {
  if (sizeof(T) > 1 || std::is_same<T, bool>::value) lop2_check_fetch(call, dat, sizeof(T), std::is_floating_point<T>::value);
}
template <class T> typename std::enable_if<!std::is_arithmetic<T>::value>::type check_fetch(const char *, op_dat, T *) {}

} // namespace lop2

template <class T> op_dat op_decl_dat(op_set set, int dim, const char *type, T *data, const char *name) {
  lop2::check_type("op_decl_dat", name, data, type);
  return op_decl_dat_char(set, dim, type, sizeof(T), lop2::bytes(data), name);
}

// Only the type of `data` counts: the dat starts as zeros.
template <class T> op_dat op_decl_dat_temp(op_set set, int dim, const char *type, T *data, const char *name) {
  lop2::check_type("op_decl_dat_temp", name, data, type);
  return op_decl_dat_temp_char(set, dim, type, sizeof(T), name);
}

inline int op_free_dat_temp(op_dat dat) { return op_free_dat_temp_char(dat); }

// Kernels read a constant where the program keeps it, so declaring one only checks it.
template <class T> void op_decl_const(int dim, const char *type, T *data) {
  lop2::check_type("op_decl_const", nullptr, data, type);
  lop2_check_const(nullptr, dim, data);
}

// What upstream's translators turn op_decl_const into.
template <class T> void op_decl_const2(const char *name, int dim, const char *type, T *data) {
  lop2::check_type("op_decl_const", name, data, type);
  lop2_check_const(name, dim, data);
  op_decl_const_char(dim, type, sizeof(T), lop2::bytes(data), name);
}

template <class T> op_arg op_opt_arg_gbl(int opt, T *data, int dim, const char *type, op_access acc) {
  const char *held = lop2::true_type(data, type);
  if (acc != OP_READ) lop2::declare_type(data, held);
  op_arg arg = op_opt_arg_gbl_char(opt, lop2::bytes(data), dim, held, sizeof(T), acc);
  if (held != type) lop2_check_global(&arg, type, lop2::type_name(data));
  return arg;
}

template <class T> op_arg op_arg_gbl(T *data, int dim, const char *type, op_access acc) {
  return op_opt_arg_gbl(1, data, dim, type, acc);
}

template <class T> op_arg op_arg_info(T *data, int dim, const char *type, int ref) {
  op_arg arg = op_opt_arg_gbl(1, data, dim, type, OP_READ);
  arg.argtype = OP_ARG_INFO;
  arg.acc = ref;
  return arg;
}

template <class T> void op_fetch_data(op_dat dat, T *usr_ptr) {
  lop2::check_fetch("op_fetch_data", dat, usr_ptr);
  op_fetch_data_char(dat, lop2::bytes(usr_ptr));
}

template <class T> void op_fetch_data_idx(op_dat dat, T *usr_ptr, int low, int high) {
  lop2::check_fetch("op_fetch_data_idx", dat, usr_ptr);
  op_fetch_data_idx_char(dat, lop2::bytes(usr_ptr), low, high);
}

// The argument knows its own type and data.
template <class T> void op_mpi_reduce(op_arg *arg, T *) { lop2_reduce(arg); }

#endif
