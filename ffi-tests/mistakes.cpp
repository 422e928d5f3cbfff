// Makes the mistake that test_mistakes.py names, in a run that is otherwise sound.
#include "lop2/support_abi.h"
#include "op_profile.h"
#include "op_util.h"
#include "support/mistake.h"

using mistake::is;

void copy(const double *from, double *to) { *to = *from; }
void copy_all(const double **from, double *to) { *to = *from[0]; }
void count(const double *, int *sum) { *sum += 1; }
void keep(const void *, const void *) {}

static op_set nodes, edges;
static op_map ends;
static op_dat x, w, narrow;
static int entries[] = {0, 1, 1, 2, 2, 3};
static double values[64];
static float singles[64];
static const std::string long_name(5000, 'n');

template <class Handle> Handle garbage() { return reinterpret_cast<Handle>(0x1230); }

// The loop "gather". With "own-loops", it takes the steps of upstream's generated code instead, and runs no element.
static void gather(op_set set, op_arg first, op_arg second) {
  if (!mistake::has("own-loops")) return op_par_loop(keep, "gather", set, first, second);
  op_arg args[] = {first, second};
  op_profile_enter_kernel("gather", "seq", "Indirect");
  op_mpi_halo_exchanges(set, 2, args);
  op_mpi_wait_all(2, args);
  op_mpi_reduce_combined(args, 2);
  op_mpi_set_dirtybit(2, args);
  op_profile_exit();
}

static op_arg direct(op_dat dat) { return op_arg_dat(dat, -1, OP_ID, 1, "double", OP_WRITE); }
static op_arg through(op_map map, int index) { return op_arg_dat(x, index, map, 2, "double", OP_READ); }
static op_dat temporary(const char *name) { return op_decl_dat_temp(edges, 1, "double", values, name); }

static void declare_sets_and_maps() {
  nodes = op_decl_set(is("negative-size") ? -3 : 4, is("set-name") ? long_name.c_str() : "nodes");
  edges = op_decl_set(3, "edges");
  if (is("entry-too-high") || is("entry-never-used")) entries[3] = 9001;
  if (is("entry-negative")) entries[3] = -1;
  if (is("one-based"))
    for (int &entry : entries) entry += 4 * whole::ranks() - 3;
  const op_set to = is("null-set") ? NULL : is("garbage-set") ? garbage<op_set>() : nodes;
  const int dim = is("map-dim") ? 0 : is("map-dim-limit") ? 2000000000 : 2;
  ends = op_decl_map(edges, to, dim, is("null-table") ? NULL : entries, is("map-name") ? long_name.c_str() : "ends");
  idx_g_t far[] = {0, 1, 1ll << 32};
  if (is("long-entry")) op_decl_map_long(edges, nodes, 1, far, "far");
  else if (mistake::words[0] == "long-entry") op_decl_map(edges, nodes, 1, entries, "far");
}

static void declare_dats() {
  x = op_decl_dat(nodes, 2, is("type-string") ? "float" : "double", values, is("dat-name") ? long_name.c_str() : "x");
  w = op_decl_dat(is("dat-null-set") ? NULL : edges, is("dat-dim") ? -1 : 1, "double", values, "w");
  narrow = op_decl_dat(edges, 1, "float", singles, "narrow");
  long counts[4] = {};
  op_decl_dat(nodes, 1, is("long-as-int") ? "int" : is("long-as-double") ? "double" : "ll", counts, "counts");
  if (is("value-size")) op_decl_dat_char(nodes, 1, "double", -8, NULL, "bad");
  if (is("dat-dim-limit")) op_decl_dat(nodes, 2000000000, "double", values, "bad");
  if (is("row-limit")) op_decl_dat_char(nodes, 1 << 20, "big", 1 << 20, NULL, "bad");
  if (is("overlay-size")) op_decl_dat_overlay(nodes, w);
  if (is("overlay-null")) op_decl_dat_overlay(edges, NULL);
  if (is("const-type")) op_decl_const(1, "int", values);
  if (is("const-dim")) op_decl_const2("gam", 0, "double", values);
  if (is("const-null")) op_decl_const(1, "double", static_cast<double *>(NULL));
}

