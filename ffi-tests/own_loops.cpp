// Loops that the program runs itself, with the helpers of op_seq.h and the steps that generated code takes.
#define OP_MPI_CORE_NOMPI
#include "wheel.h"
#include <op_seq.h>
#ifdef USE_MPI
#include <op_mpi_core.h>
#endif

template <class Kernel> static void run(op_set set, int count, op_arg *args, Kernel kernel) {
  const int size = op_mpi_halo_exchanges(set, count, args);
  for (int n = 0; n < size; n++) {
    if (n == set->core_size) op_mpi_wait_all(count, args);
    char *pointers[8];
    for (int at = 0; at < count; at++) op_arg_set(n, args[at], &pointers[at], n >= set->size);
    kernel(pointers);
  }
  op_mpi_wait_all(count, args);
  op_mpi_set_dirtybit(count, args);
}

template <class T> static T &as(char *pointer) { return *reinterpret_cast<T *>(pointer); }

static void test_increments_and_their_statistics(Wheel wheel) {
  op_dat pull = new_pull(wheel);
  long edges = 0;
  op_arg args[7];
  pull_args(wheel, pull, args);
  args[4] = op_arg_gbl(&edges, 1, "long", OP_INC);
  args[5] = op_arg_idx(-1, OP_ID);
  args[6] = op_arg_idx(1, wheel.ends);
  int indirect = 0;
  op_args_check(wheel.edges, 7, args, &indirect, "pull");
  EXPECT(indirect == 4);
  wheel.height->dirtybit = 1;
  run(wheel.edges, 7, args, [&](char **p) {
    char *heights[2];
    op_arg_copy_in(as<int>(p[5]), op_arg_dat(wheel.height, -2, wheel.ends, 1, "double", OP_READ), heights);
    EXPECT(heights[0] == p[0] && heights[1] == p[1] && p[1] == wheel.height->data + 8 * as<int>(p[6]));
    as<double>(p[2]) += as<double>(p[1]);
    as<double>(p[3]) += as<double>(p[0]);
    as<long>(p[4]) += op2_stride;
  });
  for (op_arg &arg : args) op_mpi_reduce(&arg, arg.data);
  EXPECT(edges == EDGES);
  expect_pull(pull);

  void *loop = op_mpi_perf_time("a name of more than twenty letters", 1.5);
  op_mpi_perf_comms(loop, 7, args);
  EXPECT(op_mpi_perf_time("a name of more than twenty letters", 1) == loop && op_mpi_perf_time("other", 1) != loop);
#ifdef USE_MPI
  const op_mpi_kernel &totals = *static_cast<op_mpi_kernel *>(loop);
  EXPECT(totals.count == 2 && totals.time == 2.5 && !strcmp(totals.name, "a name of more than"));
  EXPECT(totals.num_indices == (op_mpi_size() > 1));
  if (totals.num_indices) {
    const int set = wheel.nodes->index, rows = OP_export_exec_list[set]->size + OP_export_nonexec_list[set]->size;
    const op_dat_mpi_comm_info sent = totals.comm_info[0];
    EXPECT(!strcmp(sent->name, "height") && sent->index == wheel.height->index && sent->bytes == 8 * rows);
    EXPECT(sent->count == OP_export_nonexec_list[set]->ranks_size);
  }
#endif
}

// The lowest and the highest score are on different ranks, and neither is on the first.
static void test_infos_follow_their_winners(Wheel wheel, bool combined) {
  const idx_g_t first = op_get_global_set_offset(wheel.nodes);
  const auto *declared_as = reinterpret_cast<const idx_g_t *>(op_get_g_index(wheel.nodes));
  double low = 1e9, high = -1e9;
  int where_low[2] = {}, where_high = -1;
  op_arg args[] = {op_arg_idx(-1, OP_ID),
                   op_arg_gbl(&low, 1, "double", OP_MIN),
                   op_arg_gbl(&high, 1, "double", OP_MAX),
                   op_arg_info(&where_high, 1, "int", 2),
                   op_arg_info(where_low, 2, "int", 1)};
  run(wheel.nodes, 5, args, [&](char **p) {
    const int node = declared_as ? declared_as[as<int>(p[0])] : first + as<int>(p[0]);
    const double score = node == 350 ? -1 : node;
    if (score < low) low = score, where_low[0] = node, where_low[1] = -node;
    if (score > high) high = score, where_high = node;
  });
  if (combined) {
    op_mpi_reduce_combined(args, 5);
  } else {
    op_mpi_reduce(&args[1], &low);
    op_mpi_reduce(&args[2], &high);
  }
  EXPECT(low == -1 && where_low[0] == 350 && where_low[1] == -350 && high == NODES - 1 && where_high == NODES - 1);
}

static void test_an_info_of_a_finished_loop_is_left_alone(Wheel wheel) {
  int rank, low = 0;
  op_mpi_rank(&rank);
  int payload = rank;
  op_arg args[] = {op_arg_gbl(&low, 1, "int", OP_MIN), op_arg_info(&payload, 1, "int", 0)};
  run(wheel.nodes, 2, args, [](char **) {});
  op_arg later = op_arg_gbl(&low, 1, "int", OP_MIN);
  op_mpi_reduce(&later, &low);
  EXPECT(payload == rank);
}

static void test_small_calls(Wheel wheel) {
  const op_set set = wheel.edges;
  EXPECT(op_get_size_local_core(set) == set->core_size && op_get_size_local(set) == set->size);
  EXPECT(op_get_size_local_exec(set) == set->size + set->exec_size);
  EXPECT(op_get_data_ptr(wheel.height) == reinterpret_cast<size_t>(wheel.height->data));
  EXPECT(op_get_data_ptr2(op_get_data_ptr(wheel.height)) == op_get_data_ptr(wheel.height));
  EXPECT(op_get_map_ptr(wheel.ends) == reinterpret_cast<size_t>(wheel.ends->map));
  op_barrier();

  int values[] = {5, 1, 5, 3, 1};
  op_sort(values, 5);
  EXPECT(removeDups(values, 5) == 3 && binary_search(values, 3, 0, 2) == 1 && binary_search(values, 4, 0, 2) == -1);
  EXPECT(linear_search(values, 5, 0, 2) == 2 && linear_search(values, 5, 0, 1) == -1);
  EXPECT(compute_local_size(11, 3, 1) == 4 && compute_local_size(11, 3, 2) == 3 && round32(33) == 64);
  EXPECT(file_exist(".") && !file_exist("absent"));
  char *block = static_cast<char *>(xcalloc(3, 5));
  block[1] = 7;
  block = static_cast<char *>(xrealloc(block, 5000));
  EXPECT(block[0] == 0 && block[1] == 7 && reinterpret_cast<size_t>(block) % OP2_ALIGNMENT == 0);
  free(block);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const Wheel wheel = declare_wheel();
  test_increments_and_their_statistics(wheel);
  test_infos_follow_their_winners(wheel, false);
  test_infos_follow_their_winners(wheel, true);
  test_an_info_of_a_finished_loop_is_left_alone(wheel);
  test_small_calls(wheel);
  op_exit();
}
