// Prints all that a program can see of a shuffled mesh, which must not change when the library renumbers that unasked.
// On one rank, whatever depends on the order of elements is also compared with a plain loop.
#include <algorithm>
#include <climits>
#include <memory>
#include <numeric>
#include <random>

#include "lop2.h"
#include "op_hdf5.h"
#include "support/whole.h"

using namespace whole;
using Ints = std::vector<int>;

static int calls = 0;

void spread(const int *weight, const int *a, const int *b, int *sum_a, int *sum_b) {
  *sum_a += *weight * *b;
  *sum_b += *weight * *a;
}
void mix_indices(const int *own, const int *a, const int *b, int *out) {
  *out = int(sqrt(*own * 3.0 + *a * 5.0 + *b * 7.0) * 64 + sqrt(*a * 1.0 * *b));
}
void copy_index(const int *own, int *out) { *out = *own; }
void index_pair(const int **ends, int *out) { *out = *ends[0] * 3 + *ends[1]; }
void count_calls(const int *own, const int *value, int *out) { *out = calls++ * 7 + *own + *value; }
void carry(const int *value, int *so_far, int *out) { *out = *so_far = (*so_far * 3 + *value) % 1009; }
// It computes enough to get lanes.
inline void pick_peak(const int *weight, const int *name, double *sum, double *peak, int *where) {
  const double height = sqrt(1.0 + *weight % 5) / (2.0 + *weight % 5);
  *sum += floor(64 * height);
  if (height > *peak) {
    *peak = height;
    *where = *name;
  }
}

void pick(const int *value, const int *name, int *least, int *where, int *last) {
  if (*value < *least) *least = *value, *where = *name;
  if (*value == 3) *last = *name;
}
void assign(const int *from, int *to) { *to = *from; }
void add(const int *from, int *to) { *to += *from; }
void refuse(const int *value, const int *name, int *done) {
  if (*value == 5) throw *name;
  *done = 1;
}

static Ints shuffled(int count, unsigned seed) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(seed));
  return order;
}

static op_arg own(op_dat dat, op_access access) { return op_arg_dat(dat, -1, OP_ID, 1, "int", access); }
static op_arg via(op_dat dat, int slot, op_map map, op_access access) {
  return op_arg_dat(dat, slot, map, 1, "int", access);
}

static void show(const char *what, const Dat<int> &dat) {
  Ints all(dat.set.size);
  op_fetch_data_idx(dat.handle, all.data(), 0, dat.set.size - 1);
  unsigned hash = 0;
  for (int value : all) hash = hash * 31 + unsigned(value);
  op_printf("%s: %u\n", what, hash);
  if (ranks() == 1) dat.check();
}

// A periodic grid, whose nodes and edges are numbered at random.
struct Mesh {
  int side;
  Set nodes{side * side, "nodes"}, edges{2 * side * side, "edges"};
  Ints node_at = shuffled(nodes.size, 1), edge_at = shuffled(edges.size, 2);
  Map ends{edges, nodes, 2, "ends", [this](int edge, int slot) {
             const int place = edge_at[edge];
             return node_at[(place / 2 + slot * (place % 2 ? side : 1)) % nodes.size];
           }};
  Dat<int> value{nodes, 1, "int", "value"}, sum{nodes, 1, "int", "sum"};
  Dat<int> weight{edges, 1, "int", "weight"}, out{edges, 1, "int", "out"};

  explicit Mesh(int side) : side(side) {}

  void step() {
    op_par_loop(spread, "spread", edges.handle, own(weight.handle, OP_READ), via(value.handle, 0, ends.handle, OP_READ),
                via(value.handle, 1, ends.handle, OP_READ), via(sum.handle, 0, ends.handle, OP_INC),
                via(sum.handle, 1, ends.handle, OP_INC));
    for (int e = 0; e < edges.size; ++e) spread(weight[e], value[ends(e, 0)], value[ends(e, 1)], sum[ends(e, 0)], sum[ends(e, 1)]);
    sum.check();
  }

  void indices() {
    op_par_loop(mix_indices, "mix_indices", edges.handle, op_arg_idx(-1, OP_ID), op_arg_idx(0, ends.handle),
                op_arg_idx(1, ends.handle), own(out.handle, OP_WRITE));
    for (int e = 0; e < edges.size; ++e) mix_indices(&e, &ends.entries[2 * e], &ends.entries[2 * e + 1], out[e]);
    show("indices", out);
  }

