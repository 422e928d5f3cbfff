// Every piece of an operator, and random compositions of them, against a dense y = A x + b: `operators [ROUNDS]`.
#include "support/random_operator.h"

using namespace dense;

inline void weigh_neighbours(const int *facts, const int *point, const double *before, const double *after, double *sum) {
  for (int c = 0; c < facts[DIM]; ++c) *sum += noise(facts, point, c) * (before[c] - 2 * after[c]);
}

static Box some_data(Dice &dice, int ndim, int step) {
  Box box;
  for (int axis = 0; axis < ndim; ++axis) {
    const int start = step * dice.between(-1, 1), count = dice.between(3, ndim == 1 ? 40 : ndim == 2 ? 9 : 4);
    box.push_back({start, start + step * (count - 1) + dice.between(1, step), step});
  }
  return box;
}

static Box with_ghosts(Dice &dice, Box box) {
  for (Axis &axis : box) {
    const int deepest = box.size() < 3 ? 2 : 1;
    axis.start -= axis.step * dice.between(1, deepest);
    axis.stop += axis.step * dice.between(1, deepest);
  }
  return box;
}

// A block with a stencil of two points, and another block that may be finer.
struct Blocks {
  Box data, other_data;
  Space own, other;
  Point reach;
  op_map stencil;
  op_dat interior_coordinates;

  Blocks(Dice &dice, int ndim, int step)
      : data(some_data(dice, ndim, step)), other_data(some_data(dice, ndim, dice.one_in(2) ? step : 1)),
        own(data, with_ghosts(dice, data), nullptr, "own"),
        other(other_data, with_ghosts(dice, other_data), dice.one_in(2) ? &own : nullptr, "other") {
    for (int axis = 0; axis < ndim; ++axis) reach.push_back(step * dice.between(axis == 0, 1));
    stencil = own.block->stencil({neighbour(Point(ndim), -1), reach}, "stencil");
    interior_coordinates = own.block->coordinates(own.block->interior(), "interior_coordinates");
  }

  Point neighbour(Point p, int side) const {
    for (size_t axis = 0; axis < p.size(); ++axis) p[axis] += side * reach[axis];
    return p;
  }

