// Operators y = A x + b, for C++: a thin layer over operator_abi.h, which has the details.
#ifndef LOP2_OPERATORS_H
#define LOP2_OPERATORS_H

#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "blocks.h"

namespace lop2 {

// The point that a callback is asked about: p[0], p[1], ... are its coordinates, and p.element its declared number.
struct Point : lop2_point {
  explicit Point(const lop2_point &point) : lop2_point(point) {}
  int operator[](int axis) const { return at[axis]; }
};

// The row that a callback is writing.
class Row {
public:
  explicit Row(lop2_row handle) : handle_(handle) {}

  // Adds `weight` times the value at a point of a block.
  void add(std::initializer_list<int> point, double weight) const { add(int(point.size()), point.begin(), weight); }
  void add(int ndim, const int *point, double weight) const { lop2_row_add(handle_, ndim, point, weight); }
  // The same for an element of any set.
  void add_element(idx_g_t element, double weight) const { lop2_row_add_element(handle_, element, weight); }
  // The sum of the terms that follow is multiplied by this matrix, which has a row for each component of y.
  void mix(const std::vector<double> &matrix) const { lop2_row_mix(handle_, int(matrix.size()), matrix.data()); }

private:
  lop2_row handle_;
};

// A piece that has just been added. Its settings can be chained.
class Piece {
public:
  Piece(lop2_operator owner, int number) : owner_(owner), number_(number) {}

  Piece scale(double factor) const { return lop2_piece_scale(owner_, number_, factor), *this; }
  // Multiplies each row's value by this matrix, which has a row for each component of y.
  Piece mix(const std::vector<double> &matrix) const {
    return lop2_piece_mix(owner_, number_, int(matrix.size()), matrix.data()), *this;
  }
  // Says how one axis of a point that is read is brought into the data region.
  Piece fold(int axis, lop2_fold how) const { return lop2_piece_fold(owner_, number_, axis, how), *this; }

private:
  lop2_operator owner_;
  int number_;
};

// One of the dats that an operator reads, and the pieces that read it.
class Input {
public:
  Input(lop2_operator owner, int number) : owner_(owner), number_(number) {}

  // y(p) = x(p).
  Piece copy(const Region &where) const { return piece(lop2_add_copy(owner_, number_, where.handle())); }
  // y(p) = x(p, wrapped into the data region).
  Piece periodic(const Region &where) const { return piece(lop2_add_periodic(owner_, number_, where.handle())); }
  // y(p) = x(p, mirrored into the data region): -1 reads 0.
  Piece symmetric(const Region &where) const { return piece(lop2_add_symmetric(owner_, number_, where.handle())); }
  // y(p) = x(map (p, 1)): a row of `map` has a factor for each coordinate of p, and then a shift.
  Piece mapped(const Region &where, const Integers &map) const {
    return piece(lop2_add_mapped(owner_, number_, where.handle(), map.rows(), map.columns(), map.data()));
  }
  // y(p) = the sum of weights[k] x(p + offsets[k]).
  Piece weights(const Region &where, const Integers &offsets, const std::vector<double> &weights) const {
    return piece(lop2_add_weights(owner_, number_, where.handle(), offsets.rows(), offsets.columns(), offsets.data(),
                                  int(weights.size()), weights.data()));
  }

  // y(element k of `where`) = x(elements[k]).
  template <class Integer> Piece copy_from(const Region &where, const std::vector<Integer> &elements) const {
    const std::vector<idx_g_t> wide(elements.begin(), elements.end());
    return piece(lop2_add_copy_from(owner_, number_, where.handle(), idx_g_t(wide.size()), wide.data()));
  }
  // The rows that `write(Point, Row)` gives. It is called before this returns, and not kept.
  template <class Write> Piece rows(const Region &where, Write write) const {
    const lop2_row_function call = [](const lop2_point *point, lop2_row row, void *context) noexcept {
      (*static_cast<Write *>(context))(Point(*point), Row(row));
    };
    return piece(lop2_add_rows(owner_, number_, where.handle(), call, &write));
  }
  // Row k of `where` has the columns and weights from starts[k] up to starts[k + 1].
  template <class Start, class Column>
  Piece csr(const Region &where, const std::vector<Start> &starts, const std::vector<Column> &columns,
            const std::vector<double> &weights) const {
    const std::vector<idx_g_t> wide_starts(starts.begin(), starts.end()), wide(columns.begin(), columns.end());
    return piece(lop2_add_csr(owner_, number_, where.handle(), idx_g_t(starts.size()) - 1, wide_starts.data(),
                              shorter(wide, weights), wide.data(), weights.data()));
  }
  // Each row has `length` columns and weights. LOP2_NO_COLUMN pads the shorter ones.
  template <class Column>
  Piece ell(const Region &where, int length, const std::vector<Column> &columns,
            const std::vector<double> &weights) const {
    const std::vector<idx_g_t> wide(columns.begin(), columns.end());
    return piece(
        lop2_add_ell(owner_, number_, where.handle(), length, shorter(wide, weights), wide.data(), weights.data()));
  }

protected:
  Piece piece(int number) const { return {owner_, number}; }

