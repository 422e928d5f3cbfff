// Blocks, dats and y = A x + b with a dense A, kept whole on every rank, for a test to compare an operator with.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "whole.h"

#include <lop2/operators.h>

namespace dense {

using Point = std::vector<int>;
using Numbers = std::vector<int>;

struct Axis {
  int start, stop, step;

  int count() const { return std::max((stop - start + step - 1) / step, 0); }
  bool has(int at) const { return start <= at && at < stop && (at - start) % step == 0; }

  // One reflection or one period at a time.
  int folded(int at, lop2_fold how) const {
    const int last = start + (count() - 1) * step, gap = how == LOP2_MIRROR ? step : 0;
    while (how != LOP2_NO_FOLD && (at < start || at > last)) {
      if (how == LOP2_WRAP) at += (at < start ? 1 : -1) * count() * step;
      else at = at < start ? 2 * start - gap - at : 2 * last + gap - at;
    }
    return at;
  }
};

struct Box : std::vector<Axis> {
  int count() const {
    return std::accumulate(begin(), end(), 1, [](int product, Axis axis) { return product * axis.count(); });
  }

  Point point(int number) const {
    Point point(size());
    for (int axis = int(size()) - 1; axis >= 0; number /= at(axis--).count())
      point[axis] = at(axis).start + number % at(axis).count() * at(axis).step;
    return point;
  }

  // -1 for a point outside.
  int number(const Point &point) const {
    int number = 0;
    for (size_t axis = 0; axis < size(); ++axis) {
      if (!at(axis).has(point[axis])) return -1;
      number = number * at(axis).count() + (point[axis] - at(axis).start) / at(axis).step;
    }
    return number;
  }
  bool has(const Point &point) const { return number(point) >= 0; }

  lop2::Region region() const {
    std::vector<lop2::Range> ranges;
    for (const Axis &axis : *this) ranges.emplace_back(axis.start, axis.stop, axis.step);
    return lop2::Region(ranges);
  }
};

// The points of a block, or an ordinary set whose elements have their numbers for coordinates.
struct Space {
  Box data, full;
  std::optional<lop2::Block> block;
  op_set set;
  op_dat coordinates;

  Space(const Box &data, const Box &full, const Space *like, const char *name)
      : data(data), full(full), block(like ? lop2::Block(data.region(), full.region(), *like->block, name)
                                           : lop2::Block(data.region(), full.region(), name)),
        set(block->points()), coordinates(block->coordinates(set, name)) {}

  explicit Space(const whole::Set &plain) : set(plain.handle) {
    full.push_back({0, plain.size, 1});
    data = full;
    Numbers own(plain.count);
    std::iota(own.begin(), own.end(), plain.first);
    coordinates = op_decl_dat(set, 1, "int", own.data(), "numbers");
  }

  int ndim() const { return int(full.size()); }
  int size() const { return full.count(); }
};

// What the kernels below are told.
constexpr int NDIM = 0, DIM = 1, SEED = 2, FACTS = 3;

inline double noise(const int *facts, const int *point, int component) {
  unsigned mixed = unsigned(facts[SEED] * 7 + component);
  for (int axis = 0; axis < facts[NDIM]; ++axis) mixed = (mixed + unsigned(point[axis])) * 2654435761u >> 3;
  return int(mixed % 199) - 99;
}

inline void scribble(const int *facts, const int *point, double *value) {
  for (int component = 0; component < facts[DIM]; ++component) value[component] = noise(facts, point, component);
}

struct Field {
  const Space &space;
  int dim;
  std::vector<double> values;
  op_dat dat;

  Field(const Space &space, int dim, const char *name)
      : space(space), dim(dim), values(space.size() * dim),
        dat(op_decl_dat_temp(space.set, dim, "double", static_cast<double *>(nullptr), name)) {}
  Field(const Field &) = delete;
  ~Field() { op_free_dat_temp(dat); }

  // A loop writes the dat, so its halo is stale, and its values are wherever loops run.
  void renew(int seed) {
    int facts[FACTS] = {space.ndim(), dim, seed};
    op_par_loop(scribble, "scribble", space.set, op_arg_gbl(facts, FACTS, "int", OP_READ),
                op_arg_dat(space.coordinates, -1, OP_ID, space.ndim(), "int", OP_READ),
                op_arg_dat(dat, -1, OP_ID, dim, "double", OP_WRITE));
    for (int element = 0; element < space.size(); ++element)
      scribble(facts, space.full.point(element).data(), &values[element * dim]);
  }

  void check(const std::string &trial) const {
    std::vector<double> fetched(values.size());
    op_fetch_data_idx(dat, fetched.data(), 0, space.size() - 1);
    for (size_t at = 0; at < values.size(); ++at) {
      if (!(std::fabs(fetched[at] - values[at]) <= 1e-10 * std::max(1.0, std::fabs(values[at]))))
        whole::fail(__FILE__, __LINE__, trial + ": " + dat->name + " row " + std::to_string(at / dim) + " has " +
                                            std::to_string(fetched[at]) + ", not " + std::to_string(values[at]));
    }
  }
};

// y = A x + b + time * rate, on the elements that are defined. x is y and then each input, end to end.
class Affine {
public:
  explicit Affine(const std::vector<Field *> &fields) : fields_(fields), y_(*fields[0]) {
    for (const Field *field : fields) firsts_.push_back(firsts_.back() + field->values.size());
    a_.assign(y_.values.size(), std::vector<double>(firsts_.back()));
    b.resize(a_.size());
    rate.resize(a_.size());
    is_defined.resize(y_.space.size());
    reads_of_y_.resize(y_.space.size());
  }

  std::vector<double> b, rate;
  std::vector<bool> is_defined;

  // `mix` has a row for each component of y. If it is empty, each component reads its own.
  void add(int row, int input, int column, double weight, const std::vector<double> &mix = {}) {
    const int dim = fields_[input]->dim;
    if (input == 0) reads_of_y_[row].push_back(column);
    for (int to = 0; to < y_.dim; ++to)
      for (int from = 0; from < dim; ++from)
        a_[row * y_.dim + to][firsts_[input] + column * dim + from] += weight * (mix.empty() ? to == from : mix[to * dim + from]);
  }

  // Leaves defined only these rows, and those of y that they read, however indirectly.
  void keep_only(Numbers rows) {
    std::vector<bool> is_kept(is_defined.size());
    while (!rows.empty()) {
      const int row = rows.back();
      rows.pop_back();
      if (!is_defined[row] || is_kept[row]) continue;
      is_kept[row] = true;
      rows.insert(rows.end(), reads_of_y_[row].begin(), reads_of_y_[row].end());
    }
    is_defined = is_kept;
  }

  void apply(double time) const {
    std::vector<double> x;
    for (const Field *field : fields_) x.insert(x.end(), field->values.begin(), field->values.end());
    for (size_t row = 0; row < a_.size(); ++row) {
      if (is_defined[row / y_.dim]) y_.values[row] = std::inner_product(x.begin(), x.end(), a_[row].begin(), b[row] + time * rate[row]);
    }
  }

private:
  std::vector<Field *> fields_;
  Field &y_;
  std::vector<size_t> firsts_{0};
  std::vector<std::vector<double>> a_;
  std::vector<Numbers> reads_of_y_;
};

} // namespace dense