  // A loop reads y through the stencil, and so finds any halo that the operator left stale.
  void check_by_loop(const Field &y, const std::string &trial) const {
    int facts[FACTS] = {own.ndim(), y.dim, 1};
    double sum = 0, expected = 0;
    op_par_loop(weigh_neighbours, "weigh_neighbours", own.block->interior(), op_arg_gbl(facts, FACTS, "int", OP_READ),
                op_arg_dat(interior_coordinates, -1, OP_ID, own.ndim(), "int", OP_READ),
                op_arg_dat(y.dat, 0, stencil, y.dim, "double", OP_READ),
                op_arg_dat(y.dat, 1, stencil, y.dim, "double", OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
    for (int number = 0; number < data.count(); ++number) {
      const Point p = data.point(number);
      const auto at = [&](int side) { return &y.values[own.full.number(neighbour(p, side)) * y.dim]; };
      weigh_neighbours(facts, p.data(), at(-1), at(1), &expected);
    }
    if (!(std::fabs(sum - expected) < 1e-3 + 1e-9 * std::fabs(expected)))
      whole::fail(__FILE__, __LINE__, trial + ": a loop summed " + std::to_string(sum) + ", not " + std::to_string(expected));
  }

  // All ghosts get a piece, but only those that are read may change.
  void prune(RandomOperator &it) const {
    it.op.zero(own.block->ghosts());
    it.op.serves(stencil);
    Numbers needed;
    for (int row = 0; row < own.size(); ++row) {
      const Point p = own.full.point(row);
      if (!data.has(p)) it.matrix.is_defined[row] = true;
      if (data.has(p) || data.has(neighbour(p, -1)) || data.has(neighbour(p, 1))) needed.push_back(row);
    }
    it.matrix.keep_only(needed);
  }
};

static Kind any_kind(Dice &dice, const Space &space) { return Kind(dice.between(0, (space.block ? KINDS : COPY) - 1)); }

// y is on the ordinary set if `on_plain`. With KINDS for a kind, pieces of all kinds overlap.
static void try_operator(int seed, Kind kind, const Blocks &blocks, const Space &plain, bool on_plain,
                         const std::function<void()> &between_applications = [] {}) {
  Dice dice(seed);
  const std::string trial = "seed " + std::to_string(seed) + ", kind " + std::to_string(kind);
  const Space &space = on_plain ? plain : blocks.own;
  const int dim = dice.between(1, 3);
  Field y(space, dim, "y"), twin(blocks.own, dice.between(1, 2), "twin"), other(blocks.other, dim, "other"), loose(plain, dim, "loose");
  const std::vector<Field *> fields{&y, &twin, &other, &loose};
  RandomOperator it(dice, fields);
  for (int left = kind == KINDS ? dice.between(2, 8) : 2; left > 0; --left) it.add(kind == KINDS ? any_kind(dice, space) : kind);
  it.finish();
  if (!on_plain && dice.one_in(4)) blocks.prune(it);

  for (int time = 1; time <= 3; ++time) {
    // The second application reads what the first wrote.
    for (size_t at = 0; time != 2 && at < fields.size(); ++at) fields[at]->renew(seed + 10 * time + int(at));
    it.op.apply(y.dat, {twin.dat, other.dat, loose.dat}, time);
    it.matrix.apply(time);
    if (!on_plain) blocks.check_by_loop(y, trial);
    if (time == 2) y.check(trial), between_applications();
  }
  for (const Field *field : fields) field->check(trial);
}

static void try_product(int seed, const Space &space) {
  Dice dice(seed);
  Field y(space, dice.between(1, 2), "y");
  RandomOperator first(dice, {&y}), second(dice, {&y});
  for (RandomOperator *it : {&first, &second}) {
    for (int left = 3; left > 0; --left) it->add(any_kind(dice, space));
    it->finish();
  }
  y.renew(seed);
  lop2::Operator::multiplied_out({first.op, second.op, first.op}, "product").apply(y.dat, {}, 2);
  for (const RandomOperator *it : {&first, &second, &first}) it->matrix.apply(2);
  y.check("the product of seed " + std::to_string(seed));
}

// Large enough for many threads, and for many blocks of a GPU's.
static void try_large_operator() {
  const int side = 150, dim = 2;
  Box data, full;
  data.assign(2, {0, side, 1});
  full.assign(2, {-20, side + 20, 1});
  const Space space(data, full, nullptr, "large");
  Field y(space, dim, "y");
  const auto far = [&](idx_g_t row, int k) { return whole::scramble(int(row) * 5 + k, space.size()); };
  const lop2::Operator op(space.set, dim, "large");
  op.periodic(space.block->ghosts());
  op.weights(data.region(), {{-1, 0}, {0, 2}}, {0.5, -2});
  op.rows(data.region(), [&](lop2::Point p, lop2::Row row) {
    for (int k = 0; k < p[1] % 5; ++k) row.add_element(far(p.element, k), k + 1);
  });
  y.renew(1);
  op.apply(y.dat);

  const std::vector<double> x = y.values;
  for (int row = 0; row < space.size(); ++row) {
    const Point p = full.point(row);
    for (int c = 0; c < dim; ++c) {
      const auto at = [&](int j, int i) { return x[full.number({j, i}) * dim + c]; };
      double &value = y.values[row * dim + c];
      value = data.has(p) ? 0.5 * at(p[0] - 1, p[1]) - 2 * at(p[0], p[1] + 2) : at((p[0] + side) % side, (p[1] + side) % side);
      for (int k = 0; data.has(p) && k < p[1] % 5; ++k) value += (k + 1) * x[far(row, k) * dim + c];
    }
  }
  y.check("the large operator");
}

static void try_each_kind(int &seed, const Blocks &blocks, const Space &plain) {
  for (int kind = 0; kind < KINDS; ++kind) {
    try_operator(++seed, Kind(kind), blocks, plain, false);
    if (kind < COPY) try_operator(++seed, Kind(kind), blocks, plain, true);
    try_operator(++seed, KINDS, blocks, plain, kind % 4 == 0);
  }
  for (const Space *space : {&blocks.own, &blocks.own, &plain}) try_product(++seed, *space);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const int rounds = argc > 1 ? atoi(argv[1]) : 3;
  const whole::Set nodes(37, "nodes");
  const whole::Map next(nodes, nodes, 2, "next", [](int node, int slot) { return (node + 7 * slot) % 37; });
  const Space plain(nodes);
  try_large_operator();
  int seed = 0;
  for (int round = 1; round <= rounds; ++round) {
    Dice dice(round);
    const Blocks blocks(dice, 1 + round % 3, 2 - round % 2);
    // An operator outlives partitions that move its rows and columns. No block can be declared after those.
    if (round == rounds) {
      try_operator(++seed, CSR, blocks, plain, true, [&] { op_partition("PARMETIS", "KWAY", nodes.handle, next.handle, nullptr); });
      try_operator(++seed, KINDS, blocks, plain, false, [&] { op_partition("RANDOM", nullptr, nodes.handle, nullptr, nullptr); });
      op_renumber(next.handle);
    }
    try_each_kind(seed, blocks, plain);
  }
  op_printf("%d operators agree\n", seed + 1);
  op_exit();
}
