// Ordinary loops over the edges of a shuffled ring. Each reads every value of `weights`, which recorder.h watches.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "op_seq.h"
#include "recorder.h"

void direct(const double *weight, double *out) { *out = weight[0] + weight[1] + weight[2]; }

void reduction(const double *weight, double *total) { *total += weight[0] + weight[1] + weight[2]; }

void indirect(const double *weight, double *a, double *b) {
  *a += weight[0] + weight[1] + weight[2];
  *b -= weight[0] + weight[1] + weight[2];
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  std::vector<int> place(ROWS), entries(2 * ROWS);
  std::iota(place.begin(), place.end(), 0);
  std::shuffle(place.begin(), place.end(), std::mt19937(1));
  for (int at = 0; at < 2 * ROWS; ++at) entries[at] = (place[at / 2] + at % 2) % ROWS;
  std::vector<double> values(ROWS * DIM), zeros(ROWS);
  std::iota(values.begin(), values.end(), FIRST_VALUE);

  op_set nodes = op_decl_set(ROWS, "nodes");
  op_set edges = op_decl_set(ROWS, "edges");
  op_map ends = op_decl_map(edges, nodes, 2, entries.data(), "ends");
  op_dat weights = op_decl_dat(edges, DIM, "double", values.data(), "weights");
  op_dat out = op_decl_dat(edges, 1, "double", zeros.data(), "out");
  op_dat sums = op_decl_dat(nodes, 1, "double", zeros.data(), "sums");

  record("indirect");
  op_par_loop(indirect, "indirect", edges, op_arg_dat(weights, -1, OP_ID, DIM, "double", OP_READ),
              op_arg_dat(sums, 0, ends, 1, "double", OP_INC), op_arg_dat(sums, 1, ends, 1, "double", OP_INC));
  record("direct");
  op_par_loop(direct, "direct", edges, op_arg_dat(weights, -1, OP_ID, DIM, "double", OP_READ),
              op_arg_dat(out, -1, OP_ID, 1, "double", OP_WRITE));
  record("reduction");
  double total = 0;
  op_par_loop(reduction, "reduction", edges, op_arg_dat(weights, -1, OP_ID, DIM, "double", OP_READ),
              op_arg_gbl(&total, 1, "double", OP_INC));
  op_exit();
}
