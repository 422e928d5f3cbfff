// Kernels with loops over an element's points, which a GPU shares among threads or must not, against plain loops.
// test_teams.py runs it with other teams, and reads from its profile how each loop ran.
#include <math.h>

#include <algorithm>

#include "support/whole.h"

using namespace whole;

namespace {

constexpr int MOST = 16, SIDES = 4;
int points = 11, fields = 3, side_points = 3;
int points_of_order[] = {1, 3, 7, 11};
std::vector<double> matrix(MOST *MOST);
int side_table[] = {0, 1, 2, 2, 5, 10, 10, 7, 0, 4, 4, 9};
const int *side_point = side_table;

// Its arrays carry values from one shared loop to the next.
void volume(const double *q, double *rhs) {
  double flux[3][MOST], total[MOST];
  for (int i = 0; i < points; ++i) {
    double state[8];
    for (int field = 0; field < fields; ++field) state[field] = q[field * points + i];
    for (int field = 0; field < fields; ++field) flux[field][i] = state[field] * state[0];
    total[points - 1 - i] = state[1] + state[2];
  }
  for (int field = 0; field < fields; ++field)
    for (int i = 0; i < points; ++i) {
      rhs[field * points + i] = total[i];
      for (int j = 0; j < points; ++j) rhs[field * points + i] += matrix[i * points + j] * flux[field][j];
    }
}

// By columns, with the count from a table and an order.
void by_columns(const int *order, const double *q, double *rhs) {
  const int n = points_of_order[*order];
  for (int i = 0; i < n; ++i) rhs[i] = 0;
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < n; ++i) rhs[i] += matrix[j * n + i] * q[j];
  rhs[n] = rhs[0] - rhs[n - 1];
}

// Each element has an order of its own, and some have nothing to do.
void limit(const int *key, double *q, double *total, double *most) {
  if (*key % 5 == 0) return;
  const int n = points_of_order[*key % 4];
  double sum = 1, least = 100, greatest = -100;
  for (int i = 0; i < n; ++i) {
    sum += q[i];
    least = fmin(least, q[i]);
    if (q[i] > greatest) greatest = q[i];
  }
  for (int i = 0; i < n; ++i) {
    q[i] = sum + least * q[i] - greatest;
    *total += q[i];
    if (q[i] > *most) *most = q[i];
  }
  *total += sum;
}

// Each round needs the one before, through memory, a variable or an array.
void in_turn(const double *q, double *rhs) {
  for (int i = 1; i < points; ++i) rhs[i] = rhs[i - 1] + q[i];
  double sum = 0, before[8] = {};
  for (int i = 0; i < points; ++i) rhs[points + i] = sum += q[i];
  for (int i = 0; i < points; ++i) {
    rhs[2 * points + i] = i > 0 ? before[fields] : 0;
    before[fields] = q[i];
  }
}

// Its rounds are independent only if `gap` is at least `points`.
void shift(const int *gap, double *q) {
  const int distance = *gap;
  for (int i = 0; i < points; ++i) q[distance + i] = q[i] + 1;
}

void add_traces(const int *side, const double **q, double **rhs, double *load) {
  for (int k = 0; k < side_points * fields; ++k) {
    const int mine = side_point[side[0] % SIDES * side_points + k % side_points], field = k / side_points;
    const double *upwind = side[1] % 2 ? q[0] : q[1];
    rhs[0][field * points + mine] += upwind[mine];
    rhs[0][field * points + mine] -= 2;
    for (int j = 0; j < points; ++j) rhs[1][k] += matrix[j] * q[1][j];
  }
  *load += side[0];
}

// The right side runs the other way.
void write_traces(const int *place, const double *q, double *left, double *right) {
  for (int k = 0; k < points; ++k) {
    left[place[0] * points + k] = q[k];
    right[place[1] * points + points - 1 - k] = -q[k];
  }
}

void tag(const int *place, const int *number, double *row) {
  for (int k = 0; k < points; ++k) row[place[0] * points + k] = *number;
}

void gather_in(int *place) { place[0] = 0; }

// The two rows are one where an edge joins a node to itself.
void exchange(double *a, double *b) {
  for (int i = 0; i < points; ++i) a[i] += 1, b[points - 1 - i] += 2;
}

