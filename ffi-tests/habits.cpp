// What real programs do with the structures and with MPI, and must go on being able to. test_habits.py names the habit.
#include <algorithm>
#include <deque>

#include "support/whole.h"

using whole::Dat;
using whole::Grid;

void pass_on(const double *from, double *to) { *to += *from; }
void double_it(double *value) { *value *= 2; }
void add_long(ll *value) { *value += 1ll << 40; }

void check_passing(const whole::Set &edges, const whole::Map &ends, Dat<double> &x, Dat<double> &y) {
  op_par_loop(pass_on, "pass_on", edges.handle, op_arg_dat(x.handle, 0, ends.handle, 1, "double", OP_READ),
              op_arg_dat(y.handle, 1, ends.handle, 1, "double", OP_INC));
  for (int e = 0; e < edges.size; ++e) pass_on(x[ends(e, 0)], y[ends(e, 1)]);
  y.check();
}

void double_all(const whole::Set &set, op_dat dat) {
  op_par_loop(double_it, "double_it", set.handle, op_arg_dat(dat, -1, OP_ID, 1, "double", OP_RW));
}

struct Problem : Grid {
  Dat<double> x{nodes, 1, "double", "x"}, y{nodes, 1, "double", "y"};
  void partition() { op_partition("PTSCOTCH", "KWAY", NULL, ends.handle, NULL); }
  void check() { check_passing(edges, ends, x, y); }
};

void solve() {
  Problem p;
  p.partition();
  p.check();
}

void permute_a_map() {
  Problem p;
  p.partition();
  for (int e = 0; e < p.edges.handle->size + p.edges.handle->exec_size; ++e) std::swap(p.ends.handle->map[2 * e], p.ends.handle->map[2 * e + 1]);
  for (int e = 0; e < p.edges.size; ++e) std::swap(p.ends.entries[2 * e], p.ends.entries[2 * e + 1]);
  p.check();
}

// Each level of a multigrid solver has the same names, which it then changes.
void reuse_and_change_names() {
  Problem fine, coarse;
  fine.x.handle->name = "replaced";
  strcpy(const_cast<char *>(fine.y.handle->name), "written into a longer name");
  free(const_cast<char *>(coarse.x.handle->name));
  coarse.x.handle->name = "freed and replaced";
  op_partition("", "", NULL, NULL, NULL);
  op_partition("BLOCK", "ANY", NULL, NULL, NULL);
  fine.check(), coarse.check();

  CHECK(OP_set_index == 4 && OP_set_list[2] == coarse.nodes.handle && OP_map_index == 2 && OP_map_list[1] == coarse.ends.handle);
  std::vector<op_dat> listed;
  op_dat_entry *entry;
  TAILQ_FOREACH(entry, &OP_dat_list, entries) listed.push_back(entry->dat);
  CHECK((listed == std::vector<op_dat>{fine.x.handle, fine.y.handle, coarse.x.handle, coarse.y.handle}));
}

// NULL data, an "int" dat with 8-byte values, and a temporary dat that is there before the partition.
void declare_loosely() {
  Problem p;
  op_dat wide = op_decl_dat_char(p.nodes.handle, 1, "int", sizeof(ll), NULL, "wide");
  op_dat early = op_decl_dat_temp(p.nodes.handle, 1, "double", static_cast<double *>(NULL), "early");
  p.partition();
  op_par_loop(add_long, "add_long", p.nodes.handle, op_arg_dat(wide, -1, OP_ID, 1, "int", OP_RW));
  std::vector<ll> fetched(p.nodes.count);
  op_fetch_data(wide, fetched.data());
  CHECK(std::count(fetched.begin(), fetched.end(), 1ll << 40) == p.nodes.count);
  p.y.handle = early;
  std::fill(p.y.values.begin(), p.y.values.end(), 0);
  p.check();
}

// Halos appear by themselves at the first loop, and make way for more declarations and for the partition.
void declare_after_a_loop() {
  Problem p;
  p.check();
  Dat<double> late(p.nodes, 1, "double", "late");
  Dat<double> on_edges(p.edges, 1, "double", "on_edges");
  on_edges.check();
  check_passing(p.edges, p.ends, late, p.y);
  whole::Set links(300, "links");
  whole::Map far(links, p.nodes, 2, "far", [](int row, int slot) { return whole::scramble(2 * row + slot, 1900); });
  check_passing(links, far, p.y, late);
  p.partition();
  check_passing(links, far, late, p.y);
  on_edges.check();
}

// Each new map makes ranks give up their local tables, and its own may then get the address of one of those.
void declare_maps_between_loops() {
  Problem p;
  std::deque<whole::Set> sets;
  std::deque<whole::Map> maps;
  for (int rows = 300; rows < 4000; rows += 300) {
    p.check();
    sets.emplace_back(rows, "links");
    maps.emplace_back(sets.back(), p.nodes, 2, "far", [](int row, int slot) { return whole::scramble(2 * row + slot, 1900); });
  }
  check_passing(sets.front(), maps.front(), p.x, p.y);
}

void one_based_long_maps() {
  Grid grid;
  whole::Map ends = grid.ends;
  std::vector<idx_g_t> entries(ends.entries.begin(), ends.entries.end());
  for (idx_g_t &entry : entries) entry += 1;
  OP_maps_base_index = 1;
  ends.handle = op_decl_map_long(grid.edges.handle, grid.nodes.handle, 2, entries.data() + 2 * grid.edges.first, "long");
  Dat<double> x(grid.nodes, 1, "double", "x"), y(grid.nodes, 1, "double", "y");
  op_partition("KAHIP", "KWAY", NULL, ends.handle, NULL);
  check_passing(grid.edges, ends, x, y);
}

