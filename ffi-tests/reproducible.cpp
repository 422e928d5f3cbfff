// Loops whose results depend on order in every way that they can. With LOP2_REPRODUCIBLE=1, each partition gives the
// same digest, which test_reproducible.py compares across back ends. Tests are compiled without fused multiplications.
// usage: reproducible [once]
#include <algorithm>
#include <cmath>

#include "support/whole.h"

using whole::Dat;

struct Pair {
  double a, b;
};
inline Pair &operator+=(Pair &sum, const Pair &term) {
  sum.a += term.a;
  sum.b += term.b;
  return sum;
}

// Of many sizes, so that any two orders of addition round differently.
void fill(const int *id, double *x, float *narrow) {
  const double size = *id % 5 == 0 ? 1e7 : *id % 3 == 0 ? 1e-5 : 1.0;
  for (int n = 0; n < 3; n++) x[n] = size / (n + 1.7 + *id % 89);
  *narrow = float(x[1]);
}

void clear(double *y, float *narrow) {
  y[0] = y[1] = y[2] = 0.1;
  *narrow = 0.1f;
}

// The increment stands before the argument that reads through the same map entry.
void flux(double *ya, const double *xa, const double *xb, double *yb, float *narrow, double *sum) {
  for (int n = 0; n < 3; n++) {
    const double through = 0.3 * xa[n] - 0.7 * xb[n];
    ya[n] += through;
    yb[n] -= through;
  }
  *narrow += float(xa[0] * 0.1);
  *sum += xa[0] * xb[1];
}

// The loop's length is known only as it runs, so this does not run in lanes.
void spread(const double **x, double **y, const int *rounds) {
  for (int round = 0; round < *rounds; round++) y[round % 2][round % 3] += 0.1 * x[1 - round % 2][0];
}

void relax(double *a, double *b, double *seen, double *sum) {
  const double mean = 0.4 * a[0] + 0.6 * b[0];
  a[0] = 0.5 * (a[0] + mean);
  b[0] = 0.75 * b[0] + 0.25 * mean + b[1];
  *seen = mean;
  *sum += mean;
}

void decay(const double *seen, double *y) { y[1] = 0.5 * y[1] + *seen; }

void overwrite(const double *seen, double *y) { y[2] = *seen; }

void survey(const double *x, const float *narrow, const int *id, double *sums, float *narrow_sum, int *count, double *least,
            int *least_at) {
  sums[0] += x[0] - x[1];
  sums[1] += x[2] * x[2];
  *narrow_sum += *narrow;
  *count += *id % 3;
  const double tied = (*id + 5) % 7;
  if (tied < *least) {
    *least = tied;
    *least_at = *id;
  }
}

void oddities(const double *x, const int *id, double *most, int *last) {
  *most = MAX(*most, *id % 2 ? 0.0 : -0.0);
  if (x[0] < 1e-3) *last = *id;
}

void pairs(const double *x, Pair *sum) { *sum += Pair{x[0], x[1] * x[2]}; }

void own_index(const int *index, const double *x, double *sum) { *sum += *index >= 0 ? x[0] : 0.0; }

struct Digest {
  unsigned long long hash = 14695981039346656037ull;

  template <class T> void add(const T &value) {
    for (size_t at = 0; at < sizeof value; ++at) hash = (hash ^ reinterpret_cast<const unsigned char *>(&value)[at]) * 1099511628211ull;
  }

