// The rest of chain_mesh.h, for one file of a random program.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <vector>

#include "chain_mesh.h"

Mesh mesh;
int scale = 1, weights[4] = {1, 2, 3, 5};

static std::mt19937 dice;
// It has an element on each rank.
static op_set processes;
// Of each set: its whole size, and the part that this rank declares.
struct Block { int size, first, end; };
static std::map<op_set, Block> blocks;

static int below(int limit) { return int(dice() % unsigned(limit)); }

static op_set declare_set(int size, const char *name) {
  int rank;
  op_rank(&rank);
  const int ranks = int(op_get_size(processes));
  const Block block = {size, size * rank / ranks, size * (rank + 1) / ranks};
  const op_set set = op_decl_set(block.end - block.first, name);
  blocks[set] = block;
  return set;
}

// The numbers that the elements of a set have, along the strip that the mesh forms.
static std::vector<int> numbers(op_set set, bool is_shuffled) {
  std::vector<int> all(blocks[set].size);
  std::iota(all.begin(), all.end(), 0);
  if (is_shuffled) std::shuffle(all.begin(), all.end(), dice);
  return all;
}

void declare_mesh(int seed) {
  dice.seed(seed);
  processes = op_decl_set(1, "processes");
  const int nodes = seed % 5 == 4 ? 40 + below(500) : 15000 + below(25000);
  const int reach = 1 << (2 + below(7));
  const bool has_hubs = seed % 3 == 2, is_shuffled = seed % 4 == 3;
  mesh.nodes = declare_set(nodes, "nodes");
  mesh.edges = declare_set(2 * nodes + below(nodes), "edges");
  mesh.cells = declare_set(nodes / 2 + below(nodes), "cells");
  mesh.walls = declare_set(below(nodes / 40 + 1), "walls");
  std::map<op_set, std::vector<int>> order;
  for (const op_set set : {mesh.nodes, mesh.edges, mesh.cells, mesh.walls}) order[set] = numbers(set, is_shuffled);

  // With one slot, no two rows have the same entry, so that a loop can assign through it.
  const auto declare_map = [&](op_set from, op_set to, int dim, const char *name) {
    const Block rows = blocks[from];
    const int targets = blocks[to].size;
    std::vector<int> table(rows.size * dim + 1);
    for (int row = 0; row < rows.size; ++row)
      for (int slot = 0; slot < dim; ++slot) {
        int target = int(static_cast<long long>(row) * targets / rows.size);
        if (slot > 0) target = has_hubs && below(50) == 0 ? target / 1000 * 1000 : (target + below(reach)) % targets;
        table[order[from][row] * dim + slot] = order[to][target];
      }
    return op_decl_map(from, to, dim, table.data() + rows.first * dim, name);
  };
  mesh.edge_nodes = declare_map(mesh.edges, mesh.nodes, 2, "edge_nodes");
  mesh.edge_cells = declare_map(mesh.edges, mesh.cells, 2, "edge_cells");
  mesh.cell_nodes = declare_map(mesh.cells, mesh.nodes, 3, "cell_nodes");
  mesh.wall_node = declare_map(mesh.walls, mesh.nodes, 1, "wall_node");
  mesh.wall_cell = declare_map(mesh.walls, mesh.cells, 1, "wall_cell");
}

template <class T> static op_dat declare_values(op_set set, int dim, const char *type, const char *name) {
  std::vector<T> values(blocks[set].size * dim + 1);
  for (T &value : values) value = T(below(1024));
  return op_decl_dat(set, dim, type, values.data() + blocks[set].first * dim, name);
}

op_dat declare_dat(op_set set, int dim, const char *type, const char *name) {
  if (!strcmp(type, "double")) return declare_values<double>(set, dim, type, name);
  return strcmp(type, "int") ? declare_values<float>(set, dim, type, name) : declare_values<int>(set, dim, type, name);
}

void partition_mesh() { op_partition(below(4) ? "PARMETIS" : "RANDOM", "KWAY", mesh.nodes, mesh.edge_nodes, nullptr); }

inline void add_mine(const long long *mine, long long *sum) { *sum += *mine; }

long long sum_over_ranks(long long mine) {
  long long sum = 0;
  op_par_loop(add_mine, "add_mine", processes, op_arg_gbl(&mine, 1, "long long", OP_READ), op_arg_gbl(&sum, 1, "long long", OP_INC));
  return sum;
}

template <class T> static unsigned checksum_of(op_dat dat, int dim) {
  const int rows = blocks[dat->set].size;
  std::vector<T> values(rows * dim);
  if (rows > 0) op_fetch_data_idx(dat, values.data(), 0, rows - 1);
  return std::accumulate(values.begin(), values.end(), 0u, [](unsigned sum, T value) { return sum * 31 + unsigned(value); });
}

unsigned checksum(op_dat dat, int dim, const char *type) {
  if (!strcmp(type, "double")) return checksum_of<double>(dat, dim);
  return strcmp(type, "int") ? checksum_of<float>(dat, dim) : checksum_of<int>(dat, dim);
}
