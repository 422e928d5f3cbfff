// Airfoil, OP2's standard benchmark: the 2-D Euler equations around a NACA 0012 wing section.
// But for checkpoints.cpp and pictures.cpp, it uses only the plain OP2 API. With -DUSE_MPI each rank declares its own
// rows of the mesh.
#include <stdlib.h>

#include "op_seq.h"

#include "../common/ranks.h"
#include "checkpoints.h"
#include "kernels.h"
#include "options.h"
#include "pictures.h"

double gam, cfl, eps, qinf[4];

// The benchmark's check values come from single-precision numbers, here and in declare_constants.
static const double free_stream_mach = 0.4f;

struct Problem {
  long long total_cells;
  op_set nodes, cells, edges, bedges;
  op_map cell_nodes, edge_nodes, edge_cells, bedge_nodes, bedge_cell;
  op_dat x, bedge_kind, q, qold, res, adt;
};

// The squared changes of q in one update.
struct Change {
  double sum;
  double largest;
  int largest_cell; // under MPI, as its rank numbers it
};

static void declare_constants() {
  gam = 1.4f;
  cfl = 0.9f;
  eps = 0.05f;
  const double rho = 1.0, p = 1.0;

  const double u = free_stream_mach * sqrt(gam * p / rho);
  qinf[0] = rho;
  qinf[1] = rho * u;
  qinf[2] = 0.0;
  qinf[3] = p / (gam - 1.0) + 0.5 * rho * u * u;

  op_decl_const(1, "double", &gam);
  op_decl_const(1, "double", &cfl);
  op_decl_const(1, "double", &eps);
  op_decl_const(4, "double", qinf);
}

// OP2 copies what is declared, so each array is freed as soon as it has been, to keep the peak low.
template <class T> static void release(std::vector<T> &values) { std::vector<T>().swap(values); }

static op_map declare_map(op_set from, op_set to, int dim, std::vector<int> &entries, const char *name) {
  op_map map = op_decl_map(from, to, dim, entries.data(), name);
  release(entries);
  return map;
}

// Maps and dats are named as in upstream's HDF5 meshes.
static void declare_mesh(Problem &p, MeshPart mesh) {
  p.nodes = op_decl_set(app::my_rows(mesh.total.nodes).count(), "nodes");
  p.cells = op_decl_set(app::my_rows(mesh.total.cells).count(), "cells");
  p.edges = op_decl_set(app::my_rows(mesh.total.edges).count(), "edges");
  p.bedges = op_decl_set(app::my_rows(mesh.total.bedges).count(), "bedges");

  p.cell_nodes = declare_map(p.cells, p.nodes, 4, mesh.cell_nodes, "pcell");
  p.edge_nodes = declare_map(p.edges, p.nodes, 2, mesh.edge_nodes, "pedge");
  p.edge_cells = declare_map(p.edges, p.cells, 2, mesh.edge_cells, "pecell");
  p.bedge_nodes = declare_map(p.bedges, p.nodes, 2, mesh.bedge_nodes, "pbedge");
  p.bedge_cell = declare_map(p.bedges, p.cells, 1, mesh.bedge_cell, "pbecell");

  p.bedge_kind = op_decl_dat(p.bedges, 1, "int", mesh.bedge_kind.data(), "p_bound");
  p.x = op_decl_dat(p.nodes, 2, "double", mesh.x.data(), "p_x");
  release(mesh.x);
}

