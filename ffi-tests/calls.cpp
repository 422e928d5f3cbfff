// Calls of which much is known only at run time, compared with plain loops. The last word of a loop's name is the path
// that it must take: see test_calls.py.
#include <cstdlib>
#include <map>

#include "support/whole.h"

using namespace whole;

#define OWN(dat, mode) op_arg_dat(dat.handle, -1, OP_ID, 1, "double", mode)
#define END(dat, slot, mode) op_arg_dat(dat.handle, slot, grid.ends.handle, 1, "double", mode)

void square(const double *x, double *y) { *y = *x * *x - 3 * *x; }
void cube(const double *x, double *y) { *y = *x * *x * *x + 1; }
static void negate(const double *x, double *y) { *y = 2 - *x * 5; }
void spread(const double *x, double *a, double *b) { *a += *x * *x + 1, *b -= *x * 3; }

using Kernel = void (*)(const double *, double *);

struct Mesh {
  Grid grid;
  Dat<double> x{grid.nodes, 1, "double", "x"}, y{grid.nodes, 1, "double", "y"};
  Dat<double> u{grid.edges, 1, "double", "u"}, v{grid.edges, 1, "double", "v"};

  template <class K> void expect(const K &kernel) {
    for (int n = 0; n < grid.nodes.size; ++n) kernel(x[n], y[n]);
    y.check();
  }
};

// ---- Rows that the kernel takes as another type

void tally(const double *u, int *count) { *count += int(*u * *u * 3 - *u * 40 - 7); }
void halve(const double *u, float *sum) { *sum += float(*u * *u) / 2 - float(*u) * 4; }
void tally_pairs(int *count) { count[0] -= 1, count[1] += 2; }
void read_back(const int *count, const float *sum, const int *pair, double *y) {
  *y = *count + double(*sum) * 3 + pair[0] * 5 + pair[1] * 7;
}

struct Vector {
  double x, y, z;
};
struct Mixed {
  double weight;
  int low, high;
};
void cross(const Vector *a, const Vector *b, Vector *sum) {
  sum->x += a->y * b->z - a->z * b->y, sum->y += a->z * b->x - a->x * b->z, sum->z += a->x * b->y - a->y * b->x;
}
void mark(Mixed *row) { row->weight += 2, row->low -= 1, row->high += 3; }
void unmark(const Mixed *row, double *y) { *y = row->weight + row->low * 3 + row->high * 5; }
void as_array(const double a[][3], double *y) { *y = a[0][0] * a[0][1] * 2 - a[0][2] * a[0][0]; }
void untyped(const void *a, double *y) { *y = static_cast<const double *>(a)[2] * 2; }

class Hidden {
  struct Row {
    double a, b, c;
  };
  static void kernel(const Row *row, double *y) { *y = row->a * row->b * 3 - row->c * row->a; }

public:
  static void run(Mesh &mesh, Dat<double> &rows) {
    op_par_loop(kernel, "private type: lanes", rows.set.handle, op_arg_dat(rows.handle, -1, OP_ID, 3, "double", OP_READ),
                OWN(mesh.y, OP_WRITE));
    for (int n = 0; n < rows.set.size; ++n) *mesh.y[n] = rows[n][0] * rows[n][1] * 3 - rows[n][2] * rows[n][0];
    mesh.y.check();
  }
};

