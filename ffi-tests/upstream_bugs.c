// One function for each mistake of upstream's that lop2 must not repeat. Those in plans are in plans.c.
#define OP_MPI_CORE_NOMPI
#include "wheel.h"
#include <op_profile.h>
#ifdef USE_MPI
#include <op_mpi_core.h>
#endif

static void a_range_is_fetched_and_no_more(Wheel wheel) {
  double found[12] = {[0] = -1, [11] = -1};
  op_fetch_data_idx_char(wheel.height, (char *)(found + 1), 395, 404);
  for (int n = 0; n < 10; n++) EXPECT(found[1 + n] == height_of(395 + n));
  EXPECT(found[0] == -1 && found[11] == -1);
}

static void a_text_dump_is_exact_and_changes_nothing(Wheel wheel) {
  double values[NODES];
  for (int n = 0; n < NODES; n++) values[n] = n == 0 ? 1e-20 / 3 : -0.0;
  op_dat dat = op_decl_dat_char(wheel.nodes, 1, "double", sizeof(double), (char *)values, "tiny");
  op_print_dat_to_txtfile(dat, "tiny.txt");
  op_fetch_data_char(dat, (char *)values);
  EXPECT(signbit(values[1]));
  FILE *file = fopen("tiny.txt", "r");
  int rows, dim;
  double first;
  EXPECT(file && fscanf(file, "%d %d %lf", &rows, &dim, &first) == 3);
  EXPECT(rows == NODES && dim == 1 && fabs(first / values[0] - 1) < 1e-15);
  fclose(file);
}

static void profiling_needs_no_start(void) {
  op_profile_enter_kernel("pull", "seq", "Indirect");
  op_profile_enter("MPI Exchanges");
  op_profile_next("Computation");
  op_profile_exit();
  op_profile_exit();
  op_profile_end();
  op_profile_output_json("profile.json");
  EXPECT(!file_exist("profile.json"));
}

static void tables_are_aligned(Wheel wheel) {
  const op_arg arg = op_arg_dat(wheel.height, 0, wheel.ends, 1, "double", OP_READ);
  EXPECT(arg.data && (size_t)arg.data % 128 == 0 && arg.map_data && (size_t)arg.map_data % 128 == 0);
}

// op_exit must then free the rows once.
static void an_overlay_shares_its_rows(Wheel wheel) {
  EXPECT(op_decl_dat_overlay(wheel.nodes, wheel.height)->data == wheel.height->data);
}

static void any_type_string_is_kept_once(Wheel wheel) {
  unsigned long long sum = 1;
  char spelling[] = "ull";
  const op_arg global = op_arg_gbl_char((char *)&sum, 1, spelling, sizeof sum, OP_INC);
  spelling[0] = '?';
  EXPECT(!strcmp(global.type, "ull"));
  op_dat dat = op_decl_dat_temp_char(wheel.nodes, 1, "complex", 16, "wave");
  EXPECT(op_arg_dat(dat, -1, OP_ID, 1, "complex", OP_READ).type == op_arg_dat(dat, -1, OP_ID, 1, "complex", OP_RW).type);
}

static void timers_set_the_cpu_time(void) {
  double cpu[2] = {-1, -1}, wall[2];
  op_timers(&cpu[0], &wall[0]);
  do op_timers_core(&cpu[1], &wall[1]);
  while (cpu[1] <= cpu[0] && wall[1] < wall[0] + 5);
  EXPECT(cpu[0] > 0 && cpu[1] > cpu[0]);
}

static void any_flag_but_zero_is_active(Wheel wheel) {
  op_dat pull = new_pull(wheel);
  op_arg arg = op_opt_arg_dat(2, pull, -1, OP_ID, 1, "double", OP_WRITE);
  pull->dirtybit = 0;
  op_mpi_set_dirtybit(1, &arg);
  EXPECT(pull->dirtybit == 1);
}

static void halos_may_be_created_twice(Wheel wheel) {
#ifdef USE_MPI
  op_halo_create();
  op_partition("RANDOM", "", wheel.nodes, NULL, NULL);
  op_halo_create();
  op_arg arg = op_arg_dat(wheel.height, 0, wheel.ends, 1, "double", OP_READ);
  wheel.height->dirtybit = 1;
  op_exchange_halo(&arg, 0);
  op_wait_all(&arg);
  EXPECT(arg.sent == 2 && !wheel.height->dirtybit);
  op_dat copy = op_mpi_get_data(wheel.height);
  EXPECT(copy->set->size == my_block(NODES).count && ((double *)copy->data)[1] == height_of(my_block(NODES).first + 1));
  op_mpi_free_data(copy);
#else
  (void)wheel;
#endif
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const Wheel wheel = declare_wheel();
  a_text_dump_is_exact_and_changes_nothing(wheel);
  halos_may_be_created_twice(wheel);
  a_range_is_fetched_and_no_more(wheel);
  profiling_needs_no_start();
  tables_are_aligned(wheel);
  an_overlay_shares_its_rows(wheel);
  any_type_string_is_kept_once(wheel);
  timers_set_the_cpu_time();
  any_flag_but_zero_is_active(wheel);
  op_exit();
  return 0;
}
