#include "ranks.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <string>

#ifdef USE_MPI
#include <mpi.h>
#endif

namespace app {
namespace {

const char *program_name = "";
int rank = 0;
int ranks = 1;

int minimum_over_ranks(int value) {
#ifdef USE_MPI
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
#endif
  return value;
}

} // namespace

void start(const char *program, [[maybe_unused]] int *argc, [[maybe_unused]] char ***argv) {
  program_name = program;
#ifdef USE_MPI
  int provided = 0;
  MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
}

void stop(int status) {
  std::fflush(nullptr);
#ifdef USE_MPI
  // mpirun kills the job when the first rank fails, so none leaves before all have printed.
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
#endif
  std::exit(status);
}

bool is_root() { return rank == 0; }

int rank_count() { return ranks; }

Rows my_rows(int total) {
  const auto first_of = [total](int r) { return static_cast<int>(std::int64_t{total} * r / ranks); };
  return {first_of(rank), first_of(rank + 1)};
}

std::uint64_t sum_over_ranks(std::uint64_t value) {
#ifdef USE_MPI
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
#endif
  return value;
}

void together(const std::function<void()> &step) {
  std::string message;
  try {
    step();
  } catch (const Error &error) {
    message = error.what();
  } catch (const std::bad_alloc &) {
    message = "out of memory";
  }
  const int first_failed = minimum_over_ranks(message.empty() ? ranks : rank);
  if (first_failed == ranks)
    return;
  if (first_failed == rank) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s: %s\n", program_name, message.c_str());
  }
  stop(EXIT_FAILURE);
}

} // namespace app
