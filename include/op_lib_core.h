// Generated from src/ffi/core/mod.rs by `cargo run -p lop2-headers`. Do not edit.

#ifndef LOP2_OP_LIB_CORE_H
#define LOP2_OP_LIB_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include "lop2/prelude.h"
#include "lop2/loop_abi.h"

// A plan that stages nothing in a GPU's shared memory.
#define OP_STAGE_NONE 0

// A plan that stages the dats that are incremented through maps.
#define OP_STAGE_INC 1

// A plan that stages all indirect dats.
#define OP_STAGE_ALL 2

// `OP_STAGE_ALL`, with each block's elements sorted by colour.
#define OP_STAGE_PERMUTE 3

// A plan without blocks, which sorts the whole set by colour.
#define OP_COLOR2 4

// An element's number on one rank.
typedef int idx_l_t;

// A set, as this rank has it. Elements are ordered core, other owned, exec halo, non-exec halo.
typedef struct op_set_core {
  // Its place in `OP_set_list`.
  int index;
  // The owned elements. A program may lower it for a while, if the set is neither spread over ranks nor renumbered.
  idx_l_t size;
  // Its name.
  const char *name;
  // The owned elements that reach no halo.
  int core_size;
  // Other ranks' elements that run here too.
  int exec_size;
  // Other ranks' elements that are only read here.
  int nonexec_size;
  // Unused.
  int stride;
} op_set_core;

// A set's handle.
typedef struct op_set_core *op_set;

// A dat, as this rank has it.
typedef struct op_dat_core {
  // How many dats were declared before it.
  int index;
  // The set that it has a row for.
  op_set set;
  // The values in a row.
  int dim;
  // The bytes in a row.
  int size;
  // The host's rows, halos included, which are current on a GPU too. A program may hang another array here.
  char *data;
  // The GPU's copy.
  char *data_d;
  // Its type, as declared.
  const char *type;
  // Its name. A program may replace it, or write up to 63 characters into it.
  const char *name;
  // Unused.
  char *buffer_d;
  // Unused.
  char *buffer_d_r;
  // 1 if the halo is out of date. On several ranks, a program that writes to `data` sets it.
  int dirtybit;
  // 1 if only the host's copy is current, 2 if only the GPU's, 0 if both are. A program may set it.
  int dirty_hd;
  // 1 if `data` is not this dat's to free. A program may set it.
  int user_managed;
  // Unused.
  void *mpi_buffer;
} op_dat_core;

// A dat's handle.
typedef struct op_dat_core *op_dat;

// An element's number over all ranks.
typedef long long idx_g_t;

// A map, as this rank has it.
typedef struct op_map_core {
  // Its place in `OP_map_list`.
  int index;
  // The set that it has a row for.
  op_set from;
  // The set that its entries are in.
  op_set to;
  // The entries in a row.
  int dim;
  // Local, 0-based rows for the owned elements and the exec halo. On several ranks, NULL until halos exist.
  // A program may change the entries, or hang another table here.
  int *map;
  // Global rows for the owned elements, while `map` is NULL.
  idx_g_t *map_gbl;
  // The GPU's copy, slot by slot.
  int *map_d;
  // Its name.
  const char *name;
  // 1 if `map` is not the library's to free. A program may set it.
  int user_managed;
  // Whether `from` must follow this map when the mesh is partitioned.
  bool force_part;
} op_map_core;

// A map's handle.
typedef struct op_map_core *op_map;

// One of `OP_READ` to `OP_WORK`.
typedef int op_access;

// One of `OP_ARG_GBL` to `OP_ARG_INFO`.
typedef int op_arg_type;

// One argument of a loop.
typedef struct op_arg {
  // -1.
  int index;
  // The dat, or NULL.
  op_dat dat;
  // The map, or NULL.
  op_map map;
  // The values that the kernel gets.
  int dim;
  // The map's slot; -1 for none, and -k for the first k together.
  int idx;
  // The bytes of a dat's row, or of the whole global.
  int size;
  // The dat's `data`, or the global.
  char *data;
  // The same on the GPU.
  char *data_d;
  // The map's `map`.
  int *map_data;
  // The map's `map_d`.
  int *map_data_d;
  // The values' type, in C's spelling.
  const char *type;
  // The access mode; for an info, the position of the argument that it follows.
  op_access acc;
  // What the argument is.
  op_arg_type argtype;
  // 1 while its halo travels, and 2 afterwards.
  int sent;
  // 0 if it is inactive.
  int opt;
} op_arg;

// The links of `OP_dat_list`, as the macros of `sys/queue.h` name them.
typedef struct op_dat_links {
  // The next entry, or NULL.
  struct op_dat_entry_core *tqe_next;
  // The pointer that points at this entry.
  struct op_dat_entry_core **tqe_prev;
} op_dat_links;