static void rows(Mesh &mesh) {
  Grid &grid = mesh.grid;
  const op_set nodes = grid.nodes.handle, edges = grid.edges.handle;
  const op_map ends = grid.ends.handle;
  op_dat padded[3];
  padded[0] = op_decl_dat_temp_char(nodes, 1, "int", sizeof(double), "count");
  padded[1] = op_decl_dat_temp_char(nodes, 1, "float", sizeof(double), "sum");
  padded[2] = op_decl_dat_temp_char(nodes, 2, "int", sizeof(double), "pair");
  op_par_loop(tally, "padded: lanes", edges, OWN(mesh.u, OP_READ), op_arg_dat(padded[0], 0, ends, 1, "int", OP_INC));
  op_par_loop(halve, "padded floats: lanes", edges, OWN(mesh.u, OP_READ), op_arg_dat(padded[1], 1, ends, 1, "float", OP_INC));
  op_par_loop(tally_pairs, "padded pairs: device", edges, op_arg_dat(padded[2], 0, ends, 2, "int", OP_INC));
  op_par_loop(read_back, "padded, direct: device", nodes, op_arg_dat(padded[0], -1, OP_ID, 1, "int", OP_READ),
              op_arg_dat(padded[1], -1, OP_ID, 1, "float", OP_READ), op_arg_dat(padded[2], -1, OP_ID, 2, "int", OP_READ),
              OWN(mesh.y, OP_WRITE));
  std::vector<int> count(grid.nodes.size), pairs(2 * grid.nodes.size);
  std::vector<float> sum(grid.nodes.size);
  for (int e = 0; e < grid.edges.size; ++e) {
    tally(mesh.u[e], &count[grid.ends(e, 0)]);
    halve(mesh.u[e], &sum[grid.ends(e, 1)]);
    tally_pairs(&pairs[2 * grid.ends(e, 0)]);
  }
  for (int n = 0; n < grid.nodes.size; ++n) read_back(&count[n], &sum[n], &pairs[2 * n], mesh.y[n]);
  mesh.y.check();

  const op_dat mixed = op_decl_dat_temp_char(nodes, 2, "double", sizeof(double), "mixed");
  op_par_loop(mark, "mixed struct: device", edges, op_arg_dat(mixed, 1, ends, 2, "double", OP_INC));
  op_par_loop(unmark, "mixed struct, direct: device", nodes, op_arg_dat(mixed, -1, OP_ID, 2, "double", OP_READ),
              OWN(mesh.y, OP_WRITE));
  std::vector<Mixed> marks(grid.nodes.size);
  for (int e = 0; e < grid.edges.size; ++e) mark(&marks[grid.ends(e, 1)]);
  for (int n = 0; n < grid.nodes.size; ++n) unmark(&marks[n], mesh.y[n]);
  mesh.y.check();
}

static void structs(Mesh &mesh, Dat<double> &a, Dat<double> &sums) {
  Grid &grid = mesh.grid;
  const op_map ends = grid.ends.handle;
  op_par_loop(cross, "row as a struct: lanes", grid.edges.handle, op_arg_dat(a.handle, 0, ends, 3, "double", OP_READ),
              op_arg_dat(a.handle, 1, ends, 3, "double", OP_READ), op_arg_dat(sums.handle, 0, ends, 3, "double", OP_INC));
  for (int e = 0; e < grid.edges.size; ++e) {
    const double *p = a[grid.ends(e, 0)], *q = a[grid.ends(e, 1)];
    for (int c = 0; c < 3; ++c) sums[grid.ends(e, 0)][c] += p[(c + 1) % 3] * q[(c + 2) % 3] - p[(c + 2) % 3] * q[(c + 1) % 3];
  }
  sums.check();

  const op_arg row = op_arg_dat(a.handle, -1, OP_ID, 3, "double", OP_READ);
  op_par_loop(as_array, "pointer to an array: lanes", grid.nodes.handle, row, OWN(mesh.y, OP_WRITE));
  for (int n = 0; n < grid.nodes.size; ++n) *mesh.y[n] = a[n][0] * a[n][1] * 2 - a[n][2] * a[n][0];
  mesh.y.check();
  op_par_loop(untyped, "void: device", grid.nodes.handle, row, OWN(mesh.y, OP_WRITE));
  for (int n = 0; n < grid.nodes.size; ++n) untyped(a[n], mesh.y[n]);
  mesh.y.check();
  Hidden::run(mesh, a);
}

// ---- Arguments that vary

void either(const double *x, double *v) { *v = *x * *x * 2 - *x * 7 + 1; }
void gather(const double **x, double *v) { *v = *x[0] * *x[1] * 3 - *x[0] * 5 + *x[1] * *x[1]; }
void unseen(const double *x, double *v) { *v = *x * *x * 4 + *x; }
void slope(const double *x, const double *next, double *v) { *v = *x * *next * 3 + *x * *x - *next; }
void total(const double *x, double *scale, double *sum) { *sum += *x * *scale; }

