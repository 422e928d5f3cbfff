// Every kind of dat argument, on awkward meshes, against plain loops.
#include "support/whole.h"

using whole::Dat;
using whole::Map;
using whole::Set;

double offset[2] = {1, 2};

void shift(const double *x, double *y, const double *by) {
  for (int d = 0; d < 3; ++d) y[d] = x[d] + offset[d % 2] + *by;
}

void reweigh(int *weight) { *weight = (*weight * 3 + 1) % 7; }

void spread(const int *weight, const double *x1, const double *x2, double *y1, double *y2, float *count, ll *big) {
  for (int d = 0; d < 3; ++d) {
    const double flow = *weight * (x1[d] - x2[d]);
    y1[d] += flow;
    y2[d] -= flow;
  }
  *count += 1;
  big[1] += (1ll << 40) + *weight;
}

// It leaves part of a written row alone.
void sample(const double *y1, const double *y2, double *flux) {
  if (y1[0] + 9 > y2[1]) flux[1] = y1[2] + y2[0];
}

// The two rows are one for an edge from a node to itself.
void visit(const int *weight, int *a, int *b) {
  a[0] += 1;
  b[0] += 2;
  a[1] = MAX(a[1], *weight + 15);
}

void stamp(int *mark) { mark[0] = -1; }

void add_small(const int *weight, short *a, short *b) {
  *a += short(*weight % 2);
  *b -= 1;
}

void around(const double **x, double **y) {
  y[0][0] += x[1][2];
  y[1][1] += x[0][0];
}

void perhaps(const int *on, const double *x, double *y, const double *by, int *weight) {
  if (*on) y[0] += x[1] + *by;
  *weight += *on;
}

// `before` and `after` are one row.
void twice(const double *before, double *after) {
  after[0] = 7;
  after[1] = before[0] + before[2];
}

void follow(const double *next, const int *weight, float *count) { *count = float(next[0] + *weight); }

void number(const int *edge, const int *node, double *flux) {
  flux[0] = *edge;
  flux[1] = *node;
}

void weigh(const double *table, double *scratch, const double *x, double *wide) {
  for (int d = 0; d < 3; ++d) scratch[d] = x[d] + table[int(x[d]) * 5];
  for (int d = 0; d < 40; ++d) wide[d] += scratch[d % 3];
}

void lift(const int *dim, double *row) {
  for (int d = 0; d < *dim; ++d) row[d] += d;
}

#define THREE(name) const double *name##1, const double *name##2, const double *name##3
void gather_many(THREE(a), THREE(b), THREE(c), THREE(d), THREE(e), THREE(f), THREE(g), double *flux) {
  flux[0] = *a1 + *a2 + *a3 + *b1 + *b2 + *b3 + *c1 + *c2 + *c3 + *d1 + *d2 + *d3 + *e1 + *e2 + *e3 + *f1 + *f2 + *f3 +
            *g1 + *g2 + *g3;
}

struct Fixture : whole::Grid {
  Set empty{0, "empty"}, unreached{7, "unreached"}, pair{2, "pair"};
  Map next{nodes, nodes, 1, "next", [](int node, int) { return (node + 45) % (side * side); }};
  Map first_edge{nodes, edges, 1, "first_edge", [](int node, int) { return 2 * node + 1; }};
  Map corners{pair, nodes, 2, "corners", [](int row, int slot) { return row * 300 + slot * 1500; }};
  Map nowhere{empty, nodes, 2, "nowhere", [](int, int) { return 0; }};
  Dat<double> x{nodes, 3, "double", "x"}, y{nodes, 3, "double", "y"}, wide{nodes, 40, "double", "wide"};
  Dat<double> flux{edges, 2, "double:soa", "flux"}, alone{unreached, 3, "double", "alone"};
  Dat<double> probe{pair, 2, "double", "probe"};
  Dat<float> count{nodes, 1, "float", "count"};
  Dat<int> weight{edges, 1, "int", "weight"}, marks{nodes, 2, "int", "marks"};
  Dat<ll> big{nodes, 2, "ll", "big"};
  Dat<short> small{nodes, 1, "short", "small"};
};

