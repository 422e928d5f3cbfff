// Writes and reads the mesh of hdf5/ring.h. test_hdf5.py gives it a mode and a file.
#include <string>

#include "op_seq.h"

#include "hdf5/ring.h"

#ifdef USE_MPI
#include <mpi.h>
#endif

void add(const double *step, double *x) {
  x[0] += *step;
  x[1] += *step;
}

void look_up(const double *first, const double *second, double *seen) {
  seen[0] = first[0];
  seen[1] = second[0];
}

static int rank = 0, ranks = 1;

// Uneven blocks, unlike those that are read.
static int start_of(int size, int r) { return size * r * r / (ranks * ranks); }
static op_set declare_set(int size, const char *name) {
  return op_decl_set(start_of(size, rank + 1) - start_of(size, rank), name);
}
template <class T, class Value> static std::vector<T> declared(int size, int dim, Value value) {
  return ring::table<T>(start_of(size, rank), start_of(size, rank + 1), dim, value);
}
template <class T, class Value>
static op_dat declare_dat(op_set set, int dim, const char *type, Value value, const char *name) {
  std::vector<T> values = declared<T>(int(op_get_size(set)), dim, value);
  return op_decl_dat_char(set, dim, type, sizeof(T), reinterpret_cast<char *>(values.data()), name);
}

template <class T, class Value> static void check(op_dat dat, int dim, Value value) {
  CHECK(dat && dat->size == int(dim * sizeof(T)));
  const int size = int(op_get_size(dat->set));
  std::vector<T> values(size_t(size) * dim);
  op_fetch_data_idx_char(dat, reinterpret_cast<char *>(values.data()), 0, size - 1);
  CHECK(values == ring::table<T>(0, size, dim, value));
}

static void shift(op_dat x, double step) {
  op_par_loop(add, "add", x->set, op_arg_gbl(&step, 1, "double", OP_READ),
              op_arg_dat(x, -1, OP_ID, 2, "double", OP_RW));
}

static long long wide(int row, int) { return (1LL << 40) + row; }
static int odd(int row, int) { return row % 2; }

static void dump(const char *file) {
  op_dump_to_hdf5(file);
  std::vector<double> qinf(4);
  for (int pass = 0; pass < 2; pass++, qinf = ring::table<double>(0, 1, 4, ring::qinf))
    op_write_const_hdf5("qinf", 4, "double", reinterpret_cast<char *>(qinf.data()), file);
}

// Dumps the same mesh to `file`, to halos.h5 once it has halos, and to moved.h5 once it is partitioned and
// renumbered.
static void write_mesh(const char *file) {
  op_set nodes = declare_set(ring::nodes, "nodes"), edges = declare_set(ring::edges, "edges");
  op_set few = declare_set(2, "few"), none = declare_set(0, "none");
  op_map edge_nodes = op_decl_map(edges, nodes, 2, declared<int>(ring::edges, 2, ring::edge_node).data(), "edge_nodes");
  op_dat x = declare_dat<double>(nodes, 2, "double", ring::x, "x");
  op_dat tag = declare_dat<int>(edges, 1, "int", ring::tag, "unnamed");
  strcpy(const_cast<char *>(tag->name), "tag");
  declare_dat<float>(nodes, 2, "float:soa", ring::x, "x");
  declare_dat<long long>(few, 1, "int", wide, "more/wide");
  declare_dat<char>(edges, 1, "bool", odd, "more/odd");
  declare_dat<short>(nodes, 3, "colour", odd, "more/colour");
  declare_dat<double>(none, 3, "double", odd, "more/empty");
  dump(file);

  shift(x, 0);
  dump("halos.h5");

  op_partition("RANDOM", "", nodes, edge_nodes, NULL);
  op_renumber(edge_nodes);
  shift(x, 1);
  op_fetch_data_hdf5_file_path(x, "results.h5", "/steps/1/x");
  op_fetch_data_hdf5_file(x, "results.h5");
  shift(x, -1);
  op_fetch_data_hdf5_file(x, "results.h5");
  dump("moved.h5");

  check<double>(op_decl_dat_hdf5(nodes, 2, "double", "results.h5", "x"), 2, ring::x);
  check<double>(op_decl_dat_hdf5(nodes, 2, "double", "results.h5", "steps/1/x"), 2,
                [](int node, int axis) { return ring::x(node, axis) + 1; });
}

