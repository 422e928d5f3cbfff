// Loops for test_profile.py to record. They check their own results, which replay must leave as they are.
#include "wheel.h"
#include <lop2.h>
#include <op_profile.h>
#include <op_seq.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 3 };

void lift(double *height, const double *rise, double *total, double *highest) {
  *height += *rise;
  *total += *height;
  if (*height > *highest) *highest = *height;
}

void pull_ends(const double *a, const double *b, double *pull_a, double *pull_b) {
  *pull_a += *b;
  *pull_b += *a;
}

void count_visits(double *a, double *b) {
  *a += 1;
  *b += 1;
}

void keep(double *value) { *value += 1; }

static long calls = 0;
void tally(const double *) { calls++; }

static int degree_of(int node) { return node == 0 ? 2 + NODES / 3 : node % 3 == 1 ? 3 : 2; }

static void solve(Wheel wheel) {
  op_dat pull = new_pull(wheel), visits = op_decl_dat_temp_char(wheel.nodes, 1, "double", sizeof(double), "visits");
  double rise = 1, total = 0, highest = 0, expected = 0;
  for (int step = 1; step <= STEPS; step++) {
    op_par_loop(lift, "lift", wheel.nodes, op_arg_dat(wheel.height, -1, OP_ID, 1, "double", OP_RW),
                op_arg_gbl(&rise, 1, "double", OP_READ), op_arg_gbl(&total, 1, "double", OP_INC),
                op_arg_gbl(&highest, 1, "double", OP_MAX));
    op_par_loop(pull_ends, "pull", wheel.edges, op_arg_dat(wheel.height, 0, wheel.ends, 1, "double", OP_READ),
                op_arg_dat(wheel.height, 1, wheel.ends, 1, "double", OP_READ),
                op_arg_dat(pull, 0, wheel.ends, 1, "double", OP_INC), op_arg_dat(pull, 1, wheel.ends, 1, "double", OP_INC));
    op_par_loop(count_visits, "<\"=1\\>", wheel.edges, op_arg_dat(visits, 0, wheel.ends, 1, "double", OP_RW),
                op_arg_dat(visits, 1, wheel.ends, 1, "double", OP_RW));
    for (int node = 0; node < NODES; node++) expected += height_of(node) + step;
  }
  EXPECT(highest == 100 + STEPS && total >= expected);
  // Every rank's total goes into the sum again at each step.
  EXPECT(op_mpi_size() > 1 || total == expected);
  op_printf("total %.1f\n", total);
  const Block nodes = my_block(NODES);
  double pulls[NODES], counts[NODES];
  op_fetch_data(pull, pulls);
  op_fetch_data(visits, counts);
  for (int n = 0; n < nodes.count; n++) {
    const int node = nodes.first + n;
    EXPECT(pulls[n] == STEPS * pull_on(node) + degree_of(node) * STEPS * (STEPS + 1) / 2);
    EXPECT(counts[n] == STEPS * degree_of(node));
  }
}

// Each node but the last takes the next one's height.
static void apply_an_operator(Wheel wheel) {
  const lop2_range range = {0, NODES - 1, 1};
  const int next = 1;
  const double weight = 1;
  lop2_region region = lop2_region_box(1, &range);
  lop2_operator shift = lop2_decl_operator(wheel.nodes, 1, "shift");
  lop2_add_weights(shift, 0, region, 1, 1, &next, 1, &weight);
  lop2_region_free(region);
  for (int step = 0; step < STEPS; step++) lop2_apply(shift, wheel.height, 0, nullptr, 0);
  const Block nodes = my_block(NODES);
  double heights[NODES];
  op_fetch_data(wheel.height, heights);
  for (int n = 0; n < nodes.count; n++) EXPECT(heights[n] == height_of(std::min(nodes.first + n + STEPS, NODES - 1)));
}

static void have_side_effects(Wheel wheel) {
  op_par_loop(tally, "tally", wheel.nodes, op_arg_dat(wheel.height, -1, OP_ID, 1, "double", OP_READ));
  EXPECT(calls == wheel.nodes->size);
}

// The steps of upstream's generated code, round elements that take 2 ms.
static void run_own_loop(Wheel wheel, op_dat pull, int device) {
  op_arg args[4];
  pull_args(wheel, pull, args);
  wheel.height->dirtybit = 1;
  op_mpi_halo_exchanges_grouped(wheel.edges, 4, args, device);
  usleep(2000);
  op_mpi_wait_all(4, args);
  device == 1 ? op_mpi_set_dirtybit(4, args) : op_mpi_set_dirtybit_cuda(4, args);
}

static void run_own_loops(Wheel wheel, int device) {
  op_dat pull = new_pull(wheel);
  for (int step = 0; step < STEPS; step++) {
    op_profile_enter_kernel("named first", "seq", "Indirect");
    run_own_loop(wheel, pull, device);
    op_profile_exit();

    op_timing_realloc(0);
    run_own_loop(wheel, pull, device);
    OP_kernels[0].name = "named last";
    OP_kernels[0].count++;

    run_own_loop(wheel, pull, device);
    op_mpi_perf_time("timed by hand", 1);

    run_own_loop(wheel, pull, device);
  }
  op_arg args[4];
  int dats[] = {-1, -1, 0, 0};
  pull_args(wheel, pull, args);
  op_plan_get("named first", wheel.edges, 0, 4, args, 1, dats);
}

