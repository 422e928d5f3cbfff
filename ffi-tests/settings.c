// Shows what the run-time arguments and variables do, for test_settings.py. The first argument picks what.
#include "wheel.h"
#include <op_profile.h>

static void show_variables(Wheel wheel) {
  op_arg args[4];
  int inds[] = {0, 0, 1, 1};
  pull_args(wheel, new_pull(wheel), args);
  const op_plan *plan = op_plan_get("pull", wheel.edges, OP_part_size, 4, args, 2, inds);
  op_printf("block=%d part=%d line=%d frequency=%d base=%d soa=%d direct=%d\n", OP_block_size, OP_part_size,
            OP_cache_line_size, op_mpi_get_test_frequency(), OP_maps_base_index, OP_auto_soa, OP_gpu_direct);
  op_printf("nelems=%d waste=%d entry=%d\n", plan->nelems[0], plan->transfer2 > plan->transfer, wheel.ends->map[0]);
}

// The array is on the stack, so freeing it would be noticed.
static void show_aliasing(Wheel wheel) {
  double values[NODES] = {42};
  op_dat dat = op_decl_dat_char(wheel.nodes, 1, "double", sizeof(double), (char *)values, "lent");
  op_printf("aliased=%d\n", dat->data == (char *)values);
  op_partition("RANDOM", "", wheel.nodes, NULL, NULL);
  double found[NODES];
  op_fetch_data_char(dat, (char *)found);
  op_exit();
  EXPECT(found[0] == 42 && values[0] == 42);
}

static void show_fallbacks(void) {
  const char *names[] = {"flux", "flux_2", "update", "pre_update", "update"};
  for (int n = 0; n < 5; n++) {
    if (op_check_whitelist(names[n])) op_printf("main variant of %s\n", names[n]);
    else op_check_fallback_mode(names[n]);
  }
  op_disable_device_execution(true);
  EXPECT(!op_check_whitelist("flux"));
  op_check_fallback_mode("flux");
}

// The calls round a generated loop. One with a `row` of the timing table names that only at its end.
static void generated_loop(Wheel wheel, op_dat pull, const char *name, int row) {
  op_arg args[4];
  pull_args(wheel, pull, args);
  wheel.height->dirtybit = 1;
  if (row >= 0) op_timing_realloc(row);
  op_profile_enter_kernel(name, "seq", "Indirect");
  op_profile_enter("MPI Exchanges");
  op_mpi_halo_exchanges(wheel.edges, 4, args);
  op_profile_next("Computation");
  op_mpi_wait_all(4, args);
  op_profile_exit();
  op_mpi_set_dirtybit(4, args);
  op_profile_exit();
  if (row < 0) return;
  OP_kernels[row].name = name;
  OP_kernels[row].count++;
  OP_kernels[row].time += 0.25;
  OP_kernels[row].transfer += 1e9;
  OP_kernels[row].transfer2 += 2e9;
}

static void show_reports(Wheel wheel) {
  op_dat pull = new_pull(wheel);
  op_profile_start("wheel");
  op_profile_enter("solve \"it\"");
  for (int call = 0; call < 2; call++) {
    generated_loop(wheel, pull, "tabled", 3);
    generated_loop(wheel, pull, "untabled", -1);
  }
  op_mpi_perf_time("=by,hand", 2);
  op_profile_exit();
  op_profile_end();
  op_profile_output();
  op_profile_output_json("profile.json");
  op_timing_output();
  op_timing_output_2_file("table.txt");
  op_timings_to_csv("times.csv");
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const Wheel wheel = declare_wheel();
  if (!strcmp(argv[1], "variables")) show_variables(wheel);
  if (!strcmp(argv[1], "aliasing")) show_aliasing(wheel);
  if (!strcmp(argv[1], "fallbacks")) show_fallbacks();
  if (!strcmp(argv[1], "reports")) show_reports(wheel);
  op_exit();
  return 0;
}
