// The files that the 2-D solvers take, as `lop2 mesh import` writes them.
#pragma once

#include <array>
#include <string>
#include <vector>

struct MeshCounts {
  int nodes;
  int cells;
  int edges;
  int bedges;
};

// One rank's rows of a mesh. Entries are global indices from 0.
struct MeshPart {
  MeshCounts total{};
  std::vector<double> x;        // 2 per node
  std::vector<int> cell_nodes;  // 4 per cell; a triangle repeats its last
  std::vector<int> edge_nodes;  // 2 per edge
  std::vector<int> edge_cells;  // 2 per edge
  std::vector<int> bedge_nodes; // 2 per boundary edge
  std::vector<int> bedge_cell;  // 1 per boundary edge
  std::vector<int> bedge_kind;  // 1 for a wall, 2 for the far field

  // Each takes a row as the mesh file has it.
  void add_node(const std::array<double, 2> &row) { x.insert(x.end(), row.begin(), row.end()); }
  void add_cell(const std::array<int, 4> &row) { cell_nodes.insert(cell_nodes.end(), row.begin(), row.end()); }
  void add_edge(const std::array<int, 4> &row) {
    edge_nodes.insert(edge_nodes.end(), {row[0], row[1]});
    edge_cells.insert(edge_cells.end(), {row[2], row[3]});
  }
  void add_bedge(const std::array<int, 4> &row) {
    bedge_nodes.insert(bedge_nodes.end(), {row[0], row[1]});
    bedge_cell.push_back(row[2]);
    bedge_kind.push_back(row[3]);
  }

  // Reserves so many rows of the large tables.
  void reserve(std::size_t nodes, std::size_t cells, std::size_t edges) {
    x.reserve(2 * nodes);
    cell_nodes.reserve(4 * cells);
    edge_nodes.reserve(2 * edges);
    edge_cells.reserve(2 * edges);
  }
};

// Reads the text format. Collective, and stops the program on a mistake.
MeshPart read_mesh(const std::string &path);

// By its name.
bool is_hdf5(const std::string &path);
