// A mesh for the tests of the C interface: a ring of nodes, of which every third also has a spoke to node 0.
#ifndef WHEEL_H
#define WHEEL_H

#include <lop2/support_abi.h>
#include <op_lib_c.h>
#include <op_util.h>

#define EXPECT(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition), exit(99)))

enum { NODES = 600, EDGES = NODES + NODES / 3 };

static inline int end_of(int edge, int slot) {
  return edge < NODES ? (edge + slot) % NODES : slot * (3 * (edge - NODES) + 1);
}

static inline double height_of(int node) { return node * 37 % 101; }

// What a node gets if each edge adds to both its ends the height of the other.
static inline double pull_on(int node) {
  double pull = 0;
  for (int edge = 0; edge < EDGES; edge++)
    for (int slot = 0; slot < 2; slot++) pull += end_of(edge, slot) == node ? height_of(end_of(edge, 1 - slot)) : 0;
  return pull;
}

typedef struct {
  int first, count;
} Block;

// The elements that this rank declares.
static inline Block my_block(int total) {
  Block block = {0, 0};
  int rank;
  op_mpi_rank(&rank);
  for (int lower = 0; lower <= rank; lower++) {
    block.first += block.count;
    block.count = compute_local_size(total, op_mpi_size(), lower);
  }
  return block;
}

typedef struct {
  op_set nodes, edges;
  op_map ends;
  op_dat height;
} Wheel;

static inline Wheel declare_wheel(void) {
  const Block nodes = my_block(NODES), edges = my_block(EDGES);
  int ends[EDGES][2];
  double heights[NODES];
  for (int n = 0; n < edges.count; n++)
    for (int slot = 0; slot < 2; slot++) ends[n][slot] = end_of(edges.first + n, slot) + OP_maps_base_index;
  for (int n = 0; n < nodes.count; n++) heights[n] = height_of(nodes.first + n);
  Wheel wheel;
  wheel.nodes = op_decl_set(nodes.count, "nodes");
  wheel.edges = op_decl_set(edges.count, "edges");
  wheel.ends = op_decl_map(wheel.edges, wheel.nodes, 2, ends[0], "ends");
  wheel.height = op_decl_dat_char(wheel.nodes, 1, "double", sizeof(double), (char *)heights, "height");
  return wheel;
}

static inline op_dat new_pull(Wheel wheel) {
  return op_decl_dat_temp_char(wheel.nodes, 1, "double", sizeof(double), "pull");
}

// The four arguments of the loop that pull_on describes.
static inline void pull_args(Wheel wheel, op_dat pull, op_arg *args) {
  for (int slot = 0; slot < 2; slot++) {
    args[slot] = op_arg_dat(wheel.height, slot, wheel.ends, 1, "double", OP_READ);
    args[2 + slot] = op_arg_dat(pull, slot, wheel.ends, 1, "double", OP_INC);
  }
}

static inline void expect_pull(op_dat pull) {
  const Block nodes = my_block(NODES);
  double found[NODES];
  op_fetch_data_char(pull, (char *)found);
  for (int n = 0; n < nodes.count; n++) EXPECT(found[n] == pull_on(nodes.first + n));
}

#endif
