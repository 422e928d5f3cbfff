// What every solver does around its iterations: the flags that count them, the clock, and the last lines.
#pragma once

#include <string>
#include <vector>

#include "flags.h"

namespace app {

struct Schedule {
  int iterations;
  int warm_up = 0;
  bool waits = false;
};

// Like parse_flags, with --iters, --warm-up and --wait beside the solver's own. Collective.
Schedule parse_schedule(int argc, char **argv, const char *summary, int usual_iterations, std::vector<Flag> flags);

// Make it after op_init and before the first loop. All its calls are collective.
class Run {
public:
  Run(const char *name, Schedule schedule);

  // Takes so many iterations as done by an earlier run. Call it before `next`.
  void resume_after(int iteration) { iteration_ = resumed_after_ = iteration; }
  // Begins the next iteration, or returns false if all are done.
  bool next();
  // Ends the iterations early.
  void stop();

  // How many iterations have begun.
  int iteration() const { return iteration_; }
  int last_iteration() const { return schedule_.iterations; }
  // Whether this iteration is a multiple of `period`, or the last.
  bool is_due(int period) const { return iteration_ % period == 0 || iteration_ == schedule_.iterations; }

  // Prints the loops' times, and then timed_iterations, setup_seconds, the answer and solve_seconds.
  void finish(const char *answer_name, double answer);

private:
  void start_clock();

  Schedule schedule_;
  int iteration_ = 0;
  int resumed_after_ = 0;
  bool is_timing_ = false;
  double made_at_, started_at_ = 0.0;
  double setup_seconds_ = 0.0;
  double solve_seconds_ = 0.0;
};

// Stops the program with `problem`, unless a check holds. Collective.
void require(bool holds, const std::string &problem);

} // namespace app
