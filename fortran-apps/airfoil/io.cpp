// Gives the Fortran airfoil the command line, meshes, clock, checkpoints, pictures and output of the C++ one.
// airfoil_io.F90 is the other side.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include <op_lib_cpp.h>

#include "../../c-apps/airfoil/checkpoints.h"
#include "../../c-apps/airfoil/options.h"
#include "../../c-apps/airfoil/pictures.h"
#include "../../c-apps/common/ranks.h"

namespace {

Options options;
MeshPart mesh;
std::optional<app::Run> run;
std::optional<Checkpoints> checkpoints;
std::optional<Pictures> pictures;

struct Text {
  const char *start;
  int length;
};

Text text_of(const std::string &text) { return {text.data(), int(text.size())}; }

} // namespace

extern "C" {

struct airfoil_request {
  Text hdf5_mesh, hdf5_to_write, out_file;
};

struct airfoil_mesh {
  int nodes, cells, edges, bedges;
  double *x;
  int *cell_nodes, *edge_nodes, *edge_cells, *bedge_nodes, *bedge_cell, *bedge_kind;
};

// `words` has `argc` strings, one after another. A run that only writes a text mesh ends here.
void airfoil_start(int argc, char *words, airfoil_request *request) {
  std::vector<char *> list;
  for (int n = 0; n < argc; n++, words += std::strlen(words) + 1) list.push_back(words);
  list.push_back(nullptr);
  char **argv = list.data();
  app::start("airfoil", &argc, &argv);
  options = parse_options(argc, argv);
  if (!options.write_mesh_file.empty() && !is_hdf5(options.write_mesh_file)) {
    write_mesh(options.grid, options.write_mesh_file);
    app::stop(EXIT_SUCCESS);
  }
  const Text hdf5_mesh = is_hdf5(options.mesh_file) ? text_of(options.mesh_file) : Text{"", 0};
  *request = {hdf5_mesh, text_of(options.write_mesh_file), text_of(options.out_file)};
}

// This rank's rows, which last until airfoil_free_mesh.
void airfoil_load_mesh(airfoil_mesh *part) {
  mesh = options.mesh_file.empty() ? make_mesh(options.grid) : read_mesh(options.mesh_file);
  const auto mine = [](int total) { return app::my_rows(total).count(); };
  *part = {mine(mesh.total.nodes),  mine(mesh.total.cells), mine(mesh.total.edges), mine(mesh.total.bedges),
           mesh.x.data(),           mesh.cell_nodes.data(), mesh.edge_nodes.data(), mesh.edge_cells.data(),
           mesh.bedge_nodes.data(), mesh.bedge_cell.data(), mesh.bedge_kind.data()};
}

void airfoil_free_mesh() { mesh = MeshPart(); }

void airfoil_require(bool holds, const char *problem) { app::require(holds, problem); }

void airfoil_start_clock() { run.emplace("airfoil", options.schedule); }

void airfoil_plan_checkpoints(op_dat q, op_dat x, op_dat bedge_kind) {
  checkpoints.emplace(options.checkpoints, q, x, bedge_kind);
}

void airfoil_plan_pictures(op_map cell_nodes, op_dat x, op_dat q) { pictures.emplace(options.pictures, cell_nodes, x, q); }

double airfoil_restore() {
  const double rms = checkpoints->restore(*run);
  pictures->begin(*run);
  return rms;
}

bool airfoil_next_iteration() { return run->next(); }

void airfoil_save_if_due(double rms) {
  pictures->write_if_due(*run);
  checkpoints->save_if_due(*run, rms);
}

void airfoil_report(double rms, double largest_change, int cell) {
  const int report_every = 100;
  if (!run->is_due(report_every)) return;
  app::require(std::isfinite(rms), "the flow is not finite by iteration " + std::to_string(run->iteration()) +
                                       "; look for collapsed cells or misdirected edges in the mesh");
  op_printf("iteration %5d: rms %.5e, largest change %.5e in cell %d\n", run->iteration(), rms, largest_change, cell);
  std::fflush(stdout);
}

void airfoil_finish(double rms) { run->finish("rms", rms); }
}