void axpy(const double *x, double *y) {
  for (int i = 0; i < points; ++i) y[i] += x[points - 1 - i];
}

void at_step(const int *step, double *q) {
  for (int i = 0; i < *step; ++i) q[i] += 1;
}

// A ring of cells. Each edge has the first place in one, and the second in the next.
struct Mesh {
  Set cells{75, "cells"}, edges{75, "edges"};
  Map sides{edges, cells, 2, "sides", [](int edge, int slot) { return (edge + slot) % 75; }};
  Map ends{edges, cells, 2, "ends", [](int edge, int slot) { return slot && edge % 4 ? scramble(edge, 75) : edge; }};
  Map hub{edges, cells, 1, "hub", [](int edge, int) { return edge / 25; }};
  Dat<int> key{cells, 1, "int", "key"}, side{edges, 2, "int", "side"};
  Dat<double> q{cells, fields *points, "double", "q"}, rhs{cells, fields *points, "double", "rhs"};
  Dat<double> trace{edges, points, "double", "trace"}, load{cells, 1, "double", "load"};
  Dat<double> tags{cells, 25 * points, "double", "tags"};

  template <class Entry> op_dat on_edges(int dim, Entry entry) const {
    std::vector<int> values(edges.count * dim + 1);
    for (int at = 0; at < edges.count * dim; ++at) values[at] = entry(edges.first + at / dim, at % dim);
    return op_decl_dat(edges.handle, dim, "int", values.data(), "numbers");
  }
  op_dat place = on_edges(2, [](int, int slot) { return slot; });
  op_dat number = on_edges(1, [](int edge, int) { return edge; });
  op_dat spoke = on_edges(1, [](int edge, int) { return edge % 25; });
};

op_arg direct(const Dat<double> &dat, op_access access) { return op_arg_dat(dat.handle, -1, OP_ID, dat.dim, "double", access); }

void dense_loops(Mesh &m) {
  // The second round has another table.
  for (int round = 0; round < 2; ++round, matrix[5] += 1) {
    for (int cell = 0; cell < m.cells.size; ++cell) volume(m.q[cell], m.rhs[cell]);
    op_par_loop(volume, "volume", m.cells.handle, direct(m.q, OP_READ), direct(m.rhs, OP_WRITE));
    m.rhs.check();
  }
  for (int order : {3, 2, 3}) {
    for (int cell = 0; cell < m.cells.size; ++cell) by_columns(&order, m.q[cell], m.rhs[cell]);
    op_par_loop(by_columns, "by_columns", m.cells.handle, op_arg_gbl(&order, 1, "int", OP_READ), direct(m.q, OP_READ),
                direct(m.rhs, OP_WRITE));
    m.rhs.check();
  }
}

void reductions(Mesh &m) {
  double total = 0, most = 0, expected_total = 0, expected_most = 0;
  for (int cell = 0; cell < m.cells.size; ++cell) limit(m.key[cell], m.q[cell], &expected_total, &expected_most);
  op_par_loop(limit, "limit", m.cells.handle, op_arg_dat(m.key.handle, -1, OP_ID, 1, "int", OP_READ), direct(m.q, OP_RW),
              op_arg_gbl(&total, 1, "double", OP_INC), op_arg_gbl(&most, 1, "double", OP_MAX));
  m.q.check();
  CHECK(total == expected_total && most == expected_most);
}

void dependent_rounds(Mesh &m) {
  for (int cell = 0; cell < m.cells.size; ++cell) in_turn(m.q[cell], m.rhs[cell]);
  op_par_loop(in_turn, "in_turn", m.cells.handle, direct(m.q, OP_READ), direct(m.rhs, OP_RW));
  m.rhs.check();
  for (int gap : {1, 11}) {
    for (int cell = 0; cell < m.cells.size; ++cell) shift(&gap, m.q[cell]);
    op_par_loop(shift, "shift", m.cells.handle, op_arg_gbl(&gap, 1, "int", OP_READ), direct(m.q, OP_RW));
    m.q.check();
  }
}

