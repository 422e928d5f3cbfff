// What the command line asks of airfoil.
#pragma once

#include <string>

#include "../common/run.h"
#include "mesh.h"

struct CheckpointOptions {
  std::string file; // empty: none are kept
  int every = 100;
  bool restart = false;
};

struct PictureOptions {
  std::string file; // empty: none are written
  bool is_series = false;
  int every = 100;
};

struct Options {
  std::string mesh_file; // empty: make `grid`
  Grid grid;
  app::Schedule schedule{};
  std::string out_file;
  std::string write_mesh_file;
  CheckpointOptions checkpoints;
  PictureOptions pictures;
};

// Whether a mesh file's name asks for HDF5 rather than text.
// Stops the program on a mistake. Collective.
Options parse_options(int argc, char **argv);