// An entry of `OP_dat_list`.
typedef struct op_dat_entry_core {
  // The dat.
  op_dat dat;
  // The array that it was declared with.
  void *orig_ptr;
  // Its neighbours in the list.
  struct op_dat_links entries;
} op_dat_entry_core;

// A list of dats, for `TAILQ_FOREACH`.
typedef struct Double_linked_list {
  // The first entry, or NULL.
  struct op_dat_entry_core *tqh_first;
  // The NULL pointer that ends the list.
  struct op_dat_entry_core **tqh_last;
} Double_linked_list;

// A row of the timing table, which upstream's generated code fills in.
typedef struct op_kernel {
  // The loop's name.
  const char *name;
  // Its calls.
  int count;
  // Its seconds.
  double time;
  // Its seconds on each thread, where those are timed apart.
  double *times;
  // The length of `times`.
  int ntimes;
  // Its seconds of planning.
  float plan_time;
  // The bytes that it needed.
  float transfer;
  // Those bytes in whole cache lines.
  float transfer2;
  // Its seconds of communication.
  double mpi_time;
} op_kernel;

// An entry of `OP_dat_list`.
typedef struct op_dat_entry_core op_dat_entry;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The diagnostics level given to `op_init`.
extern int OP_diags;

// `OP_PART_SIZE`.
extern int OP_part_size;

// `OP_BLOCK_SIZE`.
extern int OP_block_size;

// `OP_CACHE_LINE_SIZE`.
extern int OP_cache_line_size;

// `OP_TEST_FREQ`.
extern int OP_mpi_test_frequency;

// `OP_MAPS_BASE_INDEX`. A program may change it between declarations.
extern int OP_maps_base_index;

// 1 under `OP_AUTO_SOA`.
extern int OP_auto_soa;

// 1 under `-gpudirect`.
extern int OP_gpu_direct;

// 1 if this rank has a GPU.
extern int OP_hybrid_gpu;

// The number of sets.
extern int OP_set_index;

// The sets, in the order of declaration.
extern op_set *OP_set_list;

// The number of maps.
extern int OP_map_index;

// The maps, in the order of declaration.
extern op_map *OP_map_list;

// The number of dats ever declared.
extern int OP_dat_index;

// The dats that exist, in the order of declaration.
extern struct Double_linked_list OP_dat_list;

// The length of `OP_kernels`.
extern int OP_kern_max;

// The timing table of upstream's generated code. `op_timing_realloc` may move it.
extern struct op_kernel *OP_kernels;

// A dat as an argument: its own row (`idx` -1, `OP_ID`), the row in slot `idx` of `map`, or those in the first `-idx`.
struct op_arg op_arg_dat(op_dat dat, int idx, op_map map, int dim, const char *type, op_access acc);

// `op_arg_dat`, but inactive if `opt` is 0. Then `dat` and `map` may be NULL, and the kernel must not use its pointer.
struct op_arg op_opt_arg_dat(int opt, op_dat dat, int idx, op_map map, int dim, const char *type, op_access acc);

// The element's local number (`idx` -1, `OP_ID`), or its local entry in slot `idx` of `map`, as an `int`.
struct op_arg op_arg_idx(int idx, op_map map);

// `dim` values of `size` bytes at `data`, as an argument. NULL makes it inactive.
struct op_arg op_arg_gbl_char(char *data, int dim, const char *type, int size, op_access acc);

// `op_arg_gbl_char`, but inactive if `opt` is 0.
struct op_arg op_opt_arg_gbl_char(int opt, char *data, int dim, const char *type, int size, op_access acc);

// Values that the kernel writes along with the `OP_MIN` or `OP_MAX` argument at position `ref`, counted from 0. After
// the loop they are those of the winning element, on every rank.
struct op_arg op_arg_info_char(char *data, int dim, const char *type, int size, int ref);

// For the C++ layer: says how to reduce values of the program's own type. Only the first call for a type counts.
void lop2_declare_type(const char *type, int size, lop2_type_ops ops);

// For `op_seq.h`. Collective. Runs a loop, in its translated form if it has one.
void lop2_par_loop(const lop2_call *call, op_set set, int nargs, const struct op_arg *args);

// Declares a set. Under MPI, each rank declares its own block of `size` elements, and blocks follow in rank order.
op_set op_decl_set(idx_l_t size, const char *name);

// Declares a map from a copy of `imap`, which has `dim` entries for each element of `from`. Under MPI they are global.
op_map op_decl_map(op_set from, op_set to, int dim, idx_l_t *imap, const char *name);