void increments(Mesh &m) {
  for (int edge = 0; edge < m.edges.size; ++edge) {
    const double *q[] = {m.q[m.ends(edge, 0)], m.q[m.ends(edge, 1)]};
    double *rhs[] = {m.rhs[m.ends(edge, 0)], m.rhs[m.ends(edge, 1)]};
    add_traces(m.side[edge], q, rhs, m.load[m.hub(edge, 0)]);
  }
  op_par_loop(add_traces, "add_traces", m.edges.handle, op_arg_dat(m.side.handle, -1, OP_ID, 2, "int", OP_READ),
              op_arg_dat(m.q.handle, -2, m.ends.handle, m.q.dim, "double", OP_READ),
              op_arg_dat(m.rhs.handle, -2, m.ends.handle, m.rhs.dim, "double", OP_INC),
              op_arg_dat(m.load.handle, 0, m.hub.handle, 1, "double", OP_INC));
  m.rhs.check();
  m.load.check();
}

void stores_that_never_meet(Mesh &m) {
  const int place[] = {0, 1};
  for (int edge = 0; edge < m.edges.size; ++edge)
    write_traces(place, m.trace[edge], m.rhs[m.sides(edge, 0)], m.rhs[m.sides(edge, 1)]);
  for (int round = 0; round < 3; ++round) {
    op_par_loop(write_traces, "write_traces", m.edges.handle, op_arg_dat(m.place, -1, OP_ID, 2, "int", OP_READ),
                direct(m.trace, OP_READ), op_arg_dat(m.rhs.handle, 0, m.sides.handle, m.rhs.dim, "double", OP_WRITE),
                op_arg_dat(m.rhs.handle, 1, m.sides.handle, m.rhs.dim, "double", OP_WRITE));
    m.rhs.check();
  }
}

// Two calls with a place for each spoke, and two with one place for all, which must then be from one of them.
void stores_that_come_to_meet(Mesh &m) {
  for (int round = 0; round < 4; ++round) {
    if (round == 2) op_par_loop(gather_in, "gather_in", m.edges.handle, op_arg_dat(m.spoke, -1, OP_ID, 1, "int", OP_WRITE));
    op_par_loop(tag, "tag", m.edges.handle, op_arg_dat(m.spoke, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(m.number, -1, OP_ID, 1, "int", OP_READ),
                op_arg_dat(m.tags.handle, 0, m.hub.handle, m.tags.dim, "double", OP_WRITE));
  }
  std::vector<double> tags(m.cells.count * m.tags.dim + 1);
  op_fetch_data(m.tags.handle, tags.data());
  for (int cell = m.cells.first; cell < std::min(3, m.cells.first + m.cells.count); ++cell) {
    const double *row = &tags[(cell - m.cells.first) * m.tags.dim];
    CHECK(int(row[0]) / 25 == cell && std::count(row, row + points, row[0]) == points);
    for (int at = points; at < m.tags.dim; ++at) CHECK(row[at] == 25 * cell + at / points);
  }
}

void one_row_in_two_arguments(Mesh &m) {
  for (int edge = 0; edge < m.edges.size; ++edge) exchange(m.q[m.ends(edge, 0)], m.q[m.ends(edge, 1)]);
  op_par_loop(exchange, "exchange", m.edges.handle, op_arg_dat(m.q.handle, 0, m.ends.handle, m.q.dim, "double", OP_RW),
              op_arg_dat(m.q.handle, 1, m.ends.handle, m.q.dim, "double", OP_RW));
  for (int cell = 0; cell < m.cells.size; ++cell) axpy(m.q[cell], m.q[cell]);
  op_par_loop(axpy, "axpy", m.cells.handle, direct(m.q, OP_READ), direct(m.q, OP_RW));
  m.q.check();
}

void a_count_that_keeps_changing(Mesh &m) {
  for (int step = 0; step < 30; ++step) {
    for (int cell = 0; cell < m.cells.size; ++cell) at_step(&step, m.q[cell]);
    op_par_loop(at_step, "at_step", m.cells.handle, op_arg_gbl(&step, 1, "int", OP_READ), direct(m.q, OP_RW));
  }
  m.q.check();
}

} // namespace

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  for (int at = 0; at < MOST * MOST; ++at) matrix[at] = scramble(at, 7) - 3;
  Mesh mesh;
  dense_loops(mesh);
  reductions(mesh);
  dependent_rounds(mesh);
  increments(mesh);
  stores_that_never_meet(mesh);
  stores_that_come_to_meet(mesh);
  one_row_in_two_arguments(mesh);
  a_count_that_keeps_changing(mesh);
  op_exit();
}
