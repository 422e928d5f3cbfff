// Regions and blocks, for C++: a thin layer over operator_abi.h, which has the details.
#ifndef LOP2_BLOCKS_H
#define LOP2_BLOCKS_H

#include <initializer_list>
#include <memory>
#include <vector>

#include "operator_abi.h"

namespace lop2 {

// The coordinates from `start` up to, but without, `stop`. A single number stands for itself.
struct Range : lop2_range {
  Range(int first, int end, int every = 1) : lop2_range{first, end, every} {}
  Range(int only) : Range(only, only + 1) {}
};

// Points, or a list of elements. Region{{0, 8}, {0, 8, 2}} is a box, and |, & and - combine boxes.
class Region {
public:
  Region(std::initializer_list<Range> ranges) : Region(std::vector<Range>(ranges)) {}
  explicit Region(const std::vector<Range> &ranges) : Region(box({ranges.begin(), ranges.end()})) {}
  // Takes over a handle.
  explicit Region(lop2_region handle) : handle_(handle, lop2_region_free) {}

  // Elements of any set, by their declared numbers.
  template <class Integer> static Region list(const std::vector<Integer> &elements) {
    const std::vector<idx_g_t> wide(elements.begin(), elements.end());
    return Region(lop2_region_list(idx_g_t(wide.size()), wide.data()));
  }

  lop2_region handle() const { return handle_.get(); }
  idx_g_t size() const { return lop2_region_size(handle()); }
  bool contains(const std::vector<int> &point) const {
    return lop2_region_contains(handle(), int(point.size()), point.data());
  }

  Region operator|(const Region &other) const { return Region(lop2_region_union(handle(), other.handle())); }
  Region operator&(const Region &other) const { return Region(lop2_region_intersection(handle(), other.handle())); }
  Region operator-(const Region &other) const { return Region(lop2_region_difference(handle(), other.handle())); }

private:
  static lop2_region box(const std::vector<lop2_range> &ranges) {
    return lop2_region_box(int(ranges.size()), ranges.data());
  }

  std::shared_ptr<lop2_region_core> handle_;
};

// A table of integers, such as {{0, 1}, {0, -1}}: offsets, one in each row, or the matrix of a map.
class Integers {
public:
  Integers(std::initializer_list<std::vector<int>> rows) : Integers(std::vector<std::vector<int>>(rows)) {}
  Integers(const std::vector<std::vector<int>> &rows) : rows_(int(rows.size())) {
    for (const std::vector<int> &row : rows) {
      // The library refuses a ragged table for its number of columns.
      columns_ = values_.empty() || columns_ == int(row.size()) ? int(row.size()) : -1;
      values_.insert(values_.end(), row.begin(), row.end());
    }
  }

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  const int *data() const { return values_.data(); }

private:
  int rows_, columns_ = 0;
  std::vector<int> values_;
};

// Data points and the ghosts round them. It is a handle, and the block lasts until op_exit.
class Block {
public:
  Block(const Region &data, const Region &full, const char *name) : Block(data, full, nullptr, name) {}
  // A block that is cut among the ranks where `like` is: another level, or a staggered grid.
  Block(const Region &data, const Region &full, const Block &like, const char *name)
      : Block(data, full, like.handle_, name) {}

  lop2_block handle() const { return handle_; }
  const Region &data() const { return data_; }
  const Region &full() const { return full_; }
  Region ghosts() const { return full_ - data_; }

  // The set of all points, for dats that have ghosts.
  op_set points() const { return lop2_block_points(handle_); }
  // The set of the data points, for loops.
  op_set interior() const { return lop2_block_interior(handle_); }
  // The map from each data point to itself among all points.
  op_map centre() const { return lop2_block_centre(handle_); }

  // A map from the data points to the points at these offsets. Loops may write through it unless `access` is OP_READ.
  op_map stencil(const Integers &offsets, const char *name, op_access access = OP_READ) const {
    return stencil(*this, offsets, name, access);
  }
  // The same, to the points of another block.
  op_map stencil(const Block &to, const Integers &offsets, const char *name, op_access access = OP_READ) const {
    return lop2_decl_stencil(handle_, to.handle_, offsets.rows(), offsets.columns(), offsets.data(), access, name);
  }

  // A new "int" dat of coordinates, on points() or on interior().
  op_dat coordinates(op_set set, const char *name) const { return lop2_decl_coordinates(handle_, set, name); }
  // A point's declared number in points().
  idx_g_t element(const std::vector<int> &point) const {
    return lop2_block_element(handle_, int(point.size()), point.data());
  }

private:
  Block(const Region &data, const Region &full, lop2_block like, const char *name)
      : data_(data), full_(full), handle_(lop2_decl_block(data.handle(), full.handle(), like, name)) {}

  Region data_, full_;
  lop2_block handle_;
};

} // namespace lop2

#endif
