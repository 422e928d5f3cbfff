// Declares a mesh of triangles: our own lattice, or one from a file.
#pragma once

#include <string>
#include <vector>

#include <op_lib_cpp.h>

#include "flags.h"
#include "triangles.h"

namespace app {

class TriangleSource {
public:
  explicit TriangleSource(int usual_side) : lattice{usual_side} {}

  // --size, --shuffle and --mesh, which set the members.
  std::vector<Flag> flags();

  Triangles lattice;
  std::string file; // used instead, unless it is empty

private:
  void note_choice(bool is_file);

  bool has_lattice_flag_ = false;
};

enum class InnerEdges { declared, left_out };

// Cells are anticlockwise. Going from an edge's second node to its first, its first cell is on the left.
struct TriangleMesh {
  op_set nodes, cells, edges, bedges;
  op_map cell_nodes, edge_nodes, edge_cells, bedge_nodes, bedge_cell;
  op_dat x;

  // Collective. Prints the counts, and stops the program on a mistake.
  void declare(const TriangleSource &source, InnerEdges inner_edges = InnerEdges::declared);
};

} // namespace app
