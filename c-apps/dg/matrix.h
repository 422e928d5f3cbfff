// Small dense matrices, in extended precision: the element is worked out in monomials, which lose digits.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

class Matrix {
public:
  template <class Entry> Matrix(int rows, int columns, Entry entry) : rows_(rows), columns_(columns) {
    for (int row = 0; row < rows; row++)
      for (int column = 0; column < columns; column++)
        values_.push_back(entry(row, column));
  }

  long double operator()(int row, int column) const { return values_[row * columns_ + column]; }
  const std::vector<long double> &by_rows() const { return values_; }

  Matrix transposed() const {
    return Matrix(columns_, rows_, [&](int row, int column) { return (*this)(column, row); });
  }

  Matrix operator*(const Matrix &right) const {
    return Matrix(rows_, right.columns_, [&](int row, int column) {
      long double sum = 0;
      for (int k = 0; k < columns_; k++)
        sum += (*this)(row, k) * right(k, column);
      return sum;
    });
  }

  // By Gauss-Jordan elimination, with partial pivoting.
  Matrix inverse() const {
    const int n = rows_;
    Matrix both(n, 2 * n, [&](int row, int column) { return column < n ? (*this)(row, column) : column - n == row; });
    for (int k = 0; k < n; k++) {
      int pivot = k;
      for (int row = k + 1; row < n; row++)
        if (std::abs(both(row, k)) > std::abs(both(pivot, k)))
          pivot = row;
      for (int column = 0; column < 2 * n; column++)
        std::swap(both.at(k, column), both.at(pivot, column));
      for (int row = 0; row < n; row++) {
        const long double factor = row == k ? 0 : both(row, k) / both(k, k);
        for (int column = 0; column < 2 * n; column++)
          both.at(row, column) -= factor * both(k, column);
      }
    }
    return Matrix(n, n, [&](int row, int column) { return both(row, n + column) / both(row, row); });
  }

private:
  long double &at(int row, int column) { return values_[row * columns_ + column]; }

  int rows_, columns_;
  std::vector<long double> values_;
};