// `op_decl_map`, with 64-bit entries.
op_map op_decl_map_long(op_set from, op_set to, int dim, idx_g_t *imap, const char *name);

// Declares a dat from a copy of `data`, which has `dim` values of `size` bytes for each element; NULL gives zeros.
// The elements are those that this rank declared, in that order. After `op_partition` the call is collective.
op_dat op_decl_dat_char(op_set set, int dim, const char *type, int size, char *data, const char *name);

// Declares a dat of zeros, for `op_free_dat_temp_char` to free. It may be declared at any time.
op_dat op_decl_dat_temp_char(op_set set, int dim, const char *type, int size, const char *name);

// Frees a dat, and returns 1; or warns, and returns -1, if there is no such dat.
int op_free_dat_temp_char(op_dat dat);

// Declares a dat on `set` that shares the first rows of `dat`, on the host and on a GPU.
op_dat op_decl_dat_overlay(op_set set, op_dat dat);

// `op_decl_dat_overlay`, of the dat that was declared with the array `dat`.
op_dat op_decl_dat_overlay_ptr(op_set set, char *dat);

// Only checks a constant: loops read it where the program keeps it. Upstream's generated GPU code brings its own.
void op_decl_const_char(int dim, const char *_type, int _size, char *data, const char *name);

// Collective. Spreads the mesh over the ranks and builds halos. Graph methods split the target set of `prime_map`.
void op_partition(const char *lib_name, const char *lib_routine, op_set prime_set, op_map prime_map, op_dat data);

// Collective. Reorders each rank's elements of all sets so that neighbours are close in memory, starting with the target
// set of `base`, which may be NULL. Fetches and files keep the declared order.
void op_renumber(op_map base);

// Collective. The size of a set over all ranks.
idx_g_t op_get_size(op_set set);

// Collective. How many elements of a set the lower ranks own.
idx_g_t op_get_global_set_offset(op_set set);

// How many elements this rank owns of the first set with this name.
int op_size_of_set(const char *name);

// Whether a loop may run its main variant: its whole name matches a line of the file `OP_WHITELIST`, if there is one.
// None may under `op_disable_device_execution`, and then falling back is silent.
bool op_check_whitelist(const char *name);

// Says that a loop falls back, which `OP_FALLBACK_MODE` makes `silent`, a warning (the default) or an `error`.
void op_check_fallback_mode(const char *name);

// Collective. Starts the library, and MPI or a GPU if the program is built for them. Settings are read from `argv`.
void op_init(int argc, char **argv, int diags);

// `op_init`, with every dat SoA on a GPU if `soa` is not 0.
void op_init_soa(int argc, char **argv, int diags, int soa);

// Collective. Frees everything and ends MPI. If the program started MPI, that waits until the program ends it or exits.
void op_exit(void);

// 1 on rank 0, and in a program without MPI.
int op_is_root(void);

// Stores this process's rank.
void op_rank(int *rank);

// Prints a line on rank 0.
void op_print(const char *line);

// Above diagnostics level 1, lists rank 0's sets, maps and dats.
void op_diagnostic_output(void);

// While `disable` is true, each rank keeps its own results of reductions.
void op_disable_mpi_reductions(bool disable);

// While `disable` is true, loops from `lop2 translate` run on the CPU. Their dats follow them.
void op_disable_device_execution(bool disable);

// Waits until the GPU, if there is one, has done all that is queued.
void deviceSync(void);

// `malloc`, aligned for SIMD loads.
void *op_malloc(size_t size);

// `calloc`, aligned for SIMD loads.
void *op_calloc(size_t num, size_t size);

// `realloc`, aligned for SIMD loads if memory allows.
void *op_realloc(void *ptr, size_t size);

// `free`.
void op_free(void *ptr);

// Collective. Starts the halo exchanges of a host loop, and brings its dats from the GPU. Returns the number of
// elements to run: with the exec halo if the loop writes through a map.
int op_mpi_halo_exchanges(op_set set, int nargs, struct op_arg *args);

// `op_mpi_halo_exchanges`, for a GPU loop.
int op_mpi_halo_exchanges_cuda(op_set set, int nargs, struct op_arg *args);

// `op_mpi_halo_exchanges`, for the host (`device` 1) or the GPU (2).
int op_mpi_halo_exchanges_grouped(op_set set, int nargs, struct op_arg *args, int device);

// Waits for all halo exchanges under way. Elements beyond `core_size` may run after it.
void op_mpi_wait_all(int nargs, struct op_arg *args);

// The same as `op_mpi_wait_all`.
void op_mpi_wait_all_cuda(int nargs, struct op_arg *args);

