// One fused kernel holds loops whose device sources each bring something that another's could clash with: constants,
// tables, counts, captures, local arrays, a helper with C linkage, and copies of one structure.
#include <algorithm>
#include <vector>

#include <op_seq.h>

enum { NODES = 600, EDGES = 2 * NODES };

static int end_of(int edge, int slot) { return (edge + slot * (1 + edge / NODES)) % NODES; }
static double height_of(int node) { return node * 37 % 101; }

struct Pair {
  double low, high;
};

double scale;
int terms = 3;
std::vector<double> weights = {1, 2, 4, 8};
const double *offsets;

extern "C" inline double twice(double value) { return 2 * value; }

void start(const double *height, Pair *pair) { *pair = {*height, ::twice(*height) + scale}; }

void pull(const double *from, const double *to, const int *edge, double *on_from, double *on_to) {
  *on_from += *to * weights[*edge % 4];
  *on_to -= twice(*from) + offsets[*edge % 2];
}

void spread(const int *count, const double *pulled, Pair *pair) {
  double parts[*count];
  for (int part = 0; part < *count; part++) parts[part] = *pulled * offsets[part % 2];
  for (int part = 0; part < *count; part++) pair->low += parts[part];
}

void measure(const Pair *pair, double *pulled, double *sum) {
  double parts[terms];
  for (int part = 0; part < terms; part++) parts[part] = weights[part] * pair->low + scale;
  for (int part = 0; part < terms; part++) *sum += parts[part];
  *pulled = 0;
}

struct Totals {
  double sum, most;
};

static Totals on_arrays(int count, double factor) {
  std::vector<double> pulled(NODES);
  for (int edge = 0; edge < EDGES; edge++) {
    const int from = end_of(edge, 0), to = end_of(edge, 1);
    const double heights[] = {height_of(from), height_of(to)};
    pull(heights, heights + 1, &edge, &pulled[from], &pulled[to]);
  }
  Totals totals = {0, 0};
  for (int node = 0; node < NODES; node++) {
    const double height = height_of(node);
    Pair pair;
    start(&height, &pair);
    spread(&count, &pulled[node], &pair);
    measure(&pair, &pulled[node], &totals.sum);
    totals.most = std::max(totals.most, factor * pair.high);
  }
  return totals;
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  std::vector<int> entries;
  std::vector<double> heights;
  for (int at = 0; at < 2 * EDGES; at++) entries.push_back(end_of(at / 2, at % 2));
  for (int node = 0; node < NODES; node++) heights.push_back(height_of(node));
  const op_set nodes = op_decl_set(NODES, "nodes"), edges = op_decl_set(EDGES, "edges");
  const op_map ends = op_decl_map(edges, nodes, 2, entries.data(), "ends");
  const op_dat height = op_decl_dat(nodes, 1, "double", heights.data(), "height");
  const op_dat pulled = op_decl_dat_temp_char(nodes, 1, "double", sizeof(double), "pulled");
  const op_dat pairs = op_decl_dat_temp_char(nodes, 1, "Pair", sizeof(Pair), "pairs");
  const std::vector<double> table = {3, 5};
  offsets = table.data();
  for (int step = 0; step < 4; step++) {
    const int count = 2 + step / 2;
    const double factor = 1 + step;
    scale = weights[0] = step;
    double sum = 0, most = 0;
    op_par_loop(start, "start", nodes, op_arg_dat(height, -1, OP_ID, 1, "double", OP_READ),
                op_arg_dat(pairs, -1, OP_ID, 1, "Pair", OP_WRITE));
    op_par_loop(pull, "pull", edges, op_arg_dat(height, 0, ends, 1, "double", OP_READ),
                op_arg_dat(height, 1, ends, 1, "double", OP_READ), op_arg_idx(-1, OP_ID),
                op_arg_dat(pulled, 0, ends, 1, "double", OP_INC),
                op_arg_dat(pulled, 1, ends, 1, "double", OP_INC));
    op_par_loop(spread, "spread", nodes, op_arg_gbl(&count, 1, "int", OP_READ),
                op_arg_dat(pulled, -1, OP_ID, 1, "double", OP_READ), op_arg_dat(pairs, -1, OP_ID, 1, "Pair", OP_RW));
    op_par_loop(measure, "measure", nodes, op_arg_dat(pairs, -1, OP_ID, 1, "Pair", OP_READ),
                op_arg_dat(pulled, -1, OP_ID, 1, "double", OP_RW), op_arg_gbl(&sum, 1, "double", OP_INC));
    op_par_loop([factor](const Pair *pair, double *most) { *most = std::max(*most, factor * pair->high); }, "most",
                nodes, op_arg_dat(pairs, -1, OP_ID, 1, "Pair", OP_READ), op_arg_gbl(&most, 1, "double", OP_MAX));
    const Totals expected = on_arrays(count, factor);
    if (sum != expected.sum || most != expected.most) {
      printf("step %d has the wrong totals\n", step);
      return 1;
    }
  }
  op_exit();
}
