// A stand-in for lop2's op_seq.h that needs no library. Each op_par_loop runs its kernel plainly, then through each
// translated body and the GPU source (compiled for the host), and stops the program if any of them differs. It
// also tests what the translator says that the kernel does with each argument.
//
// A loop's name lists what it must have been given: "lanes" or "scalar", then "host" or "serial" if that applies;
// or "generic" for no body of its own; or "untranslated".
#pragma once

#include <lop2/layout.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <utility>

#define OP_ID (op_map) NULL

typedef int op_set;
typedef struct test_map *op_map;
typedef struct test_dat *op_dat;

struct op_arg {
  lop2_binding binding;
  int access;
  const char *type;
  size_t bytes;
};

const op_set edges = 203, nodes = 61;
// The floating-point flags that no translated body may raise unless the plain kernel does. For a program that reads them.
extern int checked_flags;
// Whether the compiler may fuse products with sums. Only the candidates must then agree, and to the last bit.
extern bool are_products_fused;
// Random entries, four for each edge.
extern op_map ends;

// Random values of a type ("double", "float", "int", ...): reals in (-2, 2) and integers in [-4, 12].
op_dat dat(op_set set, int dim, const char *type);

op_arg op_opt_arg_dat(int active, op_dat dat, int slot, op_map map, int dim, const char *type, int access);
op_arg op_arg_dat(op_dat dat, int slot, op_map map, int dim, const char *type, int access);
op_arg op_opt_arg_gbl(int active, void *data, int dim, const char *type, int access);
op_arg op_arg_gbl(void *data, int dim, const char *type, int access);
op_arg op_arg_info(void *data, int dim, const char *type, int followed);
op_arg op_arg_idx(int slot, op_map map);

#define DIRECT(dim, type, access) op_arg_dat(dat(edges, dim, #type), -1, OP_ID, dim, #type, access)
#define MAPPED(slot, dim, type, access) op_arg_dat(dat(nodes, dim, #type), slot, ends, dim, #type, access)

struct test_name {
  const char *text;
  int line;
  test_name(const char *words, int at = __builtin_LINE()) : text(words), line(at) {}
};

typedef void (*test_kernel)(const void *closure, void **pointers);
void check_loop(const void *address, test_name name, test_kernel plain, const void *closure, const op_arg *args, int count);

struct test_pointer {
  void *address;
  template <class T> operator T *() const { return static_cast<T *>(address); }
};

template <class Kernel, size_t... I> test_kernel plain_call(std::index_sequence<I...>) {
  return [](const void *kernel, void **pointers) { (*static_cast<const Kernel *>(kernel))(test_pointer{pointers[I]}...); };
}

template <class... T, class... Args> void op_par_loop(void (*kernel)(T *...), test_name name, op_set, Args... args) {
  const op_arg all[] = {args...};
  const test_kernel plain = plain_call<decltype(kernel)>(std::index_sequence_for<Args...>());
  check_loop(reinterpret_cast<const void *>(kernel), name, plain, &kernel, all, sizeof...(args));
}

template <class Lambda, class... Args, class = decltype(&Lambda::operator())>
void op_par_loop(const Lambda &kernel, test_name name, op_set, Args... args) {
  const op_arg all[] = {args...};
  check_loop(nullptr, name, plain_call<Lambda>(std::index_sequence_for<Args...>()), &kernel, all, sizeof...(args));
}
