// Loops of each kind, for ThreadSanitizer. With an argument, it also has a true race. test_threads.py builds it.
#include <thread>

#include "support/whole.h"

using namespace whole;

namespace {

double gain = 1;

void scale(double *x, double *sum, double *least) { *x = *x * gain + 1, *sum += *x, *least = *x < *least ? *x : *least; }
void flow(const double *a, const double *b, double *to_a, double *to_b) { *to_a += *b - *a, *to_b += *a - *b; }
void lift(double *a, double *b) { *a = *b = *a < *b ? *b : *a; }
void refuse(const double *x) { if (*x > 0) throw *x; }

// The argument has one value, so the second is the next element's: two threads meet where their shares do.
void overrun(double *x) { x[0] += 1, x[int(gain)] = 0; }

} // namespace

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  Grid grid;
  Dat<double> x(grid.nodes, 1, "double", "x"), y(grid.nodes, 1, "double", "y");
  const op_set nodes = grid.nodes.handle, edges = grid.edges.handle;
  const op_map ends = grid.ends.handle;
  const auto step = [&] {
    double sum = 0, least = 1e9;
    op_par_loop(scale, "scale", nodes, op_arg_dat(x.handle, -1, OP_ID, 1, "double", OP_RW), op_arg_gbl(&sum, 1, "double", OP_INC),
                op_arg_gbl(&least, 1, "double", OP_MIN));
    gain = least / sum;
    op_par_loop(flow, "flow", edges, op_arg_dat(x.handle, 0, ends, 1, "double", OP_READ), op_arg_dat(x.handle, 1, ends, 1, "double", OP_READ),
                op_arg_dat(y.handle, 0, ends, 1, "double", OP_INC), op_arg_dat(y.handle, 1, ends, 1, "double", OP_INC));
    op_par_loop(lift, "lift", edges, op_arg_dat(y.handle, 0, ends, 1, "double", OP_RW), op_arg_dat(y.handle, 1, ends, 1, "double", OP_RW));
    try {
      op_par_loop(refuse, "refuse", nodes, op_arg_dat(x.handle, -1, OP_ID, 1, "double", OP_READ));
    } catch (double first) {
      gain += 1 / first;
    }
    op_fetch_data(y.handle, y.values.data());
    op_free_dat_temp(op_decl_dat_temp(nodes, 100, "double", &sum, "spare"));
  };
  step();
  std::thread(step).join();
  step();
  if (argc > 1) {
    gain = 1;
    op_set all_but_one = op_decl_set(grid.nodes.size - 1, "all but one");
    op_par_loop(overrun, "overrun", all_but_one, op_arg_dat(op_decl_dat_overlay(all_but_one, x.handle), -1, OP_ID, x.dim, "double", OP_RW));
  }
  op_exit();
}
