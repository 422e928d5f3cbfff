// What OP2 programs expect from op_lib_core.h, beside the declarations that cbindgen makes.
#ifndef LOP2_PRELUDE_H
#define LOP2_PRELUDE_H

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/queue.h>

#include "loop_abi.h"

#ifdef __cplusplus
// Programs may include us inside their own extern "C".
extern "C++" {
#include <cstddef>
#include <iostream>
#include <limits>
#include <stdexcept>

#include "layout.h"
#include "unit.h"
}
#endif

// Generated code may assume this of every dat and map.
#ifndef OP2_ALIGNMENT
#define OP2_ALIGNMENT 64
#endif

// These three are their own type strings.
#if defined __cplusplus || !defined __USE_MISC
typedef unsigned int uint;
#endif
typedef long long ll;
typedef unsigned long long ull;

// For programs that summarise the timing table themselves. The library has no use for it.
typedef struct {
  const char *name;
  int count;
  float plan_time, mpi_time, mpi_time_std, time, time_std, transfer, transfer2;
} op_kernel_timing_summary;

// The map of a direct argument. Upstream's translator knows it by this name.
#define OP_ID (op_map) NULL
#define OP_GBL (op_map) NULL

#ifndef MIN
#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#endif
#ifndef MAX
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
#endif
#define ROUND_UP(bytes) (((bytes) + 15) / 16 * 16)
#define ROUND_UP_64(bytes) (((bytes) + 63) / 64 * 64)

// Tells the library, before main, what this source file needs.
#define LOP2_ANNOUNCE(name, needs) \
  __attribute__((constructor(101))) static void lop2_announce_##name(void) { lop2_announce(needs); }

#ifdef USE_MPI
LOP2_ANNOUNCE(use_mpi, LOP2_USES_MPI)
#endif

// A file that the translator has not read may do anything with the library's arrays. The symbol is weak, as a program
// may include us for our types alone, and not link the library.
#pragma weak lop2_announce_unread
__attribute__((constructor(103))) static void lop2_announce_this_file(void) {
  void (*volatile announce)(const char *) = lop2_announce_unread;
#ifdef __cplusplus
  if (lop2::this_unit) return;
#endif
  if (announce) announce(__BASE_FILE__);
}

#ifdef __cplusplus
extern "C"
#endif
// Prints on rank 0, like printf.
void op_printf(const char *format, ...);

#endif
