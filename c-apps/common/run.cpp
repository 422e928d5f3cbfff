#include "run.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <op_lib_cpp.h>
#include <op_profile.h>

#include "ranks.h"

namespace app {
namespace {

double now() {
  double cpu, wall;
  op_timers(&cpu, &wall);
  return wall;
}

void wait_for_a_line() {
  op_printf("waiting\n");
  std::fflush(stdout);
  together([] {
    for (int read = 0; is_root() && read != '\n' && read != EOF;)
      read = std::getchar();
  });
}

} // namespace

Schedule parse_schedule(int argc, char **argv, const char *summary, int usual_iterations, std::vector<Flag> flags) {
  Schedule schedule{usual_iterations};
  using Value = const std::string &;
  const std::string iterations_help = "iterations (default " + std::to_string(usual_iterations) + ")";
  flags.push_back({"--iters", "N", iterations_help.c_str(), [&](Value v) { schedule.iterations = positive_int(v); }});
  flags.push_back({"--warm-up", "N", "leave the first N of them out of solve_seconds",
                   [&](Value v) { schedule.warm_up = positive_int(v); }});
  flags.push_back({"--wait", nullptr, "wait for a line of input before the timed iterations",
                   [&](Value) { schedule.waits = true; }});
  parse_flags(argc, argv, summary, flags);
  require(schedule.warm_up < schedule.iterations, "--warm-up " + std::to_string(schedule.warm_up) +
                                                      " leaves none of " + std::to_string(schedule.iterations) +
                                                      " iterations to time");
  return schedule;
}

Run::Run(const char *name, Schedule schedule) : schedule_(schedule), made_at_(now()) { op_profile_start(name); }

bool Run::next() {
  if (iteration_ == resumed_after_)
    setup_seconds_ = now() - made_at_;
  if (iteration_ == schedule_.iterations) {
    stop();
    return false;
  }
  if (iteration_ - resumed_after_ == schedule_.warm_up)
    start_clock();
  iteration_++;
  return true;
}

// Entering and leaving a section waits for a GPU to finish its work.
void Run::start_clock() {
  if (schedule_.waits) {
    op_profile_enter("waiting");
    wait_for_a_line();
    op_profile_exit();
  }
  op_profile_enter("timed");
  is_timing_ = true;
  started_at_ = now();
}

void Run::stop() {
  if (!is_timing_)
    return;
  op_profile_exit();
  is_timing_ = false;
  solve_seconds_ = now() - started_at_;
}

void Run::finish(const char *answer_name, double answer) {
  op_profile_end();
  if (std::getenv("OP_PROFILE_LEVEL"))
    op_profile_output();
  else
    op_timing_output();
  op_printf("timed_iterations %d\n", std::max(iteration_ - resumed_after_ - schedule_.warm_up, 0));
  op_printf("setup_seconds %.6f\n%s %.16e\nsolve_seconds %.6f\n", setup_seconds_, answer_name, answer, solve_seconds_);
}

void require(bool holds, const std::string &problem) {
  together([&] {
    if (!holds)
      throw Error(problem);
  });
}

} // namespace app
