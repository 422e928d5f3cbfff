// A first OP2 program: heat spreads round a ring until every node is equally warm.
#include <vector>

#include "op_seq.h"

double conductance = 0.25;

// A kernel handles one element. This one moves heat along an edge, from its warmer node to its colder.
inline void conduct(const double *t1, const double *t2, double *gain1, double *gain2) {
  const double flow = conductance * (*t1 - *t2);
  *gain1 -= flow;
  *gain2 += flow;
}

// This one applies a node's gain, and takes part in a sum and a maximum over all nodes.
inline void warm(double *t, double *gain, double *total, double *hottest) {
  *t += *gain;
  *gain = 0.0;
  *total += *t;
  *hottest = fmax(*hottest, *t);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);

  // Under MPI each rank declares a share of the mesh. Here the first rank's share is all of it.
  const int n = op_is_root() ? 40 : 0;
  std::vector<int> ends;
  std::vector<double> start, zeros(n);
  for (int i = 0; i < n; i++) {
    ends.insert(ends.end(), {i, (i + 1) % n});
    start.push_back(i == 0 ? 100.0 : 0.0);
  }

  // Sets count things, maps connect them, and dats hold values on them. OP2 copies the arrays.
  op_set nodes = op_decl_set(n, "nodes");
  op_set edges = op_decl_set(n, "edges");
  op_map edge_nodes = op_decl_map(edges, nodes, 2, ends.data(), "edge_nodes");
  op_dat t = op_decl_dat(nodes, 1, "double", start.data(), "temperature");
  op_dat gain = op_decl_dat(nodes, 1, "double", zeros.data(), "gain");
  op_decl_const(1, "double", &conductance);

  // Spreads the mesh over the ranks. Without MPI it does nothing.
  op_partition("PARMETIS", "KWAY", nodes, edge_nodes, NULL);

  // A loop says what its kernel touches and how. That is all OP2 needs to run it on threads, ranks or a GPU.
  for (int step = 1; step <= 2000; step++) {
    op_par_loop(conduct, "conduct", edges,
                op_arg_dat(t, 0, edge_nodes, 1, "double", OP_READ),
                op_arg_dat(t, 1, edge_nodes, 1, "double", OP_READ),
                op_arg_dat(gain, 0, edge_nodes, 1, "double", OP_INC),
                op_arg_dat(gain, 1, edge_nodes, 1, "double", OP_INC));

    double total = 0.0, hottest = 0.0;
    op_par_loop(warm, "warm", nodes,
                op_arg_dat(t, -1, OP_ID, 1, "double", OP_RW),
                op_arg_dat(gain, -1, OP_ID, 1, "double", OP_RW),
                op_arg_gbl(&total, 1, "double", OP_INC),
                op_arg_gbl(&hottest, 1, "double", OP_MAX));

    if (step % 250 == 0)
      op_printf("step %4d: total heat %.3f, hottest node %.3f\n", step, total, hottest);
  }

  op_exit();
}