// Checks what every file of the tests has.
static op_dat read_mesh(const char *file) {
  op_set nodes = op_decl_set_hdf5(file, "nodes"), edges = op_decl_set_hdf5(file, "edges");
  op_map edge_nodes = op_decl_map_hdf5(edges, nodes, 2, file, "edge_nodes");
  op_dat x = op_decl_dat_hdf5(nodes, 2, "double", file, "x");
  CHECK(nodes->size == ring::nodes * (rank + 1) / ranks - ring::nodes * rank / ranks);
  CHECK(op_get_size(op_decl_set_hdf5_infer_size(file, "inferred", "tag")) == ring::edges);
  check<double>(x, 2, ring::x);
  check<int>(op_decl_dat_hdf5(edges, 1, "int", file, "tag"), 1, ring::tag);

  std::vector<double> qinf(4);
  op_get_const_hdf5("qinf", 4, "double", reinterpret_cast<char *>(qinf.data()), file);
  CHECK(qinf == ring::table<double>(0, 1, 4, ring::qinf));
  CHECK(!op_decl_map_hdf5(edges, nodes, 2, file, "absent_map"));
  CHECK(!op_decl_dat_hdf5(nodes, 2, "double", file, "absent/group/dat"));

  op_dat seen = op_decl_dat(edges, 2, "double", (double *)NULL, "seen");
  op_par_loop(look_up, "look_up", edges, op_arg_dat(x, 0, edge_nodes, 2, "double", OP_READ),
              op_arg_dat(x, 1, edge_nodes, 2, "double", OP_READ), op_arg_dat(seen, -1, OP_ID, 2, "double", OP_WRITE));
  check<double>(seen, 2, [](int edge, int end) { return ring::x(ring::edge_node(edge, end), 0); });
  return x;
}

// Checks all that write_mesh dumps.
static void read_dump(const char *file) {
  op_set nodes = read_mesh(file)->set, edges = op_decl_set_hdf5(file, "edges");
  check<float>(op_decl_dat_hdf5(nodes, 2, "float", file, "x_2"), 2, ring::x);
  check<long long>(op_decl_dat_hdf5(op_decl_set_hdf5(file, "few"), 1, "long", file, "more/wide"), 1, wide);
  check<char>(op_decl_dat_hdf5(edges, 1, "bool", file, "more/odd"), 1, odd);
  check<short>(op_decl_dat_hdf5(nodes, 3, "colour", file, "more/colour"), 3, odd);
  check<double>(op_decl_dat_hdf5(op_decl_set_hdf5(file, "none"), 3, "double", file, "more/empty"), 3, odd);
}

// Writes and reads a dat above 2 GiB, nearly all of which rank 0 declares.
static void round_trip_huge(const char *file) {
  const int rows = 2100, dim = 1 << 17;
  const auto value = [](long long row, int column) { return double(row * dim + column); };
  op_set set = op_decl_set(rank == 0 ? rows - ranks + 1 : 1, "rows");
  op_dat out = op_decl_dat_temp(set, dim, "double", (double *)NULL, "huge");
  const long long first = op_get_global_set_offset(set);
  for (size_t i = 0; i < size_t(set->size) * dim; i++)
    reinterpret_cast<double *>(out->data)[i] = value(first + i / dim, i % dim);
  op_fetch_data_hdf5_file(out, file);
  op_free_dat_temp(out);
  op_dat in = op_decl_dat_hdf5(set, dim, "double", file, "huge");
  for (size_t i = 0; i < size_t(set->size) * dim; i++)
    CHECK(reinterpret_cast<double *>(in->data)[i] == value(first + i / dim, i % dim));
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
#ifdef USE_MPI
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
  CHECK(argc > 2);
  const std::string mode = argv[1];
  const char *file = argv[2];
  if (mode == "write") {
    write_mesh(file);
  } else if (mode == "read") {
    for (int i = 2; i < argc; i++)
      read_mesh(argv[i]);
  } else if (mode == "read-dump") {
    for (int i = 2; i < argc; i++)
      read_dump(argv[i]);
  } else if (mode == "rewrite") {
    op_dat x = read_mesh(file);
    shift(x, 1);
    op_fetch_data_hdf5_file_path(x, file, argv[3]);
    shift(x = op_decl_dat_hdf5(x->set, 2, "double", file, argv[3]), -1);
    check<double>(x, 2, ring::x);
  } else if (mode == "add") {
    op_fetch_data_hdf5_file(op_decl_dat(op_decl_set(1 << 21, "many"), 8, "double", (double *)NULL, "large"), file);
  } else if (mode == "table") {
    op_decl_dat_hdf5(op_decl_set_hdf5_infer_size(file, "rows", "x"), 2, "double", file, "x");
  } else {
    CHECK(mode == "huge");
    round_trip_huge(file);
  }
  op_exit();
}