void overlay() {
  whole::Set all(900, "all");
  Dat<double> x(all, 1, "double", "x");
  op_dat front = op_decl_dat_overlay(op_decl_set(all.count / 2, "front"), x.handle);
  op_partition("", "", NULL, NULL, NULL);
  CHECK(front->data == x.handle->data && front->data_d == x.handle->data_d);
  double_all(all, x.handle);
  op_par_loop(double_it, "double_it", front->set, op_arg_dat(front, -1, OP_ID, 1, "double", OP_RW));
  for (int n = 0; n < all.count; ++n) *x[all.first + n] *= n < all.count / 2 ? 4 : 2;
  x.check();
}

void dump() {
  Problem p;
  p.partition();
  p.check();
  op_print_dat_to_txtfile(p.y.handle, "y.txt");
  op_print_dat_to_binfile(p.y.handle, "y.bin");
  FILE *text = fopen("y.txt", "r"), *binary = fopen("y.bin", "rb");
  int header[2];
  char line[64], expected[64];
  CHECK(fgets(line, sizeof line, text) && strcmp(line, "1936 1\n") == 0);
  CHECK(fread(header, sizeof(int), 2, binary) == 2 && header[0] == 1936 && header[1] == 1);
  for (double value : p.y.values) {
    snprintf(expected, sizeof expected, " %+2.15lE\n", value);
    double stored;
    CHECK(fgets(line, sizeof line, text) && strcmp(line, expected) == 0 && fread(&stored, 8, 1, binary) == 1 && stored == value);
  }
  CHECK(fgetc(text) == EOF && fgetc(binary) == EOF);
  fclose(text), fclose(binary);
}

#ifdef USE_MPI
// The lists say what is exchanged: each owner's values arrive in their order.
void exchange_by_hand() {
  Problem p;
  p.partition();
  op_halo_create();
  const op_set nodes = p.nodes.handle, edges = p.edges.handle;
  const halo_list imports = OP_import_nonexec_list[nodes->index], exports = OP_export_exec_list[edges->index];
  CHECK(imports->size == nodes->nonexec_size && OP_import_exec_list[edges->index]->size == edges->exec_size);
  for (int at = 0; at < exports->size; ++at) CHECK(exports->list[at] >= edges->core_size && exports->list[at] < edges->size);
  for (int at = 0; at < 2 * edges->core_size; ++at) CHECK(p.ends.handle->map[at] < nodes->size);

  double *x = reinterpret_cast<double *>(p.x.handle->data);
  for (int n = 0; n < nodes->size; ++n) x[n] = whole::rank() * 10000 + n;
  p.x.handle->dirtybit = p.x.handle->dirty_hd = 1;
  op_arg direct = op_arg_dat(p.x.handle, -1, OP_ID, 1, "double", OP_READ);
  op_exchange_halo(&direct, 0);
  CHECK(direct.sent == 0 && p.x.handle->dirtybit == 1);
  op_exchange_halo(&direct, 1);
  CHECK(direct.sent == 1 && p.x.handle->dirtybit == 0);
  op_wait_all(&direct);
  CHECK(direct.sent == 2);
  for (int from = 0; from < imports->ranks_size; ++from)
    for (int at = imports->disps[from]; at < imports->disps[from] + imports->sizes[from]; ++at)
      CHECK(x[nodes->size + at] == imports->ranks[from] * 10000 + imports->list[at]);
}

// With one GPU and OP_HYBRID_BALANCE=4, the first rank takes that GPU and four shares of the mesh.
void hybrid() {
  Problem p;
  p.partition();
  p.check();
  const bool first = whole::rank() == 0;
  const double shares = double(p.nodes.handle->size) / p.nodes.size * (3 + whole::ranks());
  CHECK(OP_hybrid_gpu == first && (p.y.handle->data_d != NULL) == first && fabs(shares - (first ? 4 : 1)) < 0.15);
}

bool manages_mpi(const std::string &habit, int argc, char **argv) {
  if (habit != "finalize-before" && habit != "finalize-after" && habit != "never-finalize" && habit != "split") return false;
  MPI_Init(&argc, &argv);
  if (habit == "split") {
    int world_rank;
    MPI_Comm half;
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &half);
    op_mpi_init(argc, argv, 1, MPI_Comm_c2f(MPI_COMM_WORLD), MPI_Comm_c2f(half));
    CHECK(whole::rank() == world_rank / 2 && OP_MPI_GLOBAL == MPI_COMM_WORLD);
    // The halves do different amounts of work, so nothing may wait for the other.
    if (world_rank % 2) CHECK(op_get_size(op_decl_set(1, "extra")) == whole::ranks());
  } else {
    op_init(argc, argv, 1);
  }
  solve();
  if (habit == "finalize-before") MPI_Finalize();
  op_exit();
  if (habit == "finalize-after" || habit == "split") MPI_Finalize();
  return true;
}
#endif

int main(int argc, char **argv) {
  const std::string habit = argv[1];
#ifdef USE_MPI
  if (manages_mpi(habit, argc, argv)) return 0;
#endif
  op_init(argc, argv, 1);
  if (habit == "permute-a-map") permute_a_map();
  else if (habit == "names") reuse_and_change_names();
  else if (habit == "declare-loosely") declare_loosely();
  else if (habit == "declare-after-a-loop") declare_after_a_loop();
  else if (habit == "declare-maps-between-loops") declare_maps_between_loops();
  else if (habit == "one-based-long-maps") one_based_long_maps();
  else if (habit == "overlay") overlay();
  else if (habit == "dump") dump();
#ifdef USE_MPI
  else if (habit == "exchange-by-hand") exchange_by_hand();
  else if (habit == "hybrid") hybrid();
#endif
  else CHECK(!"the habit is known");
  op_exit();
}
