// What all files of a random program share.
#pragma once

#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <utility>

#include "op_seq.h"

constexpr int NODES = 3001, EDGES = 5003;

extern op_set nodes, edges;
extern op_map ends;
// Those on the nodes have dim 2, and those on the edges dim 1.
extern op_dat on_nodes[4], on_edges[3];
// Each element's declared number, as an int.
extern op_dat node_numbers, edge_numbers;

// A whole number, brought into [0, 1024). It is exact, fused or not, and in any rounding mode.
inline double wrap(double x) { return x - 1024 * std::floor(x / 1024); }

// Collective. A new dat of irregular values, with the dim of the others on its set.
op_dat declare_dat(op_set set, int seed, const char *name);
// Collective.
double sum_over_ranks(double mine);
void print_checksums(const char *label);