static op_arg reading(op_dat dat, op_map map) {
  if (!map) return op_arg_dat(dat, -1, OP_ID, 1, "double", OP_READ);
  return op_arg_dat(dat, 1, map, 1, "double", OP_READ);
}

static void through(Mesh &mesh, op_dat dat, int slot, op_map map) {
  op_par_loop(either, "wrapper: lanes", mesh.grid.edges.handle, op_arg_dat(dat, slot, map, 1, "double", OP_READ),
              OWN(mesh.v, OP_WRITE));
}

struct Stage {
  op_arg input;
  Kernel kernel;
};

static void arguments(Mesh &mesh) {
  Grid &grid = mesh.grid;
  const op_set edges = grid.edges.handle;
  for (const bool is_direct : {true, false}) {
    const auto expect = [&](Kernel kernel) {
      for (int e = 0; e < grid.edges.size; ++e) kernel(is_direct ? mesh.u[e] : mesh.x[grid.ends(e, 1)], mesh.v[e]);
      mesh.v.check();
    };
    const op_dat dat = is_direct ? mesh.u.handle : mesh.x.handle;
    op_par_loop(square, "index: lanes", edges,
                op_arg_dat(dat, is_direct ? -1 : 1, is_direct ? OP_ID : grid.ends.handle, 1, "double", OP_READ),
                OWN(mesh.v, OP_WRITE));
    expect(square);
    op_par_loop(cube, "conditional: lanes", edges, is_direct ? OWN(mesh.u, OP_READ) : END(mesh.x, 1, OP_READ),
                OWN(mesh.v, OP_WRITE));
    expect(cube);
    op_arg args[2];
    args[0] = reading(dat, is_direct ? nullptr : grid.ends.handle);
    args[1] = OWN(mesh.v, is_direct ? OP_WRITE : OP_RW);
    op_par_loop(negate, "array: lanes", edges, args[0], args[1]);
    expect(negate);
    is_direct ? through(mesh, dat, -1, OP_ID) : through(mesh, dat, 1, grid.ends.handle);
    expect(either);

    op_arg copied;
    memcpy(&copied, &args[0], sizeof copied);
    op_par_loop(unseen, "unseen: device", edges, copied, OWN(mesh.v, OP_WRITE));
    expect(unseen);

    const op_access mode = is_direct ? OP_INC : OP_RW;
    op_par_loop(spread, is_direct ? "mode: lanes" : "mode: device", edges, OWN(mesh.u, OP_READ), END(mesh.y, 0, mode),
                END(mesh.y, 1, mode));
    for (int e = 0; e < grid.edges.size; ++e) spread(mesh.u[e], mesh.y[grid.ends(e, 0)], mesh.y[grid.ends(e, 1)]);
    mesh.y.check();
  }

  op_par_loop(gather, "slots: lanes", edges, END(mesh.x, grid.ends.dim == 2 ? -2 : -3, OP_READ), OWN(mesh.v, OP_WRITE));
  for (int e = 0; e < grid.edges.size; ++e) {
    const double *both[] = {mesh.x[grid.ends(e, 0)], mesh.x[grid.ends(e, 1)]};
    gather(both, mesh.v[e]);
  }
  mesh.v.check();

  for (int turn = 0; turn < 2; ++turn)
    op_par_loop(slope, "only read: lanes", edges, END(mesh.y, 0, OP_RW), END(mesh.y, 1, OP_WRITE), OWN(mesh.v, OP_WRITE));
  for (int e = 0; e < grid.edges.size; ++e) slope(mesh.y[grid.ends(e, 0)], mesh.y[grid.ends(e, 1)], mesh.v[e]);
  mesh.v.check();
  double scale = 3, sum = 0;
  op_par_loop(total, "global only read: lanes", edges, OWN(mesh.u, OP_INC), op_arg_gbl(&scale, 1, "double", OP_RW),
              op_arg_gbl(&sum, 1, "double", OP_INC));
  for (int e = 0; e < grid.edges.size; ++e) sum -= *mesh.u[e] * 3;
  CHECK(sum == 0);
}

// ---- Kernels behind pointers

