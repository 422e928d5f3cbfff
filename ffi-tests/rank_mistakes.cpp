// The last rank differs from the others in the way that test_mistakes.py names.
#include "support/mistake.h"

using mistake::is;

void pass_on(const double *from, double *to) { *to += *from; }
void reset(double *value) { *value = 1; }
void count(int *sum) { *sum += 1; }

static const int each = 4;
static op_set nodes, edges;
static op_map ends;
static op_dat x, y;

static op_dat zeros(op_set set, int dim, const char *type, int size, const char *name) {
  return op_decl_dat_char(set, dim, type, size, NULL, name);
}

// A ring, in which every rank's edges reach the next rank's nodes.
static void declare() {
  if (is("set-order")) edges = op_decl_set(each, "edges");
  nodes = op_decl_set(each, is("set-name") ? "points" : "nodes");
  if (!is("set-order")) edges = op_decl_set(each, "edges");
  if (is("extra-set")) op_decl_set(1, "extra");
  int entries[2 * each];
  for (int at = 0; at < 2 * each; ++at) entries[at] = (each * whole::rank() + (at + 1) / 2) % (each * whole::ranks());
  ends = op_decl_map(edges, nodes, 2, entries, "ends");
  if (!is("skipped-map")) op_decl_map(edges, is("map-target") ? edges : nodes, is("map-dim") ? 1 : 2, entries, is("map-name") ? "other" : "spare");
  if (is("dat-order")) zeros(nodes, 3, "int", 4, "marks");
  x = zeros(nodes, 1, "double", 8, "x");
  if (!is("skipped-dat")) zeros(is("dat-set") ? edges : nodes, is("dat-dim") ? 2 : 1, is("dat-type") ? "ll" : "double", is("dat-size") ? 4 : 8, is("dat-name") ? "r" : "q");
  y = zeros(nodes, 1, "double", 8, "y");
  if (!is("dat-order")) zeros(nodes, 3, "int", 4, "marks");
  if (is("extra-dat")) zeros(edges, 1, "double", 8, "extra");
}

static void exchange(op_dat from) {
  op_par_loop(reset, "reset", nodes, op_arg_dat(from, -1, OP_ID, from->dim, "double", OP_WRITE));
  op_par_loop(pass_on, "pass_on", edges, op_arg_dat(from, 1, ends, from->dim, "double", OP_READ), op_arg_dat(y, 0, ends, 1, "double", OP_INC));
}

static void use_temporary_dats() {
  const int dim = is("wider-temporary") ? 3 : is("narrower-temporary") ? 1 : 2;
  op_dat scratch = op_decl_dat_temp_char(nodes, dim, "double", 8, is("temporary-name") ? "other" : "scratch");
  exchange(scratch);
  op_free_dat_temp(scratch);
  if (!is("skipped-temporary")) op_free_dat_temp(op_decl_dat_temp_char(nodes, is("idle-temporary") ? 2 : 1, "double", 8, "idle"));
}

// These are no mistakes: ranks may ask for different ranges, and give a dat names of their own.
static void fetch() {
  double fetched[each] = {};
  const std::string name = "y of rank " + std::to_string(whole::rank());
  strcpy(const_cast<char *>(y->name), name.c_str());
  const int rows = whole::rank() % each + 1;
  op_fetch_data_idx(y, fetched, whole::rank(), whole::rank() + rows - 1);
  for (int at = 0; at < each; ++at) CHECK(fetched[at] == (at < rows ? 2 : 0));
  if (!is("skipped-fetch")) op_fetch_data(is("other-dat") ? x : y, fetched);
}

int main(int argc, char **argv) {
  mistake::words.assign(argv + 1, argv + argc);
  op_init(argc, argv, 0);
  declare();
  if (!mistake::has("unpartitioned") && !is("skipped-partition")) op_partition(is("partitioner") ? "BLOCK" : "RANDOM", "", is("partition-set") ? edges : nodes, NULL, NULL);
  if (is("early-exit")) return op_exit(), 0;
  exchange(x);
  if (is("late-map")) op_decl_map(op_decl_set(0, "none"), nodes, 1, NULL, "late");
  use_temporary_dats();
  if (is("lone-size")) op_get_size(nodes);
  fetch();
  int sum = 0;
  if (!is("skipped-reduction")) op_par_loop(count, "count", nodes, op_arg_gbl(&sum, 1, "int", OP_INC));
  if (is("extra-temporary")) op_decl_dat_temp_char(nodes, 1, "double", 8, "last");
  op_exit();
}
