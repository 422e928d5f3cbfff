// The random mesh that a random program of chains runs on, and what its files share.
#pragma once

#include "op_seq.h"

struct Mesh {
  op_set nodes, edges, cells, walls;
  op_map edge_nodes, edge_cells, cell_nodes, wall_node, wall_cell;
};

extern Mesh mesh;
// What the kernels read by name. The program changes both as it runs.
extern int scale, weights[4];

// Collective. The seed chooses the size, how far edges reach, whether some nodes are hubs, and whether all are shuffled.
void declare_mesh(int seed);
// Collective. A dat of irregular whole numbers below 1024.
op_dat declare_dat(op_set set, int dim, const char *type, const char *name);
void partition_mesh();
// Collective.
long long sum_over_ranks(long long mine);
// Collective. It depends on every value, and on where that stands in the declared order.
unsigned checksum(op_dat dat, int dim, const char *type);
