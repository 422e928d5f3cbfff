// What the applications need from MPI. Without -DUSE_MPI there is one rank.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>

namespace app {

// A mistake in the input, worded for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The rows [begin, end) of a table.
struct Rows {
  int begin;
  int end;
  int count() const { return end - begin; }
};

// Starts MPI, if it is compiled in. op_exit ends it.
void start(const char *program, int *argc, char ***argv);

// Ends the program on every rank without solving. Collective.
[[noreturn]] void stop(int status);

bool is_root();
int rank_count();

// This rank's contiguous share of a table, which is how OP2 wants a set declared.
Rows my_rows(int total);

// The sum wraps round. Collective.
std::uint64_t sum_over_ranks(std::uint64_t value);

// Runs `step` on every rank. If it throws on any, the lowest of those prints its message and all stop.
void together(const std::function<void()> &step);

} // namespace app
