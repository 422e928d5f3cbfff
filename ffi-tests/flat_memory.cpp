// Declares a temporary dat, runs two loops on it and frees it, over and over: `flat_memory LOOP_CALLS [new-names]`.
#include <unistd.h>

#include <fstream>

#include "op_profile.h"
#include "support/whole.h"

// Less than this much growth, in the second half of the calls, is the heap's own noise.
static const long SLACK = 256 << 10;

// It adds, so the sum shows whether a dat starts at zero in an array that another has had.
void fill(const int *round, double *value) { *value += *round; }
void add_up(const double *value, double *sum) { *sum += *value; }

// Without the pages of files, which the system drops and reads again as it likes.
static long resident_bytes() {
  long pages = 0, resident = 0, of_files = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident >> of_files;
  CHECK(resident > 0);
  return (resident - of_files) * getpagesize();
}

// The second loop again, with the steps of upstream's generated code and of a program that times it by hand.
static void take_own_steps(op_set edges, op_arg arg) {
  int indirect = 0;
  op_timing_realloc(0);
  op_profile_enter_kernel("own", "openmp", "Indirect");
  op_mpi_halo_exchanges(edges, 1, &arg);
  op_plan_get_stage_upload("own", edges, 0, 1, &arg, 1, &indirect, OP_STAGE_ALL, 0);
  op_mpi_wait_all(1, &arg);
  op_mpi_set_dirtybit(1, &arg);
  op_profile_exit();
  op_mpi_perf_comms(op_mpi_perf_time("own", 0), 1, &arg);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const int rounds = atoi(argv[1]) / 2, size = 12;
  const bool new_names = argc > 2;
  whole::Set nodes(size, "nodes"), edges(size, "edges");
  whole::Map ends(edges, nodes, 1, "ends", [](int edge, int) { return (edge + size / 2) % size; });
  op_partition("", "", NULL, NULL, NULL);
  op_profile_start("run");

  long settled = 0;
  for (int round = 0; round < rounds; ++round) {
    if (round == rounds / 2) settled = resident_bytes();
    const std::string name = "temporary " + (new_names ? std::to_string(round) : "dat");
    op_dat dat = op_decl_dat_temp(nodes.handle, 1, "double", static_cast<double *>(NULL), name.c_str());
    op_par_loop(fill, new_names ? name.c_str() : "fill", nodes.handle, op_arg_gbl(&round, 1, "int", OP_READ), op_arg_dat(dat, -1, OP_ID, 1, "double", OP_INC));
    double sum = 0;
    op_par_loop(add_up, "add_up", edges.handle, op_arg_dat(dat, 0, ends.handle, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
    CHECK(sum == double(round) * size);
    if (round % 4 == 0) {
      dat->dirtybit = 1;
      take_own_steps(edges.handle, op_arg_dat(dat, 0, ends.handle, 1, "double", OP_READ));
    }
    CHECK(op_free_dat_temp(dat) == 1);
  }
  const long growth = resident_bytes() - settled;
  printf("grew by %ld bytes\n", growth);
  CHECK(growth < SLACK);
  op_exit();
}
