// Exits, in the way that its argument names, while device kernels are being compiled in the background.
#include <signal.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "op_seq.h"

inline void compiled_in_the_background(double *x) { *x = 2 * *x + 1; }
inline void exit_at_the_end(const double *x) { if (*x > 0) exit(0); }
inline void signal_at_the_end(const double *x) { if (*x > 0) raise(SIGUSR1); }

// The emulated device's compiler is a child process. A GPU's would have had its own exit handlers run by now.
static void report() { puts(waitpid(-1, nullptr, WNOHANG) < 0 ? "no compiler runs" : "a compiler still runs"); }

int main(int argc, char **argv) {
  const std::string way = argv[1];
  op_init(argc, argv, 0);
  std::vector<double> values(100000);
  values.back() = 1;
  const op_set set = op_decl_set(int(values.size()), "set");
  const op_dat x = op_decl_dat(set, 1, "double", values.data(), "x");
  atexit(report);
  signal(SIGUSR1, [](int) { exit(0); });
  while (waitpid(-1, nullptr, WNOHANG | __WALL) < 0) std::this_thread::yield();

  const auto exit_in_a_kernel = [&] {
    op_par_loop(exit_at_the_end, "exit_at_the_end", set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_READ));
  };
  op_disable_device_execution(true);
  if (way == "main") return 0;
  if (way == "kernel") exit_in_a_kernel();
  if (way == "thread") std::thread(exit_in_a_kernel).join();
  if (way == "signal") op_par_loop(signal_at_the_end, "signal", set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_READ));
  op_par_loop(compiled_in_the_background, "unreached", set, op_arg_dat(x, -1, OP_ID, 1, "double", OP_RW));
  return 1;
}
