#include "options.h"

#include <climits>
#include <filesystem>

#include "../common/flags.h"
#include "../common/ranks.h"

namespace {

void parse_grid(const std::string &text, Grid &grid) {
  const std::size_t cross = text.find('x');
  if (cross == std::string::npos)
    throw app::Error("\"" + text + "\" is not of the form IxJ, such as 100x150");
  grid.along = app::positive_int(text.substr(0, cross));
  grid.outward = app::positive_int(text.substr(cross + 1));
  if (2 * (3.0 * grid.along + 1) * (grid.outward + 1.0) > INT_MAX)
    throw app::Error(text + " has too many edges for 32-bit indices");
}

// Neither need exist yet.
bool same_place(const std::string &a, const std::string &b) {
  std::error_code ignored;
  const auto place = [&](const std::string &path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return app::same_file(a, b) || (!place(a).empty() && place(a) == place(b));
}

void check_checkpoint_flags(const Options &options, bool has_period) {
  const std::string &file = options.checkpoints.file;
  if (file.empty() && (has_period || options.checkpoints.restart))
    throw app::Error(std::string(has_period ? "--every" : "--restart") + " needs --checkpoint FILE");
  if (file.empty())
    return;
  if (!options.write_mesh_file.empty())
    throw app::Error("--checkpoint cannot go with --write-mesh, which does not solve");
  if (app::same_file(options.mesh_file, file))
    throw app::Error("--checkpoint " + file + " would overwrite the mesh");
  if (!options.out_file.empty() && same_place(options.out_file, file))
    throw app::Error("--out " + options.out_file + " would overwrite the checkpoint");
}

void parse_picture_file(const std::string &file, PictureOptions &pictures) {
  const std::filesystem::path extension = std::filesystem::path(file).extension();
  if (extension != ".pvd" && extension != ".vtu")
    throw app::Error(file + " must end in .pvd, for a series, or in .vtu");
  pictures.file = file;
  pictures.is_series = extension == ".pvd";
}

void check_picture_flags(const Options &options, bool has_period) {
  const std::string &file = options.pictures.file;
  if (has_period && !options.pictures.is_series)
    throw app::Error("--vtk-every needs --vtk FILE.pvd");
  if (file.empty())
    return;
  if (!options.write_mesh_file.empty())
    throw app::Error("--vtk cannot go with --write-mesh, which does not solve");
  for (const std::string &other : {options.mesh_file, options.out_file, options.checkpoints.file})
    if (!other.empty() && same_place(other, file))
      throw app::Error("--vtk " + file + " would overwrite another of the run's files");
}

} // namespace

Options parse_options(int argc, char **argv) {
  Options options;
  bool sized = false;
  bool has_period = false;
  bool has_picture_period = false;
  using Value = const std::string &;
  options.schedule = app::parse_schedule(
      argc, argv, "Solves the 2-D Euler equations around a wing section.", 1000,
      {
          {"--mesh", "FILE", "read this mesh, text or .h5, instead of making one",
           [&](Value v) { options.mesh_file = v; }},
          {"--out", "FILE", "write q in the mesh's order: int32 cells, int32 4, then 4 doubles a cell",
           [&](Value v) { options.out_file = v; }},
          {"--grid", "IxJ", "make a mesh of 3*I*J cells (default 100x150; 400x600 is the standard one)",
           [&](Value v) {
             parse_grid(v, options.grid);
             sized = true;
           }},
          {"--shuffle", nullptr, "number that mesh at random", [&](Value) { options.grid.shuffled = true; }},
          {"--write-mesh", "FILE", "write that mesh, as text or .h5, instead of solving",
           [&](Value v) { options.write_mesh_file = v; }},
          {"--checkpoint", "FILE", "save the flow in this HDF5 file, now and then and at the end",
           [&](Value v) { options.checkpoints.file = v; }},
          {"--every", "N", "iterations between checkpoints (default 100)",
           [&](Value v) {
             options.checkpoints.every = app::positive_int(v);
             has_period = true;
           }},
          {"--restart", nullptr, "go on from the checkpoint, or start afresh if there is none yet",
           [&](Value) { options.checkpoints.restart = true; }},
          {"--vtk", "FILE", "write q for ParaView: a .pvd series, or the last flow as .vtu",
           [&](Value v) { parse_picture_file(v, options.pictures); }},
          {"--vtk-every", "N", "iterations between the steps of that series (default 100)",
           [&](Value v) {
             options.pictures.every = app::positive_int(v);
             has_picture_period = true;
           }},
      });

  app::together([&] {
    const bool writes_mesh = !options.write_mesh_file.empty();
    if (!options.mesh_file.empty() && (sized || options.grid.shuffled || writes_mesh))
      throw app::Error("--mesh cannot go with --grid, --shuffle or --write-mesh, which are for airfoil's own mesh");
    if (writes_mesh && !options.out_file.empty())
      throw app::Error("--out cannot go with --write-mesh, which does not solve");
    if (app::same_file(options.mesh_file, options.out_file))
      throw app::Error("--out " + options.out_file + " would overwrite the mesh");
    check_checkpoint_flags(options, has_period);
    check_picture_flags(options, has_picture_period);
  });
  for (const std::string &file : {options.out_file, options.checkpoints.file, options.pictures.file})
    if (!file.empty())
      app::require_writable(file);
  return options;
}
