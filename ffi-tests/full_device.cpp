// Loops that fill a GPU many times over, so that threads take batches, and queued back to back, so that kernels overlap.
#include "support/whole.h"

using whole::Dat;
using whole::Map;
using whole::Set;

// Values stay small whole numbers, so every order of adding them gives the same sum.
void stir(const int *round, const float *sum, float *x) {
  for (int d = 0; d < 3; ++d) x[d] = float((int(x[d]) + int(sum[0]) + *round + d) & 15);
}

void exchange(const float *x1, const float *x2, double *y1, double *y2) {
  for (int d = 0; d < 5; ++d) y1[d] += x2[d % 3], y2[d] -= x1[d % 3] - d;
}

void count(const float *x, float *sum1, float *sum2) { *sum1 += x[0], *sum2 += 1; }

void measure(const float *x, const float *sum, const int *node, double *total, float *least, int *where) {
  *total += x[1];
  if (x[2] - *sum < *least) *least = x[2] - *sum, *where = *node;
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const int size = getenv("LOP2_DEVICE") ? 1201 : 1200007, valence = 5;
  Set nodes{size, "nodes"}, edges{valence * size, "edges"};
  const int reach[valence] = {1, 256, 2, 257, 0};
  Map ends{edges, nodes, 2, "ends", [&](int edge, int slot) { return (edge / valence + slot * reach[edge % valence]) % size; }};
  Dat<float> x{nodes, 3, "float", "x"}, sum{nodes, 1, "float", "sum"};
  Dat<double> y{nodes, 5, "double", "y"};
  const auto own = [](auto &dat, op_access access) { return op_arg_dat(dat.handle, -1, OP_ID, dat.dim, "float", access); };

  // Enough rounds for each way of adding increments to be tried, and one chosen.
  for (int round = 0; round < 7; ++round) {
    op_par_loop(stir, "stir", nodes.handle, op_arg_gbl(&round, 1, "int", OP_READ), own(sum, OP_READ), own(x, OP_RW));
    op_par_loop(exchange, "exchange", edges.handle, op_arg_dat(x.handle, 0, ends.handle, 3, "float", OP_READ),
                op_arg_dat(x.handle, 1, ends.handle, 3, "float", OP_READ), op_arg_dat(y.handle, 0, ends.handle, 5, "double", OP_INC),
                op_arg_dat(y.handle, 1, ends.handle, 5, "double", OP_INC));
    op_par_loop(count, "count", edges.handle, op_arg_dat(x.handle, 1, ends.handle, 3, "float", OP_READ),
                op_arg_dat(sum.handle, 0, ends.handle, 1, "float", OP_INC), op_arg_dat(sum.handle, 1, ends.handle, 1, "float", OP_INC));
    double total[2] = {};
    float least[2] = {1e9f, 1e9f};
    int where[2] = {-1, -1};
    op_par_loop(measure, "measure", nodes.handle, own(x, OP_READ), own(sum, OP_READ), op_arg_idx(-1, OP_ID),
                op_arg_gbl(total, 1, "double", OP_INC), op_arg_gbl(least, 1, "float", OP_MIN), op_arg_info(where, 1, "int", 4));

    for (int n = 0; n < size; ++n) stir(&round, sum[n], x[n]);
    for (int e = 0; e < edges.size; ++e) {
      const int a = ends(e, 0), b = ends(e, 1);
      exchange(x[a], x[b], y[a], y[b]);
      count(x[b], sum[a], sum[b]);
    }
    for (int n = 0; n < size; ++n) measure(x[n], sum[n], &n, total + 1, least + 1, where + 1);
    CHECK(total[0] == total[1] && least[0] == least[1] && where[0] == where[1]);
  }
  x.check(), y.check(), sum.check();
  op_exit();
}