static void use_temporary_dats() {
  op_dat scratch = op_decl_dat_temp(edges, is("temporary-dim") ? 0 : 1, is("temporary-type") ? "ll" : "double", values, "scratch");
  if (is("twin")) temporary("scratch");
  CHECK(op_free_dat_temp(scratch) == 1);
  // These would get its address, if that were given back at once.
  for (int later = 0; later < 500; ++later) op_free_dat_temp(temporary("later"));
  temporary("successor");
  if (is("freed")) gather(edges, through(ends, 1), op_arg_dat(scratch, 0, ends, 1, "double", OP_READ));
  if (is("freed-fetch")) op_fetch_data(scratch, values);
  if (is("freed-dump")) op_print_dat_to_binfile(scratch, "scratch.bin");
  if (is("freed-download")) op_download_dat(scratch);
  if (is("freed-twice")) CHECK(op_free_dat_temp(scratch) == -1);
  if (is("not-a-copy")) op_mpi_free_data(x);
}

static void pass_dats() {
  const op_dat dat = is("null-dat") ? NULL : is("garbage-dat") ? garbage<op_dat>() : x;
  const op_map map = is("null-map") ? NULL : is("garbage-map") ? garbage<op_map>() : ends;
  const int index = is("slot") ? 2 : is("slots") ? -3 : 1, dim = is("dim") ? 3 : is("short-dim") ? 1 : is("no-dim") ? 0 : 2;
  const int access = is("dat-access") ? OP_MAX : is("no-access") ? 17 : OP_READ;
  gather(is("loop-set") ? nodes : is("loop-null-set") ? NULL : edges,
         op_arg_dat(dat, index, map, dim, is("argument-type") ? "float" : "double", access),
         is("not-an-argument") ? op_arg{-1, w, NULL, 1, -1, 8, NULL, NULL, NULL, NULL, "double", OP_READ, 99, 0, 1} : direct(w));
  if (is("dat-set")) gather(nodes, through(OP_ID, -1), direct(w));
  if (is("map-target")) gather(edges, op_arg_dat(w, 0, ends, 1, "double", OP_READ), direct(w));
  if (is("wide-type")) gather(edges, direct(narrow), direct(w));
  if (is("ignored-map")) gather(edges, op_arg_dat(w, -1, ends, 1, "double", OP_READ), direct(w));
  if (is("direct-index")) gather(edges, op_arg_dat(w, 0, OP_ID, 1, "double", OP_READ), direct(w));
  if (is("index-slot")) gather(edges, op_arg_idx(5, ends), direct(w));
}

static void pass_globals() {
  const int dim = is("global-dim") ? -2 : is("empty-global") ? 0 : is("global-limit") ? 1 << 30 : 1;
  gather(edges, direct(w), op_arg_gbl(values, dim, is("global-type") ? "float" : "double", is("global-access") ? 17 : OP_READ));
  if (is("wide-global")) gather(edges, direct(w), op_arg_gbl(singles, 1, "double", OP_READ));
  if (is("global-size")) gather(edges, direct(w), op_arg_gbl_char(reinterpret_cast<char *>(values), 1, "double", 0, OP_READ));
  gather(edges, op_arg_gbl(values, 1, "double", OP_MIN), op_arg_info(values + 1, 1, is("info-type") ? "int" : "double", 0));
}

// What only a loop that the library runs can get wrong.
static void call_kernels() {
  op_par_loop(copy, is("loop-name") ? long_name.c_str() : "copy", edges, through(ends, 0), direct(w));
  if (is("kernel-type")) op_par_loop(copy, "other", edges, op_arg_dat(narrow, -1, OP_ID, 1, "float", OP_READ), direct(w));
  if (is("not-a-vector")) op_par_loop(copy_all, "other", edges, through(ends, 0), direct(w));
  if (is("info")) gather(edges, op_arg_gbl(values, 1, "double", OP_INC), op_arg_info(values + 1, 1, "double", 0));
  if (is("call-from-kernel")) op_par_loop([](double *) { op_diagnostic_output(); }, "other", op_decl_set(1, "one"), op_arg_gbl(values, 1, "double", OP_WORK));
}