static long peak_kib() {
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// Without merging, the second part's records would take 10 MB.
static void run_long() {
  op_set one = op_decl_set(1, "one");
  op_dat value = op_decl_dat_temp_char(one, 1, "double", sizeof(double), "value");
  long before = 0;
  for (int launch = 0; launch < 200000; launch++) {
    op_par_loop(keep, "keep", one, op_arg_dat(value, -1, OP_ID, 1, "double", OP_RW));
    if (launch == 100000) before = peak_kib();
  }
  EXPECT(peak_kib() - before < 4096);
}

// The rank that comes first waits for the others' halos and sums.
static void delay_other_ranks(Wheel wheel) {
  if (!op_is_root()) usleep(300000);
  solve(wheel);
}

static volatile sig_atomic_t signals_handled = 0;
static void count_signal(int) { signals_handled = signals_handled + 1; }
static void leave_at_once(int) { _exit(7); }
static void leave_in_order(int) { exit(7); }

// The usual way to chain: it passes the signal on if there was a handler before.
static void (*earlier_handler)(int);
static void count_and_pass_on(int signal) {
  count_signal(signal);
  if (earlier_handler != SIG_DFL) earlier_handler(signal);
}

void exit_in_kernel(const double *) { exit(5); }

// The signal comes in the midst of a loop.
[[noreturn]] static void run_until_killed(Wheel wheel) {
  signal(SIGALRM, [](int) { kill(getpid(), SIGTERM); });
  ualarm(100000, 0);
  op_dat value = op_decl_dat_temp_char(wheel.nodes, 1, "double", sizeof(double), "value");
  for (;;) op_par_loop(keep, "lift", wheel.nodes, op_arg_dat(value, -1, OP_ID, 1, "double", OP_RW));
}

static void run_a_first_part(int argc, char **argv) {
  op_init(argc, argv, 0);
  op_set few = op_decl_set(4, "few");
  op_par_loop(keep, "first part", few, op_arg_dat(op_decl_dat_temp_char(few, 1, "double", 8, "value"), -1, OP_ID, 1, "double", OP_RW));
  op_exit();
}

int main(int argc, char **argv) {
  const auto wants = [&](const char *part) { return std::any_of(argv + 1, argv + argc, [&](char *it) { return !strcmp(it, part); }); };
#ifdef USE_MPI
  if (wants("twice")) MPI_Init(&argc, &argv);
#endif
  if (wants("twice")) run_a_first_part(argc, argv);
  if (wants("handler-first")) signal(SIGTERM, leave_at_once);
  if (wants("handler-that-returns")) signal(SIGTERM, count_signal);
  if (wants("ignored")) signal(SIGTERM, SIG_IGN);
  if (wants("sigint")) signal(SIGINT, SIG_DFL);
  op_init(argc, argv, 0);
  if (wants("handler-later")) signal(SIGTERM, leave_at_once);
  if (wants("chained")) earlier_handler = signal(SIGTERM, count_and_pass_on);
  const Wheel wheel = declare_wheel();
  op_partition("RANDOM", "", wheel.nodes, wheel.ends, nullptr);
  op_barrier();
  if (wants("own-host") || wants("own-device")) run_own_loops(wheel, wants("own-host") ? 1 : 2);
  else if (wants("operator")) apply_an_operator(wheel);
  else if (wants("long")) run_long();
  else if (wants("side-effects")) have_side_effects(wheel);
  else if (wants("late")) delay_other_ranks(wheel);
  else solve(wheel);

  if (wants("mistake")) op_decl_set(-1, "negative");
  int rank;
  op_rank(&rank);
  const bool is_last = rank == op_mpi_size() - 1;
  if (wants("lone-mistake") && is_last) op_decl_set(-1, "negative");
  if (wants("lone-exit") && is_last) exit(3);
  if (wants("failure")) exit(3);
  if (wants("kernel-exit")) op_par_loop(exit_in_kernel, "exit", wheel.nodes, op_arg_dat(wheel.height, -1, OP_ID, 1, "double", OP_READ));
  if (wants("handler-last")) signal(SIGTERM, leave_in_order);
  if (wants("busy")) run_until_killed(wheel);
  if (wants("sigterm") || wants("sigint")) op_barrier(), raise(wants("sigint") ? SIGINT : SIGTERM);
  EXPECT(signals_handled == (wants("handler-that-returns") || wants("chained")));
  if (wants("move")) EXPECT(chdir("..") == 0);
  if (wants("fork")) {
    fflush(stdout);
    if (fork() == 0) exit(0);
    wait(nullptr);
  }
#ifdef USE_MPI
  if (wants("finalize")) MPI_Finalize();
#endif
  if (!wants("no-exit")) op_exit();
}