  void hidden_state() {
    calls = 0;
    op_par_loop(count_calls, "count_calls", edges.handle, op_arg_idx(-1, OP_ID), via(value.handle, 1, ends.handle, OP_READ),
                own(out.handle, OP_WRITE));
    calls = 0;
    for (int e = 0; e < edges.size; ++e) count_calls(&e, value[ends(e, 1)], out[e]);
  }
};

static void loops(Mesh &m, op_dat name) {
  m.indices();
  op_par_loop(copy_index, "copy_index", m.edges.handle, op_arg_idx(-1, OP_ID), own(m.out.handle, OP_WRITE));
  std::iota(m.out.values.begin(), m.out.values.end(), 0);
  show("own index", m.out);
  op_par_loop(index_pair, "index_pair", m.edges.handle, op_arg_idx(-2, m.ends.handle), own(m.out.handle, OP_WRITE));
  for (int e = 0; e < m.edges.size; ++e) *m.out[e] = m.ends(e, 0) * 3 + m.ends(e, 1);
  show("vector index", m.out);
  m.hidden_state();
  show("hidden state", m.out);

  int least = INT_MAX, where = -1, last = -1, plain[] = {INT_MAX, -1, -1};
  op_par_loop(pick, "pick", m.edges.handle, own(m.weight.handle, OP_READ), own(name, OP_READ),
              op_arg_gbl(&least, 1, "int", OP_MIN), op_arg_info(&where, 1, "int", 2), op_arg_gbl(&last, 1, "int", OP_WRITE));
  for (int e = 0; e < m.edges.size; ++e) pick(m.weight[e], &e, plain, plain + 1, plain + 2);
  op_printf("ties: %d %d %d\n", least, where, last);
  CHECK(ranks() > 1 || (where == plain[1] && last == plain[2]));

  double sum = 0, peak = 0, plain_sum = 0, plain_peak = 0;
  op_par_loop(pick_peak, "pick_peak", m.edges.handle, own(m.weight.handle, OP_READ), own(name, OP_READ),
              op_arg_gbl(&sum, 1, "double", OP_INC), op_arg_gbl(&peak, 1, "double", OP_MAX), op_arg_info(&where, 1, "int", 3));
  for (int e = 0; e < m.edges.size; ++e) pick_peak(m.weight[e], &e, &plain_sum, &plain_peak, plain + 1);
  op_printf("peak: %d\n", where);
  CHECK(sum == plain_sum && peak == plain_peak && (ranks() > 1 || where == plain[1]));

  int thrown = -1, first = 0;
  try {
    op_par_loop(refuse, "refuse", m.edges.handle, own(m.weight.handle, OP_READ), own(name, OP_READ), own(m.out.handle, OP_RW));
  } catch (int element) {
    thrown = element;
  }
  while (*m.weight[first] != 5) *m.out[first++] = 1;
  op_printf("exception: %d\n", thrown);
  CHECK(ranks() > 1 || thrown == first);
  if (getenv("OMP_NUM_THREADS") == std::string("1")) show("elements that ran", m.out);

  if (ranks() > 1) return;
  int so_far = 1, expected = 1;
  op_par_loop(carry, "carry", m.edges.handle, own(m.weight.handle, OP_READ), op_arg_gbl(&so_far, 1, "int", OP_RW),
              own(m.out.handle, OP_WRITE));
  for (int e = 0; e < m.edges.size; ++e) carry(m.weight[e], &expected, m.out[e]);
  show("carried global", m.out);
}

static void files(Mesh &m) {
  Ints range(10);
  op_fetch_data_idx(m.sum.handle, range.data(), 100, 109);
  CHECK(std::equal(range.begin(), range.end(), m.sum[100]));
  op_print_dat_to_txtfile(m.sum.handle, "sum.txt");
  op_print_dat_to_binfile(m.weight.handle, "weight.bin");
  Dat<double> x(m.nodes, 2, "double", "x");
  lop2_vtk_write("mesh.vtu", 0, m.ends.handle, x.handle, {m.sum.handle, m.weight.handle});
}

// The sums are saved under one order, and loaded under the other.
static void hdf5(Mesh &m, const char *checkpoint_to_load) {
  op_dump_to_hdf5("mesh.h5");
  op_fetch_data_hdf5_file(m.sum.handle, "sum.h5");
  lop2_checkpoint_save("saved.h5", {m.sum.handle, m.weight.handle});
  const Ints saved = m.sum.values;
  m.step();
  lop2_checkpoint_load(checkpoint_to_load, {m.sum.handle, m.weight.handle});
  m.sum.values = saved;
  m.sum.check();
}

