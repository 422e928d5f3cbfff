// Adds random pieces to an operator, and the same to a dense matrix.
#pragma once

#include <functional>
#include <random>

#include "dense.h"

namespace dense {

// The same on every rank and with every standard library.
class Dice {
public:
  explicit Dice(int seed) : engine_(seed) {}

  int between(int least, int most) { return least + int(engine_() % unsigned(most - least + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  double weight() { return (between(-4, 3) + 0.5) / 2; }
  std::vector<double> weights(int count) {
    std::vector<double> weights(count);
    for (double &it : weights) it = weight();
    return weights;
  }
  void shuffle(Numbers &numbers) {
    for (int at = 1; at < int(numbers.size()); ++at) std::swap(numbers[at], numbers[between(0, at)]);
  }

private:
  std::mt19937 engine_;
};

// Those from COPY on need coordinates.
enum Kind { ZERO, VALUES, IN_TIME, COPY_FROM, ROWS, CSR, ELL, AVERAGE_WITH, COPY, PERIODIC, SYMMETRIC, MAPPED, WEIGHTS, AVERAGE, KINDS };

class RandomOperator {
public:
  lop2::Operator op;
  Affine matrix;

  // The first field is y. The points of all blocks lie on y's lattice or on a finer one.
  RandomOperator(Dice &dice, const std::vector<Field *> &fields)
      : op(fields[0]->space.set, fields[0]->dim, "random"), matrix(fields), dice_(dice), fields_(fields),
        space_(fields[0]->space), inputs_{op}, places_(space_.size(), -1) {
    for (size_t at = 1; at < fields.size(); ++at) inputs_.push_back(op.input(fields[at]->space.set, fields[at]->dim));
  }

  void add(Kind kind) {
    do input_ = dice_.between(0, int(fields_.size()) - 1);
    while (kind >= COPY && !fields_[input_]->space.block);
    if (kind == ZERO) op.zero(choose(space_.full).region);
    else if (kind == VALUES || kind == IN_TIME) add_values(kind == IN_TIME);
    else if (kind == AVERAGE || kind == AVERAGE_WITH) add_average(kind == AVERAGE);
    else if (kind < COPY) add_irregular(kind);
    else add_structured(kind);
  }

  // Call it after the last piece, since any piece may join two places.
  void finish() {
    for (int row = 0; row < space_.size(); ++row) {
      const double sharers = double(std::count(places_.begin(), places_.end(), places_[row]));
      for (int column = 0; places_[row] >= 0 && column < space_.size(); ++column)
        if (places_[column] == places_[row]) matrix.add(row, 0, column, 1 / sharers);
    }
  }

private:
  struct Where {
    lop2::Region region;
    Numbers rows;
  };
  struct Term {
    int column;
    double weight;
  };
  using Terms = std::vector<Term>;

  Box some_box() {
    Box box;
    for (const Axis &axis : space_.full) {
      const int first = dice_.between(0, axis.count() / 2), end = dice_.between(first + 1, axis.count() + 2);
      box.push_back({axis.start + first * axis.step, axis.start + end * axis.step, axis.step * (dice_.one_in(4) ? 2 : 1)});
    }
    return box;
  }

  // A list in any order, or boxes in any combination. Its rows become defined.
  Where choose(const Box &allowed) {
    const Box one = some_box(), other = some_box();
    const int how = dice_.between(0, 4);
    const bool is_list = !space_.block || dice_.one_in(5);
    Numbers rows;
    for (int row = 0; row < space_.size(); ++row) {
      const Point p = space_.full.point(row);
      const bool a = one.has(p), b = other.has(p), choices[] = {a, a || b, a && b, a && !b, !space_.data.has(p) || !allowed.has(p)};
      if (allowed.has(p) && (is_list ? dice_.one_in(3) : choices[how])) rows.push_back(row);
    }
    for (const int row : rows) matrix.is_defined[row] = true;
    if (is_list) return dice_.shuffle(rows), Where{lop2::Region::list(rows), rows};
    const lop2::Region a = one.region(), b = other.region(), choices[] = {a, a | b, a & b, a - b, space_.block->ghosts()};
    const Where where{choices[how] & allowed.region(), rows};
    CHECK(where.region.size() == idx_g_t(rows.size()));
    return where;
  }

  // Perhaps scales and mixes a piece, and enters it in the matrix.
  void enter(lop2::Piece piece, const Where &where, const std::function<Terms(int row)> &terms) {
    const int rows = fields_[0]->dim, columns = fields_[input_]->dim;
    const std::vector<double> mix = dice_.weights(rows != columns || dice_.one_in(4) ? rows * columns : 0);
    const double scale = dice_.one_in(3) ? dice_.weight() : 1;
    if (!mix.empty()) piece.mix(mix);
    if (scale != 1) piece.scale(scale);
    for (const int row : where.rows)
      for (const Term &term : terms(row)) matrix.add(row, input_, term.column, scale * term.weight, mix);
  }

  void add_values(bool in_time) {
    const Where where = choose(space_.full);
    const int dim = fields_[0]->dim;
    const std::vector<double> table = dice_.weights(space_.size() * dim);
    const auto write = [table, dim, &space = space_](lop2::Point p, double time, double *y) {
      CHECK(!space.block || space.full.number(Point(p.at, p.at + space.ndim())) == p.element);
      for (int c = 0; c < dim; ++c) y[c] = time * table[p.element * dim + c];
    };
    if (in_time) op.values_in_time(where.region, write);
    else op.values(where.region, [&](lop2::Point p, double *y) { write(p, 1, y); });
    for (const int row : where.rows)
      for (int at = row * dim; at < (row + 1) * dim; ++at) (in_time ? matrix.rate : matrix.b)[at] += table[at];
  }

  void add_irregular(Kind kind) {
    const Where where = choose(space_.full);
    const Space &from = fields_[input_]->space;
    const int longest = kind == COPY_FROM ? 1 : dice_.between(1, 9);
    std::vector<Terms> terms(space_.size());
    Numbers starts{0}, columns;
    std::vector<double> weights;
    for (const int row : where.rows) {
      for (int left = dice_.between(kind == COPY_FROM, longest); left > 0; --left)
        terms[row].push_back({dice_.between(0, from.size() - 1), kind == COPY_FROM ? 1 : dice_.weight()});
      Terms stored = terms[row];
      if (kind == ELL) stored.resize(longest, {LOP2_NO_COLUMN, 5});
      for (const Term &term : stored) columns.push_back(term.column), weights.push_back(term.weight);
      starts.push_back(int(columns.size()));
    }
    const auto write = [&](lop2::Point p, lop2::Row row) {
      for (const Term &term : terms[p.element]) {
        if (from.block && term.column % 2) row.add(from.ndim(), from.full.point(term.column).data(), term.weight);
        else row.add_element(term.column, term.weight);
      }
    };
    const lop2::Input &input = inputs_[input_];
    enter(kind == COPY_FROM ? input.copy_from(where.region, columns)
          : kind == ROWS    ? input.rows(where.region, write)
          : kind == CSR     ? input.csr(where.region, starts, columns, weights)
                            : input.ell(where.region, longest, columns, weights),
          where, [&](int row) { return terms[row]; });
  }

  using Table = std::vector<Point>;

  // Axes are swapped and turned round if `turns`.
  Table some_map(bool turns) {
    const int ndim = space_.ndim();
    Numbers axes(ndim);
    std::iota(axes.begin(), axes.end(), 0);
    if (turns) dice_.shuffle(axes);
    Table map(ndim, Point(ndim + 1));
    for (int axis = 0; axis < ndim; ++axis) {
      const bool is_flipped = turns && dice_.one_in(2);
      map[axis][axes[axis]] = is_flipped ? -1 : 1;
      map[axis][ndim] = turns * space_.full[axis].step * (dice_.between(-1, 1) + 3 * is_flipped);
    }
    return map;
  }

  static Point image(const Table &map, const Point &p) {
    Point q;
    for (const Point &row : map) q.push_back(std::inner_product(p.begin(), p.end(), row.begin(), row.back()));
    return q;
  }

  // The box round the points that pass a test.
  Box where_true(const std::function<bool(const Point &)> &test) const {
    Box box = space_.full;
    for (Axis &axis : box) std::swap(axis.start, axis.stop);
    for (int row = 0; row < space_.size(); ++row) {
      const Point p = space_.full.point(row);
      for (int axis = 0; test(p) && axis < space_.ndim(); ++axis)
        box[axis].start = std::min(box[axis].start, p[axis]), box[axis].stop = std::max(box[axis].stop, p[axis] + 1);
    }
    for (Axis &axis : box) axis.stop = std::max(axis.start, axis.stop);
    return box;
  }

  // Each such piece reads fold(map(p) + offset) for each of its offsets.
  void add_structured(Kind kind) {
    const Space &from = fields_[input_]->space;
    const int ndim = space_.ndim();
    const Table map = some_map(kind == MAPPED);
    Table offsets(kind == WEIGHTS ? dice_.between(1, 6) : 1, Point(ndim));
    const std::vector<double> weights = kind == WEIGHTS ? dice_.weights(int(offsets.size())) : std::vector<double>{1};
    for (Point &offset : offsets)
      for (int axis = 0; kind == WEIGHTS && axis < ndim; ++axis) offset[axis] = dice_.between(-1, 1) * from.full[axis].step;
    const lop2_fold usual = kind == PERIODIC ? LOP2_WRAP : kind == SYMMETRIC ? LOP2_MIRROR : LOP2_NO_FOLD;
    const lop2_fold all_folds[] = {LOP2_NO_FOLD, LOP2_WRAP, LOP2_MIRROR, LOP2_REFLECT};
    std::vector<lop2_fold> folds(ndim);
    for (lop2_fold &fold : folds) fold = dice_.one_in(3) ? all_folds[dice_.between(0, 3)] : usual;

    const auto terms = [&](const Point &p) {
      Terms terms;
      for (size_t k = 0; k < offsets.size(); ++k) {
        Point q = image(map, p);
        for (int axis = 0; axis < ndim; ++axis) q[axis] = from.data[axis].folded(q[axis] + offsets[k][axis], folds[axis]);
        terms.push_back({from.full.number(q), weights[k]});
      }
      return terms;
    };
    const Where where = choose(where_true([&](const Point &p) {
      const Terms read = terms(p);
      return std::all_of(read.begin(), read.end(), [](Term term) { return term.column >= 0; });
    }));
    const lop2::Input &input = inputs_[input_];
    const lop2::Piece piece = kind == COPY        ? input.copy(where.region)
                              : kind == PERIODIC  ? input.periodic(where.region)
                              : kind == SYMMETRIC ? input.symmetric(where.region)
                              : kind == MAPPED    ? input.mapped(where.region, map)
                                                  : input.weights(where.region, offsets, weights);
    for (int axis = 0; axis < ndim; ++axis)
      if (folds[axis] != usual) piece.fold(axis, folds[axis]);
    enter(piece, where, [&](int row) { return terms(space_.full.point(row)); });
  }

  void add_average(bool by_map) {
    const Table map = some_map(by_map);
    const Where where = choose(where_true([&](const Point &p) { return space_.full.has(image(map, p)); }));
    Numbers partners;
    for (const int row : where.rows) {
      const int partner = by_map ? space_.full.number(image(map, space_.full.point(row))) : dice_.between(0, space_.size() - 1);
      partners.push_back(partner);
      matrix.is_defined[partner] = true;
      for (const int it : {row, partner})
        if (places_[it] < 0) places_[it] = it;
      std::replace(places_.begin(), places_.end(), int(places_[partner]), int(places_[row]));
    }
    if (by_map) op.average(where.region, map);
    else op.average_with(where.region, partners);
  }

  Dice &dice_;
  std::vector<Field *> fields_;
  const Space &space_;
  std::vector<lop2::Input> inputs_;
  int input_ = 0;  // that the piece being added reads
  Numbers places_; // the same for points that are averaged together, and -1 for those that are not averaged
};

} // namespace dense