static void read_hdf5_mesh(Problem &p, const char *file) {
  const auto required = [file](auto handle, const char *name) {
    app::together([&] {
      if (!handle)
        throw app::Error(std::string(file) + " is not an airfoil mesh: it has no dataset \"" + name + "\"");
    });
    return handle;
  };
  const auto map = [&](op_set from, op_set to, int dim, const char *name) {
    return required(op_decl_map_hdf5(from, to, dim, file, name), name);
  };
  p.nodes = op_decl_set_hdf5(file, "nodes");
  p.cells = op_decl_set_hdf5(file, "cells");
  p.edges = op_decl_set_hdf5(file, "edges");
  p.bedges = op_decl_set_hdf5(file, "bedges");

  p.cell_nodes = map(p.cells, p.nodes, 4, "pcell");
  p.edge_nodes = map(p.edges, p.nodes, 2, "pedge");
  p.edge_cells = map(p.edges, p.cells, 2, "pecell");
  p.bedge_nodes = map(p.bedges, p.nodes, 2, "pbedge");
  p.bedge_cell = map(p.bedges, p.cells, 1, "pbecell");

  p.bedge_kind = required(op_decl_dat_hdf5(p.bedges, 1, "int", file, "p_bound"), "p_bound");
  p.x = required(op_decl_dat_hdf5(p.nodes, 2, "double", file, "p_x"), "p_x");
}

// With the initial flow and these constants, upstream's airfoil_hdf5 can run on the file too.
static void write_hdf5_mesh(const char *file) {
  const auto constant = [file](const char *name, std::vector<double> values) {
    op_write_const_hdf5(name, int(values.size()), "double", reinterpret_cast<char *>(values.data()), file);
  };
  op_dump_to_hdf5(file);
  constant("gam", {gam});
  constant("gm1", {gam - 1.0});
  constant("cfl", {cfl});
  constant("eps", {eps});
  constant("mach", {free_stream_mach});
  constant("alpha", {0.0});
  constant("qinf", {qinf, qinf + 4});
}

static void declare_flow(Problem &p) {
  const size_t values = 4 * size_t(p.cells->size);
  std::vector<double> free_stream;
  double *zeros = NULL; // from calloc, whose pages take no memory while they are only read
  app::together([&] {
    free_stream.resize(values);
    zeros = static_cast<double *>(calloc(values + 1, sizeof(double)));
    if (!zeros)
      throw std::bad_alloc();
  });

  for (size_t i = 0; i < values; i++)
    free_stream[i] = qinf[i % 4];
  p.q = op_decl_dat(p.cells, 4, "double", free_stream.data(), "p_q");
  release(free_stream);

  p.qold = op_decl_dat(p.cells, 4, "double", zeros, "p_qold");
  p.res = op_decl_dat(p.cells, 4, "double", zeros, "p_res");
  p.adt = op_decl_dat(p.cells, 1, "double", zeros, "p_adt");
  free(zeros);
}

// Steps q from qold, by the fluxes of the current q.
static Change stage(const Problem &p) {
  op_par_loop(adt_calc, "adt_calc", p.cells,
              op_arg_dat(p.x, 0, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 1, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 2, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 3, p.cell_nodes, 2, "double", OP_READ),
              op_arg_dat(p.q, -1, OP_ID, 4, "double", OP_READ),
              op_arg_dat(p.adt, -1, OP_ID, 1, "double", OP_WRITE));

  op_par_loop(res_calc, "res_calc", p.edges,
              op_arg_dat(p.x, 0, p.edge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 1, p.edge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.q, 0, p.edge_cells, 4, "double", OP_READ),
              op_arg_dat(p.q, 1, p.edge_cells, 4, "double", OP_READ),
              op_arg_dat(p.adt, 0, p.edge_cells, 1, "double", OP_READ),
              op_arg_dat(p.adt, 1, p.edge_cells, 1, "double", OP_READ),
              op_arg_dat(p.res, 0, p.edge_cells, 4, "double", OP_INC),
              op_arg_dat(p.res, 1, p.edge_cells, 4, "double", OP_INC));

  op_par_loop(bres_calc, "bres_calc", p.bedges,
              op_arg_dat(p.x, 0, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.x, 1, p.bedge_nodes, 2, "double", OP_READ),
              op_arg_dat(p.q, 0, p.bedge_cell, 4, "double", OP_READ),
              op_arg_dat(p.adt, 0, p.bedge_cell, 1, "double", OP_READ),
              op_arg_dat(p.res, 0, p.bedge_cell, 4, "double", OP_INC),
              op_arg_dat(p.bedge_kind, -1, OP_ID, 1, "int", OP_READ));

  Change change = {0.0, 0.0, 0};
  op_par_loop(update, "update", p.cells,
              op_arg_dat(p.qold, -1, OP_ID, 4, "double", OP_READ),
              op_arg_dat(p.q, -1, OP_ID, 4, "double", OP_WRITE),
              op_arg_dat(p.res, -1, OP_ID, 4, "double", OP_RW),
              op_arg_dat(p.adt, -1, OP_ID, 1, "double", OP_READ),
              op_arg_gbl(&change.sum, 1, "double", OP_INC),
              op_arg_gbl(&change.largest, 1, "double", OP_MAX),
              op_arg_idx(-1, OP_ID),
              op_arg_info(&change.largest_cell, 1, "int", 5));
  return change;
}

