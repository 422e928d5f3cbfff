// One rank strays from the others in the way that test_out_of_step.py names: `out_of_step WAY [own-mpi|coupled]`.
#include "support/whole.h"

#include <lop2.h>
#include <unistd.h>

void put(double *to, const double *value) { *to = *value; }
void add_ends(const double *a, const double *b, double *to) { *to = *a + *b; }
void bump(double *at) { *at += 1; }
void twice(double *at) { *at *= 2; }
void look(const double *) {}
void add_up(const double *value, double *sum) { *sum += *value; }

// A ring. Rank 1, which strays, has no wall.
static const int each = 50;
static std::string way;
static op_set nodes, edges, walls;
static op_map ends, wall_ends;
static op_dat x, y, flux, wall_flux;

static bool strays(const char *how) { return way == how && whole::rank() == 1; }
static op_dat zeros(op_set set, const char *name) { return op_decl_dat_char(set, 1, "double", 8, NULL, name); }
static op_arg own(op_dat dat, op_access access) { return op_arg_dat(dat, -1, OP_ID, 1, "double", access); }
static op_arg end_of(op_dat dat, int slot, op_map map, op_access access) { return op_arg_dat(dat, slot, map, 1, "double", access); }

static void declare() {
  const int all = each * whole::ranks(), first = each * whole::rank();
  nodes = op_decl_set(each, "nodes");
  edges = op_decl_set(each, "edges");
  walls = op_decl_set(whole::rank() != 1, "walls");
  int entries[2 * each];
  for (int at = 0; at < 2 * each; ++at) entries[at] = (first + (at + 1) / 2) % all;
  ends = op_decl_map(edges, nodes, 2, entries, "ends");
  // A wall's second node is the next rank's only where that matters.
  const bool is_shared = way == "skipped-exchange" || way == "other-exchange" || way == "barrier-for-exchange" || way == "exec-halo";
  wall_ends = op_decl_map(walls, nodes, 2, is_shared ? entries + 2 * each - 2 : entries + each, "wall ends");
  x = zeros(nodes, "x");
  y = zeros(nodes, "y");
  flux = zeros(edges, "flux");
  wall_flux = zeros(walls, "wall flux");
}

static void fill(op_dat dat, double value) {
  op_par_loop(put, "put", dat->set, own(dat, OP_WRITE), op_arg_gbl(&value, 1, "double", OP_READ));
}

static void find_flux(op_dat from, const char *name = "flux") {
  op_par_loop(add_ends, name, edges, end_of(from, 0, ends, OP_READ), end_of(from, 1, ends, OP_READ), own(flux, OP_WRITE));
}

static void find_wall_flux() {
  op_par_loop(add_ends, "wall", walls, end_of(x, 0, wall_ends, OP_READ), end_of(x, 1, wall_ends, OP_READ), own(wall_flux, OP_WRITE));
}

