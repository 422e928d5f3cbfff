// Rows and globals too long for a GPU thread's stack, against plain loops: `long_rows [LENGTH]`.
// test_long_rows.py runs it in the other modes.
#include "support/whole.h"

using namespace whole;

namespace {

constexpr int BINS = 10000, FAR = BINS - 1;
int length = 10000;

void count(const int *key, double *bins) { bins[*key * 499 % BINS] += 1, bins[BINS - 1] += 2; }

// Short rows beside long reductions. Each element offers a value of its own to a few minima.
void survey(const int *key, const int *number, const double *table, double *sums, int *least, int *where, float *load,
            double *seen) {
  for (int bin = *key; bin < length; bin += length / 3) {
    sums[bin] += table[length - 1 - bin];
    const int offer = (*number * 37 + bin) % 1009;
    if (offer < least[bin]) least[bin] = offer, where[bin] = *number;
  }
  *load += float(*key);
  seen[0] = table[*key], seen[1] = table[length - 1];
}

void extremes(const int *key, const int *number, double *scratch, double *most, int *marks, ll *total) {
  scratch[FAR] = *number + *key;
  const int bin = length - 1 - *key;
  if (scratch[FAR] > most[bin]) most[bin] = scratch[FAR];
  marks[bin] = *key + 1;
  *total += *number;
}

void relax(const double *from, double *row, double *total) {
  for (int at = 0; at < length; at += 7) row[at] = 2 * row[at] - from[length - 1 - at];
  *total += from[length - 1];
}

void spread(const double **ends, const int *key, double *left, double **both) {
  for (int at = *key; at < length; at += 101) {
    left[at] += ends[1][at];
    both[0][at] -= ends[0][at];
    both[1][length - 1 - at] += 1;
  }
}

// The two rows are one where an edge joins a node to itself.
void lift(const int *key, double *a, double *b, int *visits) {
  a[length - 1 - *key] += 1;
  b[length - 1 - *key] += 2;
  visits[length - 1 - *key] += 1;
}

constexpr int SLOTS = 450;
void weigh(const float **loads, double *seen) { seen[0] += loads[0][0] - loads[SLOTS - 1][0]; }

struct Mesh {
  Set nodes{23, "nodes"}, edges{530, "edges"};
  // Most edges meet at node 0, so that some of them must run in turn.
  Map ends{edges, nodes, 2, "ends", [](int edge, int slot) { return slot || edge % 3 == 0 ? scramble(edge + slot, 23) : 0; }};
  Map around{edges, nodes, SLOTS, "around", [](int edge, int slot) { return (edge + slot) % 23; }};
  Dat<int> key{edges, 1, "int", "key"};
  Dat<float> load{nodes, 1, "float", "load"};
  Dat<double> seen{edges, 2, "double", "seen"};
  Dat<double> x{nodes, length, "double", "x"}, y{nodes, length, "double", "y"}, z{nodes, length, "double", "z"};
  op_dat number = numbered();