// Returns the root-mean-square change of q in the last update.
static double march(const Problem &p, app::Run &run, const Checkpoints &checkpoints, const Pictures &pictures) {
  const int report_every = 100;
  double rms = checkpoints.restore(run);
  pictures.begin(run);
  while (run.next()) {
    op_par_loop(save_soln, "save_soln", p.cells,
                op_arg_dat(p.q, -1, OP_ID, 4, "double", OP_READ),
                op_arg_dat(p.qold, -1, OP_ID, 4, "double", OP_WRITE));
    stage(p);
    const Change change = stage(p);
    rms = sqrt(change.sum / p.total_cells);
    pictures.write_if_due(run);
    checkpoints.save_if_due(run, rms);

    if (!run.is_due(report_every))
      continue;
    app::require(isfinite(rms), "the flow is not finite by iteration " + std::to_string(run.iteration()) +
                                    "; look for collapsed cells or misdirected edges in the mesh");
    op_printf("iteration %5d: rms %.5e, largest change %.5e in cell %d\n", run.iteration(), rms, sqrt(change.largest),
              change.largest_cell);
    fflush(stdout);
  }
  return rms;
}

int main(int argc, char **argv) {
  app::start("airfoil", &argc, &argv);
  const Options options = parse_options(argc, argv);
  if (!options.write_mesh_file.empty() && !is_hdf5(options.write_mesh_file)) {
    write_mesh(options.grid, options.write_mesh_file);
    app::stop(EXIT_SUCCESS);
  }

  op_init(argc, argv, 1);
  app::Run run("airfoil", options.schedule);
  Problem p;
  if (is_hdf5(options.mesh_file))
    read_hdf5_mesh(p, options.mesh_file.c_str());
  else
    declare_mesh(p, options.mesh_file.empty() ? make_mesh(options.grid) : read_mesh(options.mesh_file));
  const auto total = [](op_set set) { return static_cast<long long>(op_get_size(set)); };
  p.total_cells = total(p.cells);
  const long long nodes = total(p.nodes), edges = total(p.edges), bedges = total(p.bedges);
  op_printf("mesh: %lld nodes, %lld cells, %lld edges, %lld boundary edges\n", nodes, p.total_cells, edges, bedges);
  fflush(stdout);

  declare_constants();
  declare_flow(p);
  if (!options.write_mesh_file.empty()) {
    write_hdf5_mesh(options.write_mesh_file.c_str());
    op_exit();
    return EXIT_SUCCESS;
  }
  const Checkpoints checkpoints(options.checkpoints, p.q, p.x, p.bedge_kind);
  const Pictures pictures(options.pictures, p.cell_nodes, p.x, p.q);
  op_partition("PARMETIS", "KWAY", p.cells, p.edge_cells, NULL);

  const double rms = march(p, run, checkpoints, pictures);
  if (!options.out_file.empty())
    op_print_dat_to_binfile(p.q, options.out_file.c_str());
  run.finish("rms", rms);
  op_exit();
}