static double sum_of(op_dat dat) {
  double sum = 0;
  op_par_loop(add_up, "sum", dat->set, own(dat, OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
  return sum;
}

static void exchange_by_hand(op_dat dat) {
  op_arg arg = end_of(dat, 0, ends, OP_READ);
  op_mpi_halo_exchanges(edges, 1, &arg);
  op_mpi_wait_all(1, &arg);
}

static void sum_by_hand(op_dat dat) {
  double sum = 1;
  op_arg args[] = {own(dat, OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC)};
  op_mpi_halo_exchanges(nodes, 2, args);
  op_mpi_reduce_double(&args[1], &sum);
  op_mpi_set_dirtybit(2, args);
}

static void apply_an_operator() {
  const lop2_range range = {0, each * whole::ranks() - 1, 1};
  const int next = 1;
  const double weight = 1;
  lop2_region region = lop2_region_box(1, &range);
  lop2_operator shift = lop2_decl_operator(nodes, 1, "shift");
  lop2_add_weights(shift, 0, region, 1, 1, &next, 1, &weight);
  lop2_apply(shift, y, 0, nullptr, 0);
  if (!strays("skipped-operator")) lop2_apply(shift, y, 0, nullptr, 0);
}

static void own_barrier() {
#ifdef USE_MPI
  MPI_Barrier(MPI_COMM_WORLD);
#endif
}

static void make_a_mistake() {
  const bool has_wall = walls->size > 0;
  double cpu, wall, fetched[each];
  if (way == "skipped-exchange" || way == "other-exchange" || way == "barrier-for-exchange") {
    if (has_wall) find_wall_flux();
    if (way == "skipped-exchange") fill(flux, 2), sum_of(flux);
    if (way == "other-exchange") find_flux(y);
    if (way == "barrier-for-exchange") own_barrier();
  }
  if (way == "exec-halo" && has_wall) op_par_loop(bump, "bump", walls, end_of(y, 1, wall_ends, OP_INC));
  if (way == "missed-write") {
    find_flux(y);
    if (has_wall) op_par_loop(bump, "bump", walls, end_of(y, 1, wall_ends, OP_INC));
    find_flux(y);
    sum_of(flux);
  }
  if (way == "skipped-wall" && whole::rank() != 2) fill(wall_flux, 1);
  if (strays("extra-loop")) fill(y, 3);
  if (way == "other-dat") fill(strays("other-dat") ? x : y, 1);
  if (way == "swapped-kernels") {
    if (strays("swapped-kernels")) op_par_loop(twice, "twice", nodes, own(y, OP_RW));
    op_par_loop(bump, "bump", nodes, own(y, OP_RW));
    if (!strays("swapped-kernels")) op_par_loop(twice, "twice", nodes, own(y, OP_RW));
  }
  if (way == "other-sum") sum_of(strays("other-sum") ? x : y);
  if (way == "other-sum-by-hand") sum_by_hand(strays("other-sum-by-hand") ? x : y);
  if (way == "other-halo-by-hand") exchange_by_hand(strays("other-halo-by-hand") ? x : y);
  if (way == "skipped-operator") apply_an_operator();
  if (way == "other-size") op_get_size(strays("other-size") ? edges : nodes);
  if (way == "other-file") op_fetch_data_hdf5_file(x, strays("other-file") ? "b.h5" : "a.h5");
  if (way == "other-dataset") op_fetch_data_hdf5_file_path(x, "a.h5", strays("other-dataset") ? "b" : "a");
  if (strays("lone-size")) op_get_size(nodes);
  if (strays("lone-timers")) op_timers(&cpu, &wall);
  if (strays("lone-fetch")) op_fetch_data(x, fetched);
  if (strays("lone-barrier")) own_barrier();
}

// More loops than an error remembers pass between the slip and the message that shows it.
static void slip_long_before() {
  if (strays("old-slip")) fill(x, 1);
  for (int step = 0; step < 1000; ++step) fill(x, 1), fill(y, 5);
}

static void differ_harmlessly() {
  const bool has_wall = walls->size > 0;
  if (has_wall) fill(wall_flux, 1);
  op_dat first = op_decl_dat_temp_char(nodes, 1, "double", 8, "first");
  if (op_is_root()) op_free_dat_temp(first);
  op_dat second = op_decl_dat_temp_char(nodes, 1, "double", 8, "second");
  if (!op_is_root()) op_free_dat_temp(first);
  fill(second, 2);
  find_flux(second);
  CHECK(sum_of(flux) == 4 * each * whole::ranks());
  // y's halo is stale on all ranks already.
  if (has_wall) op_par_loop(bump, "bump", walls, end_of(y, 1, wall_ends, OP_INC));
  if (op_is_root()) op_par_loop(look, "look", nodes, own(x, OP_READ));
  find_flux(y, ("flux on rank " + std::to_string(whole::rank())).c_str());
  CHECK(sum_of(flux) == 10 * each * whole::ranks() + 2 * (whole::ranks() - 1));
}

// Each wait is long enough for every inquiry: for a halo, for a sum, and with a barrier of the program's own behind it.
static void be_slow() {
  if (strays("slow")) sleep(4);
  find_flux(y);
  own_barrier();
  if (whole::rank() == 0) sleep(1);
  CHECK(sum_of(flux) == 10 * each * whole::ranks());
  if (strays("slow")) sleep(3);
  own_barrier();
}

static void leave_early(const std::string &when) {
  if (strays(("exit-0-" + when).c_str())) exit(0);
  if (strays(("exit-3-" + when).c_str())) exit(3);
}

// It outlives `main`, and is older than the library's exit handler.
static struct Finisher {
  ~Finisher() {
    if (way != "destructor") return;
    CHECK(sum_of(x) == each * whole::ranks());
    op_exit();
  }
} finisher;

static void finalize() {
#ifdef USE_MPI
  MPI_Finalize();
#endif
}

int main(int argc, char **argv) {
  way = argv[1];
  const bool has_own_mpi = argc > 2;
#ifdef USE_MPI
  if (has_own_mpi) MPI_Init(&argc, &argv);
  // The ranks in another order are a job of their own, as those of a coupled program are.
  if (has_own_mpi && !strcmp(argv[2], "coupled")) {
    int rank;
    MPI_Comm reversed;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    op_mpi_init(argc, argv, 0, MPI_Comm_c2f(MPI_COMM_WORLD), MPI_Comm_c2f(reversed));
  } else
#endif
    op_init(argc, argv, 0);
  declare();
  leave_early("at-once");
  op_partition("BLOCK", "", NULL, NULL, NULL);
  fill(x, 1);
  fill(y, 5);
  leave_early("midway");
  if (strays("early-finalize")) return finalize(), 0;
  if (strays("early-op-exit")) return op_exit(), 0;
  make_a_mistake();
  if (way == "old-slip") slip_long_before();
  if (way == "harmless") differ_harmlessly();
  if (way == "slow") be_slow();
  find_flux(x);
  op_printf("sum %g\n", sum_of(flux) / (each * whole::ranks()));

  if (way == "all-exit-0" || way == "destructor" || strays("mixed-ends")) return 0;
  if (way == "all-exit-3") return 3;
  op_exit();
  leave_early("at-last");
  if (has_own_mpi && way != "mixed-ends") own_barrier(), finalize();
}
