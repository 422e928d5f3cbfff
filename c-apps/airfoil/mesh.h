// The airfoil's own mesh of quadrilaterals.
#pragma once

#include <string>

#include "../common/mesh_file.h"

// A C-mesh around a NACA 0012 wing section: `along` cells on the wing and on each side of the wake, and
// `outward` layers of those.
struct Grid {
  int along = 100;
  int outward = 150;
  bool shuffled = false; // numbered at random, as an unordered mesher would
};

// These are collective, and stop the program on a mistake.
MeshPart make_mesh(const Grid &grid);
void write_mesh(const Grid &grid, const std::string &path);