// The same as `op_mpi_wait_all`.
void op_mpi_wait_all_grouped(int nargs, struct op_arg *args, int _device);

// Lets halo exchanges advance, without waiting.
void op_mpi_test_all(int _nargs, struct op_arg *_args);

// The same as `op_mpi_test_all`.
void op_mpi_test_all_grouped(int nargs, struct op_arg *args);

// Records that a host loop has changed the dats that it may write.
void op_mpi_set_dirtybit(int nargs, struct op_arg *args);

// `op_mpi_set_dirtybit`, for a GPU loop.
void op_mpi_set_dirtybit_cuda(int nargs, struct op_arg *args);

// Collective. Reduces a global over the ranks, in place; any other argument is left alone. A minimum or maximum of the
// loop that has just run takes its infos along.
void lop2_reduce(struct op_arg *arg);

// Collective. `lop2_reduce` for all of a loop's arguments, in one message.
void op_mpi_reduce_combined(struct op_arg *args, int nargs);

// `lop2_reduce`; the second parameter is ignored.
void op_mpi_reduce_double(struct op_arg *arg, double *_data);

// `lop2_reduce`; the second parameter is ignored.
void op_mpi_reduce_float(struct op_arg *arg, float *_data);

// `lop2_reduce`; the second parameter is ignored.
void op_mpi_reduce_int(struct op_arg *arg, int *_data);

// `lop2_reduce`; the second parameter is ignored.
void op_mpi_reduce_bool(struct op_arg *arg, bool *_data);

// Checks argument `m` of the loop `name` over `set`, and stops at a mistake. Adds 1 to `*ninds` if it is indirect.
void op_arg_check(op_set set, int m, struct op_arg arg, int *ninds, const char *name);

// Brings a dat's current values to `dat->data`.
void op_download_dat(op_dat dat);

// Copies `dat->data` to the GPU, if there is one.
void op_upload_dat(op_dat dat);

// Brings every dat's current values to the GPU, if there is one.
void op_upload_all(void);

// Collective. Waits until every rank has got here.
void op_mpi_barrier(void);

// Collective. Copies the elements that this rank declared to `usr_ptr`, wherever they are now.
void op_fetch_data_char(op_dat dat, char *usr_ptr);

// Collective. Copies the global elements `low` to `high`, inclusive, to `usr_ptr` on every rank.
void op_fetch_data_idx_char(op_dat dat, char *usr_ptr, int low, int high);

// Collective. Writes a dat as text: a line "rows dim", then a line for each element.
void op_print_dat_to_txtfile(op_dat dat, const char *file_name);

// Collective. Writes a dat in binary: rows and dim as 32-bit integers, then the rows.
void op_print_dat_to_binfile(op_dat dat, const char *file_name);

// Stores this process's CPU seconds in `cpu`, to a millisecond, and the wall clock's in `et`.
void op_timers_core(double *cpu, double *et);

// Collective. `op_timers_core`, once every rank and its GPU have got here.
void op_timers(double *cpu, double *et);

// Makes sure that `OP_kernels[kernel]` exists.
void op_timing_realloc(int kernel);

// Makes sure that `OP_kernels[kernel]` exists, with `num_timers` times.
void op_timing_realloc_manytime(int kernel, int num_timers);

// Adds a call of `time` seconds to the timing table. Returns the loop's `op_mpi_kernel`, which lasts until `op_exit`.
void *op_mpi_perf_time(const char *name, double time);

// Counts the halos that were sent for `args` as traffic of the loop `k_i`, which is from `op_mpi_perf_time`.
void op_mpi_perf_comms(void *k_i, int nargs, struct op_arg *args);

// Collective. Prints each loop's calls, time and bandwidth, and under MPI each dat's halo traffic.
void op_timing_output(void);

// Collective. `op_timing_output`, into a file.
void op_timing_output_2_file(const char *file_name);

// Collective. Writes the timing table as CSV, with a line for each loop and rank.
void op_timings_to_csv(const char *file_name);

// For the C++ layer: stops unless the type string `given`, for the object `name`, is a spelling of `actual`.
void lop2_check_type(const char *call, const char *name, const char *given, const char *actual);

// For the C++ layer: the same for a global or an info, whose loop then reports the mistake.
void lop2_check_global(struct op_arg *arg, const char *given, const char *actual);

// For the C++ layer: checks a constant's dim and address. `name` may be NULL.
void lop2_check_const(const char *name, int dim, const void *data);

// For the C++ layer: checks that a dat can be fetched into numbers of `size` bytes, which are `real` or whole.
void lop2_check_fetch(const char *call, op_dat dat, size_t size, bool real);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LOP2_OP_LIB_CORE_H */