static void take_steps_by_hand() {
  op_arg args[] = {through(ends, is("plan-slot") || is("checked-slot") ? 7 : 0)};
  int indirect[] = {0};
  if (is("plan-slot")) op_plan_get("planned", edges, 0, 1, args, 1, indirect);
  if (is("plan-size")) op_plan_get("planned", edges, -4, 1, args, 1, indirect);
  if (is("checked-slot")) op_arg_check(edges, 0, args[0], indirect, "checked");
  if (is("argument-count")) op_mpi_halo_exchanges(edges, -1, args);
  if (is("argument-limit")) op_mpi_halo_exchanges(edges, 1000000, args);
  if (is("null-arguments")) op_mpi_set_dirtybit(1, NULL);
  if (is("kernel-limit")) op_timing_realloc(2000000000);
  if (is("size-of-null")) op_get_size(NULL);
  if (is("size-of-unknown")) op_size_of_set("faces");
  if (is("local-size")) compute_local_size(-5, 2, 0);
  if (is("renumber-garbage")) op_renumber(garbage<op_map>());
}

static void fetch() {
  op_fetch_data_idx(x, values, 2, is("range") ? 99 : 3);
  if (is("negative-range")) op_fetch_data_idx(x, values, -1, 1);
  if (is("backward-range")) op_fetch_data_idx(x, values, 3, 1);
  if (is("narrow-range")) op_fetch_data_idx(x, singles, 0, 1);
  if (is("narrow-fetch")) op_fetch_data(x, singles);
  if (is("wide-fetch")) op_fetch_data(narrow, values);
  if (is("fetch-null-dat")) op_fetch_data(NULL, values);
  if (is("fetch-null-array")) op_fetch_data(x, static_cast<double *>(NULL));
}

static void write_files() {
  const char *path = "no/such/folder/file";
  if (is("text-path")) op_print_dat_to_txtfile(x, path);
  if (is("binary-path")) op_print_dat_to_binfile(x, ".");
  if (is("null-path")) op_print_dat_to_txtfile(x, NULL);
  if (is("table-path")) op_timing_output_2_file(path);
  if (is("csv-path")) op_timings_to_csv(path);
  if (is("profile-path")) op_profile_start("run"), op_profile_output_json(path);
  if (is("hdf5-dump-path")) op_dump_to_hdf5(path);
  if (is("hdf5-dat-path")) op_fetch_data_hdf5_file(x, path);
  if (is("hdf5-const-path")) op_write_const_hdf5("gam", 1, "double", reinterpret_cast<char *>(values), path);
}

int main(int argc, char **argv) {
  mistake::words.assign(argv + 1, argv + argc);
  if (mistake::words[0] == "before-init") op_decl_set(1, "early");
  op_init(argc, argv, 0);
  if (is("init-twice")) op_init(argc, argv, 0);
  declare_sets_and_maps();
  declare_dats();
  if (mistake::words[0] == "entry-never-used") return op_exit(), 0;
  op_partition(is("partitioner") ? "PARMETS" : is("routine") ? "PTSCOTCH" : "RANDOM", "KWAI", nodes, is("partition-garbage") ? garbage<op_map>() : ends, NULL);
  if (is("late-map")) op_decl_map(edges, nodes, 2, entries, "late");
  for (auto step : {use_temporary_dats, pass_dats, pass_globals, call_kernels, take_steps_by_hand, fetch, write_files}) step();

  int sum = 0;
  op_par_loop(count, "count", edges, op_arg_dat(w, -1, OP_ID, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "int", OP_INC));
  CHECK(sum == 3 * whole::ranks());
  op_exit();
  if (mistake::words[0] == "after-exit") op_decl_set(1, "late");
}
