// Cubic spline interpolation with not-a-knot ends.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

class Spline {
public:
  // Takes four or more points, in rising order of x.
  Spline(std::vector<double> x, std::vector<double> y) : x_(std::move(x)), y_(std::move(y)), slope_(slopes()) {}

  double operator()(double x) const {
    const std::size_t i = std::upper_bound(x_.begin() + 1, x_.end() - 1, x) - x_.begin() - 1;
    const double h = width(i);
    const double t = x - x_[i];
    const double excess = (slope_[i] + slope_[i + 1] - 2 * chord(i)) / h;
    return y_[i] + t * (slope_[i] + t * ((chord(i) - slope_[i]) / h - excess + t * excess / h));
  }

private:
  // below * slope[i - 1] + on * slope[i] + above * slope[i + 1] = value
  struct Equation {
    double below, on, above, value;
  };

  double width(std::size_t i) const { return x_[i + 1] - x_[i]; }
  double chord(std::size_t i) const { return (y_[i + 1] - y_[i]) / width(i); }

  // The second derivative is continuous at each inner point, and the third is too next to each end.
  Equation equation(std::size_t i) const {
    const std::size_t last = x_.size() - 1;
    if (i > 0 && i < last)
      return {width(i), 2 * (width(i - 1) + width(i)), width(i - 1),
              3 * (width(i) * chord(i - 1) + width(i - 1) * chord(i))};
    const std::size_t outer = i == 0 ? 0 : last - 1, inner = i == 0 ? 1 : last - 2;
    const double a = width(outer), b = width(inner);
    const double value = ((3 * a + 2 * b) * b * chord(outer) + a * a * chord(inner)) / (a + b);
    return i == 0 ? Equation{0, b, a + b, value} : Equation{a + b, b, 0, value};
  }

  // Solves the tridiagonal equations by elimination.
  std::vector<double> slopes() const {
    std::vector<double> above(x_.size());
    std::vector<double> slope(x_.size());
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const Equation row = equation(i);
      const double pivot = row.on - (i > 0 ? row.below * above[i - 1] : 0);
      above[i] = row.above / pivot;
      slope[i] = (row.value - (i > 0 ? row.below * slope[i - 1] : 0)) / pivot;
    }
    for (std::size_t i = x_.size() - 1; i-- > 0;)
      slope[i] -= above[i] * slope[i + 1];
    return slope;
  }

  std::vector<double> x_, y_, slope_;
};
