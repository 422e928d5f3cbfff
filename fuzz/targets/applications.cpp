// The applications' text mesh reader and their flags. An input that starts with '-' is arguments, one to a line, and
// any other is a mesh file.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "../../c-apps/common/flags.h"
#include "../../c-apps/common/mesh_file.h"
#include "../../c-apps/common/ranks.h"

// In place of ranks.cpp, which ends the process at a mistake: one rank, which throws.
namespace app {
void stop(int) { throw Error("stopped"); }
bool is_root() { return false; }
int rank_count() { return 1; }
Rows my_rows(int total) { return {0, total}; }
void together(const std::function<void()> &step) { step(); }
} // namespace app

namespace {

void require(bool holds) {
  if (!holds)
    std::abort();
}

void require_table(const std::vector<int> &table, std::size_t rows, std::size_t dim, int targets) {
  require(table.size() == rows * dim);
  require(std::all_of(table.begin(), table.end(), [&](int entry) { return entry >= 0 && entry < targets; }));
}

// A mesh that is accepted must be safe to declare.
void read_as_mesh(const std::string &text) {
  static const int file = memfd_create("mesh", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size()));
  const MeshPart mesh = read_mesh("/proc/self/fd/" + std::to_string(file));
  const MeshCounts &total = mesh.total;
  require(mesh.x.size() == 2 * static_cast<std::size_t>(total.nodes));
  require_table(mesh.cell_nodes, total.cells, 4, total.nodes);
  require_table(mesh.edge_nodes, total.edges, 2, total.nodes);
  require_table(mesh.edge_cells, total.edges, 2, total.cells);
  require_table(mesh.bedge_nodes, total.bedges, 2, total.nodes);
  require_table(mesh.bedge_cell, total.bedges, 1, total.cells);
}

void read_as_flags(const std::string &text) {
  std::vector<std::string> words{"program"};
  std::istringstream lines(text);
  for (std::string word; std::getline(lines, word);)
    words.push_back(word);
  std::vector<char *> argv;
  for (std::string &word : words)
    argv.push_back(word.data());
  using Value = const std::string &;
  app::parse_flags(static_cast<int>(argv.size()), argv.data(), "",
                   {{"--iters", "N", "", [](Value v) { require(app::positive_int(v) > 0); }},
                    {"--level", "N", "", [](Value v) { require(std::abs(app::int_between(v, -9, 9)) <= 9); }},
                    {"--out", "FILE", "", [](Value v) { require(!v.empty()); }},
                    {"--shuffle", nullptr, "", [](Value v) { require(v.empty()); }}});
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t *bytes, std::size_t count) {
  const std::string text(bytes, bytes + count);
  try {
    (text[0] == '-' ? read_as_flags : read_as_mesh)(text);
  } catch (const app::Error &) {
    // A refusal in words is the right answer to bad input.
  }
  return 0;
}
