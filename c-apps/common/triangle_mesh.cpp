#include "triangle_mesh.h"

#include <op_hdf5.h>

#include "declare.h"
#include "mesh_file.h"

namespace app {
namespace {

std::array<int, 2> reversed(std::array<int, 2> nodes) { return {nodes[1], nodes[0]}; }

void make_lattice(TriangleMesh &m, const Triangles &lattice, bool has_edges) {
  const Set nodes = declare_set(lattice.nodes(), lattice.shuffled, "nodes");
  const Set cells = declare_set(lattice.cells(), lattice.shuffled, "cells");
  const Set bedges = declare_set(lattice.boundary_edges(), lattice.shuffled, "bedges");
  m.nodes = nodes.handle;
  m.cells = cells.handle;
  m.bedges = bedges.handle;
  m.cell_nodes = declare_map(cells, nodes, "pcell", [&](int cell) { return lattice.corners(cell); });
  if (has_edges) {
    const Set edges = declare_set(lattice.inner_edges(), lattice.shuffled, "edges");
    m.edges = edges.handle;
    m.edge_nodes =
        declare_map(edges, nodes, "pedge", [&](int edge) { return reversed(lattice.inner_edge(edge).nodes); });
    m.edge_cells = declare_map(edges, cells, "pecell", [&](int edge) { return lattice.inner_edge(edge).cells; });
  }
  m.bedge_nodes =
      declare_map(bedges, nodes, "pbedge", [&](int edge) { return reversed(lattice.boundary_edge(edge).nodes); });
  m.bedge_cell =
      declare_map(bedges, cells, "pbecell", [&](int edge) { return std::array{lattice.boundary_edge(edge).cells[0]}; });
  m.x = declare_dat(nodes, "p_x", [&](int node) { return lattice.position(node); });
}

// OP2 copies what is declared, so each table is freed as soon as it has been. A rank with no rows still needs an array.
op_map hand_over(op_set from, op_set to, int dim, std::vector<int> entries, const char *name) {
  int none = 0;
  return op_decl_map(from, to, dim, entries.empty() ? &none : entries.data(), name);
}

// The text format has four nodes for each cell.
std::vector<int> corners_of_triangles(std::vector<int> rows, int first_cell, const std::string &file) {
  const std::size_t cells = rows.size() / 4;
  together([&] {
    for (std::size_t cell = 0; cell < cells; cell++) {
      if (rows[4 * cell + 3] != rows[4 * cell + 2])
        throw Error(file + " is not a mesh of triangles: cell " + std::to_string(first_cell + cell) +
                    " has four nodes");
      for (int corner = 0; corner < 3; corner++)
        rows[3 * cell + corner] = rows[4 * cell + corner];
    }
  });
  rows.resize(3 * cells);
  return rows;
}

void read_text(TriangleMesh &m, const std::string &file, bool has_edges) {
  MeshPart part = read_mesh(file);
  m.nodes = op_decl_set(my_rows(part.total.nodes).count(), "nodes");
  m.cells = op_decl_set(my_rows(part.total.cells).count(), "cells");
  m.bedges = op_decl_set(my_rows(part.total.bedges).count(), "bedges");
  const int first_cell = my_rows(part.total.cells).begin;
  m.cell_nodes =
      hand_over(m.cells, m.nodes, 3, corners_of_triangles(std::move(part.cell_nodes), first_cell, file), "pcell");
  if (has_edges) {
    m.edges = op_decl_set(my_rows(part.total.edges).count(), "edges");
    m.edge_nodes = hand_over(m.edges, m.nodes, 2, std::move(part.edge_nodes), "pedge");
    m.edge_cells = hand_over(m.edges, m.cells, 2, std::move(part.edge_cells), "pecell");
  }
  m.bedge_nodes = hand_over(m.bedges, m.nodes, 2, std::move(part.bedge_nodes), "pbedge");
  m.bedge_cell = hand_over(m.bedges, m.cells, 1, std::move(part.bedge_cell), "pbecell");
  double none = 0.0;
  m.x = op_decl_dat(m.nodes, 2, "double", part.x.empty() ? &none : part.x.data(), "p_x");
}

void read_hdf5(TriangleMesh &m, const char *file, bool has_edges) {
  const auto required = [file](auto handle, const char *name) {
    together([&] {
      if (!handle)
        throw Error(std::string(file) + " is not a mesh of triangles: it has no dataset \"" + name + "\"");
    });
    return handle;
  };
  const auto map = [&](op_set from, op_set to, int dim, const char *name) {
    return required(op_decl_map_hdf5(from, to, dim, file, name), name);
  };
  m.nodes = op_decl_set_hdf5(file, "nodes");
  m.cells = op_decl_set_hdf5(file, "cells");
  m.bedges = op_decl_set_hdf5(file, "bedges");
  m.cell_nodes = map(m.cells, m.nodes, 3, "pcell");
  if (has_edges) {
    m.edges = op_decl_set_hdf5(file, "edges");
    m.edge_nodes = map(m.edges, m.nodes, 2, "pedge");
    m.edge_cells = map(m.edges, m.cells, 2, "pecell");
  }
  m.bedge_nodes = map(m.bedges, m.nodes, 2, "pbedge");
  m.bedge_cell = map(m.bedges, m.cells, 1, "pbecell");
  m.x = required(op_decl_dat_hdf5(m.nodes, 2, "double", file, "p_x"), "p_x");
}

} // namespace

void TriangleSource::note_choice(bool is_file) {
  has_lattice_flag_ |= !is_file;
  if (has_lattice_flag_ && !file.empty())
    throw Error("--mesh cannot go with --size or --shuffle, which are for the solver's own mesh");
}

std::vector<Flag> TriangleSource::flags() {
  // OP2 counts the entries of a map in an int.
  static constexpr int largest_side = 18000;
  using Value = const std::string &;
  return {{"--mesh", "FILE", "read these triangles, text or .h5, and fit them into the unit square",
           [this](Value v) {
             file = v;
             note_choice(true);
           }},
          {"--size", "N", "make a mesh of N*N nodes and 2*(N-1)*(N-1) triangles",
           [this](Value v) {
             lattice.side = int_between(v, 3, largest_side);
             note_choice(false);
           }},
          {"--shuffle", nullptr, "number that mesh at random", [this](Value) {
             lattice.shuffled = true;
             note_choice(false);
           }}};
}

void TriangleMesh::declare(const TriangleSource &source, InnerEdges inner_edges) {
  const bool has_edges = inner_edges == InnerEdges::declared;
  if (source.file.empty())
    make_lattice(*this, source.lattice, has_edges);
  else if (is_hdf5(source.file))
    read_hdf5(*this, source.file.c_str(), has_edges);
  else
    read_text(*this, source.file, has_edges);
  const auto node_count = static_cast<long long>(op_get_size(nodes));
  const auto cell_count = static_cast<long long>(op_get_size(cells));
  op_printf("mesh: %lld nodes, %lld cells\n", node_count, cell_count);
}

} // namespace app
