// Rank 1 ends its chains where the others do not, in the way that test_chain_ends.py names: `chain_ends WAY`.
#include "support/whole.h"

void put(double *to, const double *value) { *to = *value; }
void add_ends(const double *a, const double *b, double *to) { *to = *a + *b; }
void twice(double *at) { *at *= 2; }
void add_up(const double *value, double *sum) { *sum += *value; }
void grow_and_add(double *value, double *sum) { *sum += *value += 1; }

// A ring. Each rank but rank 1 has a wall, at the next one's first node.
static const int each = 6000;
static op_set nodes, edges, walls;
static op_map ends, wall_node;
static op_dat x, y, flux, wall_flux;

enum Way { alike, reads_at_once, skips_the_walls, uses_another_dat };

static op_dat zeros(op_set set, const char *name) { return op_decl_dat_char(set, 1, "double", 8, NULL, name); }
static op_arg own(op_dat dat, op_access access) { return op_arg_dat(dat, -1, OP_ID, 1, "double", access); }
static op_arg end_of(op_dat dat, int slot) { return op_arg_dat(dat, slot, ends, 1, "double", OP_READ); }

static void declare() {
  nodes = op_decl_set(each, "nodes");
  edges = op_decl_set(each, "edges");
  walls = op_decl_set(whole::rank() != 1, "walls");
  const int all = each * whole::ranks(), first = each * whole::rank();
  std::vector<int> entries;
  for (int at = 0; at < 2 * each; ++at) entries.push_back((first + (at + 1) / 2) % all);
  ends = op_decl_map(edges, nodes, 2, entries.data(), "ends");
  wall_node = op_decl_map(walls, nodes, 1, &entries.back(), "wall node");
  x = zeros(nodes, "x");
  y = zeros(nodes, "y");
  flux = zeros(edges, "flux");
  wall_flux = zeros(walls, "wall flux");
  op_partition("BLOCK", "", NULL, NULL, NULL);
}

// As one chain, this sends x and y together, then y again, and has one collective.
static void take_step(double value, Way way) {
  double first = 0, second = 0, third = 0, seen = 0, other = value + 1;
  op_par_loop(put, "put", nodes, own(x, OP_WRITE), op_arg_gbl(&value, 1, "double", OP_READ));
  op_par_loop(put, "put", nodes, own(y, OP_WRITE), op_arg_gbl(&other, 1, "double", OP_READ));
  op_par_loop(add_ends, "flux", edges, end_of(x, 0), end_of(x, 1), own(flux, OP_WRITE));
  if (way == reads_at_once) {
    op_par_loop(add_up, "sum", edges, own(flux, OP_READ), op_arg_gbl(&first, 1, "double", OP_INC));
    seen = first;
  } else {
    op_par_loop(add_up, "sum", edges, own(flux, OP_READ), op_arg_gbl(&first, 1, "double", OP_INC));
  }
  if (way != skips_the_walls) op_par_loop(twice, "twice", walls, own(wall_flux, OP_RW));
  op_par_loop(add_ends, "flux", edges, end_of(y, 0), end_of(y, 1), own(flux, OP_WRITE));
  op_par_loop(add_up, "sum", edges, own(flux, OP_READ), op_arg_gbl(&second, 1, "double", OP_INC));
  op_par_loop(twice, "twice", nodes, own(way == uses_another_dat ? x : y, OP_RW));
  op_par_loop(add_ends, "flux", edges, end_of(y, 0), end_of(y, 1), own(flux, OP_WRITE));
  op_par_loop(add_up, "sum", edges, own(flux, OP_READ), op_arg_gbl(&third, 1, "double", OP_INC));
  const double ends_in_all = 2.0 * each * whole::ranks();
  CHECK(first == value * ends_in_all && second == other * ends_in_all && third == 2 * second);
  CHECK(way != reads_at_once || seen == first);
}

// A GPU fuses the loops on x, and so runs the one between them before its turn. That reads a halo which it makes stale.
static void take_steps_at_the_walls(int steps) {
  for (int step = 1; step <= steps; ++step) {
    double sum = 0;
    op_par_loop(add_up, "add", walls, own(wall_flux, OP_READ), op_arg_dat(y, 0, wall_node, 1, "double", OP_INC));
    op_par_loop(twice, "twice", nodes, own(x, OP_RW));
    op_par_loop(grow_and_add, "grow", walls, own(wall_flux, OP_RW), op_arg_dat(y, 0, wall_node, 1, "double", OP_INC));
    op_par_loop(twice, "twice", nodes, own(x, OP_RW));
    op_par_loop(add_up, "sum", nodes, own(y, OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
    CHECK(sum == step * step * (whole::ranks() - 1));
  }
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  declare();
  const std::string name = whole::rank() == 1 ? argv[1] : "alike";
  const Way way = name == "reads-at-once" ? reads_at_once : name == "skips-the-walls" ? skips_the_walls
                : name == "uses-another-dat" ? uses_another_dat : alike;
  if (!strcmp(argv[1], "walls")) return take_steps_at_the_walls(4), op_exit(), 0;
  // By then the others have their plans, and share their collective.
  for (int step = 0; step < 40; ++step) take_step(step, step >= 30 ? way : alike);
  op_exit();
}