  lop2_operator owner_;

private:
  static idx_g_t shorter(const std::vector<idx_g_t> &columns, const std::vector<double> &weights) {
    return idx_g_t(columns.size() < weights.size() ? columns.size() : weights.size());
  }

  int number_;
};

// y = A x + b on some elements of a set. Its own pieces read y itself, as it was before. Copies share one operator,
// which is freed with the last of them.
class Operator : public Input {
public:
  // Collective. An operator for dats of `dim` components on `set`.
  Operator(op_set set, int dim, const char *name) : Operator(lop2_decl_operator(set, dim, name)) {}

  // Collective. The one operator that does what these do in turn.
  static Operator multiplied_out(const std::vector<Operator> &steps, const char *name) {
    std::vector<lop2_operator> handles;
    for (const Operator &step : steps) handles.push_back(step.handle());
    Operator product(lop2_multiply_out(int(handles.size()), handles.data(), name));
    for (const Operator &step : steps)
      product.state_->functions.insert(step.state_->functions.begin(), step.state_->functions.end());
    return product;
  }

  lop2_operator handle() const { return owner_; }

  // Collective. One more dat to read. apply() takes these after y, in this order.
  Input input(op_set set, int dim) const { return {owner_, lop2_operator_input(owner_, set, dim)}; }

  // y(p) = 0.
  void zero(const Region &where) const { lop2_add_zero(owner_, where.handle()); }
  // y(p) = what `write(Point, double *y)` gives. It is called before this returns, and not kept.
  template <class Write> Piece values(const Region &where, Write write) const {
    const lop2_value_function call = [](const lop2_point *point, double, double *y, void *context) noexcept {
      (*static_cast<Write *>(context))(Point(*point), y);
    };
    return piece(lop2_add_values(owner_, where.handle(), call, &write));
  }
  // y(p) = what `write(Point, double time, double *y)` gives. It is kept, and called in every application.
  template <class Write> Piece values_in_time(const Region &where, Write write) const {
    const lop2_value_function call = [](const lop2_point *point, double time, double *y, void *context) noexcept {
      (*static_cast<Write *>(context))(Point(*point), time, y);
    };
    const std::shared_ptr<Write> kept = std::make_shared<Write>(std::move(write));
    state_->functions.insert(kept);
    return piece(lop2_add_values_in_time(owner_, where.handle(), call, kept.get()));
  }
  // Says that p and map (p, 1) are one place. Each point of a place gets the mean of them all.
  void average(const Region &where, const Integers &map) const {
    lop2_add_average(owner_, where.handle(), map.rows(), map.columns(), map.data());
  }
  // The same, where element k of `where` is at the place of partners[k].
  template <class Integer> void average_with(const Region &where, const std::vector<Integer> &partners) const {
    const std::vector<idx_g_t> wide(partners.begin(), partners.end());
    lop2_add_average_with(owner_, where.handle(), idx_g_t(wide.size()), wide.data());
  }

  // Names a stencil that will read y. Each ghost that it reads must be defined, and those that none reads are pruned.
  void serves(op_map stencil) const { lop2_operator_serves(owner_, stencil); }
  // Collective. Builds the operator now, if the first apply() is not to, and says what it costs this rank.
  lop2_costs build() const { return lop2_operator_build(owner_); }

  // Collective.
  void apply(op_dat y, std::initializer_list<op_dat> inputs = {}, double time = 0) const {
    lop2_apply(owner_, y, int(inputs.size()), inputs.begin(), time);
  }

private:
  struct State {
    explicit State(lop2_operator owned) : handle(owned) {}
    State(const State &) = delete;
    ~State() { lop2_operator_free(handle); }

    lop2_operator handle;
    std::set<std::shared_ptr<void>> functions;
  };

  explicit Operator(lop2_operator handle) : Input(handle, 0), state_(std::make_shared<State>(handle)) {}

  std::shared_ptr<State> state_;
};

} // namespace lop2

#endif
