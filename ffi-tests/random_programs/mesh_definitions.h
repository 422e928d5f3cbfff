// The rest of mesh.h, for a random program's main file.
#pragma once

#include <vector>

#include "mesh.h"

op_set nodes, edges;
op_map ends;
op_dat on_nodes[4], on_edges[3], node_numbers, edge_numbers;
// It has an element on each rank.
static op_set processes;

static int scramble(int seed, int limit) { return int((unsigned(seed) * 2654435761u >> 7) % unsigned(limit)); }

// The numbers of the elements that this rank declares.
static std::vector<int> block_of(int size) {
  int rank;
  op_rank(&rank);
  const int ranks = int(op_get_size(processes));
  std::vector<int> numbers;
  for (int number = size * rank / ranks; number < size * (rank + 1) / ranks; ++number) numbers.push_back(number);
  return numbers;
}

op_dat declare_dat(op_set set, int seed, const char *name) {
  const int dim = set == nodes ? 2 : 1;
  std::vector<double> values;
  for (const int number : block_of(set == nodes ? NODES : EDGES))
    for (int component = 0; component < dim; ++component) values.push_back(scramble(number * dim + component + 9973 * seed, 1024));
  return op_decl_dat(set, dim, "double", values.data(), name);
}

static void declare_mesh(const char *partitioner) {
  processes = op_decl_set(1, "processes");
  std::vector<int> my_nodes = block_of(NODES), my_edges = block_of(EDGES), table;
  nodes = op_decl_set(int(my_nodes.size()), "nodes");
  edges = op_decl_set(int(my_edges.size()), "edges");
  // Most edges are short, and one in 16 goes anywhere.
  for (const int edge : my_edges) {
    const int node = edge * NODES / EDGES;
    table.insert(table.end(), {node, (node + 1 + scramble(edge, edge % 16 ? 40 : NODES - 1)) % NODES});
  }
  ends = op_decl_map(edges, nodes, 2, table.data(), "ends");
  node_numbers = op_decl_dat(nodes, 1, "int", my_nodes.data(), "node_numbers");
  edge_numbers = op_decl_dat(edges, 1, "int", my_edges.data(), "edge_numbers");
  const char *const names[] = {"p", "q", "r", "s", "u", "v", "w"};
  int count = 0;
  for (op_dat &dat : on_nodes) dat = declare_dat(nodes, count, names[count]), ++count;
  for (op_dat &dat : on_edges) dat = declare_dat(edges, count, names[count]), ++count;
  op_partition(partitioner, "KWAY", nodes, ends, nullptr);
}

inline void add_mine(const double *mine, double *sum) { *sum += *mine; }

double sum_over_ranks(double mine) {
  double sum = 0;
  op_par_loop(add_mine, "add_mine", processes, op_arg_gbl(&mine, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
  return sum;
}

static void print_checksum(op_dat dat, int rows, int dim) {
  std::vector<double> values(rows * dim);
  op_fetch_data_idx(dat, values.data(), 0, rows - 1);
  unsigned checksum = 0;
  for (const double value : values) checksum = checksum * 31 + unsigned(long(value * 16));
  op_printf(" %08x", checksum);
}

void print_checksums(const char *label) {
  op_printf("%s:", label);
  for (const op_dat dat : on_nodes) print_checksum(dat, NODES, 2);
  for (const op_dat dat : on_edges) print_checksum(dat, EDGES, 1);
  op_printf("\n");
}
