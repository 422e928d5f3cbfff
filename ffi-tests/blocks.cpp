// A block's sets are ordinary sets: `blocks [save FILE | load FILE | pruned]`.
#include "support/whole.h"

#include "lop2.h"

constexpr int ROWS = 9, COLUMNS = 7, WIDTH = COLUMNS + 2, POINTS = (ROWS + 2) * WIDTH;
using Values = std::vector<double>;

inline void spread(const int *at, double *above, double *left) { *above += at[0], *left += 100 * at[1]; }
inline void add_corner(const double *corner, double *sum) { *sum += *corner; }
inline void clear(double *u) { *u = 0; }
inline void sample(const double *u, double *probe) { *probe = *u; }

static int number(int j, int i) { return (j + 1) * WIDTH + i + 1; }

// Each rank brings and fetches its slab of the row-major order.
static op_dat declare(op_set set, Values values, const char *name) {
  return op_decl_dat(set, 1, "double", values.data() + op_get_global_set_offset(set), name);
}

static bool holds(op_dat dat, const Values &expected) {
  Values all(POINTS), slab(dat->set->size);
  op_fetch_data_idx(dat, all.data(), 0, POINTS - 1);
  op_fetch_data(dat, slab.data());
  const auto first = expected.begin() + op_get_global_set_offset(dat->set);
  return all == expected && std::equal(slab.begin(), slab.end(), first);
}

static Values wrapped(Values values) {
  for (int j = -1; j <= ROWS; ++j)
    for (int i = -1; i <= COLUMNS; ++i) values[number(j, i)] = values[number((j + ROWS) % ROWS, (i + COLUMNS) % COLUMNS)];
  return values;
}

// Increments cross between ranks, and reach ghosts.
static void write_through_stencil(const lop2::Block &block, op_map stencil, op_dat cells, op_dat u, Values &expected) {
  op_par_loop(spread, "spread", block.interior(), op_arg_dat(cells, -1, OP_ID, 2, "int", OP_READ),
              op_arg_dat(u, 0, stencil, 1, "double", OP_INC), op_arg_dat(u, 1, stencil, 1, "double", OP_INC));
  for (int j = 0; j < ROWS; ++j) {
    for (int i = 0; i < COLUMNS; ++i) {
      const int at[] = {j, i};
      spread(at, &expected[number(j + 1, i)], &expected[number(j, i - 1)]);
    }
  }
  CHECK(holds(u, expected));
}

// Everywhere, terms are added in double, in the order stated, and each product is rounded first.
template <class T> static void add_exactly(const lop2::Block &block, const char *type) {
  constexpr int DIM = 3;
  const std::vector<double> weights{0.1, 1 / 3.0, -0.7};
  std::vector<T> values(POINTS * DIM), found(values);
  for (size_t at = 0; at < values.size(); ++at) values[at] = T(whole::scramble(int(at), 1000) / 7.0);
  const op_dat y = op_decl_dat(block.points(), DIM, type, values.data() + DIM * op_get_global_set_offset(block.points()), type);
  const lop2::Operator smooth(block.points(), DIM, "smooth");
  smooth.weights(block.data(), {{0, 0}, {1, -1}, {-1, 0}}, weights);
  smooth.values_in_time(block.data(), [](lop2::Point p, double time, double *b) { b[1] = time * p[0]; });
  smooth.apply(y, {}, 0.5);

  op_fetch_data_idx(y, found.data(), 0, POINTS - 1);
  for (int at = 0; at < ROWS * COLUMNS * DIM; ++at) {
    const int j = at / DIM / COLUMNS, i = at / DIM % COLUMNS, c = at % DIM;
    const int read[] = {number(j, i), number(j + 1, i - 1), number(j - 1, i)};
    double sum = 0;
    for (int k = 0; k < 3; ++k) {
      const volatile double product = weights[k] * values[read[k] * DIM + c];
      sum += product;
    }
    CHECK(found[number(j, i) * DIM + c] == T(sum + (c == 1 ? 0.5 * j : 0)));
  }
}

// Operators and loops find the corners that `fill` has pruned, unless the values that those come from `are_gone`.
static void read_pruned_corners(const lop2::Block &block, const Values &values, bool are_gone) {
  const Values filled = wrapped(values);
  const op_map cross = block.stencil({{0, 1}, {1, 0}}, "cross"), around = block.stencil({{0, 1}, {1, 1}}, "around");
  const op_dat by_operator = declare(block.points(), values, "by_operator"), by_loop = declare(block.points(), values, "by_loop");
  for (const op_dat dat : {by_operator, by_loop}) {
    const lop2::Operator fill(block.points(), 1, "fill");
    fill.periodic(block.ghosts());
    fill.serves(cross);
    fill.apply(dat);
    CHECK(!holds(dat, filled));
  }
  if (are_gone) op_par_loop(clear, "clear", block.interior(), op_arg_dat(by_loop, 0, block.centre(), 1, "double", OP_WRITE));

  const op_dat shifted = declare(block.points(), values, "shifted");
  const lop2::Operator shift(block.points(), 1, "shift");
  shift.input(block.points(), 1).weights(block.data(), {{1, 1}}, {1});
  shift.apply(shifted, {by_operator});
  double sum = 0, expected_sum = 0;
  op_par_loop(add_corner, "add_corner", block.interior(), op_arg_dat(by_loop, 1, around, 1, "double", OP_READ),
              op_arg_gbl(&sum, 1, "double", OP_INC));
  Values expected = values;
  for (int j = 0; j < ROWS; ++j)
    for (int i = 0; i < COLUMNS; ++i) expected_sum += expected[number(j, i)] = filled[number(j + 1, i + 1)];
  CHECK(holds(shifted, expected) && sum == expected_sum);
}

