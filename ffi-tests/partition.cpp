// Every partitioner keeps results right, and those that should give balanced parts and short boundaries do.
// usage: partition PARTITIONER ROUTINE [TRAIT...]
#include <algorithm>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "op_seq.h"

#include "op_lib_mpi.h"

using Ints = std::vector<int>;

static int my_rank, ranks;
static std::set<std::string> traits;

void spread(const int *a, const int *b, int *sum_a, int *sum_b) {
  *sum_a += *b;
  *sum_b += *a;
}

static bool has(const char *trait) { return traits.count(trait); }

static void check(bool holds, const char *what) {
  if (!holds) {
    printf("wrong on rank %d: %s\n", my_rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// A lopsided mesh is declared by the last rank alone.
template <class T> static std::vector<T> my_rows(const std::vector<T> &all, int dim = 1) {
  const auto start = [&](size_t rank) { return all.size() / dim * (has("lopsided") ? rank / ranks * ranks : rank) / ranks; };
  return std::vector<T>(all.begin() + start(my_rank) * dim, all.begin() + start(my_rank + 1) * dim);
}

// Nodes in a slanted rectangle, numbered at random. Edges join neighbours, and posts the ends of each column.
struct Grid {
  int columns = has("tiny") ? 2 : 90, layers = has("tiny") ? 1 : 30, dim = has("3d") ? 3 : 2;
  int nodes = columns * layers + (has("isolated") ? 600 : 0);
  Ints ends, posts;
  std::vector<double> x = std::vector<double>(nodes * dim);

  Grid() {
    Ints name(nodes);
    std::iota(name.begin(), name.end(), 0);
    std::shuffle(name.begin(), name.end(), std::mt19937(1));
    for (int at = 0; at < columns * layers; at++) {
      const int i = at % columns, j = at / columns;
      x[name[at] * dim] = 0.6 * i - 0.8 * j;
      x[name[at] * dim + dim - 1] = 0.8 * i + 0.6 * j;
      if (i > 0)
        ends.insert(ends.end(), {name[at - 1], name[at]});
      if (j > 0) {
        ends.insert(ends.end(), {name[at - columns], name[at]});
        posts.insert(posts.end(), {name[i * layers + j - 1], name[i * layers + j]});
      }
    }
    if (has("nan"))
      x[77 * dim] = NAN;
  }
};

static op_dat declare_guide(const Grid &grid, op_set nodes, bool external) {
  std::vector<double> x = my_rows(grid.x, grid.dim);
  std::vector<float> single(x.begin(), x.end());
  Ints owners(grid.nodes);
  for (int node = 0; node < grid.nodes; node++)
    owners[node] = has("out-of-range") && node == 77 ? 41 : node % ranks;
  owners = my_rows(owners);
  return has("null")    ? NULL
         : external     ? op_decl_dat(nodes, 1, "int", owners.data(), "owners")
         : has("float") ? op_decl_dat(nodes, grid.dim, "float", single.data(), "x")
                        : op_decl_dat(nodes, grid.dim, "double", x.data(), "x");
}

// Each node's owner, by its declared number.
static Ints find_owners(op_dat number, int nodes) {
  Ints owners(nodes);
  for (int row = 0; row < number->set->size; row++)
    owners[reinterpret_cast<int *>(number->data)[row]] = my_rank;
  MPI_Allreduce(MPI_IN_PLACE, owners.data(), nodes, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return owners;
}

static int cut(const Ints &pairs, const Ints &owners) {
  int count = 0;
  for (size_t end = 0; end < pairs.size(); end += 2)
    count += owners[pairs[end]] != owners[pairs[end + 1]];
  return count;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &my_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  traits = {argv + 3, argv + argc};
  const double first_share = has("weighted") ? 3 : 1;
  if (has("weighted"))
    setenv("OP_HYBRID_BALANCE", my_rank == 0 ? "3" : "1", 1);
  op_init(argc, argv, 1);

  const Grid grid;
  const bool external = argv[1] == std::string("EXTERNAL");
  Ints numbers(grid.nodes), sums(grid.nodes);
  std::iota(numbers.begin(), numbers.end(), 0);
  Ints my_numbers = my_rows(numbers), my_sums = my_rows(sums), ends = my_rows(grid.ends, 2), posts = my_rows(grid.posts, 2);
  op_set nodes = op_decl_set(my_numbers.size(), "nodes"), edges = op_decl_set(ends.size() / 2, "edges");
  op_map edge_nodes = op_decl_map(edges, nodes, 2, ends.data(), "edge_nodes");
  if (has("forced")) {
    op_map post_nodes = op_decl_map(op_decl_set(posts.size() / 2, "posts"), nodes, 2, posts.data(), "post_nodes");
    if (has("by-array"))
      op_force_part(posts.data());
    else
      post_nodes->force_part = true;
  }
  op_dat number = op_decl_dat(nodes, 1, "int", my_numbers.data(), "number");
  op_dat sum = op_decl_dat(nodes, 1, "int", my_sums.data(), "sum");
  op_dat guide = declare_guide(grid, nodes, external);
  if (has("by-call"))
    op_partition_external(nodes, guide);
  else
    op_partition(argv[1], argv[2], nodes, has("null") ? NULL : edge_nodes, guide);

  op_par_loop(spread, "spread", edges, op_arg_dat(number, 0, edge_nodes, 1, "int", OP_READ),
              op_arg_dat(number, 1, edge_nodes, 1, "int", OP_READ), op_arg_dat(sum, 0, edge_nodes, 1, "int", OP_INC),
              op_arg_dat(sum, 1, edge_nodes, 1, "int", OP_INC));
  for (size_t end = 0; end < grid.ends.size(); end++)
    sums[grid.ends[end]] += grid.ends[end ^ 1];
  op_fetch_data(sum, my_sums.data());
  check(my_sums == my_rows(sums), "the sums");

  const Ints owners = find_owners(number, grid.nodes);
  const double fair = grid.nodes * (my_rank == 0 ? first_share : 1) / (ranks - 1 + first_share);
  if (has("balanced"))
    check(nodes->size <= 1.12 * fair + 1, "the balance");
  if (has("compact"))
    check(cut(grid.ends, owners) <= 2 * grid.layers * (ranks - 1), "the cut");
  if (has("straight"))
    check(cut(grid.ends, owners) <= (grid.layers + 2) * (ranks - 1), "the cut");
  if (has("forced"))
    check(cut(grid.posts, owners) == 0, "the map that must not be cut");
  if (has("blocks"))
    check(std::all_of(my_numbers.begin(), my_numbers.end(), [&](int node) { return owners[node] == my_rank; }), "the blocks");
  if (external && !has("blocks"))
    check(std::all_of(numbers.begin(), numbers.end(), [&](int node) { return owners[node] == node % ranks; }), "the owners");
  op_exit();
}