void first(const double *x, double *y) { *y = *x * *x + 11; }
void second(const double *x, double *y) { *y = *x * *x + 12; }
void third(const double *x, double *y) { *y = *x * *x + 13; }
void fourth(const double *x, double *y) { *y = *x * *x + 14; }
template <int N> void numbered(const double *x, double *y) { *y = *x * *x + N; }
int counter = 0;
void counting(const double *x, double *y) { *y = *x + (++counter > 0); }

static void choose(Kernel *kernel) { *kernel = numbered<15>; }

static void pointers(Mesh &mesh) {
  const op_set nodes = mesh.grid.nodes.handle;
  static const Kernel table[] = {first, &second};
  for (int turn = 0; turn < 2; ++turn) {
    op_par_loop(table[turn], "table: lanes", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(table[turn]);
    const Stage stage = {OWN(mesh.x, OP_READ), turn ? third : fourth};
    op_par_loop(stage.kernel, "member: lanes", nodes, stage.input, OWN(mesh.y, OP_WRITE));
    mesh.expect(stage.kernel);
    Kernel kernel = counting;
    if (turn) choose(&kernel);
    op_par_loop(kernel, turn ? "variable: lanes" : "variable: serial", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    CHECK(ranks() > 1 || counter == mesh.grid.nodes.size * (turn + 1));
    mesh.expect(kernel);
  }
}

// ---- Lambdas and function objects

struct Gas {
  double gamma;
  int order;
  float weights[2];
};

struct Axpy {
  double a;
  int b;
  double scaled(double x) const { return a * x; }
  void operator()(const double *x, double *y) const { *y = scaled(*x) + b * *x * *x; }
};

template <class T> struct Shift {
  T by;
  void operator()(const T *x, T *y) const { *y = *x * *x + by; }
};

struct Clock {
  int ticks = 0;
  double start = 4;
};

class Solver : Clock {
  static constexpr int stages = 3;
  static inline double shared = 6;
  using real = double;
  std::vector<double> history;
  Mesh &mesh;
  const Gas &gas;
  real dt = 0;
  int steps = 0;

  real flux(real x) const { return x * x * gas.gamma + dt + start * shared; }

public:
  Solver(Mesh &mesh, const Gas &gas) : mesh(mesh), gas(gas) {}

  void step(double factor) {
    dt += 2, start += 1, shared += 1;
    history.push_back(dt);
    const auto kernel = [this, factor](const real *x, real *y) { *y = flux(*x) * stages + this->dt * factor - history.back(); };
    op_par_loop(kernel, "this: lanes", mesh.grid.nodes.handle, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(kernel);
  }

  void count() {
    op_par_loop([this](const double *) { note(); }, "writes a member: serial", mesh.grid.nodes.handle, OWN(mesh.x, OP_READ));
    CHECK(ranks() > 1 || steps == mesh.grid.nodes.size);
  }
  void note() { ++steps; }
};

template <class K> static void sweep(Mesh &mesh, const K &kernel, const char *name) {
  op_par_loop(kernel, name, mesh.grid.nodes.handle, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
  mesh.expect(kernel);
}

template <class K> static void twins(Mesh &mesh, const K &kernel) {
  op_par_loop(kernel, "lambdas with one name: serial", mesh.grid.nodes.handle, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
  mesh.expect(kernel);
}

// Several ranks each sum their own elements, and in a reproducible loop each element makes a term of its own.
static bool sums_in_place() { return ranks() == 1 && !getenv("LOP2_REPRODUCIBLE"); }

static void objects(Mesh &mesh) {
  const op_set nodes = mesh.grid.nodes.handle;
  Gas gas = {2, 3, {4, 5}};
  Solver solver(mesh, gas);
  for (int turn = 1; turn < 3; ++turn) {
    double a = turn, b = 7 * turn, table[3] = {1, 2.0 * turn, 5};
    const auto by_value = [=](const double *x, double *y) { *y = b * *x * *x + a * *x + turn; };
    a = 100;
    op_par_loop(by_value, "by value: lanes", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(by_value);

    const auto by_reference = [&](const double *x, double *y) { *y = gas.weights[1] * *x * gas.order + table[1] * a; };
    a = turn * 3, gas.order += 1;
    op_par_loop(by_reference, "by reference: lanes", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(by_reference);

    const auto listed = [&b, gas, twice = 2 * a](const double *x, double *y) { *y = *x * twice * gas.gamma - b; };
    op_par_loop(listed, "listed: lanes", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(listed);

    const auto squared = [](double x) { return x * x; };
    const auto nested = [=](const double *x, double *y) {
      const auto scaled = [&](double x) { return a * x; };
      *y = scaled(squared(*x)) + scaled(b);
    };
    op_par_loop(nested, "other lambdas: lanes", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(nested);

    sweep(mesh, Axpy{a, turn}, "object: lanes");
    sweep(mesh, Shift<double>{b}, "template: lanes");
    sweep(mesh, [=](const double *x, double *y) { *y = *x * *x + a; }, "one of two on a line: lanes");
    sweep(mesh, [=](const double *x, double *y) { *y = *x * *x - a; }, "the other: lanes");
    gas.gamma += 1;
    solver.step(b);
  }

  twins(mesh, [](const double *x, double *y) { *y = *x + 1; });
  twins(mesh, [](const double *x, double *y) { *y = *x + 2; });

  std::vector<double> values = {3, 4};
  for (int turn = 0; turn < 2; ++turn) {
    values.assign(100 * turn + 2, turn + 5.0);
    const Gas *by_pointer = &gas;
    static const double primes[] = {2, 3, 5};
    const double *last = primes + 1 + turn;
    const auto with_tables = [&values, last, by_pointer](const double *x, double *y) {
      *y = values[*x > 9] * *x * *x + double(values.size()) * last[-1] + by_pointer->gamma;
    };
    op_par_loop(with_tables, "tables: device", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
    mesh.expect(with_tables);
  }
  const std::map<int, double> tree = {{0, 3}, {1, 4}};
  const auto with_map = [&](const double *x, double *y) { *y = tree.begin()->second * *x; };
  op_par_loop(with_map, "map: threads", nodes, OWN(mesh.x, OP_READ), OWN(mesh.y, OP_WRITE));
  mesh.expect(with_map);

  int calls = 0, *at = &calls;
  const auto bump = [&] { ++calls; };
  op_par_loop([&](const double *) { ++calls; }, "writes a capture: serial", nodes, OWN(mesh.x, OP_READ));
  op_par_loop([at](const double *) { ++*at; }, "writes through a capture: serial", nodes, OWN(mesh.x, OP_READ));
  op_par_loop([=](const double *) { bump(); }, "writes through a lambda: serial", nodes, OWN(mesh.x, OP_READ));
  CHECK(ranks() > 1 || calls == 3 * mesh.grid.nodes.size);
  solver.count();

  // The second time, the lambda reads the variable that the loop sums into.
  double sum = 0, other = 1;
  for (double *read : {&other, &sum}) {
    const double &limit = *read;
    sum = 0;
    op_par_loop([&limit](const double *x, double *total) { *total += limit < 5 ? *x * 0 + 1 : 0; },
                read == &sum ? "reads its sum: serial" : "reads another: lanes", nodes, OWN(mesh.x, OP_READ),
                op_arg_gbl(&sum, 1, "double", OP_INC));
    CHECK(read == &sum ? !sums_in_place() || sum == 5 : sum == mesh.grid.nodes.size);
  }
}

// ---- A table that moves onto the variable that its loop sums into

double totals[2], *watched;
void count_to_five(const double *x, double *total) { *total += watched[0] < 5 ? *x * 0 + 1 : 0; }

static void moving_table(Mesh &mesh) {
  for (double *table : {&totals[1], &totals[0]}) {
    watched = table;
    totals[0] = 0;
    op_par_loop(count_to_five, table == totals ? "table at its sum: serial" : "table elsewhere: device",
                mesh.grid.nodes.handle, OWN(mesh.x, OP_READ), op_arg_gbl(totals, 1, "double", OP_INC));
    CHECK(table == totals ? !sums_in_place() || totals[0] == 5 : totals[0] == mesh.grid.nodes.size);
  }
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  Mesh mesh;
  Dat<double> a(mesh.grid.nodes, 3, "double", "a"), sums(mesh.grid.nodes, 3, "double", "sums");
  rows(mesh);
  structs(mesh, a, sums);
  arguments(mesh);
  pointers(mesh);
  objects(mesh);
  moving_table(mesh);
  op_exit();
}
