// Times the set-up of airfoil's mesh on several ranks. It uses only OP2's own API, so that peers can be built from it.
// usage: setup PARTITIONER ROUTINE ALONG OUTWARD [shuffled]
#include <dlfcn.h>

#include <string>
#include <vector>

#include "op_seq.h"

#include "op_lib_mpi.h"

#include "../c-apps/airfoil/mesh.h"
#include "../c-apps/common/ranks.h"

static void *parmetis;
static double library_seconds;

// Stands between OP2 and ParMETIS, to tell their times apart. Ranks enter and leave together.
using P = void *;
extern "C" int ParMETIS_V3_PartKway(P a, P b, P c, P d, P e, P f, P g, P h, P i, P j, P k, P l, P m, P n, P o) {
  const auto real = reinterpret_cast<decltype(&ParMETIS_V3_PartKway)>(dlsym(parmetis, "ParMETIS_V3_PartKway"));
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  const int status = real(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o);
  MPI_Barrier(MPI_COMM_WORLD);
  library_seconds += MPI_Wtime() - start;
  return status;
}

static void load_parmetis() {
  const char *prefix = getenv("PARMETIS_INSTALL_PATH");
  parmetis = dlopen(((prefix ? prefix + std::string("/lib/") : "") + "libparmetis.so").c_str(), RTLD_NOW | RTLD_GLOBAL);
}

template <class Step> static void timed(const char *name, Step step) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  step();
  MPI_Barrier(MPI_COMM_WORLD);
  op_printf("%s_seconds %.6f\n", name, MPI_Wtime() - start);
}

static long over_ranks(long mine, MPI_Op how) {
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_LONG, how, MPI_COMM_WORLD);
  return mine;
}

// Each array is freed once it is declared, so that the peak is the library's.
static op_map declare_map(op_set from, op_set to, int dim, std::vector<int> entries, const char *name) {
  return op_decl_map(from, to, dim, entries.data(), name);
}

static op_dat declare_dat(op_set set, int dim, std::vector<double> values, const char *name) {
  return op_decl_dat(set, dim, "double", values.data(), name);
}

// Upstream's INERTIAL takes only three coordinates.
static std::vector<double> in_three_dimensions(std::vector<double> xy) {
  std::vector<double> xyz(xy.size() / 2 * 3);
  for (size_t i = 0; i < xy.size(); i++)
    xyz[i / 2 * 3 + i % 2] = xy[i];
  return xyz;
}

static std::vector<double> numbered(app::Rows rows, int dim) {
  std::vector<double> values(size_t(rows.count()) * dim);
  for (size_t i = 0; i < values.size(); i++)
    values[i] = double(rows.begin) * dim + i;
  return values;
}

static void make_plan(op_map edge_cells, op_dat res) {
  op_arg args[] = {op_arg_dat(res, 0, edge_cells, 4, "double", OP_INC),
                   op_arg_dat(res, 1, edge_cells, 4, "double", OP_INC)};
  int dats[] = {0, 0};
  op_plan_get_stage_upload("plan", edge_cells->from, 0, 2, args, 1, dats, OP_STAGE_ALL, 0);
}

int main(int argc, char **argv) {
  app::start("setup", &argc, &argv);
  Grid grid;
  app::together([&] {
    if (argc < 5 || (grid.along = atoi(argv[3])) < 1 || (grid.outward = atoi(argv[4])) < 1)
      throw app::Error("usage: setup PARTITIONER ROUTINE ALONG OUTWARD [shuffled]");
  });
  grid.shuffled = argc > 5;
  load_parmetis();
  op_init(argc, argv, 0);

  MeshPart mesh = make_mesh(grid);
  const app::Rows my_cells = app::my_rows(mesh.total.cells);
  op_set nodes = op_decl_set(app::my_rows(mesh.total.nodes).count(), "nodes");
  op_set cells = op_decl_set(my_cells.count(), "cells");
  op_set edges = op_decl_set(app::my_rows(mesh.total.edges).count(), "edges");
  op_set bedges = op_decl_set(app::my_rows(mesh.total.bedges).count(), "bedges");
  declare_map(edges, nodes, 2, std::move(mesh.edge_nodes), "edge_nodes");
  op_map edge_cells = declare_map(edges, cells, 2, std::move(mesh.edge_cells), "edge_cells");
  declare_map(bedges, nodes, 2, std::move(mesh.bedge_nodes), "bedge_nodes");
  declare_map(bedges, cells, 1, std::move(mesh.bedge_cell), "bedge_cell");
  declare_map(cells, nodes, 4, std::move(mesh.cell_nodes), "cell_nodes");
  op_dat x = declare_dat(nodes, 3, in_three_dimensions(std::move(mesh.x)), "x");
  op_dat q = declare_dat(cells, 4, numbered(my_cells, 4), "q");
  declare_dat(cells, 4, numbered(my_cells, 4), "qold");
  op_dat res = declare_dat(cells, 4, numbered(my_cells, 4), "res");
  declare_dat(cells, 1, numbered(my_cells, 1), "adt");

  timed("partition", [&] { op_partition(argv[1], argv[2], cells, edge_cells, x); });
  op_printf("library_seconds %.6f\n", library_seconds);
  timed("renumber", [&] { op_renumber(edge_cells); });
  timed("plan", [&] { make_plan(edge_cells, res); });
  std::vector<double> fetched(size_t(my_cells.count()) * 4);
  timed("fetch", [&] { op_fetch_data(q, fetched.data()); });

  long halo = 0;
  long wrong = 0;
  for (op_set set : {nodes, cells, edges, bedges})
    halo += set->exec_size + set->nonexec_size;
  for (size_t i = 0; i < fetched.size(); i++)
    wrong += fetched[i] != 4.0 * my_cells.begin + i;
  op_printf("halo %ld\nmost_cells %ld\nwrong_values %ld\n", over_ranks(halo, MPI_SUM), over_ranks(cells->size, MPI_MAX),
            over_ranks(wrong, MPI_SUM));
  op_exit();
}
