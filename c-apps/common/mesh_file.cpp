// The text format: the four counts, then a line for each node, cell, edge and boundary edge.
#include "mesh_file.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <optional>

#include "ranks.h"
#include "row_reader.h"

namespace {

MeshCounts read_counts(app::RowReader &file) {
  if (!file.next_row())
    file.fail("the file is empty");
  file.expect_fields(4, "the counts of nodes, cells, edges and boundary edges");
  return {file.integer("node count", 1, INT_MAX), file.integer("cell count", 1, INT_MAX),
          file.integer("edge count", 0, INT_MAX), file.integer("boundary edge count", 0, INT_MAX)};
}

// Passes over a table of `total` rows, and calls `parse_row` for those of this rank.
template <class Parse> void read_table(app::RowReader &file, const char *name, int total, Parse parse_row) {
  app::together([&] {
    const app::Rows mine = app::my_rows(total);
    for (int row = 0; row < total; ++row) {
      if (!file.next_row())
        file.fail("the file is cut short: it ends after " + std::to_string(row) + " of the " +
                  std::to_string(total) + " " + name + " that its first line promises");
      if (row >= mine.begin && row < mine.end)
        parse_row();
    }
  });
}

void read_tables(app::RowReader &file, MeshPart &mesh) {
  const auto node = [&] { return file.integer("node", 0, mesh.total.nodes - 1); };
  const auto cell = [&] { return file.integer("cell", 0, mesh.total.cells - 1); };
  read_table(file, "nodes", mesh.total.nodes, [&] {
    file.expect_fields(2, "a node's x and y");
    mesh.add_node({file.real("x"), file.real("y")});
  });
  read_table(file, "cells", mesh.total.cells, [&] {
    file.expect_fields(4, "a cell's nodes");
    mesh.add_cell({node(), node(), node(), node()});
  });
  read_table(file, "edges", mesh.total.edges, [&] {
    file.expect_fields(4, "an edge's two nodes and two cells");
    mesh.add_edge({node(), node(), cell(), cell()});
  });
  read_table(file, "boundary edges", mesh.total.bedges, [&] {
    file.expect_fields(4, "a boundary edge's two nodes, cell and kind");
    mesh.add_bedge({node(), node(), cell(), file.integer("boundary kind", 1, 2)});
  });
}

} // namespace

bool is_hdf5(const std::string &path) {
  const std::filesystem::path extension = std::filesystem::path(path).extension();
  return extension == ".h5" || extension == ".hdf5";
}

MeshPart read_mesh(const std::string &path) {
  std::optional<app::RowReader> file;
  MeshPart mesh;
  app::together([&] {
    file.emplace(path);
    mesh.total = read_counts(*file);
    const auto capacity = [&](int total, int fields) {
      return std::min<std::int64_t>(app::my_rows(total).count(), file->most_rows(fields));
    };
    mesh.reserve(capacity(mesh.total.nodes, 2), capacity(mesh.total.cells, 4), capacity(mesh.total.edges, 4));
  });
  read_tables(*file, mesh);
  app::together([&] {
    if (file->next_row())
      file->fail("the file has more rows than its first line promises");
  });
  return mesh;
}
