// Runs out of memory in the call that test_mistakes.py names, by limiting its own address space just before.
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "support/mistake.h"

using mistake::is;

static const size_t MIB = 1 << 20;
// The dat has 128 MiB on each rank, so that its messages are too large for what the heap keeps at hand.
static const int elements = 1 << 14, dim = 1 << 10;

void clear(double *value) { *value = 0; }

static void leave_only(size_t bytes) {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit = {pages * getpagesize() + bytes, RLIM_INFINITY};
  CHECK(pages > 0 && setrlimit(RLIMIT_AS, &limit) == 0);
}

int main(int argc, char **argv) {
  mistake::words.assign(argv + 1, argv + argc);
  op_init(argc, argv, 0);
  if (is("absurd")) op_decl_dat_char(op_decl_set(2000000000, "many"), 1 << 24, "double", 8, NULL, "big");
  if (is("tables")) {
    op_set many = op_decl_set(100000000, "many");
    leave_only(32 * MIB);
    op_partition("RANDOM", "", many, NULL, NULL);
  }
  op_set cells = op_decl_set(elements, "cells");
  std::vector<int> entries(elements);
  for (int at = 0; at < elements; ++at) entries[at] = (whole::rank() + 1) % whole::ranks() * elements + at;
  if (mistake::words[0] == "halos") op_decl_map(cells, cells, 1, entries.data(), "across");
  if (is("small-dats")) {
    leave_only(8 * MIB);
    for (int count = 0; count < 1000; ++count) op_decl_dat_char(cells, 1, "double", 8, NULL, "big");
  }
  if (is("declare")) leave_only(32 * MIB);
  if (is("device")) leave_only(160 * MIB);
  op_dat big = op_decl_dat_char(cells, dim, "double", 8, NULL, "big");
  if (is("halos")) leave_only(32 * MIB);
  if (is("partition")) leave_only(160 * MIB);
  op_partition(mistake::words[0] == "halos" ? "" : "RANDOM", "", cells, NULL, NULL);
  if (is("temporary")) leave_only(32 * MIB), op_decl_dat_temp_char(cells, dim, "double", 8, "big too");
  if (is("dump")) leave_only(32 * MIB);
  if (mistake::words[0] == "dump") op_print_dat_to_binfile(big, "big.bin");
  double *fetched = static_cast<double *>(malloc(sizeof(double) * elements * dim));
  if (is("fetch")) leave_only(16 * MIB);
  op_fetch_data(big, fetched);
  op_par_loop(clear, "clear", cells, op_arg_dat(big, -1, OP_ID, dim, "double", OP_WRITE));
  op_exit();
}