  op_dat numbered() const {
    std::vector<int> numbers(edges.count + 1);
    for (int edge = 0; edge < edges.count; ++edge) numbers[edge] = edges.first + edge;
    return op_decl_dat(edges.handle, 1, "int", numbers.data(), "number");
  }
};

void a_histogram_of_a_known_length(Mesh &mesh) {
  std::vector<double> bins(BINS), expected(BINS);
  for (int edge = 0; edge < mesh.edges.size; ++edge) count(mesh.key[edge], expected.data());
  op_par_loop(count, "count", mesh.edges.handle, op_arg_dat(mesh.key.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_gbl(bins.data(), BINS, "double", OP_INC));
  CHECK(bins == expected);
}

void sums_and_minima_with_their_places(Mesh &mesh) {
  std::vector<double> table(length), sums(length), expected_sums(length);
  std::vector<int> least(length, 900), where(length, -1), expected_least = least, expected_where = where;
  for (int at = 0; at < length; ++at) table[at] = scramble(at, 50);
  for (int edge = 0; edge < mesh.edges.size; ++edge)
    survey(mesh.key[edge], &edge, table.data(), expected_sums.data(), expected_least.data(), expected_where.data(),
           mesh.load[mesh.ends(edge, 1)], mesh.seen[edge]);
  op_par_loop(survey, "survey", mesh.edges.handle, op_arg_dat(mesh.key.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ), op_arg_gbl(table.data(), length, "double", OP_READ),
              op_arg_gbl(sums.data(), length, "double", OP_INC), op_arg_gbl(least.data(), length, "int", OP_MIN),
              op_arg_info(where.data(), length, "int", 4),
              op_arg_dat(mesh.load.handle, 1, mesh.ends.handle, 1, "float", OP_INC),
              op_arg_dat(mesh.seen.handle, -1, OP_ID, 2, "double", OP_WRITE));
  CHECK(sums == expected_sums);
  CHECK(least == expected_least);
  CHECK(where == expected_where);
  mesh.load.check();
  mesh.seen.check();
}

void scratch_maxima_and_written_values(Mesh &mesh) {
  std::vector<double> scratch(BINS), most(length, 5), expected_most = most;
  std::vector<int> marks(length), expected_marks(length);
  ll total = 0, expected_total = 0;
  for (int edge = 0; edge < mesh.edges.size; ++edge)
    extremes(mesh.key[edge], &edge, scratch.data(), expected_most.data(), expected_marks.data(), &expected_total);
  op_par_loop(extremes, "extremes", mesh.edges.handle, op_arg_dat(mesh.key.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(mesh.number, -1, OP_ID, 1, "int", OP_READ), op_arg_gbl(scratch.data(), BINS, "double", OP_WORK),
              op_arg_gbl(most.data(), length, "double", OP_MAX), op_arg_gbl(marks.data(), length, "int", OP_WRITE),
              op_arg_gbl(&total, 1, "ll", OP_INC));
  CHECK(most == expected_most);
  CHECK(marks == expected_marks);
  CHECK(total == expected_total);
}

void direct_rows(Mesh &mesh) {
  double total = 0, expected = 0;
  for (int node = 0; node < mesh.nodes.size; ++node) relax(mesh.y[node], mesh.x[node], &expected);
  op_par_loop(relax, "relax", mesh.nodes.handle, op_arg_dat(mesh.y.handle, -1, OP_ID, length, "double", OP_READ),
              op_arg_dat(mesh.x.handle, -1, OP_ID, length, "double", OP_RW), op_arg_gbl(&total, 1, "double", OP_INC));
  CHECK(total == expected);
  mesh.x.check();
}

void vectors_and_increments(Mesh &mesh) {
  for (int edge = 0; edge < mesh.edges.size; ++edge) {
    const int a = mesh.ends(edge, 0), b = mesh.ends(edge, 1);
    const double *ends[] = {mesh.x[a], mesh.x[b]};
    double *both[] = {mesh.z[a], mesh.z[b]};
    spread(ends, mesh.key[edge], mesh.y[a], both);
  }
  op_par_loop(spread, "spread", mesh.edges.handle, op_arg_dat(mesh.x.handle, -2, mesh.ends.handle, length, "double", OP_READ),
              op_arg_dat(mesh.key.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(mesh.y.handle, 0, mesh.ends.handle, length, "double", OP_INC),
              op_arg_dat(mesh.z.handle, -2, mesh.ends.handle, length, "double", OP_INC));
  mesh.y.check();
  mesh.z.check();
}

void rows_that_elements_share(Mesh &mesh) {
  std::vector<int> visits(length), expected(length);
  for (int edge = 0; edge < mesh.edges.size; ++edge)
    lift(mesh.key[edge], mesh.z[mesh.ends(edge, 0)], mesh.z[mesh.ends(edge, 1)], expected.data());
  op_par_loop(lift, "lift", mesh.edges.handle, op_arg_dat(mesh.key.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(mesh.z.handle, 0, mesh.ends.handle, length, "double", OP_RW),
              op_arg_dat(mesh.z.handle, 1, mesh.ends.handle, length, "double", OP_RW),
              op_arg_gbl(visits.data(), length, "int", OP_INC));
  CHECK(visits == expected);
  mesh.z.check();
}

void a_long_row_of_a_map(Mesh &mesh) {
  for (int edge = 0; edge < mesh.edges.size; ++edge)
    mesh.seen[edge][0] += *mesh.load[mesh.around(edge, 0)] - *mesh.load[mesh.around(edge, SLOTS - 1)];
  op_par_loop(weigh, "weigh", mesh.edges.handle, op_arg_dat(mesh.load.handle, -SLOTS, mesh.around.handle, 1, "float", OP_READ),
              op_arg_dat(mesh.seen.handle, -1, OP_ID, 2, "double", OP_RW));
  mesh.seen.check();
}

} // namespace

int main(int argc, char **argv) {
  if (argc > 1) length = atoi(argv[1]);
  op_init(argc, argv, 0);
  Mesh mesh;
  op_partition("RANDOM", NULL, mesh.nodes.handle, NULL, NULL);
  a_histogram_of_a_known_length(mesh);
  sums_and_minima_with_their_places(mesh);
  scratch_maxima_and_written_values(mesh);
  direct_rows(mesh);
  vectors_and_increments(mesh);
  rows_that_elements_share(mesh);
  a_long_row_of_a_map(mesh);
  op_exit();
}
