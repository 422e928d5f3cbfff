// Renumbering changes no result that is fetched, whenever it happens and whatever is declared around it.
#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "op_seq.h"
#ifdef USE_MPI
#include "op_lib_mpi.h"
#endif

using Ints = std::vector<int>;

static const int side = 24, node_count = side * side;
static int my_rank = 0, ranks = 1;

void spread(const int *weight, const int *a, const int *b, int *sum_a, int *sum_b) {
  *sum_a += *weight * *b;
  *sum_b += *weight * *a;
}

void take(const int *from, int *to) { *to = *from; }

static void check(bool holds, const char *what) {
  if (!holds) {
    printf("wrong: %s\n", what);
    exit(1);
  }
}

static Ints shuffled(int count, unsigned seed) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(seed));
  return order;
}

static Ints my_rows(const Ints &all, int dim = 1) {
  const size_t rows = all.size() / dim;
  return Ints(all.begin() + rows * my_rank / ranks * dim, all.begin() + rows * (my_rank + 1) / ranks * dim);
}

static Ints grid_edges() {
  const Ints name = shuffled(node_count, 1);
  Ints ends;
  for (int edge : shuffled(2 * side * (side - 1), 2)) {
    const int line = edge / 2 % side, step = edge / 2 / side;
    for (int along : {step, step + 1})
      ends.push_back(name[edge % 2 ? line * side + along : along * side + line]);
  }
  return ends;
}

static void expect(op_dat dat, const Ints &all) {
  const Ints mine = my_rows(all);
  Ints fetched(mine.size()), range(10);
  op_fetch_data(dat, fetched.data());
  check(fetched == mine, dat->name);
  op_fetch_data_idx(dat, range.data(), 5, 14);
  check(std::equal(range.begin(), range.end(), all.begin() + 5), dat->name);
}

// The median distance in memory between the ends of a core edge, where both are core or neither is.
static int reach(op_map map) {
  Ints distances;
  for (int edge = 0; edge < map->from->core_size; edge++) {
    const int a = map->map[2 * edge], b = map->map[2 * edge + 1];
    check(a < map->to->size && b < map->to->size, "a core edge reaches the halo");
    if ((a < map->to->core_size) == (b < map->to->core_size))
      distances.push_back(abs(a - b));
  }
  std::sort(distances.begin(), distances.end());
  return distances.empty() ? 0 : distances[distances.size() / 2];
}

// The edges that other ranks run too are those after the core.
static void check_export_list(op_set edges) {
#ifdef USE_MPI
  const halo_list list = OP_export_exec_list[edges->index];
  check(std::all_of(list->list, list->list + list->size, [&](int edge) { return edge >= edges->core_size; }),
        "the export list");
#else
  check(edges->core_size == edges->size, "the core");
#endif
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
#ifdef USE_MPI
  MPI_Comm_rank(MPI_COMM_WORLD, &my_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
  const std::string when = argv[1];
  const bool partitions = when != "unpartitioned" && when != "late";
  const bool in_place = argc > 2 && ranks == 1;

  const Ints ends = grid_edges(), weights = shuffled(ends.size() / 2, 3), values = shuffled(node_count, 4);
  const Ints partners = shuffled(node_count, 5);
  Ints my_ends = my_rows(ends, 2), my_weights = my_rows(weights), my_values = my_rows(values);
  Ints my_partners = my_rows(partners), my_sums(my_values.size()), my_copies(my_values.size());
  op_set nodes = op_decl_set(my_values.size(), "nodes"), edges = op_decl_set(my_weights.size(), "edges");
  op_map edge_nodes = op_decl_map(edges, nodes, 2, my_ends.data(), "edge_nodes");
  op_map partner = when == "late" ? NULL : op_decl_map(nodes, nodes, 1, my_partners.data(), "partner");
  op_dat weight = op_decl_dat(edges, 1, "int", my_weights.data(), "weight");
  op_dat value = op_decl_dat(nodes, 1, "int", my_values.data(), "value");
  op_dat sum = op_decl_dat(nodes, 1, "int", my_sums.data(), "sum");
  op_dat copy = op_decl_dat(nodes, 1, "int", my_copies.data(), "copy");

  if (when == "before")
    op_renumber(edge_nodes);
  if (partitions)
    op_partition("PARMETIS", "KWAY", nodes, edge_nodes, NULL);
  Ints sums(node_count), copies(node_count);
  for (int round = 0; round < 2; round++) {
    // By the second round a device has newer values than the host, and there are plans.
    if (round == 1 && when == "between")
      op_renumber(edge_nodes);
    if (round == 1 && when == "late") {
      partner = op_decl_map(nodes, nodes, 1, my_partners.data(), "partner");
      value = op_decl_dat(nodes, 1, "int", my_values.data(), "late value");
    }
    op_par_loop(spread, "spread", edges, op_arg_dat(weight, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(value, 0, edge_nodes, 1, "int", OP_READ), op_arg_dat(value, 1, edge_nodes, 1, "int", OP_READ),
                op_arg_dat(sum, 0, edge_nodes, 1, "int", OP_INC), op_arg_dat(sum, 1, edge_nodes, 1, "int", OP_INC));
    for (size_t end = 0; end < ends.size(); end++)
      sums[ends[end]] += weights[end / 2] * values[ends[end ^ 1]];
  }
  op_par_loop(take, "take", nodes, op_arg_dat(sum, 0, partner, 1, "int", OP_READ),
              op_arg_dat(copy, -1, OP_ID, 1, "int", OP_WRITE));
  for (int node = 0; node < node_count; node++)
    copies[node] = sums[partners[node]];
  expect(sum, sums);
  expect(copy, copies);
  expect(weight, weights);
  check(in_place ? my_sums == sums : reach(edge_nodes) <= side + 1, "the order");
  check_export_list(edges);

  // An overlay pairs rows by their declared numbers.
  if (ranks == 1) {
    op_set some = op_decl_set(node_count / 2, "some");
    expect(op_decl_dat_overlay(some, sum), Ints(sums.begin(), sums.begin() + node_count / 2));
    op_renumber(NULL);
    expect(op_decl_dat_overlay(some, copy), Ints(copies.begin(), copies.begin() + node_count / 2));
    expect(sum, sums);
  }
  op_exit();
}