// An ordinary map comes to point at a pruned corner only after its first loop.
static void edit_map_to_corner(const lop2::Block &block, const Values &values) {
  int entry = number(0, 0);
  const op_set probe = op_decl_set(1, "probe");
  const op_map to_block = op_decl_map(probe, block.points(), 1, &entry, "to_block");
  const op_dat u = declare(block.points(), values, "probed");
  const lop2::Operator fill(block.points(), 1, "fill");
  fill.periodic(block.ghosts());
  fill.serves(block.stencil({{0, 1}}, "right"));
  fill.apply(u);
  for (const int element : {number(0, 0), number(-1, -1)}) {
    double sum = 0;
    to_block->map[0] = element;
    op_par_loop(add_corner, "add_corner", probe, op_arg_dat(u, 0, to_block, 1, "double", OP_READ), op_arg_gbl(&sum, 1, "double", OP_INC));
    CHECK(sum == wrapped(values)[element]);
  }
}

// The first two rows are one place, which is too large for each of its points to add it up alone.
static void average_round_pole(const lop2::Block &block, Values values) {
  const op_dat u = declare(block.points(), values, "polar");
  const lop2::Operator pole(block.points(), 1, "pole");
  pole.average({{0, 2}, {-1, COLUMNS}}, {{0, 0, 0}, {0, 0, 0}});
  pole.apply(u);
  constexpr int MEMBERS = 2 * (COLUMNS + 1);
  static_assert(MEMBERS == 16, "the mean is exact");
  double mean = 0;
  for (int at = 0; at < MEMBERS; ++at) mean += values[number(at % 2, at / 2 - 1)] / MEMBERS;
  for (int at = 0; at < MEMBERS; ++at) values[number(at % 2, at / 2 - 1)] = mean;
  CHECK(holds(u, values) && pole.build().terms <= 2 * MEMBERS);
}

int main(int argc, char **argv) {
  op_init(argc, argv, 0);
  const std::string mode = argc > 1 ? argv[1] : "";
  const lop2::Block block({{0, ROWS}, {0, COLUMNS}}, {{-1, ROWS + 1}, {-1, COLUMNS + 1}}, "grid");
  CHECK(block.element({2, -1}) == number(2, -1) && op_get_size(block.interior()) == ROWS * COLUMNS);
  const op_map stencil = block.stencil({{1, 0}, {0, -1}}, "up_and_left", OP_INC);
  const op_dat cells = block.coordinates(block.interior(), "cells");
  Values expected(POINTS);
  for (int at = 0; at < POINTS; ++at) expected[at] = whole::scramble(at, 1000);
  const op_dat u = declare(block.points(), expected, "u");

  const lop2::Operator wrap(block.points(), 1, "wrap");
  wrap.periodic(block.ghosts());
  read_pruned_corners(block, expected, mode == "pruned");
  if (whole::ranks() == 1) edit_map_to_corner(block, expected);
  average_round_pole(block, expected);
  if (mode == "load") {
    lop2_checkpoint_load(argv[2], {u});
  } else {
    wrap.apply(u);
  }
  CHECK(holds(u, expected = wrapped(expected)));
  if (mode == "save") lop2_checkpoint_save(argv[2], {u});
  write_through_stencil(block, stencil, cells, u, expected);
  CHECK(holds(declare(block.points(), expected, "late"), expected));

  // A mesh may point into a block. It follows the block's ranks and order, which stay as they are.
  const whole::Set probes(40, "probes");
  const auto probed = [](int probe, int) { return whole::scramble(probe, POINTS); };
  std::vector<int> entries;
  for (int probe = probes.first; probe < probes.first + probes.count; ++probe) entries.push_back(probed(probe, 0));
  const op_map where = op_decl_map(probes.handle, block.points(), 1, entries.data(), "where");
  whole::Dat<double> samples(probes, 1, "double", "samples");
  const int owned = block.points()->size;
  op_partition("RANDOM", nullptr, block.points(), nullptr, nullptr);
  op_renumber(where);
  CHECK(block.points()->size == owned && probes.handle->core_size == probes.handle->size);
  CHECK(holds(declare(block.points(), expected, "later"), expected));

  write_through_stencil(block, stencil, cells, u, expected);
  wrap.apply(u);
  CHECK(holds(u, expected = wrapped(expected)));
  op_par_loop(sample, "sample", probes.handle, op_arg_dat(u, 0, where, 1, "double", OP_READ),
              op_arg_dat(samples.handle, -1, OP_ID, 1, "double", OP_WRITE));
  for (int probe = 0; probe < probes.size; ++probe) *samples[probe] = expected[probed(probe, 0)];
  samples.check();
  add_exactly<float>(block, "float");
  add_exactly<double>(block, "double");
  op_exit();
}