// Several ranks take no map after op_partition.
static void late_declarations(Mesh &m) {
  Dat<int> late(m.nodes, 1, "int", "late");
  show("late dat", late);
  if (ranks() > 1) return;
  Set probes(700, "probes");
  Map probed(probes, m.nodes, 1, "probed", [&](int probe, int) { return scramble(probe, m.nodes.size); });
  Dat<int> seen(probes, 1, "int", "seen");
  op_par_loop(assign, "probe", probes.handle, via(late.handle, 0, probed.handle, OP_READ), own(seen.handle, OP_WRITE));
  for (int p = 0; p < probes.size; ++p) *seen[p] = *late[probed(p, 0)];
  show("late map", seen);
}

// A dat that gets an old one's array starts at zero, whatever uses it first.
static void temporaries(Mesh &m) {
  for (int round = 0; round < 12; ++round) {
    op_dat dat = op_decl_dat_temp(m.nodes.handle, 1, "int", static_cast<int *>(NULL), "temporary");
    Ints expected(m.nodes.size), fetched(m.nodes.size);
    if (round % 3 == 0) {
      op_par_loop(add, "add", m.nodes.handle, own(m.value.handle, OP_READ), own(dat, OP_RW));
      expected = m.value.values;
    } else if (round % 3 == 1) {
      op_par_loop(add, "scatter", m.edges.handle, own(m.weight.handle, OP_READ), via(dat, 1, m.ends.handle, OP_INC));
      for (int e = 0; e < m.edges.size; ++e) expected[m.ends(e, 1)] += *m.weight[e];
    }
    op_fetch_data_idx(dat, fetched.data(), 0, m.nodes.size - 1);
    CHECK(fetched == expected);
    op_par_loop(add, "add", m.nodes.handle, own(m.sum.handle, OP_READ), own(dat, OP_RW));
    op_free_dat_temp(dat);
  }
}

static void overlay(Mesh &m) {
  Set some(m.nodes.size / 2, "some");
  Ints shown(some.size);
  op_fetch_data(op_decl_dat_overlay(some.handle, m.sum.handle), shown.data());
  CHECK(std::equal(shown.begin(), shown.end(), m.sum[0]));
}

// Of the edges that write one node, the last that was declared wins.
static void many_to_one(Mesh &m, op_dat name) {
  op_par_loop(assign, "last_edge", m.edges.handle, own(name, OP_READ), via(m.value.handle, 0, m.ends.handle, OP_WRITE));
  for (int e = 0; e < m.edges.size; ++e) *m.value[m.ends(e, 0)] = e;
  m.value.check();
}

static void shorten(Mesh &m) {
  m.edges.handle->size = m.edges.size = m.edges.count = 1000;
  m.step();
}

// Each stage runs a few loops, as a multigrid solver's set-up does.
static void stages() {
  std::vector<std::unique_ptr<Mesh>> levels;
  for (int level = 0; level < 6; ++level) {
    levels.push_back(std::make_unique<Mesh>(48));
    for (int loop = 0; loop < 3; ++loop) levels.back()->step();
  }
  for (int cycle = 0; cycle < 20; ++cycle)
    for (auto &level : levels) level->step();
  for (auto &level : levels) level->indices();
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  const std::string part = argv[1];
  Mesh m(72);
  Ints names(m.edges.count);
  std::iota(names.begin(), names.end(), m.edges.first);
  op_dat name = op_decl_dat(m.edges.handle, 1, "int", names.data(), "name");
  op_partition("PARMETIS", "KWAY", m.nodes.handle, m.ends.handle, NULL);
  m.step();

  if (part == "all") {
    files(m);
    if (argc > 2) hdf5(m, argv[2]);
    loops(m, name);
    late_declarations(m);
  }
  if (part == "bad-map") Map(m.edges, m.nodes, 1, "bad", [](int edge, int) { return edge == 17 ? 1 << 20 : 0; });
  if (part == "many-to-one") many_to_one(m, name);
  if (part == "temporaries") temporaries(m);
  if (part == "overlay") overlay(m);
  if (part == "shorten") shorten(m);
  if (part == "stages") stages();
  for (int loop = 0; part == "mostly-in-turn" && loop < 60; ++loop) m.hidden_state();
  m.step();
  if (part != "shorten") m.indices();
  op_exit();
}