  template <class T> std::vector<T> fetch(const Dat<T> &dat) {
    std::vector<T> all(dat.values.size());
    op_fetch_data_idx(dat.handle, all.data(), 0, dat.set.size - 1);
    for (const T &value : all) add(value);
    return all;
  }
};

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  whole::Grid grid;
  const op_set nodes = grid.nodes.handle, edges = grid.edges.handle;
  const op_map ends = grid.ends.handle;
  std::vector<int> ids(grid.nodes.size);
  for (int node = 0; node < grid.nodes.size; ++node) ids[node] = node;
  const op_dat id = op_decl_dat(nodes, 1, "int", ids.data() + grid.nodes.first, "id");
  Dat<double> x(grid.nodes, 3, "double", "x"), y(grid.nodes, 3, "double", "y"), seen(grid.edges, 1, "double", "seen");
  Dat<float> narrow(grid.nodes, 1, "float", "narrow"), total(grid.nodes, 1, "float", "total");
  Dat<int> rounds(grid.edges, 1, "int", "rounds");

  std::vector<unsigned long long> digests;
  const auto run = [&] {
    Digest digest;
    op_par_loop(fill, "fill", nodes, op_arg_dat(id, -1, OP_ID, 1, "int", OP_READ), op_arg_dat(x.handle, -1, OP_ID, 3, "double", OP_WRITE),
                op_arg_dat(narrow.handle, -1, OP_ID, 1, "float", OP_WRITE));
    op_par_loop(clear, "clear", nodes, op_arg_dat(y.handle, -1, OP_ID, 3, "double", OP_WRITE),
                op_arg_dat(total.handle, -1, OP_ID, 1, "float", OP_WRITE));
    double sum = 0;
    op_par_loop(flux, "flux", edges, op_arg_dat(y.handle, 0, ends, 3, "double", OP_INC), op_arg_dat(x.handle, 0, ends, 3, "double", OP_READ),
                op_arg_dat(x.handle, 1, ends, 3, "double", OP_READ), op_arg_dat(y.handle, 1, ends, 3, "double", OP_INC),
                op_arg_dat(total.handle, 1, ends, 1, "float", OP_INC), op_arg_gbl(&sum, 1, "double", OP_INC));

    // Increments arrive as they do in a plain loop.
    x.values = digest.fetch(x);
    for (int node = 0; node < grid.nodes.size; ++node) clear(y[node], total[node]);
    long double plain_sum = 0;
    for (int edge = 0; edge < grid.edges.size; ++edge) {
      const int a = grid.ends(edge, 0), b = grid.ends(edge, 1);
      double term = 0;
      flux(y[a], x[a], x[b], y[b], total[b], &term);
      plain_sum += term;
    }
    y.check();
    total.check();
    CHECK(std::fabs(sum - plain_sum) < 2e-16 * plain_sum);
    digest.add(sum);

    op_par_loop(spread, "spread", edges, op_arg_dat(x.handle, -2, ends, 3, "double", OP_READ), op_arg_dat(y.handle, -2, ends, 3, "double", OP_INC),
                op_arg_dat(rounds.handle, -1, OP_ID, 1, "int", OP_READ));
    digest.fetch(y);
    sum = 0;
    op_par_loop(relax, "relax", edges, op_arg_dat(y.handle, 0, ends, 3, "double", OP_RW), op_arg_dat(y.handle, 1, ends, 3, "double", OP_RW),
                op_arg_dat(seen.handle, -1, OP_ID, 1, "double", OP_WRITE), op_arg_gbl(&sum, 1, "double", OP_INC));
    digest.add(sum);
    digest.fetch(y);

    // Through one map index, a row sees its elements in the declared order.
    y.values = digest.fetch(y);
    seen.values = digest.fetch(seen);
    op_par_loop(overwrite, "overwrite", edges, op_arg_dat(seen.handle, -1, OP_ID, 1, "double", OP_READ),
                op_arg_dat(y.handle, 1, ends, 3, "double", OP_WRITE));
    op_par_loop(decay, "decay", edges, op_arg_dat(seen.handle, -1, OP_ID, 1, "double", OP_READ),
                op_arg_dat(y.handle, 0, ends, 3, "double", OP_RW));
    for (int edge = 0; edge < grid.edges.size; ++edge) {
      overwrite(seen[edge], y[grid.ends(edge, 1)]);
      decay(seen[edge], y[grid.ends(edge, 0)]);
    }
    y.check();

    double sums[2] = {}, least = 99, most = -1, by_index = 0;
    float narrow_sum = 0;
    int count = 0, least_at = -1, last = 0;
    Pair pair = {};
    op_par_loop(survey, "survey", nodes, op_arg_dat(x.handle, -1, OP_ID, 3, "double", OP_READ),
                op_arg_dat(narrow.handle, -1, OP_ID, 1, "float", OP_READ), op_arg_dat(id, -1, OP_ID, 1, "int", OP_READ),
                op_arg_gbl(sums, 2, "double", OP_INC), op_arg_gbl(&narrow_sum, 1, "float", OP_INC), op_arg_gbl(&count, 1, "int", OP_INC),
                op_arg_gbl(&least, 1, "double", OP_MIN), op_arg_info(&least_at, 1, "int", 6));
    CHECK(least == 0 && least_at == 2 && count == grid.nodes.size - 1);
    op_par_loop(oddities, "oddities", nodes, op_arg_dat(x.handle, -1, OP_ID, 3, "double", OP_READ), op_arg_dat(id, -1, OP_ID, 1, "int", OP_READ),
                op_arg_gbl(&most, 1, "double", OP_MAX), op_arg_gbl(&last, 1, "int", OP_WRITE));
    CHECK(most == 0 && std::signbit(most) && last == 1932);
    op_par_loop(pairs, "pairs", nodes, op_arg_dat(x.handle, -1, OP_ID, 3, "double", OP_READ), op_arg_gbl(&pair, 1, "Pair", OP_INC));
    op_par_loop(own_index, "own_index", nodes, op_arg_idx(-1, OP_ID), op_arg_dat(x.handle, -1, OP_ID, 3, "double", OP_READ),
                op_arg_gbl(&by_index, 1, "double", OP_INC));
    CHECK(std::fabs(pair.a - by_index) < 1e-14 * by_index);
    digest.add(sums), digest.add(narrow_sum), digest.add(pair), digest.add(by_index);
    digests.push_back(digest.hash);
  };
  if (argc == 1) grid.on_each_partition(run);
  else op_partition("PARMETIS", "KWAY", nodes, ends, NULL);
  op_renumber(ends);
  run();

  CHECK(std::count(digests.begin(), digests.end(), digests[0]) == long(digests.size()));
  op_printf("digest %016llx\n", digests[0]);
  op_exit();
}