// A constant is read afresh for each loop.
void direct(Fixture &f) {
  for (double by : {1.0, 4.0}) {
    offset[1] = by;
    op_par_loop(shift, "shift", f.nodes.handle, op_arg_dat(f.x.handle, -1, OP_ID, 3, "double", OP_READ),
                op_arg_dat(f.y.handle, -1, OP_ID, 3, "double", OP_WRITE), op_arg_gbl(&by, 1, "double", OP_READ));
    for (int n = 0; n < f.nodes.size; ++n) shift(f.x[n], f.y[n], &by);
    f.y.check();
  }
}

// The exec halo reads `weight` directly, so that must be exchanged too.
void increments(Fixture &f) {
  op_par_loop(reweigh, "reweigh", f.edges.handle, op_arg_dat(f.weight.handle, -1, OP_ID, 1, "int", OP_RW));
  op_par_loop(spread, "spread", f.edges.handle, op_arg_dat(f.weight.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(f.x.handle, 0, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.x.handle, 1, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.y.handle, 0, f.ends.handle, 3, "double", OP_INC),
              op_arg_dat(f.y.handle, 1, f.ends.handle, 3, "double", OP_INC),
              op_arg_dat(f.count.handle, 0, f.ends.handle, 1, "float", OP_INC),
              op_arg_dat(f.big.handle, 1, f.ends.handle, 2, "ll", OP_INC));
  op_par_loop(sample, "sample", f.edges.handle, op_arg_dat(f.y.handle, 0, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.y.handle, 1, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.flux.handle, -1, OP_ID, 2, "double", OP_WRITE));
  for (int e = 0; e < f.edges.size; ++e) {
    const int a = f.ends(e, 0), b = f.ends(e, 1);
    reweigh(f.weight[e]);
    spread(f.weight[e], f.x[a], f.x[b], f.y[a], f.y[b], f.count[a], f.big[b]);
  }
  for (int e = 0; e < f.edges.size; ++e) sample(f.y[f.ends(e, 0)], f.y[f.ends(e, 1)], f.flux[e]);
  f.y.check(), f.count.check(), f.big.check(), f.flux.check();
}

// None of these can use atomics.
void coloured(Fixture &f) {
  op_par_loop(visit, "visit", f.edges.handle, op_arg_dat(f.weight.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(f.marks.handle, 0, f.ends.handle, 2, "int", OP_RW),
              op_arg_dat(f.marks.handle, 1, f.ends.handle, 2, "int", OP_RW));
  for (int e = 0; e < f.edges.size; ++e) visit(f.weight[e], f.marks[f.ends(e, 0)], f.marks[f.ends(e, 1)]);
  f.marks.check();

  for (Set *set : {&f.empty, &f.pair, &f.edges}) {
    const Map &map = set == &f.empty ? f.nowhere : set == &f.pair ? f.corners : f.ends;
    op_par_loop(stamp, "stamp", set->handle, op_arg_dat(f.marks.handle, 1, map.handle, 2, "int", OP_WRITE));
    for (int e = 0; e < set->size; ++e) stamp(f.marks[map(e, 1)]);
    f.marks.check();
  }

  op_par_loop(add_small, "add_small", f.edges.handle, op_arg_dat(f.weight.handle, -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(f.small.handle, 0, f.ends.handle, 1, "short", OP_INC),
              op_arg_dat(f.small.handle, 1, f.ends.handle, 1, "short", OP_INC));
  for (int e = 0; e < f.edges.size; ++e) add_small(f.weight[e], f.small[f.ends(e, 0)], f.small[f.ends(e, 1)]);
  f.small.check();
}

void vector_arguments(Fixture &f) {
  op_par_loop(around, "around", f.edges.handle, op_arg_dat(f.x.handle, -2, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.y.handle, -2, f.ends.handle, 3, "double", OP_INC));
  for (int e = 0; e < f.edges.size; ++e) {
    const double *x[] = {f.x[f.ends(e, 0)], f.x[f.ends(e, 1)]};
    double *y[] = {f.y[f.ends(e, 0)], f.y[f.ends(e, 1)]};
    around(x, y);
  }
  f.y.check();
}

void optional_arguments(Fixture &f) {
  for (int on : {1, 0}) {
    double by = 3;
    op_par_loop(perhaps, "perhaps", f.edges.handle, op_arg_gbl(&on, 1, "int", OP_READ),
                op_opt_arg_dat(on, on ? f.x.handle : NULL, 0, on ? f.ends.handle : NULL, 3, "double", OP_READ),
                op_opt_arg_dat(on, f.y.handle, 1, f.ends.handle, 3, "double", OP_INC),
                op_opt_arg_gbl(on, &by, 1, "double", OP_READ), op_arg_dat(f.weight.handle, -1, OP_ID, 1, "int", OP_RW));
    for (int e = 0; e < f.edges.size; ++e) perhaps(&on, f.x[f.ends(e, 0)], f.y[f.ends(e, 1)], &by, f.weight[e]);
    f.y.check(), f.weight.check();
  }
}

void one_dat_in_two_arguments(Fixture &f) {
  for (Dat<double> *dat : {&f.y, &f.alone}) {
    op_par_loop(twice, "twice", dat->set.handle, op_arg_dat(dat->handle, -1, OP_ID, 3, "double", OP_READ),
                op_arg_dat(dat->handle, -1, OP_ID, 3, "double", OP_RW));
    for (int n = 0; n < dat->set.size; ++n) twice((*dat)[n], (*dat)[n]);
    dat->check();
  }
}

void cyclic_maps(Fixture &f) {
  op_par_loop(follow, "follow", f.nodes.handle, op_arg_dat(f.y.handle, 0, f.next.handle, 3, "double", OP_READ),
              op_arg_dat(f.weight.handle, 0, f.first_edge.handle, 1, "int", OP_READ),
              op_arg_dat(f.count.handle, -1, OP_ID, 1, "float", OP_WRITE));
  for (int n = 0; n < f.nodes.size; ++n) follow(f.y[f.next(n, 0)], f.weight[f.first_edge(n, 0)], f.count[n]);
  f.count.check();
}

// Under OP_PARTIAL_EXCHANGE, the first loop gets only a part of the halo, and the second needs the rest.
void through_a_small_map(Fixture &f) {
  direct(f);
  op_par_loop(sample, "sample", f.pair.handle, op_arg_dat(f.y.handle, 0, f.corners.handle, 3, "double", OP_READ),
              op_arg_dat(f.y.handle, 1, f.corners.handle, 3, "double", OP_READ),
              op_arg_dat(f.probe.handle, -1, OP_ID, 2, "double", OP_WRITE));
  for (int p = 0; p < f.pair.size; ++p) sample(f.y[f.corners(p, 0)], f.y[f.corners(p, 1)], f.probe[p]);
  f.probe.check();
  cyclic_maps(f);
}

// Indices are local, so they are checked against the handles.
void indices_into_a_temporary_dat(Fixture &f) {
  op_dat numbers = op_decl_dat_temp(f.edges.handle, 2, "double", static_cast<double *>(NULL), "numbers");
  op_download_dat(numbers);
  const double *rows = reinterpret_cast<double *>(numbers->data);
  for (int e = 0; e < f.edges.handle->size; ++e) CHECK(rows[2 * e] == 0 && rows[2 * e + 1] == 0);
  op_par_loop(number, "number", f.edges.handle, op_arg_idx(-1, OP_ID), op_arg_idx(1, f.ends.handle),
              op_arg_dat(numbers, -1, OP_ID, 2, "double", OP_WRITE));
  op_download_dat(numbers);
  for (int e = 0; e < f.edges.handle->size; ++e) CHECK(rows[2 * e] == e && rows[2 * e + 1] == f.ends.handle->map[2 * e + 1]);
  CHECK(op_free_dat_temp(numbers) == 1 && op_free_dat_temp(numbers) == -1);
}

void long_rows_and_scratch_space(Fixture &f) {
  double table[100], scratch[3] = {};
  for (int at = 0; at < 100; ++at) table[at] = at % 11;
  op_par_loop(weigh, "weigh", f.edges.handle, op_arg_gbl(table, 100, "double", OP_READ), op_arg_gbl(scratch, 3, "double", OP_WORK),
              op_arg_dat(f.x.handle, 0, f.ends.handle, 3, "double", OP_READ),
              op_arg_dat(f.wide.handle, 1, f.ends.handle, 40, "double", OP_INC));
  for (int e = 0; e < f.edges.size; ++e) weigh(table, scratch, f.x[f.ends(e, 0)], f.wide[f.ends(e, 1)]);
  f.wide.check();
}

void dims_known_at_run_time(Fixture &f) {
  for (Dat<double> *dat : {&f.y, &f.wide}) {
    op_par_loop(lift, "lift", f.nodes.handle, op_arg_gbl(&dat->dim, 1, "int", OP_READ),
                op_arg_dat(dat->handle, -1, OP_ID, dat->dim, "double", OP_RW));
    for (int n = 0; n < f.nodes.size; ++n) lift(&dat->dim, (*dat)[n]);
    dat->check();
  }
}

void many_arguments(Fixture &f) {
#define END(dat, slot) op_arg_dat(f.dat.handle, slot, f.ends.handle, 3, "double", OP_READ)
#define ENDS END(x, 0), END(y, 1), END(x, 1)
  op_par_loop(gather_many, "gather_many", f.edges.handle, ENDS, ENDS, ENDS, ENDS, ENDS, ENDS, ENDS,
              op_arg_dat(f.flux.handle, -1, OP_ID, 2, "double", OP_WRITE));
  for (int e = 0; e < f.edges.size; ++e) *f.flux[e] = 7 * (*f.x[f.ends(e, 0)] + *f.y[f.ends(e, 1)] + *f.x[f.ends(e, 1)]);
  f.flux.check();
}

// The program's own loop on the host, between two of ours that may be on a GPU.
void by_hand(Fixture &f) {
  op_par_loop([](double *y) { y[0] += 1; }, "lambda", f.nodes.handle, op_arg_dat(f.y.handle, -1, OP_ID, 3, "double", OP_RW));
  op_arg args[] = {op_arg_dat(f.y.handle, 0, f.ends.handle, 3, "double", OP_READ),
                   op_arg_dat(f.count.handle, 1, f.ends.handle, 1, "float", OP_INC)};
  const op_set edges = f.edges.handle;
  CHECK(op_mpi_halo_exchanges(edges, 2, args) == edges->size + edges->exec_size);
  const auto run = [&](int begin, int end) {
    for (const int *ends = args[0].map_data + 2 * begin; ends < args[0].map_data + 2 * end; ends += 2)
      reinterpret_cast<float *>(args[1].data)[ends[1]] += float(reinterpret_cast<double *>(args[0].data)[3 * ends[0]]);
  };
  run(0, edges->core_size);
  op_mpi_wait_all(2, args);
  op_mpi_wait_all(2, args);
  run(edges->core_size, edges->size + edges->exec_size);
  op_mpi_set_dirtybit(2, args);
  CHECK(f.y.handle->dirtybit == 0 && f.count.handle->dirtybit == 1 && f.count.handle->dirty_hd == 1);

  for (int n = 0; n < f.nodes.size; ++n) f.y[n][0] += 1;
  for (int e = 0; e < f.edges.size; ++e) *f.count[f.ends(e, 1)] += float(*f.y[f.ends(e, 0)]);
  increments(f);
}

// A program that writes to `data` says so through the two flags.
void written_in_place(Fixture &f) {
  op_download_dat(f.x.handle);
  for (int n = 0; n < f.nodes.handle->size; ++n) reinterpret_cast<double *>(f.x.handle->data)[3 * n + 1] /= -1;
  f.x.handle->dirtybit = f.x.handle->dirty_hd = 1;
  for (int n = 0; n < f.nodes.size; ++n) f.x[n][1] /= -1;
  increments(f);
}

void ranges(Fixture &f) {
  for (int low : {0, 700, f.nodes.size - 1}) {
    const int high = MIN(low + 900, f.nodes.size - 1);
    std::vector<double> fetched(3 * (high - low + 1) + 1, -5);
    op_fetch_data_idx(f.y.handle, fetched.data(), low, high);
    CHECK(std::equal(fetched.begin(), fetched.end() - 1, f.y[low]) && fetched.back() == -5);
  }
}

int main(int argc, char **argv) {
  op_init(argc, argv, 1);
  Fixture f;
  op_decl_const(2, "double", offset);
  f.on_each_partition([&] {
    for (auto test : {direct, increments, coloured, vector_arguments, optional_arguments, one_dat_in_two_arguments, cyclic_maps,
                      through_a_small_map,                       indices_into_a_temporary_dat, long_rows_and_scratch_space, dims_known_at_run_time, many_arguments, by_hand,
                      written_in_place, written_in_place, ranges})
      test(f);
    CHECK(op_get_size(f.nodes.handle) == f.nodes.size && op_get_size(f.empty.handle) == 0);
  });
  op_exit();
}
